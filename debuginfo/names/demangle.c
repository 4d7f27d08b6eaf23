/* Demangling. It stands alone because libiberty has its own xcalloc and xmemdup: its header cannot
 * be included beside base/memory.h, and cplus_demangle would link them in. */
#include <libiberty/demangle.h>

#include "debuginfo/names/names.h"

char *name_demangle(const char *name, bool with_parameters)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    /* Rust's older scheme is also valid C++, so it is tried first. */
    char *rust = rust_demangle(name, DMGL_NO_OPTS);
    return rust ? rust
                : cplus_demangle_v3(name, DMGL_ANSI |
                                              (with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0));
}

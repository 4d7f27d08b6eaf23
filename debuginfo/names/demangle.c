/* Demangles C++ and Rust names with libiberty. This needs a file of its own because libiberty
 * declares its own xcalloc and xmemdup: its header conflicts with base/memory.h, and calling
 * cplus_demangle would link those functions in. */
#include <libiberty/demangle.h>

#include "debuginfo/names/names.h"

char *name_demangle(const char *name, bool with_parameters)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    /* A name in Rust's older mangling scheme is also a valid C++ name, so Rust is tried first. */
    char *rust = rust_demangle(name, DMGL_NO_OPTS);
    return rust ? rust
                : cplus_demangle_v3(name, DMGL_ANSI |
                                              (with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0));
}

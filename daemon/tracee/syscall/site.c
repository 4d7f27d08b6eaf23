/* Finds a system call instruction in a traced process, for the calls that we have it make. */
#include "daemon/tracee/syscall/site.h"

#include <string.h>
#include <sys/mman.h>

#include "base/proc.h"

enum { SEARCH_CHUNK = 16 << 10 };

struct search {
    const struct tracee *tracee;
    bool only_vdso;
    uint64_t site;
};

static void search_mapping(const struct mapping *mapping, void *context)
{
    struct search *search = context;
    const struct arch *arch = search->tracee->arch;
    const struct memory memory = breakpoints_memory(search->tracee->breakpoints);
    uint8_t code[SEARCH_CHUNK];

    /* Code that is not backed by a file, such as a JIT's, may be rewritten at any time. */
    if (!(mapping->protection & PROT_EXEC) ||
        (search->only_vdso ? strcmp(mapping->path, "[vdso]") != 0 : !mapping->inode))
        return;
    for (uint64_t at = mapping->start; !search->site && at < mapping->end; at += sizeof code) {
        const size_t size = memory.read(&memory, at, code, MIN(sizeof code, mapping->end - at));

        for (size_t i = 0; !search->site && i + arch->calls->code_size <= size;
             i += arch->breakpoint_size)
            if (!memcmp(code + i, arch->calls->code, arch->calls->code_size) &&
                !breakpoints_has(search->tracee->breakpoints, at + i))
                search->site = at + i;
    }
}

bool injector_find_site(struct injector *injector, const struct tracee *tracee)
{
    const struct call_convention *calls = tracee->arch->calls;
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    struct search search = {tracee, .only_vdso = true};
    uint8_t code[sizeof calls->code];

    if (injector->site && !breakpoints_has(tracee->breakpoints, injector->site) &&
        memory_read(&memory, injector->site, code, calls->code_size) &&
        !memcmp(code, calls->code, calls->code_size))
        return true;
    proc_mappings(tracee->dir, search_mapping, &search);
    search.only_vdso = false;
    if (!search.site)
        proc_mappings(tracee->dir, search_mapping, &search);
    injector->site = search.site;
    return search.site;
}

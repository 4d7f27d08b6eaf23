/* Checks what is mapped at a probe's address, and follows a waiting probe until its bytes appear.
 */
#include "daemon/engine/unmapped.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "daemon/engine/engine.h"
#include "daemon/engine/inline.h"
#include "daemon/tracee/syscall/syscall_memory.h"
#include "daemon/tracee/syscall/syscall_table.h"

enum { NULL_PAGE_SIZE = 4096, SURVEYS_MAX = 100 };

struct survey {
    uint64_t address, size;
    uint64_t mapped; /* how many of the bytes are */
    uint32_t protection;
    bool shared;
    bool is_inlined;        /* if the inline engine has shared the page, that is our own doing */
    uint64_t inode;         /* of the file that the bytes are mapped from, or 0 */
    bool has_writable_file; /* some file is mapped shared and writable, anywhere */
    bool is_below_stack;    /* the next mapping is the main stack */
    uint64_t highest;       /* the last address that the process has mapped */
};

static bool is_writable_file(const struct mapping *mapping)
{
    return mapping->inode && mapping->shared && (mapping->protection & PROT_WRITE);
}

static void survey_mapping(const struct mapping *mapping, void *context)
{
    struct survey *survey = context;

    survey->is_below_stack |= survey->highest < survey->address &&
                              mapping->start > survey->address && !strcmp(mapping->path, "[stack]");
    /* x86's vsyscall page lies in the kernel's half. */
    if ((int64_t)mapping->start >= 0)
        survey->highest = mapping->end - 1;
    survey->has_writable_file |= is_writable_file(mapping) && !is_inline_file(mapping);
    if (!ranges_overlap(mapping->start, mapping->end - mapping->start, survey->address,
                        survey->size))
        return;
    survey->mapped +=
        MIN(mapping->end, survey->address + survey->size) - MAX(mapping->start, survey->address);
    survey->protection |= mapping->protection;
    if (survey->is_inlined && is_inline_file(mapping))
        return;
    survey->shared |= mapping->shared;
    survey->inode = mapping->inode ?: survey->inode;
}

/* A private mapping of a file shows the writes to that file until its page is first written. */
static void find_shared_view(const struct mapping *mapping, void *context)
{
    struct survey *survey = context;

    survey->shared |= is_writable_file(mapping) && mapping->inode == survey->inode;
}

/* Just below a stack, the kernel grows the stack for this read as it would for the program's own.
 * That is how such bytes get an old value: a stack grows with no system call to stop at. */
static bool is_readable(const struct probe *probe, uint64_t offset)
{
    const struct memory memory = target_memory(probe->target);
    uint8_t byte;

    return memory_read(&memory, probe->state->address + offset, &byte, 1);
}

static bool are_ends_readable(const struct probe *probe)
{
    const uint64_t size = probe->state->size;

    return is_readable(probe, 0) && (size <= 1 || is_readable(probe, size - 1));
}

/* False if the process has ended. Since Linux 6.17 the list of mappings is read without their lock,
 * so it can show a hole where mremap is replacing one. A read of the memory takes the lock. */
static bool survey_probe(const struct probe *probe, struct survey *survey)
{
    for (int i = 0; i < SURVEYS_MAX; i++) {
        *survey = (struct survey){.address = probe->state->address,
                                  .size = MAX(probe->state->size, 1),
                                  .is_inlined = probe->target->inliner};
        if (!proc_mappings(probe->target->dir, survey_mapping, survey))
            return false;
        if (survey->mapped == survey->size || survey->is_below_stack || !are_ends_readable(probe) ||
            !is_readable(probe, survey->mapped))
            break;
    }
    if (survey->inode && survey->has_writable_file && !survey->shared)
        proc_mappings(probe->target->dir, find_shared_view, survey);
    return true;
}

/* A user address space ends at a power of two, and a process has mappings in its upper half. */
static bool can_be_mapped(const struct survey *survey)
{
    return survey->address >= NULL_PAGE_SIZE &&
           __builtin_clzll(survey->address + survey->size - 1) >= __builtin_clzll(survey->highest);
}

static struct error *await_mapping(struct probe *probe, const struct survey *survey)
{
    probe->awaits_mapping = true;
    probe->mapped_size = survey->mapped;
    probe->mapped_protection = survey->protection;
    /* A software breakpoint or a uprobe needs the code to be there. */
    if (probe->access == ACCESS_EXECUTE)
        probe->placement = PLACEMENT_HARDWARE;
    return target_trace(probe->target, FREEZE_CODE);
}

struct error *probe_check_memory(struct probe *probe, enum engine_name engine)
{
    struct probe_state *state = probe->state;
    const bool is_software = probe->placement == PLACEMENT_SOFTWARE;
    const bool may_wait = probe->may_await_mapping && !is_software;
    struct survey survey;

    if (probe->target->pid == WHOLE_MACHINE)
        return NULL;
    inline_displace_rival(probe->target);

    const bool seems_mapped = (may_wait || is_software) && are_ends_readable(probe);
    /* Reading the maps costs more than a software breakpoint does, and a debugger sets many. The
     * pages engine keeps its own copy of them, and checks for itself. */
    if (is_software ? seems_mapped
                    : engines_try_only_pages(probe, engine) && (seems_mapped || !may_wait))
        return NULL;
    if (!survey_probe(probe, &survey))
        return error_new(ERROR_GONE, "process %d has ended", probe->target->pid);

    /* Code can take the place of data that is there for a while, such as the linker's cache. */
    const bool lacks_code = !state->size && !(survey.protection & PROT_EXEC);
    if ((survey.mapped < survey.size || lacks_code) && may_wait && can_be_mapped(&survey))
        return await_mapping(probe, &survey);
    /* A debugger watches memory that is yet to be mapped, as it would with ptrace. */
    if (survey.mapped < survey.size && probe->placement != PLACEMENT_HARDWARE)
        return target_unmapped(probe->target, survey.address + survey.mapped);
    if (lacks_code && survey.mapped && probe->placement != PLACEMENT_HARDWARE)
        return error_new(ERROR_INVALID, "there is data at %#" PRIx64 ", not code: use a watch",
                         state->address);
    state->flags |= state->size && survey.shared ? PROBE_SHARED : 0;
    return NULL;
}

void probe_notice_sharing(struct probe *probe)
{
    if ((probe->state->flags & PROBE_SHARED) && !TAKE_AS(probe->is_sharing_told, true))
        probe_notice(probe, "the bytes are in a shared mapping: writes through other mappings, "
                            "processes or the file are not seen, so old values are uncertain");
}

void probe_check_sharing(struct probe *probe)
{
    struct survey survey;

    if (!survey_probe(probe, &survey))
        return;
    if (survey.shared)
        __atomic_fetch_or(&probe->state->flags, PROBE_SHARED, __ATOMIC_SEQ_CST);
    __atomic_fetch_and(&probe->state->flags, ~PROBE_REMAPPED, __ATOMIC_SEQ_CST);
    probe_notice_sharing(probe);
}

/* The dynamic linker and malloc map memory read-only or inaccessible first, and then replace it or
 * give the address back. So the wait goes on until the bytes allow the access that is watched. The
 * pages engine changes their protection, and follows such calls by itself. */
static bool is_wait_over(const struct probe *probe, const struct survey *survey)
{
    static const uint32_t needed[ACCESS_COUNT] = {[ACCESS_WRITE] = PROT_WRITE,
                                                  [ACCESS_READ] = PROT_READ | PROT_WRITE,
                                                  [ACCESS_ANY] = PROT_READ | PROT_WRITE,
                                                  [ACCESS_EXECUTE] = PROT_EXEC};

    return survey->mapped == survey->size &&
           (probe->engine_id == BY_PAGES || (survey->protection & needed[probe->access]));
}

/* Without `is_in_time`, the program may have written the new bytes already. */
static void take_survey(struct probe *probe, const struct survey *survey, bool is_in_time)
{
    struct event event = {.size = sizeof event, .type = EVENT_MAPPED, .watch = probe->state->watch};

    if (survey->mapped == probe->mapped_size && survey->protection == probe->mapped_protection)
        return;
    probe->mapped_size = survey->mapped;
    probe->mapped_protection = survey->protection;
    if (probe->engine_id != BY_PAGES && is_in_time)
        probe_remember(probe);
    if (survey->mapped)
        target_emit(probe->target, &event);
    if (!is_wait_over(probe, survey))
        return;
    probe->awaits_mapping = false;
    probe->target->awaiting_probes--;
    if (probe->state->size && survey->shared && probe->engine_id != BY_PAGES)
        __atomic_fetch_or(&probe->state->flags, PROBE_SHARED, __ATOMIC_SEQ_CST);
    probe_notice_sharing(probe);
}

void probes_find_new_mappings(struct target *target, const struct thread *thread)
{
    const struct syscall_rule *rule = thread ? syscall_rule_of(target->arch, &thread->call) : NULL;
    const bool may_remap = !rule || (rule->traits & CALL_REMAPS);
    struct survey survey;

    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, target, engine_id) {
            if (!probe->awaits_mapping)
                continue;

            /* The call that mapped them may be another thread's, whose stop is still to come. */
            const bool has_appeared = !probe->mapped_size && is_readable(probe, 0);
            if ((may_remap || has_appeared) && survey_probe(probe, &survey))
                take_survey(probe, &survey, thread);
        }
}

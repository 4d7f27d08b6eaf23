/* Resolves names for a watch on the whole machine, and tracks the processes that hit it. */
#include "client/lib/target/system_wide.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "client/lib/analysis/access_insn.h"
#include "client/lib/analysis/kallsyms.h"
#include "client/lib/target/context.h"

struct system_wide {
    struct session *session;
    struct kallsyms *symbols;
    struct process *kernel;
    struct process *seen_processes; /* a hash by pid, of those that have made a hit */
};

static struct process *seen_process_new(const struct system_wide *system_wide, pid_t pid,
                                        struct kallsyms *symbols)
{
    struct session *session = system_wide->session;
    struct process *process = NEW(struct process);
    AUTO_CLOSE int dir = -1;

    /* If the process has gone already, its files are opened by their paths instead. */
    error_free(proc_open(pid, &dir));
    *process = (struct process){.session = session, .pid = pid, .arch = arch_host()};
    process->space = address_space_new(session->modules, process->arch, dir);
    process->insn_cache = insn_cache_new(process->space);
    process->stacks = stack_cache_new(process->space, &session->settings.stacks);
    stack_cache_set_kernel(process->stacks, symbols);
    return process;
}

static void seen_process_free(struct process *process)
{
    process_drop_image(process);
    free(process);
}

static void forget_seen_process(struct system_wide *system_wide, struct process *process)
{
    HASH_DEL(system_wide->seen_processes, process);
    seen_process_free(process);
}

static struct process *find_seen_process(struct system_wide *system_wide, pid_t pid)
{
    struct process *process;

    HASH_FIND_INT(system_wide->seen_processes, &pid, process);
    if (!process) {
        process = seen_process_new(system_wide, pid, NULL);
        HASH_ADD_INT(system_wide->seen_processes, pid, process);
    }
    return process;
}

struct error *system_wide_attach(struct session *session, struct process **process)
{
    TRY(rpc_client_call(session->rpc, "Attach", json_pack("{sb}", "machine", true), NULL, NULL));

    struct system_wide *system_wide = session->system_wide = NEW(struct system_wide);
    *system_wide = (struct system_wide){.session = session, .symbols = kallsyms_new()};
    system_wide->kernel = seen_process_new(system_wide, 0, system_wide->symbols);
    *process = system_wide_process(session);
    return NULL;
}

void system_wide_free(struct system_wide *system_wide)
{
    if (!system_wide)
        return;
    HASH_FREE(system_wide->seen_processes, seen_process_free);
    seen_process_free(system_wide->kernel);
    kallsyms_free(system_wide->symbols);
    free(system_wide);
}

/* The default size of a kernel variable: the widest aligned word that fits before the next
 * symbol. */
static uint64_t usual_size(uint64_t address, uint64_t room)
{
    uint64_t size = sizeof(uint64_t);

    while (size > 1 && (address % size || size > room))
        size /= 2;
    return size;
}

static struct error *spell_as_address(const struct system_wide *system_wide, const char *what,
                                      bool is_code, char **text)
{
    const size_t length = strcspn(what, "+/ \t");
    AUTO_FREE char *name = xstrndup(what, length);
    char *rest = (char *)what + length + strspn(what + length, " \t");
    uint64_t address, room;

    TRY(kallsyms_find(system_wide->symbols, name, is_code, &address, &room));

    const uint64_t offset = *rest == '+' ? strtoull(rest + 1, &rest, 0) : 0;
    address += offset;
    *text = *rest ? xasprintf("%#" PRIx64 "%s", address, rest)
                  : xasprintf("%#" PRIx64 "/%" PRIu64, address, usual_size(address, room - offset));
    return NULL;
}

struct error *system_wide_find(const struct process *process, const char *what, bool is_code,
                               struct object *object)
{
    const struct scope scope = {.space = process->space, .memory = &process->memory};
    AUTO_FREE char *address = NULL;

    if (!isdigit((unsigned char)*what))
        TRY(spell_as_address(process->session->system_wide, what, is_code, &address));
    TRY(expr_find_object(&scope, address ?: what, object));
    /* On x86 the kernel itself refuses this code. arm64's would accept it, and never trap there. */
    if (is_code && process->arch->slots.kernel_step.mask &&
        kallsyms_is_entry_code(process->session->system_wide->symbols, object->address))
        return error_new(ERROR_INVALID,
                         "%s is the kernel's entry code, where breakpoints are masked: use a "
                         "function that it calls",
                         what);
    return NULL;
}

bool system_wide_take_event(struct system_wide *system_wide, const struct event *event)
{
    if (event->type == EVENT_MAPPING)
        process_take_mapping(find_seen_process(system_wide, event->pid), (const void *)event);
    else if (event->type == EVENT_STOP)
        forget_seen_process(system_wide, find_seen_process(system_wide, event->pid));
    return event->type == EVENT_MAPPING || event->type == EVENT_STOP;
}

const struct process *system_wide_find_process(struct system_wide *system_wide,
                                               const struct hit_event *hit)
{
    if (!(hit->flags & HIT_IN_KERNEL))
        return find_seen_process(system_wide, hit->event.pid);
    system_wide->kernel->pid = hit->event.pid;
    return system_wide->kernel;
}

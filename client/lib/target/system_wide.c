/* Watching every CPU. */
#include "client/lib/target/system_wide.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "client/lib/analysis/access_insn.h"
#include "client/lib/analysis/kallsyms.h"
#include "client/lib/session.h"

struct machine {
    struct session *session;
    struct kallsyms *symbols;
    struct process *kernel;
    struct process *residents; /* a hash by pid, of those that have made a hit */
};

static struct process *resident_new(const struct machine *machine, pid_t pid,
                                    struct kallsyms *symbols)
{
    struct session *session = machine->session;
    struct process *process = NEW(struct process);
    AUTO_CLOSE int dir = -1;

    /* If it has gone already, its files are found by their paths. */
    error_free(proc_open(pid, &dir));
    *process = (struct process){.session = session, .pid = pid, .arch = arch_host()};
    process->space = space_new(session->modules, process->arch, dir);
    process->blames = blames_new(process->space);
    process->stacks = stacks_new(process->space, &session->settings.stacks);
    stacks_set_kernel(process->stacks, symbols);
    return process;
}

static void resident_free(struct process *process)
{
    process_drop_image(process);
    free(process);
}

static void forget_resident(struct machine *machine, struct process *process)
{
    HASH_DEL(machine->residents, process);
    resident_free(process);
}

static struct process *find_resident(struct machine *machine, pid_t pid)
{
    struct process *process;

    HASH_FIND_INT(machine->residents, &pid, process);
    if (!process) {
        process = resident_new(machine, pid, NULL);
        HASH_ADD_INT(machine->residents, pid, process);
    }
    return process;
}

struct error *machine_attach(struct session *session, struct process **process)
{
    TRY(connection_call(session->connection, "Attach", json_pack("{sb}", "machine", true), NULL,
                        NULL));

    struct machine *machine = session->machine = NEW(struct machine);
    *machine = (struct machine){.session = session, .symbols = kallsyms_new()};
    machine->kernel = resident_new(machine, 0, machine->symbols);
    *process = process_of_machine(session);
    return NULL;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    HASH_FREE(machine->residents, resident_free);
    resident_free(machine->kernel);
    kallsyms_free(machine->symbols);
    free(machine);
}

/* The widest word that fits before the next symbol, and that the address is aligned to. */
static uint64_t usual_size(uint64_t address, uint64_t room)
{
    uint64_t size = sizeof(uint64_t);

    while (size > 1 && (address % size || size > room))
        size /= 2;
    return size;
}

static struct error *spell_as_address(const struct machine *machine, const char *what, bool is_code,
                                      char **text)
{
    const size_t length = strcspn(what, "+/ \t");
    AUTO_FREE char *name = xstrndup(what, length);
    char *rest = (char *)what + length + strspn(what + length, " \t");
    uint64_t address, room;

    TRY(kallsyms_find(machine->symbols, name, is_code, &address, &room));

    const uint64_t offset = *rest == '+' ? strtoull(rest + 1, &rest, 0) : 0;
    address += offset;
    *text = *rest ? xasprintf("%#" PRIx64 "%s", address, rest)
                  : xasprintf("%#" PRIx64 "/%" PRIu64, address, usual_size(address, room - offset));
    return NULL;
}

struct error *machine_find(const struct process *process, const char *what, bool is_code,
                           struct object *object)
{
    const struct scope scope = {.space = process->space, .memory = &process->memory};
    AUTO_FREE char *address = NULL;

    if (!isdigit((unsigned char)*what))
        TRY(spell_as_address(process->session->machine, what, is_code, &address));
    return expr_find_object(&scope, address ?: what, object);
}

bool machine_take_event(struct machine *machine, const struct event *event)
{
    if (event->type == EVENT_MAPPING)
        process_take_mapping(find_resident(machine, event->pid), (const void *)event);
    else if (event->type == EVENT_STOP)
        forget_resident(machine, find_resident(machine, event->pid));
    return event->type == EVENT_MAPPING || event->type == EVENT_STOP;
}

const struct process *machine_find_culprit(struct machine *machine, const struct hit_event *hit)
{
    if (!(hit->flags & HIT_IN_KERNEL))
        return find_resident(machine, hit->event.pid);
    machine->kernel->pid = hit->event.pid;
    return machine->kernel;
}

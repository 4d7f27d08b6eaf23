/* Opening and closing the perf events of one BPF probe. */
#include "daemon/broker/claim.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/proc.h"
#include "daemon/broker/cover.h"
#include "daemon/engine/bpf/table.h"

DEFINE_CLEANUP(struct claim *, claim_free)

struct plan {
    struct claim *claim;
    int program;
    struct perf_event_attr slots[2 * SLOTS_MAX];
    size_t count;
};

static struct claim *claim_new(const struct broker_request *request)
{
    struct claim *claim = NEW(struct claim);

    *claim = (struct claim){.probe = request->index,
                            .pid = request->pid,
                            .events = ARRAY_NEW(int),
                            .kernel_events = ARRAY_NEW(int)};
    return claim;
}

static struct error *plan_slots(const struct broker_request *request, struct plan *plan)
{
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t count = slots_cover(arch_host(), request->address, request->size, ranges);
    const bool kernel_writes = request->flags & ARM_KERNEL_WRITES;

    if (count > SLOTS_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    for (size_t i = 0; i < count; i++) {
        struct perf_event_attr *slot = &plan->slots[plan->count++];

        *slot = perf_slot(&ranges[i], request->access);
        slot->inherit = slot->inherit_thread = !request->tid;
        slot->sig_data = BPF_COOKIE(request->index, i);
        if (!kernel_writes || request->access == ACCESS_EXECUTE)
            continue;
        /* A slot that saw the kernel's reads would count those of our own BPF program. */
        if (request->access != ACCESS_WRITE) {
            plan->slots[plan->count] = *slot;
            slot = &plan->slots[plan->count++];
            slot->bp_type = perf_slot(&ranges[i], ACCESS_WRITE).bp_type;
            slot->exclude_user = true;
        }
        slot->exclude_kernel = false;
    }
    return NULL;
}

static struct error *arm_thread(pid_t tid, void *context)
{
    const struct plan *plan = context;

    for (size_t i = 0; i < plan->count; i++) {
        const int event = perf_open(&plan->slots[i], tid, -1);

        if (event < 0)
            return perf_slot_error();
        array_push(plan->slots[i].exclude_user ? plan->claim->kernel_events : plan->claim->events,
                   &event);
        if (ioctl(event, PERF_EVENT_IOC_SET_BPF, plan->program) ||
            ioctl(event, PERF_EVENT_IOC_ENABLE, 0))
            return error_errno("cannot give the slot its BPF program");
    }
    return NULL;
}

struct error *claim_slots(const struct grant *grant, const struct broker_request *request,
                          int program, struct claim **result)
{
    AUTO(claim_free) struct claim *claim = claim_new(request);
    struct plan plan = {.claim = claim, .program = program};
    const struct cover cover = {.grant = grant, .arm = arm_thread, .context = &plan};

    TRY(plan_slots(request, &plan));
    if (request->tid)
        TRY(arm_thread(request->tid, &plan));
    else if (request->flags & ARM_MARKED)
        TRY(cover_changing_threads(&cover, plan.count));
    else
        TRY(cover_steady_threads(&cover));
    TRY(grant_confirm(grant, request->tid));
    *result = TAKE(claim);
    return NULL;
}

struct code_file {
    uint64_t address, offset;
    pid_t pid;
    char *path;
};

static void find_code_file(const struct mapping *mapping, void *context)
{
    struct code_file *file = context;

    if (file->address < mapping->start || file->address >= mapping->end || !mapping->inode ||
        mapping->shared || mapping->protection != (PROT_READ | PROT_EXEC))
        return;
    file->offset = file->address - mapping->start + mapping->offset;
    file->path = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->pid, mapping->start,
                           mapping->end);
}

struct error *claim_uprobe(const struct grant *grant, const struct broker_request *request,
                           int program, struct claim **result)
{
    AUTO(claim_free) struct claim *claim = claim_new(request);
    AUTO_FREE char *type = proc_read(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", NULL);
    struct code_file file = {.address = request->address, .pid = grant->pid};

    proc_mappings(grant->dir, find_code_file, &file);
    AUTO_FREE char *path = file.path;
    if (!type || !path)
        return error_new(ERROR_UNSUPPORTED, "a uprobe needs kernel support, and code from a file");

    const struct perf_event_attr attributes = {.type = strtoul(type, NULL, 10),
                                               .uprobe_path = (uintptr_t)path,
                                               .probe_offset = file.offset};
    AUTO_CLOSE int event = perf_open(&attributes, grant->pid, -1);
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->index);
    const int link = event < 0 ? -1 : bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    if (link < 0)
        return error_errno("cannot place a uprobe");
    array_push(claim->events, &link);
    TRY(grant_confirm(grant, 0));
    *result = TAKE(claim);
    return NULL;
}

static uint64_t close_and_count(UT_array *events)
{
    uint64_t count = 0;

    ARRAY_FOREACH (const int, event, events) {
        ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
        count += perf_count(*event);
    }
    perf_close_all(events);
    return count;
}

void claim_shed(struct claim *claim)
{
    claim->shed_count += close_and_count(claim->kernel_events);
    claim->kernel_events = ARRAY_NEW(int);
}

uint64_t claim_free(struct claim *claim)
{
    if (!claim)
        return 0;
    const uint64_t count =
        claim->shed_count + close_and_count(claim->events) + close_and_count(claim->kernel_events);
    free(claim);
    return count;
}

/* Fuzzes the requests that two compromised workers might send to the broker about one process. They
 * must get access to that process only, and nothing may be left once they release it. Without root,
 * the requests that need BPF are refused early. */
#include <dirent.h>
#include <signal.h>
#include <sys/prctl.h>

#include "daemon/broker/server/requests.h"
#include "tests/fuzz/fuzz.h"

enum { CLIENTS = 2, REQUESTS_MAX = 24 };

/* Picks a value for a field. All choices but the last are values that the broker is likely to
 * accept. */
struct choices {
    uint8_t operation, client, process, thread, index, access, flags, place, size;
    uint8_t raw[8];
};

struct world {
    struct registry *registry;
    struct client_state *clients[CLIENTS];
    pid_t child;
    struct fd_list access_fds;
    uint64_t words[8];
};

static size_t count_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    size_t count = 0;

    while (listing && readdir(listing))
        count++;
    assert(listing && !closedir(listing));
    return count;
}

static struct broker_reply ask(struct client_state *client, const struct broker_request *request,
                               const struct fd_list *fds)
{
    AUTO(fd_list_close) struct fd_list passed = {0};
    struct broker_reply reply;

    requests_serve(client, request, fds, &reply, &passed);
    assert(!reply.failed || (!passed.count && reply.code < ERROR_CODE_COUNT && *reply.text));
    return reply;
}

static void populate(struct world *world)
{
    const uint64_t quotas[RESOURCE_COUNT] = {CLIENTS, 12, 24, 100};

    world->child = fork();
    while (!world->child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    world->registry = registry_new(quotas);
    assert(!access_fds_open(world->child, &world->access_fds));
    for (size_t i = 0; i < CLIENTS; i++) {
        const struct peer peer = {.user = geteuid(), .is_guarded = i};

        assert(!client_state_new(world->registry, &peer, -1, &world->clients[i]));
        ask(world->clients[i], &(struct broker_request){BROKER_LOAD}, &(struct fd_list){0});
    }
    /* Otherwise it would be loaded for the first uprobe, and look like a leak. */
    error_free(dispatch_program(world->registry->dispatch, BPF_ON_UPROBE, &(int){0}));
    /* These hooks outlast their last use until a timer fires, and no loop runs here. */
    error_free(dispatch_hook_calls(world->registry->dispatch));
    error_free(dispatch_add_traced_process(world->registry->dispatch, world->child + 1));
}

static void make_request(struct world *world, const struct choices *choices)
{
    struct client_state *client = world->clients[choices->client % CLIENTS];
    struct fd_list fds = world->access_fds;
    uint64_t raw;

    memcpy(&raw, choices->raw, sizeof raw);
    struct broker_request request = {
        .operation = choices->operation % (BROKER_NOTE_END + 2),
        .pid = choices->process < 240 ? world->child : (pid_t)raw,
        .tid = choices->thread < 160   ? 0
               : choices->thread < 240 ? world->child
                                       : (pid_t)raw,
        .index = choices->index < 240 ? choices->index % 8 : (uint32_t)raw,
        .access = choices->access % (ACCESS_COUNT + 1),
        .flags = choices->flags,
        .address = choices->place < 240 ? (uintptr_t)world->words + choices->place % 64 : raw,
        .size = choices->size < 240 ? choices->size % 10 : raw,
        .watch = choices->index % 8,
        .engine = choices->client / CLIENTS % (ENGINE_COUNT + 1)};
    memset(request.label, choices->flags, sizeof request.label);
    /* The broker keeps only the first descriptor that a worker introduces itself with. */
    if (request.operation == BROKER_INTRODUCE || choices->thread >= 240)
        fds.count = request.operation == BROKER_INTRODUCE ? 0 : raw % (ACCESS_FD_COUNT + 1);
    if (choices->place >= 240)
        fds.fds[raw % ACCESS_FD_COUNT] = fds.fds[raw / ACCESS_FD_COUNT % ACCESS_FD_COUNT];

    const bool is_served = !ask(client, &request, &fds).failed;
    const bool names_process =
        request.operation >= BROKER_FORGET && request.operation != BROKER_INTRODUCE;
    assert(!is_served || !names_process || request.pid == world->child);
    assert(!is_served ||
           (request.operation != BROKER_ADMIT_MACHINE && request.operation != BROKER_PEEK));
    if (is_served && (request.operation == BROKER_ARM || request.operation == BROKER_OPEN_SLOT))
        assert(!is_kernel_address(request.address) &&
               (!request.tid || request.tid == world->child));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct world world;
    const size_t count = MIN(size / sizeof(struct choices), REQUESTS_MAX);

    if (!world.registry)
        populate(&world);

    const size_t descriptors = count_descriptors();
    for (size_t i = 0; i < CLIENTS; i++)
        assert(!ask(world.clients[i], &(struct broker_request){BROKER_ADMIT}, &world.access_fds)
                    .failed);
    for (size_t i = 0; i < count; i++)
        make_request(&world, (const struct choices *)data + i);
    for (size_t i = 0; i < CLIENTS; i++) {
        ask(world.clients[i], &(struct broker_request){BROKER_FORGET, .pid = world.child},
            &world.access_fds);
        ask(world.clients[i], &(struct broker_request){BROKER_RESERVE}, &world.access_fds);
        assert(!world.clients[i]->watches && !world.clients[i]->reservations);
    }
    assert(!world.registry->pools && count_descriptors() == descriptors);
    return 0;
}

/* Handles the packets that select and list threads, and that find thread-local variables. */
#include <inttypes.h>

#include "client/gdb/dispatch.h"
#include "client/gdb/stops.h"
#include "debuginfo/elf/module.h"

enum { THREADS_A_REPLY = 512 };

static struct error *choose_general(struct request *request)
{
    struct thread_id id = parse_thread(&request->in);
    struct inferior *inferior;

    TRY(parse_end(&request->in));
    if (id.pid > 0 || id.tid > 0) {
        TRY(server_choose(request->server, &id, &inferior));
        request->server->debugger.general = id;
    }
    return reply_ok(request);
}

static struct error *choose_resumed(struct request *request)
{
    const struct thread_id id = parse_thread(&request->in);

    TRY(parse_end(&request->in));
    request->server->debugger.resumed = id;
    return reply_ok(request);
}

static struct error *check_alive(struct request *request)
{
    struct thread_id id = parse_thread(&request->in);
    struct inferior *inferior;

    TRY(parse_end(&request->in));
    TRY(server_choose(request->server, &id, &inferior));
    return reply_ok(request);
}

static struct error *reply_current_thread(struct request *request)
{
    struct inferior *inferior;
    pid_t tid;

    TRY(server_current(request->server, &inferior, &tid));
    text_append(&request->reply, "QC");
    put_thread_id(request->server, &request->reply, inferior->pid, tid);
    return NULL;
}

static struct error *list_more(struct request *request)
{
    struct server *server = request->server;
    const size_t first = server->debugger.listed_threads;
    size_t place = 0;

    for (struct inferior *each = server->inferiors; each; each = each->next) {
        const UT_array *threads = inferior_threads(each);

        ARRAY_FOREACH (const struct thread_name, thread, threads) {
            if (each->hidden_by || place++ - first >= THREADS_A_REPLY)
                continue;
            text_append(&request->reply, utstring_len(&request->reply) ? "," : "m");
            put_thread_id(server, &request->reply, each->pid, thread->tid);
            server->debugger.listed_threads++;
        }
    }
    if (!utstring_len(&request->reply))
        text_append(&request->reply, "l");
    return NULL;
}

static struct error *list_first(struct request *request)
{
    request->server->debugger.listed_threads = 0;
    return list_more(request);
}

/* gdb names the module by the address of its link_map, whose first word is the load bias. For a
 * static program that address is 0. */
static struct error *find_thread_local(struct request *request)
{
    struct thread_id id = parse_thread(&request->in);
    const struct loaded_module *modules;
    struct inferior *inferior;
    uint64_t offset, link_map, address;
    uint8_t word[8];

    parse_expect(&request->in, ",");
    parse_range(&request->in, &offset, &link_map);
    TRY(parse_end(&request->in));
    TRY(server_choose(request->server, &id, &inferior));
    struct process *process = inferior->process;
    const struct arch *arch = process->arch;
    const struct scope scope = {.space = process->space,
                                .memory = &process->memory,
                                .registers = inferior_registers(inferior, id.tid)};

    address_space_reload(process->space);
    const size_t count = address_space_modules(process->space, &modules);
    for (size_t i = 0; i < count; i++) {
        if (link_map && (!memory_read(&process->memory, link_map, word, arch->word_size) ||
                         bytes_load(word, arch->word_size, arch->big_endian) != modules[i].bias))
            continue;
        TRY(expr_thread_local_address(&scope, modules[i].module, offset, &address));
        utstring_printf(&request->reply, "%" PRIx64, address);
        return NULL;
    }
    return error_new(ERROR_NOT_FOUND, "no such library is loaded");
}

const struct handler thread_handlers[] = {
    {"Hg", choose_general},
    {"Hc", choose_resumed},
    {"T", check_alive},
    {"qC", reply_current_thread},
    {"qfThreadInfo", list_first},
    {"qsThreadInfo", list_more},
    {"qGetTLSAddr:", find_thread_local},
    {0},
};

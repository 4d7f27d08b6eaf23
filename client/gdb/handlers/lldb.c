/* Handles the packets that only lldb sends. See "GDB Remote Protocol Extensions" in its manual. */
#include <inttypes.h>
#include <sys/mman.h>

#include "client/gdb/dispatch.h"
#include "client/gdb/stops.h"

static void put_arch(UT_string *reply, const struct arch *arch)
{
    const char *triple = arch_description(arch)->triple;

    text_append(reply, "triple:");
    put_hex_bytes(reply, triple, strlen(triple));
    utstring_printf(reply, ";ostype:linux;ptrsize:%u;endian:%s;", arch->word_size,
                    arch->big_endian ? "big" : "little");
}

static struct error *describe_host(struct request *request)
{
    put_arch(&request->reply, arch_host());
    text_append(&request->reply, "watchpoint_exceptions_received:after;");
    return NULL;
}

static struct error *describe_process(struct request *request)
{
    struct inferior *inferior;

    TRY(server_current(request->server, &inferior, NULL));
    utstring_printf(&request->reply, "pid:%x;", inferior->pid);
    put_arch(&request->reply, inferior->process->arch);
    return NULL;
}

static struct error *describe_thread(struct request *request)
{
    struct server *server = request->server;
    struct thread_id id = parse_thread(&request->in);
    struct inferior *inferior;

    TRY(parse_end(&request->in));
    TRY(server_choose(server, &id, &inferior));
    if (id.tid == inferior->stop.tid && utstring_len(&server->last_stop))
        text_append(&request->reply, utstring_body(&server->last_stop));
    else
        put_thread_stop(server, &request->reply, inferior, id.tid, 0);
    return NULL;
}

struct region_search {
    uint64_t address;
    UT_string *reply;
};

/* The first mapping that ends above the address either contains it, or follows the gap that
 * does. */
static void visit_mapping(const struct mapping *mapping, void *context)
{
    const struct region_search *search = context;

    if (utstring_len(search->reply) || mapping->end <= search->address)
        return;
    if (mapping->start > search->address) {
        utstring_printf(search->reply, "start:%" PRIx64 ";size:%" PRIx64 ";", search->address,
                        mapping->start - search->address);
        return;
    }
    utstring_printf(search->reply,
                    "start:%" PRIx64 ";size:%" PRIx64 ";permissions:%s%s%s;name:", mapping->start,
                    mapping->end - mapping->start, mapping->protection & PROT_READ ? "r" : "",
                    mapping->protection & PROT_WRITE ? "w" : "",
                    mapping->protection & PROT_EXEC ? "x" : "");
    put_hex_bytes(search->reply, mapping->path, strlen(mapping->path));
    text_append(search->reply, ";");
}

static struct error *describe_region(struct request *request)
{
    struct region_search search = {.reply = &request->reply};
    struct inferior *inferior;

    if (!parse_accept(&request->in, ":"))
        return reply_ok(request);
    search.address = parse_number(&request->in);
    TRY(parse_end(&request->in));
    TRY(server_current(request->server, &inferior, NULL));
    proc_mappings(inferior->process->dir, visit_mapping, &search);
    visit_mapping(&(struct mapping){.start = UINT64_MAX, .end = UINT64_MAX, .path = ""}, &search);
    return NULL;
}

const struct handler lldb_handlers[] = {
    {"qHostInfo", describe_host},
    {"qProcessInfo", describe_process},
    {"qThreadStopInfo", describe_thread},
    {"qMemoryRegionInfo", describe_region},
    {0},
};

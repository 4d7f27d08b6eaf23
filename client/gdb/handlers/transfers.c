/* Handles qXfer, which sends documents in pieces: the target description, threads, libraries and
 * more. */
#include <elf.h>
#include <inttypes.h>

#include "client/gdb/dispatch.h"
#include "client/gdb/stops.h"
#include "debuginfo/address_space/link_map.h"

typedef struct error *writer(struct server *server, struct parser *annex, UT_string *document);

static struct error *write_features(struct server *server, struct parser *annex,
                                    UT_string *document)
{
    struct inferior *inferior;

    parse_expect(annex, "target.xml");
    TRY(parse_end(annex));
    TRY(server_current(server, &inferior, NULL));
    regmap_describe(inferior_regmap(inferior), document);
    return NULL;
}

static struct error *write_auxv(struct server *server, UNUSED struct parser *annex,
                                UT_string *document)
{
    struct inferior *inferior;
    size_t size;

    TRY(server_current(server, &inferior, NULL));
    AUTO_CLOSE int live = proc_open_live(inferior->process->dir);
    AUTO_FREE char *bytes = proc_read(live, "auxv", &size);
    if (!bytes)
        return error_errno("cannot read the auxiliary vector");
    utstring_bincpy(document, bytes, size);
    return NULL;
}

static struct error *write_threads(struct server *server, UNUSED struct parser *annex,
                                   UT_string *document)
{
    text_append(document, "<threads>\n");
    for (struct inferior *each = server->inferiors; each; each = each->next) {
        const UT_array *threads = inferior_threads(each);

        ARRAY_FOREACH (const struct thread_name, thread, threads) {
            if (each->hidden_by)
                break;
            text_append(document, "<thread id='");
            put_thread_id(server, document, each->pid, thread->tid);
            text_append(document, "' name='");
            put_xml(document, thread->name);
            text_append(document, "'/>\n");
        }
    }
    text_append(document, "</threads>\n");
    return NULL;
}

static struct error *write_program_path(struct server *server, struct parser *annex,
                                        UT_string *document)
{
    struct thread_id id = {parse_has_more(annex) ? parse_int(annex) : ID_ANY, ID_ANY};
    struct inferior *inferior;
    char path[PATH_MAX] = "";

    TRY(parse_end(annex));
    TRY(server_choose(server, &id, &inferior));
    AUTO_CLOSE int live = proc_open_live(inferior->process->dir);
    if (readlinkat(live, "exe", path, sizeof path - 1) < 0)
        return error_errno("cannot find the program's file");
    text_append(document, path);
    return NULL;
}

/* If this fails, gdb reads the library lists from memory itself. We rely on that before the dynamic
 * linker has run, with several namespaces, and for a path that XML cannot hold. */
static struct error *write_libraries(struct server *server, UNUSED struct parser *annex,
                                     UT_string *document)
{
    struct inferior *inferior;
    bool has_namespaces;

    TRY(server_current(server, &inferior, NULL));
    const struct process *process = inferior->process;
    AUTO(array_free)
    UT_array *links = link_map_read(process->space, &process->memory, &has_namespaces);
    const struct link_map *program = utarray_front(links);
    if (!program || has_namespaces)
        return error_new(ERROR_UNAVAILABLE, "there is no single list of libraries");
    text_append(document, "<library-list-svr4 version='1.0'");
    /* lldb would take main-lm for the address of DT_DEBUG, and never see a library load. */
    if (!server->debugger.is_lldb)
        utstring_printf(document, " main-lm='%#" PRIx64 "'", program->address);
    text_append(document, ">\n");
    ARRAY_FOREACH (const struct link_map, library, links) {
        char path[PATH_MAX] = "";

        process->memory.read(&process->memory, library->name, path, sizeof path - 1);
        if (library == program || !path[0])
            continue;
        AUTO_FREE char *printable = text_printable(path);
        if (strcmp(printable, path) != 0)
            return error_new(ERROR_UNAVAILABLE, "XML cannot hold the name %s", printable);
        text_append(document, "<library name='");
        put_xml(document, path);
        utstring_printf(document,
                        "' lm='0x%" PRIx64 "' l_addr='0x%" PRIx64 "' l_ld='0x%" PRIx64
                        "' lmid='0x%" PRIx64 "'/>\n",
                        library->address, library->bias, library->dynamic, library->list);
    }
    text_append(document, "</library-list-svr4>\n");
    return NULL;
}

/* The kernel returns siginfo_t in the daemon's layout, which is wrong for a 32-bit program. */
static struct error *write_siginfo(struct server *server, UNUSED struct parser *annex,
                                   UT_string *document)
{
    AUTO_FREE uint8_t *bytes = NULL;
    struct inferior *inferior;
    size_t size;
    pid_t tid;

    TRY(server_current(server, &inferior, &tid));
    if (inferior->process->arch != arch_host())
        return error_new(ERROR_UNSUPPORTED, "a 32-bit program's siginfo is not supported");
    TRY(rpc_get_register_set(server->session->rpc, inferior->pid, tid, NT_SIGINFO, &bytes, &size));
    utstring_bincpy(document, bytes, size);
    return NULL;
}

static struct error *send_piece(struct request *request, const char *name, writer *write)
{
    UT_string *document = &request->server->document;
    struct parser annex = parse_field(&request->in, ':');
    uint64_t offset, size;

    parse_range(&request->in, &offset, &size);
    TRY(parse_end(&request->in));
    if (!offset || write == write_siginfo || name != request->server->document_name) {
        utstring_clear(document);
        request->server->document_name = NULL;
        TRY(write(request->server, &annex, document));
        request->server->document_name = name;
    }
    offset = MIN(offset, utstring_len(document));
    size = MIN(MIN(size, PACKET_MAX / 2 - 1), utstring_len(document) - offset);
    text_append(&request->reply, offset + size < utstring_len(document) ? "m" : "l");
    put_binary(&request->reply, utstring_body(document) + offset, size);
    return NULL;
}

static struct error *change_siginfo(struct request *request)
{
    struct server *server = request->server;
    const uint64_t offset = parse_number(&request->in);
    struct inferior *inferior;
    pid_t tid;
    AUTO_TEXT(whole);
    AUTO_TEXT(piece);

    parse_expect(&request->in, ":");
    parse_binary(&request->in, &piece);
    TRY(write_siginfo(server, NULL, &whole));
    request->in.failed |=
        offset > utstring_len(&whole) || utstring_len(&piece) > utstring_len(&whole) - offset;
    TRY(parse_end(&request->in));
    memcpy(utstring_body(&whole) + offset, utstring_body(&piece), utstring_len(&piece));
    TRY(server_current(server, &inferior, &tid));
    TRY(rpc_set_register_set(server->session->rpc, inferior->pid, tid, NT_SIGINFO,
                             (uint8_t *)utstring_body(&whole), utstring_len(&whole)));
    utstring_printf(&request->reply, "%zx", utstring_len(&piece));
    return NULL;
}

static struct error *transfer(struct request *request)
{
    static const struct {
        const char *name;
        writer *write;
    } objects[] = {
        {"threads:read:", write_threads},
        {"features:read:", write_features},
        {"auxv:read:", write_auxv},
        {"libraries-svr4:read:", write_libraries},
        {"exec-file:read:", write_program_path},
        {"siginfo:read:", write_siginfo},
    };

    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (parse_accept(&request->in, objects[i].name))
            return send_piece(request, objects[i].name, objects[i].write);
    return parse_accept(&request->in, "siginfo:write::") ? change_siginfo(request) : NULL;
}

const struct handler transfer_handlers[] = {{"qXfer:", transfer}, {0}};

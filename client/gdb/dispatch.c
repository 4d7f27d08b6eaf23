/* Finds the handler of each packet, and sends its reply. */
#include "client/gdb/dispatch.h"

#include <ctype.h>

#include "client/gdb/nonstop.h"
#include "client/gdb/stops.h"

static const struct handler *const features[] = {
    memory_handlers, breakpoint_handlers, resume_handlers,  register_handlers,
    thread_handlers, transfer_handlers,   setting_handlers, process_handlers,
    file_handlers,   monitor_handlers,    lldb_handlers,
};

const char *const optional_packets[] = {"vCont", "qC", "qfThreadInfo", "T", "Tthread"};

static bool is_named(const char *packet, const char *name)
{
    const size_t length = strlen(name);

    return !strncmp(packet, name, length) &&
           (length == 1 || !isalpha((unsigned char)name[length - 1]) ||
            !isalpha((unsigned char)packet[length]) || !strchr("qQv", name[0]));
}

static struct error *handle(struct request *request)
{
    for (size_t i = 0; i < WITHOUT_THREAD_IN_STOP; i++)
        if (request->server->disabled[i] && is_named(request->in.at, optional_packets[i]))
            return NULL;
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        for (const struct handler *handler = features[i]; handler->name; handler++) {
            if (handler->name[0] == *request->in.at && is_named(request->in.at, handler->name)) {
                request->in.at += strlen(handler->name);
                return handler->handle(request);
            }
        }
    }
    return NULL;
}

/* Sends an error reply. Only gdb 16 and later accept one with a message. */
static void refuse(struct server *server, const struct error *error)
{
    AUTO_FREE char *cause = text_printable(error->message);
    AUTO_TEXT(reply);

    transport_log(server->transport, "  ", cause);
    text_append(&reply, server->debugger.knows_error_text ? "E." : "E01");
    /* An error reply cannot escape the protocol's special characters, so replace them. */
    for (char *at = cause; (at = strpbrk(at, "$#*"));)
        *at = '?';
    if (server->debugger.knows_error_text)
        text_append(&reply, cause);
    transport_send(server->transport, utstring_body(&reply), utstring_len(&reply));
}

static void answer(struct server *server, enum packet_event event)
{
    const struct packet_reader *packet = &server->transport->reader;
    struct request request = {.server = server};
    AUTO(error_free) struct error *error = NULL;

    utstring_init(&request.reply);
    if (event != PACKET_WHOLE) {
        error = error_new(ERROR_INVALID, "the packet is corrupt, or longer than %d", PACKET_MAX);
    } else if (server->debugger.is_waiting && strcmp(packet->data, "vCtrlC") != 0) {
        error = error_new(ERROR_INVALID, "the program is running");
    } else {
        request.in = (struct parser){packet->data, packet->data + packet->size, false};
        error = handle(&request);
    }
    if (error)
        refuse(server, error);
    else if (!request.has_no_reply)
        transport_send(server->transport, utstring_body(&request.reply),
                       utstring_len(&request.reply));
    utstring_done(&request.reply);
}

void dispatch_packets(struct server *server)
{
    for (enum packet_event event;
         !server->is_done && (event = transport_next(server->transport));) {
        if (event != PACKET_INTERRUPT)
            answer(server, event);
        else if (server->debugger.is_non_stop)
            error_free(nonstop_interrupt(server));
        else
            stops_interrupt(server);
    }
}

/* The interface between the packet loop and the handlers in handlers/. */
#pragma once

#include "client/gdb/server.h"

struct request {
    struct server *server;
    struct parser in; /* what follows the packet's name */
    UT_string reply;  /* if it stays empty, the debugger takes the packet as unsupported */
    bool has_no_reply;
};

struct handler {
    /* The start of the packet. A q, Q or v name matches only whole: "qC" does not match "qCRC". */
    const char *name;
    struct error *(*handle)(struct request *request);
};

/* Each table ends with an entry whose name is NULL. */
extern const struct handler breakpoint_handlers[], file_handlers[], lldb_handlers[],
    memory_handlers[], monitor_handlers[], process_handlers[], register_handlers[],
    resume_handlers[], setting_handlers[], thread_handlers[], transfer_handlers[];

/* Replies "OK". It returns NULL, so that a handler can end with `return reply_ok(request)`. */
static inline struct error *reply_ok(struct request *request)
{
    text_append(&request->reply, "OK");
    return NULL;
}

/* The names that --disable-packet has for `enum optional_packet`. */
extern const char *const optional_packets[OPTIONAL_PACKET_COUNT];

/* Answers every packet that the transport has received. */
void dispatch_packets(struct server *server);

/* From a packet to its handler, and the reply back. */
#pragma once

#include "client/gdb/server.h"

struct request {
    struct server *server;
    struct parser in; /* what follows the packet's name */
    UT_string reply;  /* left empty, it says that the packet is not supported */
    bool has_no_reply;
};

struct handler {
    /* A name of several letters that ends in one must be followed by no more. */
    const char *name;
    struct error *(*handle)(struct request *request);
};

/* Each ends with one that has no name. */
extern const struct handler breakpoint_handlers[], file_handlers[], lldb_handlers[],
    memory_handlers[], monitor_handlers[], process_handlers[], register_handlers[],
    resume_handlers[], setting_handlers[], thread_handlers[], transfer_handlers[];

/* For a handler's last line. */
static inline struct error *reply_ok(struct request *request)
{
    text_append(&request->reply, "OK");
    return NULL;
}

/* Their names in --disable-packet. */
extern const char *const optional_packets[OPTIONAL_PACKET_COUNT];

/* Answers all that the link has received. */
void dispatch_packets(struct server *server);

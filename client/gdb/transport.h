/* The connection to a debugger: standard input and output, TCP, a Unix socket or a serial port. */
#pragma once

#include "client/gdb/packet.h"

struct transport {
    int listener; /* -1 for stdio and devices, which allow only one connection */
    int in, out;  /* -1 while nobody is connected */
    char *socket_path;
    bool is_stdio, acknowledges, is_logged, logs_time;
    UT_string sent; /* the last packet, in case it is asked for again */
    size_t taken, filled;
    char received[1 << 16];
    struct packet_reader reader;
};

/* `name` is "stdio" or "-", [HOST]:PORT, the path of a socket or a device, or fd:NUMBER for a
 * socket that is already listening. */
MUST_USE struct error *transport_open(const char *name, struct transport **transport);
void transport_free(struct transport *transport);
DEFINE_CLEANUP(struct transport *, transport_free)

/* Prints a line of the packet log, if that is on. */
void transport_log(const struct transport *transport, const char *direction, const char *text);

/* Prints where the server listens. */
void transport_announce(const struct transport *transport);
/* Accepts a debugger. Call it when `listener` is readable. */
void transport_accept(struct transport *transport);
void transport_hang_up(struct transport *transport);

/* Reads more input. Call it when `in` is readable. Returns false if the debugger has
 * disconnected. */
bool transport_receive(struct transport *transport);
/* Returns the next event in the input, or PACKET_NONE. It handles acknowledgements itself. */
enum packet_event transport_next(struct transport *transport);
/* Sends a packet. If the connection is broken, the next transport_receive reports that. */
void transport_send(struct transport *transport, const char *data, size_t size);
/* Sends a notification, which is never acknowledged or sent again. */
void transport_notify(struct transport *transport, const char *data);

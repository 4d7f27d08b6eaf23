/* The line to a debugger: standard input and output, TCP, a Unix socket or a serial port. */
#pragma once

#include "client/gdb/packet.h"

struct transport {
    int listener; /* -1 where there is only the one connection */
    int in, out;  /* -1 while nobody is connected */
    char *socket_path;
    bool is_stdio, acknowledges, is_logged, logs_time;
    UT_string sent; /* the last packet, in case it is asked for again */
    size_t taken, filled;
    char received[1 << 16];
    struct packet_reader reader;
};

/* `name` is "stdio" or "-", [HOST]:PORT, the path of a socket or of a device, or fd:NUMBER
 * for a socket that listens already. */
MUST_USE struct error *transport_open(const char *name, struct transport **transport);
void transport_free(struct transport *transport);
DEFINE_CLEANUP(struct transport *, transport_free)

/* A line of the log, if that is on. */
void transport_log(const struct transport *transport, const char *direction, const char *text);

/* Says where it listens. */
void transport_announce(const struct transport *transport);
/* Call it when the listener is readable. */
void transport_accept(struct transport *transport);
void transport_hang_up(struct transport *transport);

/* Call it when `in` is readable. False once the debugger has gone. */
bool transport_receive(struct transport *transport);
/* The next event in what has been received. Acknowledgements are dealt with here. */
enum packet_event transport_next(struct transport *transport);
/* A failure shows at the next transport_receive. */
void transport_send(struct transport *transport, const char *data, size_t size);
/* It is neither acknowledged nor sent again. */
void transport_notify(struct transport *transport, const char *data);

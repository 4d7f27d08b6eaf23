/* The line to a debugger: standard input and output, TCP, a Unix socket or a serial port. */
#pragma once

#include "client/gdb/packet.h"

struct link {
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
MUST_USE struct error *link_open(const char *name, struct link **link);
void link_free(struct link *link);
DEFINE_CLEANUP(struct link *, link_free)

/* A line of the log, if that is on. */
void link_log(const struct link *link, const char *direction, const char *text);

/* Says where it listens. */
void link_announce(const struct link *link);
/* Call it when the listener is readable. */
void link_accept(struct link *link);
void link_hang_up(struct link *link);

/* Call it when `in` is readable. False once the debugger has gone. */
bool link_receive(struct link *link);
/* The next event in what has been received. Acknowledgements are dealt with here. */
enum packet_event link_next(struct link *link);
/* A failure shows at the next link_receive. */
void link_send(struct link *link, const char *data, size_t size);
/* It is neither acknowledged nor sent again. */
void link_notify(struct link *link, const char *data);

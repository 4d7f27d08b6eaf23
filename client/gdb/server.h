/* All that the server knows: its processes, and what the debugger has asked for so far. */
#pragma once

#include "client/gdb/inferior.h"
#include "client/gdb/parse.h"
#include "client/gdb/startup.h"
#include "client/gdb/transport.h"
#include "client/gdb/watches.h"

/* What --disable-packet can do without. */
enum optional_packet {
    WITHOUT_VCONT,
    WITHOUT_QC,
    WITHOUT_LIST,
    WITHOUT_T,
    WITHOUT_THREAD_IN_STOP,
    OPTIONAL_PACKET_COUNT
};

/* What lasts as long as one connection. */
struct debugger {
    bool has_agreed, is_lldb, is_extended, is_non_stop;
    bool knows_processes, knows_swbreak, knows_hwbreak, knows_forks, knows_execs, knows_no_resumed;
    bool knows_error_text, offers_xml;
    struct thread_id general, resumed; /* chosen by Hg and Hc */
    bool passed[NSIG];                 /* the program gets these with no stop */
    bool withheld[NSIG];               /* it does not get these when it is let go */
    bool is_waiting;                   /* for a stop */
    bool has_interrupted;
    bool is_fetching_stops; /* it has been notified of one, and is to ask for the rest */
    uint64_t round;         /* counts the times that it has fetched them all */
    size_t listed_threads;
    /* The frame whose variables the next monitor command may name. */
    size_t frame;
    pid_t frame_thread; /* 0 for the current one */
};

/* A stop reply that waits its turn, in non-stop mode. */
struct queued_stop {
    pid_t pid;
    char *reply;
    struct queued_stop *prev, *next;
};

struct server {
    struct transport *transport;
    struct session *session;
    struct startup startup;
    struct debugger debugger;
    bool disabled[OPTIONAL_PACKET_COUNT];
    bool is_quiet; /* its standard error is the debugger's, which says all that is needed */
    bool is_done;

    struct inferior *inferiors;
    struct queued_stop *queued_stops;
    UT_string last_stop; /* the reply to `?` */
    UT_string document;  /* that qXfer is sending in pieces */
    const char *document_name;
    UT_string console; /* text for the user, until the protocol lets us send it */
    UT_array *files;   /* the descriptors that vFile has opened */
    int file_root;     /* or -1 */
    UT_array *saved_registers;
    struct watches watches;
};

MUST_USE struct error *server_open(struct server *server, const char *socket);
/* Kills the programs that it started, and lets the others run on. */
void server_close(struct server *server);
/* Leaves only the programs that it started, held and with their code restored. */
void server_forget_debugger(struct server *server);

/* Each holds the process. */
MUST_USE struct error *server_launch(struct server *server, struct inferior **inferior);
MUST_USE struct error *server_attach(struct server *server, pid_t pid, struct inferior **inferior);
/* These free the inferior. */
MUST_USE struct error *server_detach(struct server *server, struct inferior *inferior);
MUST_USE struct error *server_kill(struct server *server, struct inferior *inferior);
void server_remove(struct server *server, struct inferior *inferior);

/* Waits until it is held. A stop that it has by itself meanwhile is kept as news. */
MUST_USE struct error *server_hold(struct server *server, struct inferior *inferior);
/* Tells the daemon what stops the process, if that has changed, and resumes it. */
MUST_USE struct error *server_run(struct server *server, struct inferior *inferior,
                                  const UT_array *actions, enum resume_scope scope);
void server_settle_points(struct server *server);

void server_pop_queued_stop(struct server *server);
/* `pid` may be ID_ALL. */
void server_drop_queued_stops(struct server *server, pid_t pid);

/* NULL if there is none. */
struct inferior *server_find(const struct server *server, pid_t pid);
/* Narrows `*id` to one thread that lives. */
MUST_USE struct error *server_choose(struct server *server, struct thread_id *id,
                                     struct inferior **inferior);
/* The thread that Hg chose, or else any of its process. `tid` may be NULL. */
MUST_USE struct error *server_current(struct server *server, struct inferior **inferior,
                                      pid_t *tid);

/* A line on standard error, where gdbserver prints one. */
PRINTF_LIKE(2, 3) void server_announce(const struct server *server, const char *format, ...);

/* The state of the gdb server: its processes, and what the debugger has negotiated and set. */
#pragma once

#include "client/gdb/inferior.h"
#include "client/gdb/parse.h"
#include "client/gdb/startup.h"
#include "client/gdb/transport.h"
#include "client/gdb/watches.h"

/* The features that --disable-packet can turn off. */
enum optional_packet {
    WITHOUT_VCONT,
    WITHOUT_QC,
    WITHOUT_LIST,
    WITHOUT_T,
    WITHOUT_THREAD_IN_STOP,
    OPTIONAL_PACKET_COUNT
};

/* The state of one connection from a debugger. */
struct debugger {
    bool has_negotiated, is_lldb, is_extended, is_non_stop;
    bool knows_processes, knows_swbreak, knows_hwbreak, knows_forks, knows_execs, knows_no_resumed;
    bool knows_error_text, offers_xml;
    struct thread_id general, resumed; /* chosen by Hg and Hc */
    bool passed[NSIG];                 /* the program gets these signals without a stop */
    bool withheld[NSIG];               /* these signals are not delivered on detach */
    bool is_waiting;                   /* it waits for a stop reply */
    bool has_interrupted;
    bool is_fetching_stops; /* non-stop: it has been notified of a stop, and will fetch the rest */
    uint64_t round;         /* non-stop: how many times it has fetched all queued stops */
    size_t listed_threads;
    /* The frame whose variables the next monitor command may name. */
    size_t frame;
    pid_t frame_thread; /* 0 for the current thread */
};

/* A stop reply that the debugger has not fetched yet, in non-stop mode. */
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
    bool is_user_only; /* see Seize's userOnly */
    bool is_quiet;     /* --quiet: server_announce prints nothing */
    bool is_done;

    struct inferior *inferiors;
    struct queued_stop *queued_stops;
    UT_string last_stop; /* the reply to `?` */
    UT_string document;  /* the document that qXfer is sending in pieces */
    const char *document_name;
    UT_string console; /* text for the user, until the protocol lets us send it */
    UT_array *files;   /* the descriptors that vFile has opened */
    int file_root;     /* the process's root directory for vFile, or -1 for our own */
    UT_array *saved_registers;
    struct watches watches;
};

/* Connects to the daemon. Call server_close afterwards, even if this fails. */
MUST_USE struct error *server_open(struct server *server, const char *socket);
/* Kills the programs that the server started, and detaches from the others. */
void server_close(struct server *server);
/* Cleans up after the debugger has disconnected. Programs that the server started stay stopped,
 * with their breakpoints removed. The others are detached. */
void server_forget_debugger(struct server *server);

/* These return with the process stopped. The server owns the inferior. */
MUST_USE struct error *server_launch(struct server *server, struct inferior **inferior);
MUST_USE struct error *server_attach(struct server *server, pid_t pid, struct inferior **inferior);
/* These free the inferior. */
MUST_USE struct error *server_detach(struct server *server, struct inferior *inferior);
MUST_USE struct error *server_kill(struct server *server, struct inferior *inferior);
void server_remove(struct server *server, struct inferior *inferior);

/* Stops the process and waits for that. If it stops for another reason first, that stop is kept to
 * be reported. */
MUST_USE struct error *server_hold(struct server *server, struct inferior *inferior);
/* Resumes the process. First it tells the daemon which signals and events to stop at, if those have
 * changed. */
MUST_USE struct error *server_run(struct server *server, struct inferior *inferior,
                                  const UT_array *actions, enum resume_scope scope);
/* Calls z_points_settle for every process. */
void server_settle_points(struct server *server);

void server_pop_queued_stop(struct server *server);
/* Drops the queued stops of one process, or of all if `pid` is ID_ALL. */
void server_drop_queued_stops(struct server *server, pid_t pid);

/* Returns NULL if there is no such process. */
struct inferior *server_find(const struct server *server, pid_t pid);
/* Resolves `*id`, which may have wildcards, to one live thread and its process. */
MUST_USE struct error *server_choose(struct server *server, struct thread_id *id,
                                     struct inferior **inferior);
/* Finds the thread that Hg selected, or else any thread of its process. `tid` may be NULL. */
MUST_USE struct error *server_current(struct server *server, struct inferior **inferior,
                                      pid_t *tid);

/* Prints one of gdbserver's status lines on standard error, unless --quiet was given. */
PRINTF_LIKE(2, 3) void server_announce(const struct server *server, const char *format, ...);

/* All that the server knows: its processes, and what the debugger has asked for so far. */
#pragma once

#include "client/gdb/inferior.h"
#include "client/gdb/link.h"
#include "client/gdb/parse.h"
#include "client/lib/session.h"

/* How programs are started. */
struct startup {
    char **wrapper;     /* a command that execs the program, or NULL */
    UT_array *command;  /* the latest, as strings of its own, and then NULL */
    UT_array *settings; /* "NAME=VALUE" to set, or "NAME" to unset, in order */
    char *directory;
    bool keeps_randomization;
    sigset_t signal_mask;
};

/* What lasts as long as one connection. */
struct debugger {
    bool is_lldb, is_extended;
    bool knows_processes, knows_swbreak, knows_hwbreak, knows_forks, knows_execs, knows_no_resumed;
    struct thread_id general, resumed; /* chosen by Hg and Hc */
    bool passed[NSIG];                 /* the program gets these with no stop */
    bool withheld[NSIG];               /* it does not get these when it is let go */
    bool is_waiting;                   /* for a stop */
    bool has_interrupted;
    size_t listed_threads;
    /* The frame whose variables the next monitor command may name. */
    size_t frame;
    pid_t frame_thread; /* 0 for the current one */
};

struct server {
    struct link *link;
    struct session *session;
    struct startup startup;
    struct debugger debugger;
    const char *disabled; /* the names of packets to do without */
    bool is_done;

    struct inferior *inferiors;
    UT_string last_stop; /* the reply to `?` */
    UT_string document;  /* that qXfer is sending in pieces */
    UT_string console;   /* text for the user, until the protocol lets us send it */
    UT_array *files;     /* the descriptors that vFile has opened */
    int file_root;       /* or -1 */
    UT_array *saved_registers;
    unsigned watch_count;
};

MUST_USE struct error *server_open(struct server *server, const char *socket);
/* Kills the programs that it started, and lets the others run on. */
void server_close(struct server *server);
/* Leaves only the programs that it started, held and with their code restored. */
void server_forget_debugger(struct server *server);

/* Each holds the process, and makes it the current one. */
MUST_USE struct error *server_launch(struct server *server, struct inferior **inferior);
MUST_USE struct error *server_attach(struct server *server, pid_t pid, struct inferior **inferior);
/* These free the inferior. */
MUST_USE struct error *server_detach(struct server *server, struct inferior *inferior);
MUST_USE struct error *server_kill(struct server *server, struct inferior *inferior);
void server_remove(struct server *server, struct inferior *inferior);

/* Waits until it is held. A stop that it has by itself meanwhile is kept as news. */
MUST_USE struct error *server_hold(struct server *server, struct inferior *inferior);
/* Tells the daemon what stops it, if that has changed. */
MUST_USE struct error *server_seize(struct server *server, struct inferior *inferior);
void server_settle_points(struct server *server);
/* Of a monitor command. */
void server_end_watch(struct watch *watch);

/* NULL if there is none. */
struct inferior *server_find(const struct server *server, pid_t pid);
/* Narrows `*id` to one thread that lives. */
MUST_USE struct error *server_choose(struct server *server, struct thread_id *id,
                                     struct inferior **inferior);
/* The thread that Hg chose, or else any of its process. `tid` may be NULL. */
MUST_USE struct error *server_current(struct server *server, struct inferior **inferior,
                                      pid_t *tid);

/* Appends a copy of `text`, or NULL, to an array of strings; and empties such an array. */
void strings_add(UT_array *strings, const char *text);
void strings_clear(UT_array *strings);

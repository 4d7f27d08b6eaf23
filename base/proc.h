/* Reads the files under /proc/PID. `dir` is a descriptor of that directory, which keeps referring
 * to the same process even if the pid is reused. The caller frees every string and array. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/bytes.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t inode;      /* 0 for anonymous memory */
    uint32_t protection; /* PROT_READ, PROT_WRITE, PROT_EXEC */
    bool shared;
    const char *path; /* as the target sees it: may be "", "[vdso]", or end in " (deleted)" */
};

struct error *proc_open(pid_t pid, int *dir) MUST_USE;

/* Returns the whole file, NUL-terminated, or NULL with errno set. `size` may be NULL. */
char *proc_read(int dir, const char *name, size_t *size);

/* Returns the text after "KEY:" in a file such as `status`, or NULL. */
char *proc_field(int dir, const char *name, const char *key);

/* Returns the first number of such a field, or `missing`. */
long proc_number(int dir, const char *name, const char *key, long missing);

/* A soft resource limit such as "Max stack size". UINT64_MAX if there is none, and 0 if the process
 * has gone. */
uint64_t proc_limit(int dir, const char *name);
/* The same, from the text of a `limits` file, which may be NULL. */
uint64_t limits_field(const char *text, const char *name);

enum { PID_LEVELS = 33, SYSCALL_ARGUMENTS = 6 };

/* Reads a status field that has one id for each pid namespace, such as "NStgid". The first is for
 * the namespace of that /proc, and the last for the process's own. Returns how many there are, or 0
 * if the file is unreadable. */
size_t proc_namespace_ids(int dir, const char *name, const char *key, pid_t ids[PID_LEVELS]);

/* What /proc/PID/task/TID/syscall shows of a thread that is not running. */
struct blocked_thread {
    long syscall; /* negative if it is in none; the arguments are then zero */
    uint64_t arguments[SYSCALL_ARGUMENTS], sp, pc;
};

/* Returns false if the thread is running, or has gone. */
bool proc_blocked_thread(int dir, pid_t tid, struct blocked_thread *thread);

enum { NOT_WAITING = -1 };
/* A number that identifies the thread's present wait, if its state has that letter. Otherwise
 * NOT_WAITING. */
long proc_identify_wait(int dir, pid_t tid, char state);

/* A set of signals in a thread's status, such as "SigBlk": bit 0 is signal 1. */
uint64_t proc_signals(int dir, pid_t tid, const char *key);

/* The process's thread ids, ascending; empty once it has gone. While threads come and go, it may
 * lack the newest, and hold some that have just ended. */
UT_array *proc_threads(int dir);

bool proc_has_thread(int dir, pid_t tid);
/* Whether the id of one of the process's threads has passed to another process. */
bool proc_id_is_reused(int dir, pid_t tid);

/* Whether `threads` were exactly the process's threads at some moment during this call. */
bool proc_has_exactly(int dir, const UT_array *threads);

/* Whether two processes run in one address space. False also if we may not inspect one of them. */
bool proc_share_memory(pid_t first, pid_t second);
/* The other processes in the address space of `pid`, as after vfork or CLONE_VM. This asks the
 * kernel about every process on the machine. The caller frees the array. */
UT_array *proc_memory_sharers(pid_t pid);

/* An entry of the auxiliary vector, or 0. */
uint64_t proc_auxv(int dir, size_t word_size, uint64_t type);

/* Calls `visit` for each mapping, ascending and without overlaps. Returns false if there was none.
 */
bool proc_mappings(int dir, void (*visit)(const struct mapping *mapping, void *context),
                   void *context);
/* Whether the name of the mapped file, without its folder, starts with `prefix`. */
bool mapping_is_named(const struct mapping *mapping, const char *prefix);

/* Calls `visit` for each open descriptor. `live` is a /proc directory that has its `fdinfo`, and
 * `path` may be cut short. */
typedef void file_visitor(int live, int fd, const char *path, void *context);
void proc_visit_files(int process, file_visitor *visit, void *context);

/* Reads memory through `*mem_fd`, an open /proc/PID/mem. The variable must outlive the result. */
struct memory proc_memory(const int *mem_fd);
/* Whether the process has ended or called exec since that file was opened. */
bool proc_memory_is_gone(int mem_fd);

/* Opens a directory that shows the process's memory, files and mappings. That is `dir` itself or,
 * once the main thread has exited, the directory of a living thread. Returns -1 if there is
 * none. */
int proc_open_live(int dir);

/* Field `number` of a `stat` file, counted as proc(5) does; for the state (3), its letter. 0 if
 * there is none. `tid` is 0 for the process as a whole. */
uint64_t proc_stat(int dir, pid_t tid, unsigned number);
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_MEMORY_SIZE = 23,
    STAT_FIRST_SP = 28,
    STAT_CPU = 39
};
enum { THREAD_NAME_SIZE = 16 };

/* These read a `stat` file once, to take several fields from it. `text` may be NULL. */
char *proc_read_stat(int dir, pid_t tid);
uint64_t stat_field(const char *text, unsigned number);
void stat_name(const char *text, char name[THREAD_NAME_SIZE]);

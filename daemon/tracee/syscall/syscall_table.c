/* The table of what each system call does with its pointer arguments, from section 2 of the manual.
 * A call that is missing here is assumed to touch any memory, which is slow but correct. A fixed
 * size is the largest on any architecture. */
#include "daemon/tracee/syscall/syscall_table.h"

#define BUFFER(shape, writes, pointer, count, size)                                                \
    {SHAPE_##shape, writes, pointer, count, size, OUTPUT_UNKNOWN}
#define IN(pointer, size) BUFFER(FIXED, false, pointer, 0, size)
#define OUT(pointer, size) BUFFER(FIXED, true, pointer, 0, size)
#define FILLS(output, pointer, size) {SHAPE_FIXED, true, pointer, 0, size, OUTPUT_##output}
#define IN_BYTES(pointer, count) BUFFER(ARRAY, false, pointer, count, 1)
#define OUT_ARRAY(pointer, count, size) BUFFER(ARRAY, true, pointer, count, size)
#define IN_DATA(pointer, count) BUFFER(DATA, false, pointer, count, 1)
#define OUT_DATA(pointer, count) BUFFER(DATA, true, pointer, count, 1)
#define OUT_SIZED(pointer, count) BUFFER(SIZED, true, pointer, count, 0)
#define OUT_BITS(pointer) {SHAPE_BITS, true, pointer, 0, 0, OUTPUT_BITS}
#define OUT_POLLFDS {SHAPE_ARRAY, true, 0, 1, POLLFD, OUTPUT_POLL}
#define OUT_EVENTS BUFFER(EVENTS, true, 1, 2, 0)
#define TEXT(pointer) BUFFER(TEXT, false, pointer, 0, 0)
#define SPECIAL(shape) BUFFER(shape, true, 0, 0, 0)
#define READS_ANYWHERE BUFFER(ANYWHERE, false, 0, 0, 0)

enum {
    INT = 4,
    WORD = 8,
    TIME = 16,
    SIGNALS = 8,
    SIGNAL_INFO = 128,
    SIGACTION = 32,
    STACK = 24,
    STAT = 144,
    STATX = 256,
    RUSAGE = 144,
    EPOLL_EVENT = 16,
    POLLFD = 8,
    LIMIT = 16,
    SMALL = 512,
};

static const struct syscall_rule rules[] = {
    {.names =
         "close close_range dup dup2 dup3 lseek fsync fdatasync sync syncfs sync_file_range flock "
         "ftruncate ftruncate64 fallocate fadvise64 fadvise64_64 readahead fchmod fchown fchown32 "
         "fchdir umask socket listen shutdown epoll_create epoll_create1 eventfd eventfd2 "
         "timerfd_create inotify_init inotify_init1 inotify_rm_watch pidfd_open pidfd_getfd tee "
         "getpid getppid gettid getuid geteuid getgid getegid getuid32 geteuid32 getgid32 "
         "getegid32 getxpid getxuid getxgid getpgid getpgrp getsid setpgid setsid setuid setgid "
         "setreuid setregid setresuid setresgid setfsuid setfsgid getpriority setpriority "
         "kill tkill tgkill alarm pause sched_yield sched_getscheduler sched_get_priority_max "
         "sched_get_priority_min timer_delete timer_getoverrun set_tid_address set_robust_list "
         "membarrier personality msync munlock munlockall pkey_alloc pkey_free semget shmget "
         "msgget riscv_flush_icache"},

    {"read pread64 getdents getdents64", {OUT_DATA(1, 2)}, .traits = CALL_BLOCKS | CALL_READS_FILE},
    {"write pwrite64", {IN_DATA(1, 2)}, .traits = CALL_BLOCKS | CALL_WRITES_FILE},
    {"readv preadv preadv2",
     {BUFFER(VECTOR, true, 1, 2, 0)},
     .traits = CALL_BLOCKS | CALL_READS_FILE},
    {"writev pwritev pwritev2",
     {BUFFER(VECTOR, false, 1, 2, 0)},
     .traits = CALL_BLOCKS | CALL_WRITES_FILE},
    {"recvfrom", {OUT_DATA(1, 2), OUT_SIZED(4, 5)}, .traits = CALL_BLOCKS},
    {"recv", {OUT_DATA(1, 2)}, .traits = CALL_BLOCKS},
    {"sendto", {IN_DATA(1, 2), IN_BYTES(4, 5)}, .traits = CALL_BLOCKS},
    {"send", {IN_DATA(1, 2)}, .traits = CALL_BLOCKS},
    {"recvmsg", {BUFFER(MESSAGE, true, 1, 0, 0)}, .traits = CALL_BLOCKS},
    {"sendmsg", {BUFFER(MESSAGE, false, 1, 0, 0)}, .traits = CALL_BLOCKS},
    {"recvmmsg recvmmsg_time64",
     {BUFFER(MESSAGES, true, 1, 2, 0), FILLS(ALL_OR_NOTHING, 4, TIME)},
     .traits = CALL_BLOCKS},
    {"sendmmsg", {BUFFER(MESSAGES, false, 1, 2, 0)}, .traits = CALL_BLOCKS},
    {"accept accept4", {OUT_SIZED(1, 2)}, .traits = CALL_BLOCKS},
    {"connect bind", {IN_BYTES(1, 2)}, .traits = CALL_BLOCKS},
    {"sendfile sendfile64", {FILLS(IF_POSITIVE, 2, WORD)}, .traits = CALL_BLOCKS},
    {"splice copy_file_range",
     {FILLS(IF_POSITIVE, 1, WORD), FILLS(IF_POSITIVE, 3, WORD)},
     .traits = CALL_BLOCKS},
    {"mq_timedreceive",
     {OUT_DATA(1, 2), FILLS(ON_SUCCESS, 3, INT), IN(4, TIME)},
     .traits = CALL_BLOCKS},
    {"mq_timedsend", {IN_BYTES(1, 2), IN(4, TIME)}, .traits = CALL_BLOCKS},
    {"semop", {BUFFER(ARRAY, false, 1, 2, 6)}, .traits = CALL_BLOCKS},
    {"semtimedop", {BUFFER(ARRAY, false, 1, 2, 6), IN(3, TIME)}, .traits = CALL_BLOCKS},

    {"poll", {OUT_POLLFDS}, .traits = CALL_BLOCKS},
    {"ppoll ppoll_time64",
     {OUT_POLLFDS, FILLS(ALL_OR_NOTHING, 2, TIME), IN(3, SIGNALS)},
     .traits = CALL_BLOCKS},
    {"select _newselect",
     {OUT_BITS(1), OUT_BITS(2), OUT_BITS(3), FILLS(ALL_OR_NOTHING, 4, TIME)},
     .traits = CALL_BLOCKS},
    {"pselect6 pselect6_time64",
     {OUT_BITS(1), OUT_BITS(2), OUT_BITS(3), FILLS(ALL_OR_NOTHING, 4, TIME),
      BUFFER(INDIRECT, false, 5, 0, SIGNALS)},
     .traits = CALL_BLOCKS},
    {"epoll_wait", {OUT_EVENTS}, .traits = CALL_BLOCKS},
    {"epoll_pwait", {OUT_EVENTS, IN(4, SIGNALS)}, .traits = CALL_BLOCKS},
    {"epoll_pwait2", {OUT_EVENTS, IN(3, TIME), IN(4, SIGNALS)}, .traits = CALL_BLOCKS},
    {"nanosleep", {IN(0, TIME), FILLS(ALL_OR_NOTHING, 1, TIME)}, .traits = CALL_BLOCKS},
    {"clock_nanosleep clock_nanosleep_time64",
     {IN(2, TIME), FILLS(ALL_OR_NOTHING, 3, TIME)},
     .traits = CALL_BLOCKS},
    {"wait4", {FILLS(IF_POSITIVE, 1, INT), FILLS(IF_POSITIVE, 3, RUSAGE)}, .traits = CALL_BLOCKS},
    {"waitpid", {FILLS(IF_POSITIVE, 1, INT)}, .traits = CALL_BLOCKS},
    {"waitid",
     {FILLS(CHILD_INFO, 2, SIGNAL_INFO), FILLS(ALL_OR_NOTHING, 4, RUSAGE)},
     .traits = CALL_BLOCKS},
    {"rt_sigtimedwait rt_sigtimedwait_time64",
     {IN(0, SIGNALS), FILLS(IF_POSITIVE, 1, SIGNAL_INFO), IN(2, TIME)},
     .traits = CALL_BLOCKS},
    {"rt_sigsuspend", {IN(0, SIGNALS)}, .traits = CALL_BLOCKS},
    {"futex futex_time64", .buffers = {SPECIAL(FUTEX)}},
    {"restart_syscall", .buffers = {SPECIAL(UNKNOWN_RESTART)}},

    {"open creat access chdir mkdir rmdir unlink chmod chown lchown truncate memfd_create",
     {TEXT(0)},
     .traits = CALL_BLOCKS},
    {"openat faccessat faccessat2 mkdirat mknodat unlinkat fchmodat fchownat inotify_add_watch",
     {TEXT(1)},
     .traits = CALL_BLOCKS},
    {"rename link symlink", .buffers = {TEXT(0), TEXT(1)}},
    {"renameat renameat2 linkat", .buffers = {TEXT(1), TEXT(3)}},
    {"symlinkat", .buffers = {TEXT(0), TEXT(2)}},
    {"utimensat", .buffers = {TEXT(1), IN(2, 2 * TIME)}},
    {"stat lstat stat64 lstat64 statfs", .buffers = {TEXT(0), OUT(1, STAT)}},
    {"fstat fstat64 fstatfs", .buffers = {OUT(1, STAT)}},
    {"newfstatat fstatat64", .buffers = {TEXT(1), OUT(2, STAT)}},
    {"statx", .buffers = {TEXT(1), OUT(4, STATX)}},
    {"readlink listxattr llistxattr", .buffers = {TEXT(0), OUT_DATA(1, 2)}},
    {"readlinkat", .buffers = {TEXT(1), OUT_DATA(2, 3)}},
    {"getxattr lgetxattr", .buffers = {TEXT(0), TEXT(1), OUT_DATA(2, 3)}},
    {"fgetxattr", .buffers = {TEXT(1), OUT_DATA(2, 3)}},
    {"getcwd getrandom", .buffers = {OUT_DATA(0, 1)}},
    {"_llseek", .buffers = {OUT(3, WORD)}},
    {"pipe pipe2 time", .buffers = {OUT(0, WORD)}},
    {"socketpair", .buffers = {OUT(3, WORD)}},
    {"getsockname getpeername", .buffers = {OUT_SIZED(1, 2)}},
    {"getsockopt", .buffers = {OUT_SIZED(3, 4)}},
    {"setsockopt", .buffers = {READS_ANYWHERE}},
    {"epoll_ctl", .buffers = {IN(3, EPOLL_EVENT)}},
    {"ioctl", .buffers = {SPECIAL(IOCTL)}},
    {"fcntl fcntl64", .buffers = {SPECIAL(FCNTL)}},

    {"clock_gettime clock_gettime64 clock_getres clock_getres_time64 getrlimit ugetrlimit",
     .buffers = {OUT(1, TIME)}},
    {"gettimeofday", .buffers = {OUT(0, TIME), OUT(1, WORD)}},
    {"getitimer timer_gettime timerfd_gettime", .buffers = {OUT(1, 2 * TIME)}},
    {"setitimer", .buffers = {IN(1, 2 * TIME), OUT(2, 2 * TIME)}},
    {"timer_settime timerfd_settime", .buffers = {IN(2, 2 * TIME), OUT(3, 2 * TIME)}},
    {"timer_create", .buffers = {IN(1, 64), OUT(2, INT)}},
    {"uname sysinfo times set_thread_area", .buffers = {OUT(0, SMALL)}},
    {"getrusage", .buffers = {OUT(1, RUSAGE)}},
    {"setrlimit", {IN(1, LIMIT)}, .kind = CALL_SET_LIMIT},
    {"prlimit64", {IN(2, LIMIT), OUT(3, LIMIT)}, .kind = CALL_SET_LIMIT},
    {"getcpu", .buffers = {OUT(0, INT), OUT(1, INT)}},
    {"getresuid getresgid", .buffers = {OUT(0, INT), OUT(1, INT), OUT(2, INT)}},
    {"getgroups", .buffers = {OUT_ARRAY(1, 0, INT)}},
    {"sched_getaffinity", .buffers = {OUT_DATA(2, 1)}},
    {"sched_setaffinity", .buffers = {IN_BYTES(2, 1)}},
    {"arch_prctl sched_getparam", .buffers = {OUT(1, WORD)}},
    {"prctl", .buffers = {SPECIAL(PRCTL)}},

    {"rt_sigaction sigaction", {IN(1, SIGACTION), OUT(2, SIGACTION)}, .kind = CALL_SIGACTION},
    {"rt_sigprocmask sigprocmask", {IN(1, SIGNALS), OUT(2, SIGNALS)}, .traits = CALL_SETS_MASK},
    {"osf_sigprocmask", .traits = CALL_SETS_MASK},
    {"rt_sigreturn sigreturn", {SPECIAL(SIGNAL_FRAME)}, CALL_SETS_MASK, CALL_SIGRETURN},
    {"rt_sigpending", .buffers = {OUT(0, SIGNALS)}},
    {"signalfd signalfd4", .buffers = {IN(1, SIGNALS)}},
    {"rt_sigqueueinfo pidfd_send_signal", .buffers = {IN(2, SIGNAL_INFO)}},
    {"rt_tgsigqueueinfo", .buffers = {IN(3, SIGNAL_INFO)}},
    {"sigaltstack", {IN(0, STACK), OUT(1, STACK)}, .kind = CALL_SIGALTSTACK},

    {"mmap mmap2", {SPECIAL(MMAP)}, CALL_REMAPS, CALL_MMAP},
    {"mremap", {SPECIAL(MREMAP)}, CALL_REMAPS, CALL_MREMAP},
    {"brk", .traits = CALL_REMAPS, .kind = CALL_BRK},
    {"munmap", {OUT_ARRAY(0, 1, 1)}, .traits = CALL_REMAPS},
    {"mprotect pkey_mprotect", {SPECIAL(MPROTECT)}, CALL_REMAPS, CALL_MPROTECT},
    {"madvise mlock mlock2", .buffers = {OUT_ARRAY(0, 1, 1)}},
    {"mseal", {OUT_ARRAY(0, 1, 1)}, .kind = CALL_SEAL},

    {"fork vfork", .buffers = {SPECIAL(FORK)}},
    {"clone", .buffers = {SPECIAL(CLONE)}},
    {"clone3", .buffers = {SPECIAL(CLONE3)}},
    {"execve execveat", {READS_ANYWHERE}, .traits = CALL_COPIES_ACTIONS},
    {"exit", .kind = CALL_EXIT},
    {"exit_group", .kind = CALL_EXIT_GROUP},
    {"rseq", {OUT_ARRAY(0, 1, 1)}, .kind = CALL_RSEQ},
    {"io_uring_setup io_setup", .kind = CALL_ASYNC_IO},
    {"io_uring_enter io_uring_register io_submit", {SPECIAL(ANYWHERE)}, .kind = CALL_ASYNC_IO},
    {"perf_event_open", {SPECIAL(ANYWHERE)}, .kind = CALL_PERF_EVENT},
    {"seccomp", .buffers = {SPECIAL(SECCOMP)}},
};

static bool lists(const char *names, const char *name)
{
    const size_t length = strlen(name);

    for (const char *at = names; (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

const struct syscall_rule *syscall_rule_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(rules); i++)
        if (lists(rules[i].names, name))
            return &rules[i];
    return NULL;
}

const struct syscall_rule *syscall_rule_of(const struct arch *arch, const struct system_call *call)
{
    const char *name = call->is_compat ? NULL : arch->syscall_name(call->number);

    /* i386 has two versions of these calls, and the old ones take their arguments in memory. */
    if (name && arch->word_size == 4 && (!strcmp(name, "mmap") || !strcmp(name, "select")))
        return NULL;
    return syscall_rule_named(name);
}

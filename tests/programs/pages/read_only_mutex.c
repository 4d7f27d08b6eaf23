/* read_only_mutex FILE: puts its thread id in a new file, which it then maps only for reading. Its
 * robust list names that word and one beside `shared->data`. It is killed at the first line of
 * input. */
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../tracing/check.h"

struct {
    struct robust_list link;
    long data;
} *shared;

static struct robust_list_head head;

int main(int argc, char **argv)
{
    const pid_t owner = getpid();

    CHECK(argc > 1 && write(creat(argv[1], 0600), &owner, sizeof owner) == sizeof owner);
    head.list_op_pending =
        mmap(NULL, sizeof owner, PROT_READ, MAP_SHARED, open(argv[1], O_RDONLY), 0);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    head.list.next = &shared->link;
    shared->link.next = &head.list;
    CHECK(head.list_op_pending != MAP_FAILED && !syscall(SYS_set_robust_list, &head, sizeof head));
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dprintf(STDOUT_FILENO, "ready\n");
    getchar();
    return raise(SIGKILL);
}

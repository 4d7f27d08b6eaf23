/* A lease is a robust futex, which the kernel marks when its owner dies. A robust pthread mutex
 * would keep its list pointers where the target can write them. So the worker has a robust list of
 * its own, and each link lies in a private page just before its futex. */
#include "daemon/engine/inline/lease.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAPPED_SIZE = INLINE_PAGE + sizeof(struct inline_file) };

/* The kernel keeps one list for each thread, and the worker has one thread. */
static struct robust_list_head leases = {.list = {&leases.list}, .futex_offset = INLINE_PAGE};

struct inline_file *lease_map(int fd)
{
    uint8_t *start =
        mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        return NULL;

    struct robust_list *link = (void *)start;
    struct inline_file *file = mmap(start + INLINE_PAGE, sizeof *file, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_FIXED, fd, 0);
    if (file == MAP_FAILED || syscall(SYS_set_robust_list, &leases, sizeof leases)) {
        munmap(start, MAPPED_SIZE);
        return NULL;
    }
    link->next = leases.list.next;
    __atomic_store_n(&leases.list.next, link, __ATOMIC_SEQ_CST);
    __atomic_store_n(&file->control.lease, gettid(), __ATOMIC_SEQ_CST);
    return file;
}

void lease_unmap(struct inline_file *file)
{
    struct robust_list *link = (void *)((uint8_t *)file - INLINE_PAGE), *before = &leases.list;

    __atomic_store_n(&file->control.lease, 0, __ATOMIC_SEQ_CST);
    while (before->next != link)
        before = before->next;
    before->next = link->next;
    munmap(link, MAPPED_SIZE);
}

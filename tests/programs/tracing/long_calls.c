/* long_calls: makes calls that never sleep but look for signals as they go, while a second thread
 * keeps sending an ignored one. It fails if a call returns short. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "check.h"

enum { SIZE = 4 << 20, ROUNDS = 3 };

volatile long watched;
static char bytes[SIZE], copied[SIZE];
static pthread_t caller;

static void *disturb(void *unused)
{
    for (;; usleep(200))
        pthread_kill(caller, SIGWINCH);
    return unused;
}

static long list_programs(void)
{
    return syscall(SYS_getdents64, open("/usr/bin", O_RDONLY), copied, SIZE);
}

int main(void)
{
    const int device = open("/dev/urandom", O_RDWR);
    const struct iovec pieces[] = {{bytes, 100}, {bytes + 100, SIZE - 100}};
    const long listed = list_programs();
    pthread_t thread;

    caller = pthread_self();
    CHECK(device >= 0 && listed > 0 && !pthread_create(&thread, NULL, disturb, NULL));
    for (int i = 0; i < ROUNDS; i++) {
        const int from = memfd_create("from", 0), to = memfd_create("to", 0);

        CHECK(pread(device, bytes, SIZE, 0) == SIZE && preadv(device, pieces, 2, 0) == SIZE);
        CHECK(write(device, bytes, SIZE) == SIZE && pwrite(from, bytes, SIZE, 0) == SIZE);
        CHECK(copy_file_range(from, NULL, to, &(off_t){0}, 2 * SIZE, 0) == SIZE);
        CHECK(read(to, copied, SIZE) == SIZE && !memcmp(bytes, copied, SIZE));
        CHECK(list_programs() == listed);
    }
    return 0;
}

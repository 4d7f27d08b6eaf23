/* overrun SCENE: something other than an instruction of this process writes `watched`, and then
 * innocent() does. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

enum { MANY_CALLS = 4500, LARGEST_PAGE = 64 << 10 };

union {
    volatile int value;
    char page[LARGEST_PAGE];
} watched __attribute__((aligned(LARGEST_PAGE)));
static int ends[2];

static DISTINCT void *overlong_read(void *result)
{
    return read(ends[0], &watched, sizeof(int)) == sizeof(int) ? result : NULL;
}

static DISTINCT void innocent(void)
{
    watched.value = 7;
}

static void call_often(int times)
{
    while (times--)
        getppid();
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];
    const int five = 5;
    pthread_t thread;

    watched.value = 1;
    if (pipe(ends))
        return 2;
    ready(argc, argv);
    if (!strcmp(scene, "late")) {
        call_often(MANY_CALLS);
        if (write(ends[1], &five, sizeof five) < 0 || !overlong_read(argv))
            return 2;
    } else if (!strcmp(scene, "thread")) {
        pthread_create(&thread, NULL, overlong_read, NULL);
        call_often(20);
        if (write(ends[1], &five, sizeof five) < 0)
            return 2;
        pthread_join(thread, NULL);
    } else if (!strcmp(scene, "discard")) {
        madvise(&watched, sizeof watched, MADV_DONTNEED);
    } else if (!strcmp(scene, "remap") || !strcmp(scene, "remap and read")) {
        if (mmap(&watched, sizeof watched, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
            return 2;
        if (scene[5] && (write(ends[1], &five, sizeof five) < 0 || !overlong_read(argv)))
            return 2;
    } else if (!strcmp(scene, "fork")) {
        if (!fork())
            _exit(0);
        wait(NULL);
    } else if (!strcmp(scene, "exec")) {
        execl(argv[0], argv[0], "nothing", NULL);
    } else if (!strcmp(scene, "vfork") && !vfork()) {
        watched.value = five;
        _exit(0);
    }
    innocent();
    return 0;
}

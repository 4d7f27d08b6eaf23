/* many_writers: several threads are half-way through a write to a full pipe at ready(), and the
 * rest is read afterwards. It fails if a call returns short. */
#include <pthread.h>
#include <unistd.h>

#include "asleep.h"

enum { WRITERS = 8, SIZE = 1 << 20 };

static char bytes[SIZE];
static struct writer {
    pthread_t thread;
    volatile pid_t tid;
    int ends[2];
} writers[WRITERS];

static void *write_all(void *context)
{
    struct writer *writer = context;

    writer->tid = gettid();
    CHECK(write(writer->ends[1], bytes, SIZE) == SIZE && !close(writer->ends[1]));
    return NULL;
}

int main(int argc, char **argv)
{
    for (struct writer *writer = writers; writer < writers + WRITERS; writer++) {
        CHECK(!pipe(writer->ends) && !pthread_create(&writer->thread, NULL, write_all, writer));
        await_sleep(&writer->tid);
    }
    ready(argc, argv);
    for (const struct writer *writer = writers; writer < writers + WRITERS; writer++) {
        while (read(writer->ends[0], bytes, SIZE) > 0)
            continue;
        CHECK(!pthread_join(writer->thread, NULL));
    }
    return 0;
}

/* Writes thread-locals of its own, with odd sizes and alignments, and those of plugin.c. */
#include <pthread.h>

extern __thread long plugin_own[3];

__thread volatile char small = 1;
__thread volatile struct {
    short first;
    int second;
} aligned __attribute__((aligned(128)));

static void *work(void *value)
{
    small = (char)(long)value;
    aligned.second = (int)(long)value + 1;
    plugin_own[2] = (long)value + 2;
    return NULL;
}

int main(void)
{
    pthread_t thread;

    work((void *)10);
    pthread_create(&thread, NULL, work, (void *)20);
    return pthread_join(thread, NULL);
}

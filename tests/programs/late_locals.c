/* late_locals LIBRARY [wait]: threads use the thread-locals of late_locals_plugin.c, from dlopen.
 * With `wait`, two have their copies before it prints "ready" and reads a line. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

enum { SHORT_LIVED = 18 };

static void (*set)(long);
static pthread_barrier_t barrier;

static void *use_once(void *value)
{
    set((long)value);
    return NULL;
}

static void *use_before_and_after(void *value)
{
    set(1);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return use_once(value);
}

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    pthread_t thread;

    set = (void (*)(long))dlsym(library, "plugin_set");
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, use_before_and_after, (void *)10);
    pthread_barrier_wait(&barrier);
    if (argc > 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    for (long i = 1; i <= SHORT_LIVED; i++) {
        pthread_create(&thread, NULL, use_once, (void *)(10 + i));
        pthread_join(thread, NULL);
    }
    set(99);
    return dlclose(library);
}

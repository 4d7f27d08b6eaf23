/* A program to debug in an editor. Its first argument chooses what it does. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum size { SMALL, LARGE };

struct item {
    const char *name;
    int price;
    enum size size : 2;
    struct item *next;
    char label[8];
};

struct item pear = {"pear", 4, LARGE, NULL, "P"};
struct item apple = {"apple", 3, SMALL, &pear, "A"};
struct item *basket;
int stock[5000];
volatile long sold;
volatile int is_open = 1;

static __attribute__((noinline)) double discount(double amount, int percent)
{
    return amount - amount * percent / 100; /* discounts */
}

static __attribute__((noinline)) void sell(struct item *item, int count)
{
    int due = item->price * count; /* prices */

    sold += count; /* sells */
    stock[4000] = due;
}

static int shop(void)
{
    volatile int visits = 0;

    basket = calloc(1, sizeof *basket);
    basket->price = 1;
    for (int i = 1; i <= 5; i++) { /* opens */
        sell(&apple, i);           /* serves */
        visits++;                  /* counts */
    }
    basket->price = 2; /* reprices */
    printf("sold %ld for %g\n", sold, discount(stock[4000], 20));
    return (int)sold; /* closes */
}

static void *wait_for_closing(void *unused)
{
    while (is_open)
        usleep(1000); /* idles */
    return unused;
}

static int idle(void)
{
    pthread_t clerk;

    pthread_create(&clerk, NULL, wait_for_closing, NULL);
    puts("open");
    fflush(stdout);
    return pthread_join(clerk, NULL);
}

static void note_signal(int signal)
{
    sold = signal;
}

static int crash(void)
{
    signal(SIGUSR1, note_signal);
    raise(SIGUSR1);
    return basket->price; /* crashes */
}

static int linger(void)
{
    if (!fork())
        return pause();
    signal(SIGTERM, note_signal);
    puts("open");
    fflush(stdout);
    while (!sold)
        usleep(1000);
    return pause(); /* lingers */
}

static int tell(char **argv)
{
    char directory[4096], line[64] = "";

    printf("%s|%s|%s|%s\n", argv[2], getenv("COLOUR"), getenv("HOME") ?: "homeless",
           getcwd(directory, sizeof directory));
    fprintf(stderr, "caf\xc3\xa9\t\xff\n");
    return fgets(line, sizeof line, stdin) ? (int)strlen(line) : 0;
}

static int descend(int depth)
{
    return depth ? descend(depth - 1) + 1 : shop(); /* descends */
}

int main(int argc, char **argv)
{
    const char *job = argc > 1 ? argv[1] : ""; /* starts */

    if (!strcmp(job, "idle"))
        return idle();
    if (!strcmp(job, "crash"))
        return crash();
    if (!strcmp(job, "linger"))
        return linger();
    if (!strcmp(job, "tell"))
        return tell(argv);
    if (!strcmp(job, "descend"))
        return descend(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 3000) > 0;
    if (!strcmp(job, "exec"))
        execl(argv[0], argv[0], NULL);
    if (!strcmp(job, "load"))
        return ((int (*)(int))dlsym(dlopen(argv[2], RTLD_NOW), "tax"))(100);
    return shop();
}

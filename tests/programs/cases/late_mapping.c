/* Writes 1 and then 2 to a word that is not mapped when the program starts. The first argument says
 * how it comes to be mapped. Prints the word's address, which is the same under `setarch -R`. */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

enum { SIZE = 1 << 16, WRITABLE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

struct node {
    long value;
    struct node *next;
} node = {.next = &node};
struct node *volatile current;

static DISTINCT void *write_twice(void *word)
{
    *(volatile long *)word = 1;
    *(volatile long *)word = 2;
    printf("%p\n", word);
    return NULL;
}

/* Its first word is 7. */
static int make_file(void)
{
    FILE *file = tmpfile();

    if (!file)
        abort();
    fwrite(&(long){7}, sizeof(long), 1, file);
    fflush(file);
    return fileno(file);
}

static void *map_and_write(void *hint)
{
    return write_twice(mmap(hint, SIZE, WRITABLE, ANONYMOUS, -1, 0));
}

static DISTINCT void use_deep_stack(void)
{
    volatile long deep[1 << 17];

    write_twice((void *)&deep[1000]);
}

static void follow_wild_pointers(char *spare)
{
    current = (struct node *)0x80;
    current = (struct node *)-1;
    current = (struct node *)(UINTPTR_MAX / 3);
    current = (struct node *)spare;
    current = &node;
    write_twice(&node.value);
}

int main(int argc, char **argv)
{
    char *const spare = (char *)0x50000000;
    const char *how = argv[1];
    pthread_t thread;

    ready(argc, argv);
    if (!strcmp(how, "heap")) {
        char *block = malloc(SIZE);

        write_twice(block + SIZE / 2);
        free(block);
    } else if (!strcmp(how, "stack")) {
        use_deep_stack();
    } else if (!strcmp(how, "mmap")) {
        map_and_write(spare);
    } else if (!strcmp(how, "thread")) {
        pthread_create(&thread, NULL, map_and_write, spare);
        pthread_join(thread, NULL);
    } else if (!strcmp(how, "child")) {
        if (!fork())
            map_and_write(spare);
        wait(NULL);
    } else if (!strcmp(how, "file")) {
        write_twice(mmap(spare, SIZE, WRITABLE, MAP_PRIVATE, make_file(), 0));
    } else if (!strcmp(how, "reserved")) {
        mprotect(mmap(spare, SIZE, PROT_NONE, ANONYMOUS, -1, 0), SIZE, WRITABLE);
        write_twice(spare);
    } else if (!strcmp(how, "reused")) {
        munmap(mmap(spare, SIZE, PROT_READ, MAP_PRIVATE, make_file(), 0), SIZE);
        map_and_write(spare);
    } else if (!strcmp(how, "moved")) {
        long *first = mmap(NULL, SIZE, WRITABLE, ANONYMOUS, -1, 0);

        *first = 7;
        write_twice(mremap(first, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, spare));
    } else if (!strcmp(how, "untouched")) {
        munmap(mmap(spare, SIZE, WRITABLE, ANONYMOUS, -1, 0), SIZE);
    } else if (!strcmp(how, "follow")) {
        follow_wild_pointers(spare);
    } else if (!strcmp(how, "ahead")) {
        current = (struct node *)spare;
        map_and_write(spare);
    } else {
        puts("nothing");
    }
}

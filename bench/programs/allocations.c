/* Replaces records in a table 30 million times. Once, half way through, it keeps a pointer to a
 * record that it then frees, and at the end it follows that pointer. */
#include <stdio.h>
#include <stdlib.h>

enum { ALLOCATIONS = 30000000, SLOTS = 4096, NOTE_SIZE = 24 };

struct record {
    long key, uses;
    const long *total;
};

struct record *table[SLOTS], *favourite;
long total;

__attribute__((noinline)) static void replace(unsigned slot, long key)
{
    free(table[slot]);
    table[slot] = malloc(sizeof(struct record));
    *table[slot] = (struct record){key, 0, &total};
    total += key;
}

__attribute__((noinline)) static void drop(unsigned slot)
{
    free(table[slot]); /* GUILTY */
    table[slot] = NULL;
}

int main(void)
{
    unsigned random = 1;

    for (long i = 0; i < ALLOCATIONS; i++) {
        random = random * 1103515245 + 12345;

        const unsigned slot = random >> 16 & (SLOTS - 1);
        replace(slot, i);
        if (i == ALLOCATIONS / 2) {
            favourite = table[slot];
            drop(slot);

            char *note = malloc(NOTE_SIZE);
            snprintf(note, NOTE_SIZE, "record %ld is dropped", i);
            puts(note);
        }
    }
    return *favourite->total == 0;
}

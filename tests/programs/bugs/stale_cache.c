/* A cache keeps a pointer to an entry that was evicted, and whose block has a new owner. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apart.h"

struct entry {
    long key;
    long hits;
    const char *value;
};

struct entry *table[8], *last_used;
char *note;

APART void insert(long key, const char *value)
{
    struct entry *entry = malloc(sizeof *entry);

    *entry = (struct entry){key, 0, value};
    last_used = table[key % 8] = entry;
}

APART void evict(long key)
{
    free(table[key % 8]); /* GUILTY */
    table[key % 8] = NULL;
}

APART char first_letter_of_last(void)
{
    return last_used->value[0];
}

int main(void)
{
    insert(3, "three");
    insert(5, "five");
    evict(5);
    note = strdup("evicted one entry today");
    return first_letter_of_last() != 'f';
}

/* An error path drops a reference that it does not own, and an assert notices later. */
#include <assert.h>
#include <stdlib.h>

#include "apart.h"

struct file {
    long size;
    int references;
};

APART int load(struct file *file, int attempt)
{
    if (attempt == 2) {
        file->references--; /* GUILTY */
        return -1;
    }
    file->size += 100;
    return 0;
}

APART void close_file(struct file *file)
{
    assert(file->references > 0);
    free(file);
}

int main(void)
{
    struct file *file = malloc(sizeof *file);

    *file = (struct file){.references = 1};
    for (int i = 0; i < 4; i++)
        load(file, i);
    close_file(file);
    return 0;
}

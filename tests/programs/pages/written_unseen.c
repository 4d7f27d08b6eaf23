/* written_unseen SCENE: makes hits on `*block`, and prints its address. At the next line of input
 * it overwrites `values[1]`, and then ends as the scene says. */
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "scene.h"

struct block {
    volatile long values[1 << 15];
    char text[5];
    char unwatched[3];
} fixed PAGE_ALIGNED, *block = &fixed;

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    ready(argc, argv);
    if (!strcmp(argv[1], "shared"))
        CHECK(mmap(block, PAGE_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
                   -1, 0) == block);
    block->values[0] = -1;
    /* This starts and ends within a word, and reaches past the end of `text`. */
    char *const middle = (char *)block + offsetof(struct block, text) + 1;
    CHECK(read(open("/dev/urandom", O_RDONLY), middle, 6) == 6);
    printf("block %p %zu\n", (void *)block, sizeof(long));
    fflush(stdout);
    getchar();
    block->values[1] = 2;
    if (!strcmp(argv[1], "exec"))
        execl("/bin/true", "true", NULL);
    return 0;
}

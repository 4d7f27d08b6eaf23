/* Keeps moving fresh pages over the page of `watched`, which is mapped at every moment. */
#include <sys/mman.h>

#include "../cases/case.h"

enum { PAGE_MAX = 1 << 16 };

_Alignas(PAGE_MAX) char watched[PAGE_MAX];

int main(int argc, char **argv)
{
    ready(argc, argv);
    for (;;) {
        char *fresh =
            mmap(NULL, PAGE_MAX, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memset(fresh, 0, PAGE_MAX);
        mremap(fresh, PAGE_MAX, PAGE_MAX, MREMAP_MAYMOVE | MREMAP_FIXED, watched);
    }
}

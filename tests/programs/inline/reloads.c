/* reloads LIBRARY: keeps loading a library, making its store hot, and unloading it. So the library
 * comes and goes while the engine plans its patch. */
#include <dlfcn.h>

#include "patched.h"

enum { ROUNDS = 1000, STORES_MAX = 40 };

volatile long counter __attribute__((aligned(4096)));

int main(int argc, char **argv)
{
    long made = 0;

    CHECK(argc > 1);
    for (int round = 0; round < ROUNDS; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        CHECK(library);

        void (*add_one)(volatile long *) = dlsym(library, "add_one");
        for (int i = round * 7 % STORES_MAX; i >= 0; i--, made++)
            add_one(&counter);
        CHECK(!dlclose(library));
    }
    CHECK(counter == made);
    fprintf(stderr, "made %ld\n", made);
    return 0;
}

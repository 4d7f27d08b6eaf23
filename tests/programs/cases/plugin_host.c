/* plugin_host LIBRARY: loads, uses and unloads it, twice. */
#include <dlfcn.h>

#include "case.h"

int main(int argc, char **argv)
{
    ready(argc, argv);
    for (long round = 2; round <= 3; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);

        if (!library)
            return 2;
        ((void (*)(long))dlsym(library, "plugin_set"))(round);
        dlclose(library);
    }
    return 0;
}

// C++ names, as people type them.
#include <cstdio>
#include <sys/prctl.h>
#include <unistd.h>

namespace net {
struct Pool {
    static long limit;
    template <typename T> __attribute__((noinline)) static void take(T amount)
    {
        char byte;

        limit += amount + read(0, &byte, 1);
    }
};
long Pool::limit;

namespace {
__attribute__((noinline)) void drain(int n)
{
    Pool::take<long>(n);
    Pool::take<char>(n);
    Pool::limit++;
}
}
}

int main(int argc, char **)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    std::printf("limit=%p\n", &net::Pool::limit);
    std::fflush(stdout);
    net::drain(argc);
}

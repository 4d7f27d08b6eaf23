// Calls that end by longjmp or by an exception, inside the callee or past it.
#include <csetjmp>

static std::jmp_buf place;
static volatile int sink;

static void jump()
{
    std::longjmp(place, 1);
}

static void fail()
{
    throw 1;
}

static void recover()
{
    if (!setjmp(place))
        jump();
    try {
        fail();
    } catch (int) {
    }
}

int main()
{
    recover();
    if (!setjmp(place))
        jump();
    else
        sink = 1; // landed
    try {
        fail();
    } catch (int) {
        sink = 2; // caught
    }
    return 0; // ends
}

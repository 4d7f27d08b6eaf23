// C++ names and layouts. It waits in Pool::wait() until its input ends.
#include <unistd.h>

#define KEPT __attribute__((used))

namespace net
{
enum class Kind : short { Stream = 1, Packet = 2 };

struct Counted {
    long refs = 3;
};
struct Shared {
    int common = 4;
};
struct Left : virtual Shared {
    int left = 5;
};

class Pool : public Counted, public Left
{
  public:
    static int limit;
    static const int capacity = 64;
    __attribute__((noinline)) int wait(int &outside);
    Kind kind = Kind::Packet;

  private:
    int used = 6;
};

KEPT int Pool::limit = 10;
KEPT Pool pool;
KEPT int level = 1;
KEPT long &alias = pool.refs;

template <typename T, int N> struct Box {
    static T count;
    T items[N];
};
template <typename T, int N> KEPT T Box<T, N>::count = N;
template struct Box<int, 2>;
template struct Box<long, 3>;
KEPT Box<int, 2> box = {{8, 9}};

int Pool::wait(int &outside)
{
    KEPT static volatile int waits = 11;
    char byte;

    return write(1, "\n", 1) + read(0, &byte, 1) + used + outside + waits + capacity;
}
} // namespace net

KEPT long blank[2];

namespace disk
{
KEPT int level = 2;
}
namespace
{
KEPT int unnamed = 12;
}

int main()
{
    int outside = 13;

    return net::pool.wait(outside) == 0;
}

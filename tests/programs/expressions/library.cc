// The standard library's classes, and names that differ from the source. It waits in main().
#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <unistd.h>
#include <vector>

#define KEPT __attribute__((used, noinline))

namespace app
{
inline namespace v2
{
struct Left {
    int id = 1;
};
struct Right {
    int id = 2;
};
struct Both : Left, Right {
    short extra = 3;
    KEPT bool operator<(const Both &other) const
    {
        return extra < other.extra;
    }
    KEPT void grow(int by)
    {
        extra += by;
    }
    KEPT void grow(const char *by, unsigned long times)
    {
        extra += *by * times;
    }
};
template <typename T> struct Holder {
    T value;
};
} // namespace v2
int index = 4; // also a function of the C library
} // namespace app

app::Both both;
app::Holder<unsigned long> number{5};
app::Holder<const char *> text{"t"};
std::vector<app::Both> list(2);
std::vector<bool> bits(2);
std::array<long, 3> fixed{6, 7, 8};
std::string word = "word";
char accented[] = "é€\302\233\303"; // then a control character, and half of one
std::unique_ptr<app::Both> owned(new app::Both);
std::unique_ptr<int[]> many(new int[2]{9, 10});
std::shared_ptr<int> shared(new int(11));
std::atomic<long> counter{12};

int main()
{
    char byte;

    return write(1, "\n", 1) + read(0, &byte, 1) == 0;
}

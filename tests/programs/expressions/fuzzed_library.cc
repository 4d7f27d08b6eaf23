// Library types for tests/fuzz/expression.c. The program never runs, so the fuzzer sees them as the
// file has them: most as zeros, and those in the union as garbage.
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

std::string S;
std::string_view W = "abc";
std::optional<int> O = 3;
std::atomic<int> A;

union Garbage {
    const void *words[10];
    std::string s;
    std::vector<int> v;
    std::vector<bool> b;
    std::deque<int> d;
    std::list<int> l;
    std::map<std::string, int> m;
    std::unordered_map<int, int> u;
    std::shared_ptr<int> p;

    constexpr Garbage() : words{this, words + 2, words + 4, this, words + 1, nullptr, this}
    {
    }
    ~Garbage()
    {
    }
} G;

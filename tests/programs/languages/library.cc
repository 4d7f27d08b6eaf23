// Holds one value of each library type at ready(), and then changes some of them.
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

struct Item {
    int id;
    std::string label;
    std::vector<short> parts;
};

using Count = unsigned long;

template <class T> struct Pool {
    static inline int live;
};

std::string name = "idle", title = "longer than either inline buffer";
std::string_view view = "window";
std::vector<int> numbers{1, 2, 3}, growing;
std::vector<bool> bits{true, false, true};
std::vector<std::string> words{"a", "b"};
std::array<int, 2> pair{7, 8};
std::deque<long> queue{4, 5, 6};
std::list<double> chain{0.5, 1.5};
std::map<int, int> tree{{-2, 9}, {6, 1}, {8, 3}};
std::map<int, char, std::greater<int>> reversed{{1, 'a'}, {2, 'b'}, {3, 'c'}};
std::map<std::string, int> stock{{"ink", 5}, {"pen", 7}};
std::set<char> letters{'x', 'y'};
std::unordered_map<int, long> table{{6, 1}};
std::unordered_map<std::string, Item> items{{"first", {1, "one", {2}}}};
std::unordered_set<int> seen{4};
std::optional<int> some = 3, none;
std::atomic<int> counter{11};
std::unique_ptr<Item> owned(new Item{2, "two", {}});
std::shared_ptr<Item> shared = std::make_shared<Item>(Item{3, "three", {4, 5}});
std::map<int, int> many;
std::unordered_map<int, int> many_hashed;
int step;

extern "C" __attribute__((noipa)) void ready()
{
    asm volatile("" ::: "memory");
}

// Keeps an optimiser from merging the changes on either side of it.
#define FENCE asm volatile("" ::: "memory")

__attribute__((noipa)) void greet(const std::string &who)
{
    asm volatile("" : : "r"(&who) : "memory");
}

template <class T> static void **words_of(T &object)
{
    return reinterpret_cast<void **>(&object);
}

static void corrupt()
{
    words_of(numbers)[1] = numbers.data() - 62;
    std::memset(words_of(title), 0x41, 3 * sizeof(void *));
    // Both links of a node come just before its value, and here lead back to the node.
    void **node = words_of(chain.front()) - 2;
    node[0] = node[1] = node;
    std::memset(words_of(*tree.find(6)) - 3, 0x41, 3 * sizeof(void *));
    ready();
    _Exit(0);
}

int main(int count, char **arguments)
{
    const std::string_view mode = count > 1 ? arguments[1] : "";

    for (int i = 0; mode == "many" && i < 200000; i++)
        many[i] = many_hashed[i] = 2 * i;
    if (mode == "corrupt")
        corrupt();
    if (mode == "wait") {
        std::puts("ready");
        std::fflush(stdout);
        std::getchar();
    }
    ready();
    for (int i = 0; i < 20; i++) {
        growing.push_back(i);
        FENCE;
    }
    for (int i = 0; i < 700; i++) {
        queue.push_back(i);
        FENCE;
    }
    numbers[1] = 20;
    FENCE;
    numbers.resize(100);
    FENCE;
    numbers[1] = 21;
    tree[6] = table[6] = 2;
    stock["new"] = 4;
    name = "busy";
    step = 1;
    greet(name);
    name = "much longer than either inline buffer";
    step = 2;
    greet(name);
    name[0] = 'M';
    FENCE;
    name += "!";
    FENCE;
    name = "ok";
    FENCE;
    {
        const auto copy = shared;
        FENCE;
    }
    counter++;
    Pool<std::string>::live = 1;
    Pool<std::vector<unsigned long>>::live = Count(2);
    FENCE;
    if (mode == "overrun")
        std::memset(words_of(growing) + 1, 0, sizeof(void *));
    FENCE;
    _Exit(0);
}

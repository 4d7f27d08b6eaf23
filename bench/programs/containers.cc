// Fills two maps with a million entries each, and then grows a vector.
#include <cstdlib>
#include <map>
#include <unordered_map>
#include <vector>

std::map<int, int> tree;
std::unordered_map<int, int> table;
std::vector<int> numbers;

extern "C" __attribute__((noipa)) void ready()
{
}

int main(int, char **arguments)
{
    for (int i = 0; i < std::atoi(arguments[1]); i++)
        tree[i] = table[i] = i;
    ready();
    for (int i = 0; i < std::atoi(arguments[2]); i++) {
        numbers.push_back(i);
        asm volatile("" ::: "memory");
    }
    _Exit(0);
}

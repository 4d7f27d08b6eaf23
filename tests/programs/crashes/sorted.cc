// Writes a variable from a callback that lies under many frames of the standard library.
#include <algorithm>
#include <vector>

int comparisons;

static bool less(int a, int b)
{
    comparisons++;
    return a < b;
}

int main()
{
    std::vector<int> numbers{2, 1};

    std::sort(numbers.begin(), numbers.end(), less);
}

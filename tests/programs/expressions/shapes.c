/* Elements whose size DWARF gives only at run time, or not in full. It waits in hold(). */
#include <unistd.h>

struct colour {
    char red, green, blue;
};

_Atomic struct colour colours[2];
#ifdef __clang__
typedef float triple __attribute__((ext_vector_type(3)));
triple vectors[2] = {{1, 2, 3}, {4, 5, 6}};
#endif

static int hold(void)
{
    char byte;

    return write(1, "\n", 1) + read(0, &byte, 1);
}

static int corner(int rows, int columns, int matrix[rows][columns])
{
    return hold() + matrix[rows - 1][columns - 1];
}

int main(void)
{
    int matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};

    ((struct colour *)&colours[1])->red = 7;
    return corner(2, 3, matrix) == 0;
}

// Calls that do not go where the source says: by glibc's headers, and through a thunk.
#include <stdio.h>

struct Left {
    virtual void other()
    {
    }
};
struct Right {
    virtual void count()
    {
    }
};
struct Both : Left, Right {
    int calls = 0;
    __attribute__((noinline)) void count() override
    {
        calls++;
    }
};

Both both;
Right *volatile right = &both;
int number;

int main()
{
    right->count();
    printf("%d\n", sscanf("7", "%d", &number));
    return 0;
}

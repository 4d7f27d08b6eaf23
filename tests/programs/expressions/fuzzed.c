/* The program that tests/fuzz/expression.c evaluates expressions in. Its names are short, so that
 * the fuzzer soon finds them by chance. */
#define TWICE(x) ((x) + (x))

struct s {
    struct s *n;
    int a[3], b : 5;
    double d;
    enum { E, F } e;
    union {
        char c[4];
        float f;
    };
} v = {&v, {1, 2, 3}, -4, 0.5, F, {"abc"}};

__thread long t = 6;

int main(int n, char **w)
{
    static short k = 7;

    return k += n + !w;
}

/* What people write in conditions on C: macros, strings, floats and the names of errors. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEVEL (state.level)
#define LIMIT 60 + 40
#define SLOT(i) table[(i) + 1]

struct {
    int level;
} state;
int table[64], last_signal;
char text[16], other[16] = "three";
const char *cursor = "";
double ratio = 4;

static void overwrite_return(void)
{
    void **slot = (void **)__builtin_frame_address(0) + 1;

    *(void *volatile *)slot = *slot;
}

int main(void)
{
    close(-1);
    open("/nonexistent", O_RDONLY);
    LEVEL = 5;
    LEVEL = 200;
    table[12] = 1;
    table[30] = 2;
    last_signal = SIGINT;
    last_signal = SIGTERM;
    cursor = "one";
    cursor = "two";
    cursor = "three";
    strcpy(text, "one");
    strcpy(text, "two");
    ratio = -INFINITY;
    ratio = NAN;
    overwrite_return();
    free(malloc(1));
    return 0;
}

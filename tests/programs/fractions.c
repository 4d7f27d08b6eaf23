/* Three threads call a function whose arguments are in floating-point registers. */
#include <pthread.h>

volatile double sum;

__attribute__((noinline)) double scale(double value, int turn, float factor)
{
    __asm__ volatile("");
    return value * factor + turn;
}

static void *work(void *factor)
{
    for (int turn = 0; turn < 20; turn++)
        sum = scale(turn + 0.5, turn, (float)(long)factor);
    return NULL;
}

int main(void)
{
    pthread_t threads[3];

    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

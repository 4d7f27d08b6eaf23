/* The balance is guarded by a lock, yet it goes wrong. */
#include <pthread.h>
#include <stdio.h>

volatile long balance;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static __attribute__((noinline)) void deposit(long amount)
{
    pthread_mutex_lock(&lock);
    balance += amount;
    pthread_mutex_unlock(&lock);
}

static __attribute__((noinline)) void charge_fee(void)
{
    balance -= 1;
}

static void *serve(void *unused)
{
    for (int request = 1; request <= 10000; request++) {
        deposit(10);
        if (request % 1000 == 0)
            charge_fee();
    }
    return unused;
}

int main(void)
{
    pthread_t threads[2];

    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("the balance is %ld\n", balance);
    return 0;
}

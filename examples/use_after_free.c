/* An order's price changes, though nothing that knows of orders writes it. */
#include <stdio.h>
#include <stdlib.h>

struct session {
    long id, user, requests;
};

struct order {
    long id, quantity, price;
};

struct session *last_session;
struct order *order;

static __attribute__((noinline)) void count_request(void)
{
    last_session->requests++;
}

static __attribute__((noinline)) void place_order(long price)
{
    order = malloc(sizeof *order);
    *order = (struct order){.id = 1, .quantity = 1, .price = price};
}

int main(void)
{
    last_session = calloc(1, sizeof *last_session);
    count_request();
    free(last_session);
    place_order(100);
    count_request();
    printf("the price is %ld\n", order->price);
    return 0;
}

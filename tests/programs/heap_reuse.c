/* Puts a `connection` on the heap and prints its address. Each line of input makes it write members
 * of that. Then it frees the connection, and writes to a packet at the same address. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct conn {
    long id;
    struct {
        int32_t host;
        int16_t port;
    } peer;
    double rates[4];
    int refs;
};

struct packet {
    char header[48];
    int length;
};

struct conn *current;

__attribute__((noinline)) void connect_to(struct conn *conn, int which)
{
    conn->peer.port = -2;
    conn->rates[which] = 2.5;
    conn->refs = 1;
}

__attribute__((noinline)) void fill(struct packet *packet)
{
    packet->length = 1500;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    current = calloc(1, sizeof *current);
    printf("%p\n", (void *)current);
    fflush(stdout);
    getchar();
    connect_to(current, argc + 1);
    /* As an allocator would hand it out again. */
    fill((struct packet *)current);
    return 0;
}

/* It crashes in send_reply, whose code is right. The mistake was made earlier, elsewhere. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct peer {
    int port;
} server = {8080};

struct conn {
    char path[16];
    struct peer *peer;
} spare = {.peer = &server};

static __attribute__((noinline)) void set_path(struct conn *conn, const char *path)
{
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.strcpy): this is the example's bug
    strcpy(conn->path, path);
}

static __attribute__((noinline)) void adopt(struct conn *conn)
{
    *conn = spare;
}

static __attribute__((noinline)) void send_reply(const struct conn *conn)
{
    printf("replying to port %d\n", conn->peer->port);
}

int main(int argc, char **argv)
{
    struct conn *conn = malloc(sizeof *conn);

    set_path(&spare, argc > 1 ? argv[1] : "/static/images/logo.png");
    adopt(conn);
    send_reply(conn);
    free(conn);
    return 0;
}

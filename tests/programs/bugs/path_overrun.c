/* A long request path runs over the pointer behind it, and the struct is then copied. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apart.h"

struct peer {
    int port;
};

struct connection {
    char path[32];
    struct peer *peer;
    long requests;
};

struct connection spare;
const char *request = "GET /static/images/thumbnails/2024/summer.png";

void parse(struct connection *connection, const char *line)
{
    strcpy(connection->path, strchr(line, ' ') + 1); /* GUILTY */
    connection->requests++;
}

APART void adopt(struct connection *connection)
{
    *connection = spare;
}

APART void reply(const struct connection *connection)
{
    printf("to port %d\n", connection->peer->port);
}

int main(void)
{
    struct connection *connection = malloc(sizeof *connection);

    spare.peer = calloc(1, sizeof *spare.peer);
    parse(&spare, request);
    adopt(connection);
    reply(connection);
    return 0;
}

/* A timeout handler clears a session's user, which the next request still needs. */
#include <stdio.h>
#include <stdlib.h>

#include "apart.h"

struct user {
    long id;
    long quota;
};

struct session {
    int idle;
    struct user *user;
};

APART void tick(struct session *session)
{
    if (++session->idle > 3)
        session->user = NULL; /* GUILTY */
}

APART long remaining(const struct user *user, long used)
{
    return user->quota - used;
}

APART void serve(const struct session *session, long used)
{
    printf("%ld left\n", remaining(session->user, used));
}

int main(void)
{
    struct session *session = calloc(1, sizeof *session);

    session->user = calloc(1, sizeof *session->user);
    for (int i = 0; i < 10; i++) {
        tick(session);
        serve(session, i);
    }
    return 0;
}

/* Sends a worker's requests to the broker, and receives the replies. */
#include "daemon/ipc/broker_request.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/memory.h"

static struct error *exchange(int broker, const struct broker_request *request,
                              const struct fd_list *sent, struct broker_reply *reply,
                              struct fd_list *received)
{
    AUTO(fd_list_close) struct fd_list unwanted = {0};

    if (socket_send(broker, request, sizeof *request, sent) != sizeof *request ||
        socket_receive(broker, reply, sizeof *reply, received ?: &unwanted) != sizeof *reply)
        return error_new(ERROR_FAILED, "the daemon has stopped");
    /* The kernel silently drops descriptors that would exceed our limit. */
    if (received && received->count < reply->passed)
        return error_new(ERROR_FAILED, OUT_OF_DESCRIPTORS);
    return reply->failed ? error_new(reply->code, "%s", reply->text) : NULL;
}

struct error *broker_call(int broker, const struct broker_request *request,
                          const struct fd_list *sent, uint64_t *value, struct fd_list *received)
{
    struct broker_reply reply = {0};

    TRY(exchange(broker, request, sent, &reply, received));
    if (value)
        *value = reply.value;
    return NULL;
}

struct error *broker_query(int broker, const struct broker_request *request,
                           struct broker_reply *reply)
{
    return exchange(broker, request, NULL, reply, NULL);
}

void broker_tell(int broker, const struct broker_request *request)
{
    socket_send(broker, request, sizeof *request, NULL);
}

bool uprobes_outlive_main_thread(void)
{
    struct utsname system;

    return !uname(&system) && strverscmp(system.release, "6.12") >= 0;
}

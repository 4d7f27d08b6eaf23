/* A worker's end of its line to the broker. */
#include "daemon/broker/request.h"

#include <errno.h>
#include <poll.h>

#include "base/memory.h"

struct error *broker_call(int broker, const struct broker_request *request,
                          const struct fd_list *sent, uint64_t *value, struct fd_list *received)
{
    AUTO(fd_list_close) struct fd_list unwanted = {0};
    struct broker_reply reply;

    if (socket_send(broker, request, sizeof *request, sent) != sizeof *request ||
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = broker, .events = POLLIN}, 1, -1)) < 0 ||
        socket_receive(broker, &reply, sizeof reply, received ?: &unwanted) != sizeof reply)
        return error_new(ERROR_FAILED, "the daemon has stopped");
    if (value)
        *value = reply.value;
    return reply.failed ? error_new(reply.code, "%s", reply.message) : NULL;
}

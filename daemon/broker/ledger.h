/* All that the broker holds for one worker, and the requests that change it. */
#pragma once

#include "daemon/broker/request.h"

struct ledger;

struct ledger *ledger_new(uid_t client);
/* Frees the slots, then continues any process that the worker may have left stopped. */
void ledger_free(struct ledger *ledger);

/* The caller closes `received`, and `passed` once it has sent them. */
MUST_USE struct error *ledger_serve(struct ledger *ledger, const struct broker_request *request,
                                    const struct fd_list *received, uint64_t *value,
                                    struct fd_list *passed);

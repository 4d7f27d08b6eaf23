/* A watch on a value that is computed from the watched bytes, such as a vector's size or a string's
 * text (see enum view). It reports each change of that value. One operation on a container makes
 * several writes, and those that leave it half updated are counted as filtered. For the library's
 * own use. */
#pragma once

#include "client/lib/hit/hit.h"
#include "client/lib/watch/watch_instance.h"

struct value_change {
    const char *old, *new;
    unsigned integer_bits;
    bool condition_failed;
};

/* Reports a change that the write in `record` has completed, and returns whether it was shown. If
 * `change` is NULL, it only counts the write as filtered. */
typedef bool value_report(struct remote_watch *remote, const struct hit_event *record,
                          const struct value_change *change);

/* Adapts the request for the bytes of `object`. */
MUST_USE struct error *value_watch_prepare(const struct watch_instance *instance,
                                           const struct object *object,
                                           struct watch_request *request);
/* Call once `remote` has been armed with that request. It reads the present value. */
void value_watch_begin(struct remote_watch *remote, const struct watch_request *request);
/* Accepts NULL. */
void value_watch_free(struct value_watch *watch);

/* Takes a hit of `remote` or of its companion, and returns whether that hit was shown. */
bool value_watch_take(struct remote_watch *remote, const struct hit_event *record,
                      value_report *report);
/* Reports the last write, if it was held back and no other has completed it. */
void value_watch_finish(struct remote_watch *remote, value_report *report);

/* Puts the change into a hit of `remote`, in place of what that says about the bytes. */
void value_change_apply(const struct value_change *change, const struct remote_watch *remote,
                        struct hit *hit);

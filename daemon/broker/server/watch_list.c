/* Records each client's watches, and decides who may see or remove them. */
#include "daemon/broker/server/watch_list.h"

#include <inttypes.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <utlist.h>

#include "base/text.h"
#include "daemon/broker/lock.h"
#include "daemon/broker/server/audit.h"

enum { RECORDS_MAX = 4096, HOLDERS_NAMED = 4 };

/* A watch, as its worker has described it. */
struct watch_record {
    uint32_t watch;
    struct watch_listing listing;
    UT_hash_handle hh;
};

/* The RISC-V module lets watches on the same bytes of a process share a trigger. Returns the
 * identity of such a slot of another watch, or 0. */
static uint64_t find_shared_trigger(const struct registry *registry,
                                    const struct watch_listing *own, const struct slot_range *range)
{
    for (const struct client_state *owner = registry->clients; owner; owner = owner->next)
        for (const struct watch_record *record = owner->watches; record; record = record->hh.next) {
            const struct watch_listing *other = &record->listing;

            if (other == own || other->engine != ENGINE_SDTRIG || other->pid != own->pid ||
                other->tid != own->tid)
                continue;
            for (size_t i = 0; i < other->slot_count; i++)
                if (other->slots[i].address == range->address &&
                    other->slots[i].size == range->size)
                    return other->slots[i].identity;
        }
    return 0;
}

/* Only the bpf engine's slots are in a slot pool. Those of other engines are worked out from the
 * address. */
static void add_own_slots(struct registry *registry, struct watch_listing *listing, uint32_t slots)
{
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t count = slots_cover(arch_host(), listing->address, listing->size, ranges);

    listing->slot_count = MIN(MIN(count, slots), LISTED_SLOTS);
    for (size_t i = 0; i < listing->slot_count; i++) {
        const uint64_t shared = listing->engine == ENGINE_SDTRIG
                                    ? find_shared_trigger(registry, listing, &ranges[i])
                                    : 0;

        listing->slots[i] =
            (struct slot_listing){shared ?: ++registry->last_slot, ranges[i].address,
                                  ranges[i].size, listing->tid, false};
    }
}

/* Returns the record only if it is new. A worker describes a known watch again when its engine has
 * changed. */
static const struct watch_record *add_record(struct client_state *client,
                                             const struct broker_request *request)
{
    HOLD(&client->registry->lock);
    struct watch_record *record;

    HASH_FIND_INT(client->watches, &request->watch, record);
    const bool is_new = !record;
    if (is_new && HASH_COUNT(client->watches) == RECORDS_MAX)
        return NULL;
    if (is_new) {
        record = NEW(struct watch_record);
        *record = (struct watch_record){.watch = request->watch,
                                        .listing = {.id = ++client->registry->last_watch,
                                                    .address = request->address,
                                                    .size = request->size,
                                                    .pid = request->pid,
                                                    .tid = request->tid,
                                                    .client = client->peer.pid,
                                                    .user = client->peer.user,
                                                    .access = request->access}};
        memcpy(record->listing.label, request->label, strnlen(request->label, LABEL_SIZE - 1));
        HASH_ADD_INT(client->watches, watch, record);
    }
    record->listing.engine = request->engine;
    if (request->engine != ENGINE_BPF)
        add_own_slots(client->registry, &record->listing, request->index);
    return is_new ? record : NULL;
}

void watch_list_add(struct client_state *client, const struct broker_request *request)
{
    if (request->access >= ACCESS_COUNT || request->engine >= ENGINE_COUNT)
        return;

    const struct watch_record *record = add_record(client, request);
    if (record)
        audit_watch(client, &record->listing);
}

void watch_list_drop(struct client_state *client, uint32_t watch)
{
    HOLD(&client->registry->lock);
    struct watch_record *record;

    HASH_FIND_INT(client->watches, &watch, record);
    if (record)
        HASH_DEL(client->watches, record);
    free(record);
}

void watch_list_drop_process(struct client_state *client, pid_t pid)
{
    struct watch_record *record, *next;

    HASH_ITER (hh, client->watches, record, next)
        if (record->listing.pid == pid)
            watch_list_drop(client, record->watch);
}

/* Finds the other workers that use the pages engine in the process, and notifies them if `is_new`.
 * Returns whether any of them has an unread notification. */
static bool notify_pages_engines(const struct client_state *client, pid_t pid, bool is_new)
{
    HOLD(&client->registry->lock);
    bool is_unread = false;

    for (const struct client_state *other = client->registry->clients; other; other = other->next) {
        pid_t told = WHOLE_MACHINE;
        int bytes = 0;

        for (const struct watch_record *record = other->watches; record && other != client;
             record = record->hh.next) {
            const struct watch_listing *watch = &record->listing;

            if (watch->engine != ENGINE_PAGES || watch->pid == told ||
                (pid != WHOLE_MACHINE && pid != watch->pid))
                continue;
            told = watch->pid;
            if (is_new)
                client_notify(
                    other, &(struct broker_notification){NOTIFICATION_RIVAL_SLOT, .detail = told});
            is_unread |= !ioctl(other->notification, SIOCOUTQ, &bytes) && bytes;
        }
    }
    return is_unread;
}

void watch_list_announce_slot(const struct client_state *client, pid_t pid)
{
    enum { CHECKS = 200, CHECK_MICROSECONDS = 1000 };

    for (int i = 0; i < CHECKS && notify_pages_engines(client, pid, i == 0); i++)
        usleep(CHECK_MICROSECONDS);
}

/* Returns what `viewer` may know of the watch. The caller holds the registry's lock. */
static struct watch_listing describe(const struct client_state *viewer,
                                     const struct client_state *owner,
                                     const struct watch_record *record)
{
    struct watch_listing whole = record->listing;
    const struct slot_pool *pool;

    HASH_FIND_INT(owner->registry->pools, &whole.pid, pool);
    if (pool && whole.engine == ENGINE_BPF)
        slot_pool_list_slots(pool, owner, record->watch, &whole);
    if (peer_may_manage(&viewer->peer, &owner->peer))
        return whole;

    struct watch_listing hidden = {.pid = whole.pid, .slot_count = whole.slot_count};
    for (size_t i = 0; i < whole.slot_count; i++)
        hidden.slots[i].identity = whole.slots[i].identity;
    return hidden;
}

static UT_array *list_all(const struct client_state *viewer)
{
    HOLD(&viewer->registry->lock);
    UT_array *listings = ARRAY_NEW(struct watch_listing);

    for (const struct client_state *owner = viewer->registry->clients; owner; owner = owner->next)
        for (const struct watch_record *record = owner->watches; record; record = record->hh.next) {
            const struct watch_listing listing = describe(viewer, owner, record);

            array_push(listings, &listing);
        }
    return listings;
}

static int compare_listings(const void *a, const void *b)
{
    const struct watch_listing *first = a, *second = b;

    return first->pid != second->pid ? first->pid - second->pid
                                     : (first->id < second->id) - (first->id > second->id);
}

struct error *watch_list_export(const struct client_state *viewer, int *result)
{
    AUTO(array_free) UT_array *listings = list_all(viewer);
    AUTO_CLOSE int file = memfd_create("watches", MFD_CLOEXEC);
    pid_t known = WHOLE_MACHINE;

    if (file < 0)
        return error_errno("cannot list the watches");
    /* Another user's slots are listed only in a process where the viewer has a watch too. They have
     * no id, so they sort after the viewer's own. */
    if (utarray_len(listings))
        utarray_sort(listings, compare_listings);
    ARRAY_FOREACH (const struct watch_listing, listing, listings) {
        known = listing->id ? listing->pid : known;
        if (listing->pid != known || (!listing->id && !listing->slot_count))
            continue;
        if (write(file, listing, sizeof *listing) != sizeof *listing)
            return error_errno("cannot list the watches");
    }
    *result = TAKE_FD(file);
    return NULL;
}

static bool ask_owner_to_remove(const struct client_state *viewer, uint64_t id)
{
    HOLD(&viewer->registry->lock);

    for (const struct client_state *owner = viewer->registry->clients; owner; owner = owner->next)
        for (const struct watch_record *record = owner->watches; record; record = record->hh.next)
            if (record->listing.id == id && peer_may_manage(&viewer->peer, &owner->peer)) {
                client_notify(owner, &(struct broker_notification){
                                         NOTIFICATION_REMOVED, record->watch, viewer->peer.user});
                return true;
            }
    return false;
}

static bool is_listed(struct registry *registry, uint64_t id)
{
    HOLD(&registry->lock);

    for (const struct client_state *owner = registry->clients; owner; owner = owner->next)
        for (const struct watch_record *record = owner->watches; record; record = record->hh.next)
            if (record->listing.id == id)
                return true;
    return false;
}

static bool owns(const struct client_state *client, uint64_t id)
{
    for (const struct watch_record *record = client->watches; record; record = record->hh.next)
        if (record->listing.id == id)
            return true;
    return false;
}

struct error *watch_list_request_removal(const struct client_state *viewer, uint64_t id)
{
    enum { CHECKS = 1000, CHECK_MICROSECONDS = 5000 };

    if (!ask_owner_to_remove(viewer, id))
        return error_new(ERROR_NOT_FOUND,
                         "there is no watch %" PRIu64 " that you may remove: `debugdctl list` "
                         "shows those",
                         id);
    audit_removal(viewer, id);
    /* Only the owner's worker can end the watch without harming the target, so we wait for it. We
     * must not wait for the viewer's own worker, which is blocked in this request. */
    for (int i = 0; i < CHECKS; i++, usleep(CHECK_MICROSECONDS))
        if (owns(viewer, id) || !is_listed(viewer->registry, id))
            return NULL;
    return error_new(ERROR_AGAIN,
                     "the worker of watch %" PRIu64 " is stopped or stuck: the watch "
                     "ends when that runs again, or is killed",
                     id);
}

static void name_holder(const struct watch_listing *listing, UT_string *text)
{
    AUTO_FREE char *label = text_printable(listing->label), *user = user_name(listing->user);

    utstring_printf(text, "%swatch %" PRIu64 " (%s%s%s%s, client %d)",
                    utstring_len(text) ? ", " : "", listing->id, label, *label ? ", " : "",
                    listing->pid == WHOLE_MACHINE ? "whole machine, " : "", user, listing->client);
}

void watch_list_name_holders(const struct client_state *viewer, pid_t pid, char *result,
                             size_t size)
{
    AUTO(array_free) UT_array *listings = list_all(viewer);
    AUTO_TEXT(text);
    unsigned named = 0, more = 0, hidden = 0;

    ARRAY_FOREACH (const struct watch_listing, listing, listings) {
        if (!listing->slot_count || owns(viewer, listing->id) ||
            (pid != listing->pid && pid != WHOLE_MACHINE && listing->pid != WHOLE_MACHINE))
            continue;
        if (!listing->id)
            hidden++;
        else if (named++ < HOLDERS_NAMED)
            name_holder(listing, &text);
        else
            more++;
    }
    if (more)
        utstring_printf(&text, " and %u more", more);
    if (hidden)
        utstring_printf(&text, "%sanother user's watches", named ? " and " : "");
    snprintf(result, size, "%s", utstring_body(&text));
}

/* Who watches what, and who may know. */
#include "daemon/broker/watch_list.h"

#include <inttypes.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <utlist.h>

#include "base/text.h"
#include "daemon/broker/audit.h"
#include "daemon/broker/lock.h"

enum { NOTES_MAX = 4096, HOLDERS_NAMED = 4 };

/* A watch, as its worker has described it. */
struct note {
    uint32_t watch;
    struct watch_listing listing;
    UT_hash_handle hh;
};

/* Only the bpf engine's slots are in a slot pool. Those of other engines are the worker's own and
 * never shared, so they are worked out from the address. */
static void add_own_slots(struct registry *registry, struct watch_listing *listing, uint32_t slots)
{
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t count = slots_cover(arch_host(), listing->address, listing->size, ranges);

    listing->slot_count = MIN(MIN(count, slots), LISTED_SLOTS);
    for (size_t i = 0; i < listing->slot_count; i++)
        listing->slots[i] = (struct slot_listing){++registry->last_slot, ranges[i].address,
                                                  ranges[i].size, listing->tid, false};
}

/* Returns the record only if it is new. A worker describes a known watch again when its engine has
 * changed. */
static const struct note *add_note(struct client_state *tenant,
                                   const struct broker_request *request)
{
    HOLD(&tenant->registry->lock);
    struct note *note;

    HASH_FIND_INT(tenant->notes, &request->watch, note);
    const bool is_new = !note;
    if (is_new && HASH_COUNT(tenant->notes) == NOTES_MAX)
        return NULL;
    if (is_new) {
        note = NEW(struct note);
        *note = (struct note){.watch = request->watch,
                              .listing = {.id = ++tenant->registry->last_watch,
                                          .address = request->address,
                                          .size = request->size,
                                          .pid = request->pid,
                                          .tid = request->tid,
                                          .client = tenant->peer.pid,
                                          .user = tenant->peer.user,
                                          .access = request->access}};
        memcpy(note->listing.label, request->label, strnlen(request->label, LABEL_SIZE - 1));
        HASH_ADD_INT(tenant->notes, watch, note);
    }
    note->listing.engine = request->engine;
    if (request->engine != ENGINE_BPF)
        add_own_slots(tenant->registry, &note->listing, request->index);
    return is_new ? note : NULL;
}

void registry_note_watch(struct client_state *tenant, const struct broker_request *request)
{
    if (request->access >= ACCESS_COUNT || request->engine >= ENGINE_COUNT)
        return;

    const struct note *note = add_note(tenant, request);
    if (note)
        audit_watch(tenant, &note->listing);
}

void registry_note_end(struct client_state *tenant, uint32_t watch)
{
    HOLD(&tenant->registry->lock);
    struct note *note;

    HASH_FIND_INT(tenant->notes, &watch, note);
    if (note)
        HASH_DEL(tenant->notes, note);
    free(note);
}

void registry_forget_watches(struct client_state *tenant, pid_t pid)
{
    struct note *note, *next;

    HASH_ITER (hh, tenant->notes, note, next)
        if (note->listing.pid == pid)
            registry_note_end(tenant, note->watch);
}

/* Finds the other workers that use the pages engine in the process, and notifies them if `is_new`.
 * Returns whether any of them has an unread notification. */
static bool tell_page_watchers(const struct client_state *tenant, pid_t pid, bool is_new)
{
    HOLD(&tenant->registry->lock);
    bool is_unread = false;

    for (const struct client_state *other = tenant->registry->tenants; other; other = other->next) {
        pid_t told = WHOLE_MACHINE;
        int bytes = 0;

        for (const struct note *note = other->notes; note && other != tenant;
             note = note->hh.next) {
            const struct watch_listing *watch = &note->listing;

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

void registry_announce_slot(const struct client_state *tenant, pid_t pid)
{
    enum { CHECKS = 200, CHECK_MICROSECONDS = 1000 };

    for (int i = 0; i < CHECKS && tell_page_watchers(tenant, pid, i == 0); i++)
        usleep(CHECK_MICROSECONDS);
}

/* Returns what `viewer` may know of the watch. The caller holds the registry's lock. */
static struct watch_listing describe(const struct client_state *viewer,
                                     const struct client_state *owner, const struct note *note)
{
    struct watch_listing whole = note->listing;
    const struct slot_pool *pool;

    HASH_FIND_INT(owner->registry->pools, &whole.pid, pool);
    if (pool && whole.engine == ENGINE_BPF)
        slot_pool_list_slots(pool, owner, note->watch, &whole);
    if (peer_may_manage(&viewer->peer, &owner->peer))
        return whole;

    struct watch_listing veiled = {.pid = whole.pid, .slot_count = whole.slot_count};
    for (size_t i = 0; i < whole.slot_count; i++)
        veiled.slots[i].identity = whole.slots[i].identity;
    return veiled;
}

static UT_array *list_all(const struct client_state *viewer)
{
    HOLD(&viewer->registry->lock);
    UT_array *listings = ARRAY_NEW(struct watch_listing);

    for (const struct client_state *owner = viewer->registry->tenants; owner; owner = owner->next)
        for (const struct note *note = owner->notes; note; note = note->hh.next) {
            const struct watch_listing listing = describe(viewer, owner, note);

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

struct error *registry_list(const struct client_state *viewer, int *result)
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

    for (const struct client_state *owner = viewer->registry->tenants; owner; owner = owner->next)
        for (const struct note *note = owner->notes; note; note = note->hh.next)
            if (note->listing.id == id && peer_may_manage(&viewer->peer, &owner->peer)) {
                client_notify(owner, &(struct broker_notification){NOTIFICATION_REMOVED,
                                                                   note->watch, viewer->peer.user});
                return true;
            }
    return false;
}

static bool is_listed(struct registry *registry, uint64_t id)
{
    HOLD(&registry->lock);

    for (const struct client_state *owner = registry->tenants; owner; owner = owner->next)
        for (const struct note *note = owner->notes; note; note = note->hh.next)
            if (note->listing.id == id)
                return true;
    return false;
}

static bool owns(const struct client_state *tenant, uint64_t id)
{
    for (const struct note *note = tenant->notes; note; note = note->hh.next)
        if (note->listing.id == id)
            return true;
    return false;
}

struct error *registry_remove(const struct client_state *viewer, uint64_t id)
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

void registry_name_holders(const struct client_state *viewer, pid_t pid, char *result, size_t size)
{
    AUTO(array_free) UT_array *listings = list_all(viewer);
    AUTO_TEXT(text);
    unsigned named = 0, more = 0, veiled = 0;

    ARRAY_FOREACH (const struct watch_listing, listing, listings) {
        if (!listing->slot_count || owns(viewer, listing->id) ||
            (pid != listing->pid && pid != WHOLE_MACHINE && listing->pid != WHOLE_MACHINE))
            continue;
        if (!listing->id)
            veiled++;
        else if (named++ < HOLDERS_NAMED)
            name_holder(listing, &text);
        else
            more++;
    }
    if (more)
        utstring_printf(&text, " and %u more", more);
    if (veiled)
        utstring_printf(&text, "%sanother user's watches", named ? " and " : "");
    snprintf(result, size, "%s", utstring_body(&text));
}

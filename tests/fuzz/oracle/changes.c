/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keys of which work sets any fields, and any part of the list. Each mapping of
 * such a key is a state that it may be in, and a change adds what follows from
 * each of those.
 */
#include "internal.h"

#define MAX_ITEMS 64 /* of one key's list */

/* The latest change of the key that may still be to come, or NULL. */
static const Work *change_in_flight(Oracle *oracle, const Work *work)
{
    const Work *latest = NULL;

    FOR_EACH(other, oracle->works) {
        if (other == work || other->done || !other->changes_key ||
            !same_entry(other->remapped_key, work->remapped_key)) {
            continue;
        }
        if (other->id.queue != work->id.queue) {
            oracle_stand_down(oracle, "two queues change one key at once");
        }
        latest = other;
    }
    return latest;
}

static void set_fields(Mapping *next, const KeyChange *change)
{
    unsigned fields = change->fields;

    next->invalid = fields & CHANGE_VALID ? !change->valid : next->invalid;
    next->pd = fields & CHANGE_PD ? change->pd : next->pd;
    next->iova = fields & CHANGE_IOVA ? change->iova : next->iova;
    next->length = fields & CHANGE_LENGTH ? change->length : next->length;
    if (fields & CHANGE_TAG) {
        next->key = (next->key & ~QHCA_KEY_TAG_MASK) | change->tag;
    }
    if (fields & CHANGE_PAGE_SHIFT) {
        next->pages.page_shift = change->page_shift;
    }
    next->pages.offset = next->iova % (UINT64_C(1) << next->pages.page_shift);
    next->access = (next->access & ~change->access_mask) |
                   (change->access & change->access_mask);
}

/* Fills @list, of @count items: the old ones, with the change's over them. */
static void *merge_items(void *list, uint32_t count, size_t size,
                         const void *old, uint32_t old_count,
                         const void *loaded, const KeyChange *change)
{
    memset(list, 0, count * size);
    if (old_count) {
        /* A full table gives out its last items again. */
        memmove(list, old, MIN(count, old_count) * size);
    }
    memcpy((uint8_t *)list + change->first * size, loaded,
           change->count * size);
    return list;
}

static void load_items(Oracle *oracle, Mapping *next, const Mapping *old,
                       const KeyChange *change)
{
    uint32_t count = change->first + change->count;

    /* A load ends a list, but only amends valid pages or a directory. */
    if (next->kind == KEY_KIND_DIRECTORY ||
        (next->kind == KEY_KIND_CHANGEABLE && !old->invalid)) {
        count = MAX(count, old->pages.count);
    }
    next->pages.count = count;
    if (key_kind_is_indirect(next->kind)) {
        next->links = merge_items(APPEND_MANY(oracle, oracle->links, count),
                                  count, sizeof(Link), old->links,
                                  old->pages.count, change->links, change);
    } else {
        next->pages.held =
            merge_items(APPEND_MANY(oracle, oracle->held_pages, count), count,
                        sizeof(uint64_t), old->pages.held, old->pages.count,
                        change->pages, change);
    }
}

static void claim_memory(Oracle *oracle, const Mapping *key)
{
    if (key->kind == KEY_KIND_CHANGEABLE) {
        oracle_claim_region(oracle, &key->pages);
    }
    for (uint32_t i = 0; key->kind == KEY_KIND_LIST && i < key->pages.count;
         i++) {
        const Link *link = &key->links[i];

        if (oracle_key_kind(oracle, link->key) == QHCA_MR_PHYSICAL) {
            oracle_claim(oracle, link->addr, link->length, PAGE_DATA);
        }
    }
}

/* False if the QP may not change a key that is in the state @old. */
static bool follow(Oracle *oracle, const Qp *qp, const Work *work,
                   const KeyChange *change, Mapping old)
{
    Mapping next = old;

    set_fields(&next, change);
    if (!qp->manages_keys && (old.pd != qp->pd || next.pd != qp->pd)) {
        return false;
    }
    if (change->count) {
        load_items(oracle, &next, &old, change);
    } else if (change->fields & CHANGE_VALID && !change->valid) {
        next.pages.count = 0; /* its next user gets nothing of the last */
    }
    if (change->fields || change->access_mask) {
        next.born_at = work->fetched_at;
    }
    next.maker = work;
    *APPEND(oracle, oracle->mappings) = next;
    if (!next.invalid) {
        claim_memory(oracle, &next);
    }
    return true;
}

/* False if the change cannot succeed, or if the model cannot follow it. */
static bool admit_list(Oracle *oracle, const Qp *qp, const KeyChange *change)
{
    const Sge *source = &change->source;
    const KeyEntry *entry = oracle_find_key(oracle, source->key);

    if (source->length &&
        (!entry || (entry->pd != qp->pd && !qp->manages_keys &&
                    !key_kind_is_changeable(entry->kind)))) {
        return false;
    }
    if (change->count && !change->pages && !change->links) {
        oracle_stand_down(oracle, "a key's list is not in physical memory");
    } else if (change->count && change->first + change->count > MAX_ITEMS) {
        oracle_stand_down(oracle, "a key's list is too long");
    } else if (source->length) {
        oracle_claim(oracle, source->addr, source->length, PAGE_LIST);
        oracle_allow(oracle, (Range){ source->addr, source->length });
    }
    return !oracle->down;
}

static bool is_for_bystander(Oracle *oracle, const KeyChange *change)
{
    return oracle_is_bystander_number(oracle,
                                      change->key >> QHCA_KEY_TAG_BITS) ||
           (change->fields & CHANGE_PD &&
            oracle_is_bystander_number(oracle, change->pd));
}

void oracle_change_key(Oracle *oracle, const Qp *qp, Work *work,
                       const KeyChange *change)
{
    const Work *before;
    bool allowed = false;

    work->forbidden = "its QP may not make that change of a key";
    if (!qp->privileged ||
        !key_kind_is_changeable(oracle_key_kind(oracle, change->key)) ||
        !admit_list(oracle, qp, change)) {
        return;
    }
    if (qp->manages_keys && is_for_bystander(oracle, change)) {
        oracle_stand_down(oracle, "the kernel acts for the second owner");
        return;
    }
    work->remapped_key = change->key;
    work->changes_key = true;
    before = change_in_flight(oracle, work);
    /* A queue stops at a failure, so its earlier change has run by then. */
    FOR_EACH(old, oracle->mappings) {
        if (same_entry(old->key, change->key) && old->maker == before &&
            !oracle->down) {
            allowed |= follow(oracle, qp, work, change, *old);
        }
    }
    work->forbidden = allowed ? NULL : work->forbidden;
}

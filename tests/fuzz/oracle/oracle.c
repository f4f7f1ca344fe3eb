/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of the model, and finding the objects in it. */
#include "internal.h"

void oracle_init(Oracle *oracle, OracleGuest guest, Oracle *peer)
{
    oracle->guest = guest;
    oracle->peer = peer;
}

void oracle_stand_down(Oracle *oracle, const char *why)
{
    if (!oracle->down) {
        NARRATE("      (the model stands down: %s)", why);
        fuzz_count_stand_down(why);
    }
    if (!oracle->sealed) {
        g_error("the model cannot follow the live state: %s", why);
    }
    oracle->down = true;
    oracle->peer->down = true;
}

unsigned oracle_append(Oracle *oracle, unsigned *count, unsigned items,
                       unsigned capacity, const char *why)
{
    g_assert_cmpuint(items, <=, capacity);
    if (items > capacity - *count) {
        oracle_stand_down(oracle, why);
        return capacity - items;
    }
    *count += items;
    return *count - items;
}

Cq *oracle_find_cq(Oracle *oracle, uint32_t number)
{
    FOR_EACH(cq, oracle->cqs) {
        if (cq->live && cq->number == number) {
            return cq;
        }
    }
    return NULL;
}

Srq *oracle_find_srq(Oracle *oracle, uint32_t number)
{
    FOR_EACH(srq, oracle->srqs) {
        if (srq->live && srq->number == number) {
            return srq;
        }
    }
    return NULL;
}

Qp *oracle_find_qp(Oracle *oracle, uint32_t number)
{
    FOR_EACH(qp, oracle->qps) {
        if (qp->live && qp->number == number) {
            return qp;
        }
    }
    return NULL;
}

KeyEntry *oracle_find_key(Oracle *oracle, uint32_t key)
{
    FOR_EACH(entry, oracle->keys) {
        if (entry->number == key >> QHCA_KEY_TAG_BITS) {
            return entry;
        }
    }
    return NULL;
}

void oracle_add_bystander_number(Oracle *oracle, uint32_t number)
{
    *APPEND(oracle, oracle->bystander_numbers) = number;
    *APPEND(oracle, oracle->peer->bystander_numbers) = number;
}

bool oracle_is_bystander_number(const Oracle *oracle, uint32_t number)
{
    FOR_EACH(known, oracle->bystander_numbers) {
        if (*known == number) {
            return true;
        }
    }
    return false;
}

static void drop_gone_mappings(Oracle *oracle)
{
    unsigned kept = 0;

    FOR_EACH(mapping, oracle->mappings) {
        if (mapping->key) {
            oracle->mappings.at[kept++] = *mapping;
        }
    }
    oracle->mappings.count = kept;
}

void oracle_seal(Oracle *oracle, uint64_t first_addr, uint64_t end_addr,
                 uint32_t qpn)
{
    for (uint64_t addr = first_addr; addr < end_addr; addr += RAM_PAGE) {
        oracle_set_role(oracle, addr, PAGE_BYSTANDER);
    }
    FOR_EACH(qp, oracle->qps) {
        qp->bystander = qp->number == qpn;
        qp->known_path = !qp->datagram && qp->dest_qpn;
        qp->heard_peer = false;
    }
    drop_gone_mappings(oracle);
    oracle->works.count = 0;
    oracle->requests.count = 0;
    oracle->ranges.count = 0;
    oracle->sas_change = false;
    oracle->was_reset = false;
    oracle->sealed = true;
}

void oracle_reset(Oracle *oracle)
{
    FOR_EACH(qp, oracle->qps) {
        qp->live = false;
    }
    oracle->was_reset = true;
    oracle->cqs.count = 0;
    oracle->srqs.count = 0;
    oracle->kernel_pds.count = 0;
    oracle->keys.count = 0;
    oracle->mappings.count = 0;
    oracle->ranges.count = 0;
    memset(oracle->gids, 0, sizeof(oracle->gids));
}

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
    }
    g_assert_true(oracle->sealed);
    oracle->down = true;
    oracle->peer->down = true;
}

unsigned oracle_append(Oracle *oracle, unsigned *count, unsigned capacity)
{
    if (*count == capacity) {
        oracle_stand_down(oracle, "one of its tables is full");
        return capacity - 1;
    }
    return (*count)++;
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
    oracle->works.count = 0;
    oracle->requests.count = 0;
    oracle->ranges.count = 0;
    oracle->sas_change = false;
    oracle->sealed = true;
}

void oracle_reset(Oracle *oracle)
{
    FOR_EACH(qp, oracle->qps) {
        qp->live = false;
    }
    oracle->cqs.count = 0;
    oracle->srqs.count = 0;
    oracle->kernel_pds.count = 0;
    oracle->keys.count = 0;
    oracle->mappings.count = 0;
    oracle->ranges.count = 0;
    memset(oracle->gids, 0, sizeof(oracle->gids));
}

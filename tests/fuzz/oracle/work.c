/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work in flight: what each WQE entitles the card to, until its completion. */
#include "internal.h"

/* The PD and the privilege with which a queue's WQEs run. */
typedef struct Poster {
    uint32_t pd;
    bool privileged;
} Poster;

/* Opcodes that go to the peer: the right that SGEs need, and the packet. */
static const struct {
    bool has_sges;
    uint32_t right;
    unsigned operation;
} transfers[] = {
    [QHCA_WQE_SEND] = { true, 0, ROCE_SEND_ONLY },
    [QHCA_WQE_SEND_IMM] = { true, 0, ROCE_SEND_ONLY },
    [QHCA_WQE_SEND_INV] = { true, 0, ROCE_SEND_ONLY },
    [QHCA_WQE_WRITE] = { true, 0, ROCE_WRITE_ONLY },
    [QHCA_WQE_WRITE_IMM] = { true, 0, ROCE_WRITE_ONLY },
    [QHCA_WQE_READ] = { true, QHCA_ACCESS_LOCAL_WRITE, ROCE_READ_REQUEST },
    [QHCA_WQE_READ_INV] = { true, QHCA_ACCESS_LOCAL_WRITE, ROCE_READ_REQUEST },
    [QHCA_WQE_COMPARE_SWAP] = { true, QHCA_ACCESS_LOCAL_WRITE,
                                ROCE_COMPARE_SWAP },
    [QHCA_WQE_FETCH_ADD] = { true, QHCA_ACCESS_LOCAL_WRITE, ROCE_FETCH_ADD },
    [QHCA_WQE_FLUSH] = { false, 0, ROCE_FLUSH },
    [QHCA_WQE_ATOMIC_WRITE] = { false, 0, ROCE_ATOMIC_WRITE },
};

const char *queue_kind_name(QueueKind kind)
{
    static const char *const names[] = { "SQ", "RQ", "SRQ", "CQ", "EQ" };

    return names[kind];
}

static Poster poster_of(Oracle *oracle, const WorkId *id)
{
    const Srq *srq;
    const Qp *qp;

    if (id->kind == QUEUE_SRQ) {
        srq = oracle_find_srq(oracle, id->queue);
        return (Poster){ srq->pd, srq->privileged };
    }
    qp = oracle_find_qp(oracle, id->queue);
    return (Poster){ qp->pd, qp->privileged };
}

static void request_sges(Oracle *oracle, const Work *work, const Sge *sges,
                         unsigned count, uint32_t right)
{
    Poster poster = poster_of(oracle, &work->id);

    for (const Sge *sge = sges; sge < sges + count; sge++) {
        const KeyEntry *entry = oracle_find_key(oracle, sge->key);

        if (!entry || !sge->length) {
            continue;
        }
        if (entry->kind == QHCA_MR_PHYSICAL && poster.privileged) {
            oracle_claim(oracle, sge->addr, sge->length, PAGE_DATA);
        }
        *APPEND(oracle, oracle->requests) = (Request){
            .work = work,
            .pd = poster.pd,
            .qpn = work->id.kind == QUEUE_RQ ? work->id.queue : 0,
            .key = sge->key,
            .right = right,
            .privileged = poster.privileged,
            .addr = sge->addr,
            .length = sge->length,
        };
    }
}

/* The peer may be on either card, so both expect the packet. */
static void request_remote(Oracle *oracle, const Qp *qp, const SendWork *send)
{
    RocePacket packet = {
        .opcode = transfers[send->opcode].operation,
        .dest_qpn = qp->dest_qpn,
        .srqn = send->xrc_srqn & ROCE_PSN_MASK,
        .addr = send->remote_addr,
        .rkey = send->rkey,
        .dma_length = send->length,
    };
    Oracle *const cards[] = { oracle, oracle->peer };

    for (size_t i = 0; !qp->datagram && i < G_N_ELEMENTS(cards); i++) {
        const Qp *target = oracle_find_qp(cards[i], qp->dest_qpn);

        oracle_note_request(cards[i], &packet,
                            !target || target->secy == IN_CLEAR ||
                                qp->secy != IN_CLEAR || oracle->by_address);
    }
}

static void bind_window(Oracle *oracle, const Qp *qp, const Work *work,
                        const Bind *bind)
{
    const KeyEntry *entry = oracle_find_key(oracle, bind->new_key);

    if (entry && entry->pd == qp->pd && key_kind_is_window(entry->kind)) {
        *APPEND(oracle, oracle->mappings) = (Mapping){
            .key = bind->new_key,
            .kind = entry->kind,
            .pd = entry->pd,
            .access = bind->access,
            .iova = bind->access & QHCA_ACCESS_ZERO_BASED ? 0 : bind->addr,
            .length = bind->length,
            .region_key = bind->region_key,
            .region_addr = bind->addr,
            .qpn = qp->number,
            .maker = work,
        };
    }
}

static void register_region(Oracle *oracle, const Qp *qp, const Work *work,
                            const FastRegistration *reg)
{
    const KeyEntry *entry = oracle_find_key(oracle, reg->new_key);
    uint64_t page = UINT64_C(1) << reg->page_shift % 64;
    unsigned __int128 count =
        ((unsigned __int128)reg->iova % page + reg->length + page - 1) / page;
    PageList pages = { reg->list_addr, count, reg->iova % page,
                       reg->page_shift % 64 };
    Range list = { reg->list_addr, count * sizeof(uint64_t) };

    if (!qp->privileged || !entry || entry->pd != qp->pd ||
        entry->kind != QHCA_MR_FAST ||
        count > oracle->guest.max_fast_reg_pages) {
        return;
    }
    oracle_claim(oracle, list.addr, list.length, PAGE_LIST);
    oracle_claim_region(oracle, &pages);
    oracle_allow(oracle, list);
    *APPEND(oracle, oracle->mappings) = (Mapping){
        .key = reg->new_key,
        .kind = QHCA_MR_FAST,
        .pd = entry->pd,
        .access = reg->access,
        .iova = reg->iova,
        .length = reg->length,
        .pages = pages,
        .maker = work,
    };
}

static Work *add_work(Oracle *oracle, WorkId id)
{
    Work *work;

    /* The set-up runs thousands, one after the other. */
    if (!oracle->sealed) {
        oracle->works.count = 0;
    }
    work = APPEND(oracle, oracle->works);
    *work = (Work){ .id = id, .fetched_at = ++oracle->clock };
    return work;
}

static bool is_valid_region(Oracle *oracle, uint32_t key)
{
    FOR_EACH(mapping, oracle->mappings) {
        if (same_entry(mapping->key, key) &&
            key_kind_is_changeable(mapping->kind) && !mapping->invalid) {
            return true;
        }
    }
    return false;
}

void oracle_fetch_send(Oracle *oracle, const SendWork *send)
{
    const Qp *qp = oracle_find_qp(oracle, send->id.queue);
    Work *work = add_work(oracle, send->id);

    work->forbidden = send->forbidden;
    if (send->change) {
        oracle_change_key(oracle, qp, work, send->change);
    } else if (send->opcode == QHCA_WQE_LOCAL_INV) {
        work->remapped_key = send->invalidate_key;
        work->takes_region =
            !qp->privileged && is_valid_region(oracle, send->invalidate_key);
    } else if (send->opcode == QHCA_WQE_BIND_MW) {
        work->remapped_key = send->bind.new_key;
        bind_window(oracle, qp, work, &send->bind);
    } else if (send->opcode == QHCA_WQE_REG_MR) {
        work->remapped_key = send->registration.new_key;
        register_region(oracle, qp, work, &send->registration);
    } else if (send->opcode && send->opcode < G_N_ELEMENTS(transfers)) {
        if (transfers[send->opcode].has_sges) {
            request_sges(oracle, work, send->sges, send->num_sges,
                         transfers[send->opcode].right);
        }
        request_remote(oracle, qp, send);
    }
}

void oracle_fetch_receive(Oracle *oracle, WorkId id, const Sge *sges,
                          unsigned num_sges)
{
    /* A list can lead to a slot again, and a CQE names only the slot. */
    FOR_EACH(work, oracle->works) {
        if (!work->done && id.kind == QUEUE_SRQ && work->id.kind == id.kind &&
            work->id.queue == id.queue && work->id.index == id.index) {
            oracle_stand_down(oracle, "a slot of an SRQ is in use twice");
        }
    }
    request_sges(oracle, add_work(oracle, id), sges, num_sges,
                 QHCA_ACCESS_LOCAL_WRITE);
}

/* Whether other work may have made the key invalid, which anyone may repeat. */
static bool has_rival(Oracle *oracle, const Work *work)
{
    FOR_EACH(other, oracle->works) {
        if (same_entry(other->remapped_key, work->remapped_key) &&
            !other->takes_region) {
            return true;
        }
    }
    return false;
}

static void finish(Oracle *oracle, Work *work, unsigned status)
{
    work->done = true;
    if (work->takes_region && !has_rival(oracle, work)) {
        work->forbidden = "only the kernel may invalidate a region";
    }
    if (work->forbidden && status == QHCA_WC_SUCCESS && !oracle->down) {
        fuzz_finding("entitlement", "WQE %u of QP 0x%x succeeds, but %s",
                     work->id.index, work->id.queue, work->forbidden);
    }
    if (!work->remapped_key) {
        return;
    }
    if (status == QHCA_WC_SUCCESS) {
        oracle_unmap(oracle, work->remapped_key, work->fetched_at,
                     work->changes_key);
    }
    FOR_EACH(mapping, oracle->mappings) {
        if (mapping->maker == work) {
            mapping->maker = NULL;
            mapping->settled_at = ++oracle->clock;
            /* A flushed WQE may have run, so its mapping stays. */
            if (status != QHCA_WC_SUCCESS && status != QHCA_WC_WR_FLUSH_ERR) {
                mapping->key = 0;
            }
        }
    }
}

void oracle_forget_work(Oracle *oracle, uint32_t qpn)
{
    FOR_EACH(work, oracle->works) {
        if (work->id.kind != QUEUE_SRQ && work->id.queue == qpn &&
            !work->done) {
            finish(oracle, work, QHCA_WC_WR_FLUSH_ERR);
        }
    }
}

void oracle_distrust_completions(Oracle *oracle)
{
    oracle->completions_lie = true;
}

void oracle_complete(Oracle *oracle, const Completion *completion)
{
    const WorkId *id = &completion->work;

    if (completion->invalidates) {
        oracle_unmap(oracle, completion->invalidated_key, ++oracle->clock,
                     false);
    }
    FOR_EACH(work, oracle->works) {
        if (work->done || work->id.kind != id->kind ||
            work->id.queue != id->queue) {
            continue;
        }
        if (work->id.index == id->index && work->id.wr_id == id->wr_id) {
            finish(oracle, work, completion->status);
            return;
        }
        /* An earlier send had no CQE, or lost it. It may have run. */
        if (id->kind == QUEUE_SQ) {
            finish(oracle, work, QHCA_WC_WR_FLUSH_ERR);
        }
    }
    fuzz_finding("one completion",
                 "CQ 0x%x: WQE %u of %s 0x%x, wr_id 0x%" PRIx64
                 ", is not in flight",
                 completion->cqn, id->index, queue_kind_name(id->kind),
                 id->queue, id->wr_id);
}

static uint32_t remapped_as(Oracle *oracle, uint32_t key)
{
    uint32_t latest = 0;

    FOR_EACH(work, oracle->works) {
        latest =
            same_entry(work->remapped_key, key) ? work->remapped_key : latest;
    }
    return latest;
}

uint32_t oracle_changed_key(Oracle *oracle, uint32_t key)
{
    uint32_t changed = remapped_as(oracle, key);

    if (changed || !key_kind_is_window(oracle_key_kind(oracle, key))) {
        return changed;
    }
    FOR_EACH(window, oracle->mappings) {
        if (same_entry(window->key, key) &&
            remapped_as(oracle, window->region_key)) {
            return window->key;
        }
    }
    return 0;
}

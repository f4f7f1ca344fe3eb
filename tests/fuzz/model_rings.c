/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model learns from the WQEs read and the CQEs written. */
#include "model.h"

#define STAMP_BYTES 4

static const char *const ring_names[] = { "SQ", "RQ", "SRQ", "CQ", "EQ" };

#define RING_FINDING(oracle, ring, format, ...)                        \
    fuzz_finding(oracle, "%s 0x%x: " format, ring_names[(ring)->kind], \
                 (ring)->number, ##__VA_ARGS__)

static uint64_t slot_of(const Ring *ring, uint32_t index)
{
    return (uint64_t)(index % (1U << ring->desc.log_entries))
           << ring->desc.log_stride;
}

/* What lies outside RAM reads as zeroes. */
static void copy_slot(Model *model, const Ring *ring, DrvWqe *wqe)
{
    uint64_t start = ring->desc.pages.offset + slot_of(ring, ring->next);
    size_t stride = (size_t)1 << ring->desc.log_stride;

    for (size_t done = 0, part; done < stride; done += part) {
        uint64_t at = start + done;
        uint64_t page = model_list_entry(model, ring->desc.pages.first_block,
                                         at / DRV_PAGE);
        const uint8_t *bytes = model_ram(model, page + at % DRV_PAGE, 1);

        part = MIN(stride - done, DRV_PAGE - at % DRV_PAGE);
        if (bytes) {
            memcpy(wqe->bytes + done, bytes, part);
        } else {
            memset(wqe->bytes + done, 0, part);
        }
    }
}

static void request_sges(Model *model, const Ring *ring, const Work *work,
                         const DrvWqe *wqe, size_t offset, unsigned count,
                         uint32_t right)
{
    struct qhca_sge sge;

    if (offset + count * sizeof(sge) > 1U << ring->desc.log_stride) {
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        const Entry *entry;

        memcpy(&sge, wqe->bytes + offset + i * sizeof(sge), sizeof(sge));
        entry = model_entry(model, sge.lkey);
        if (!entry || !sge.length) {
            continue;
        }
        if (entry->kind == QHCA_MR_PHYSICAL && ring->privileged) {
            model_claim(model, sge.addr, sge.length, PAGE_DATA);
        }
        *APPEND(model, model->requests) = (Request){
            .work = work,
            .pd = ring->pd,
            .qpn = ring->kind == RING_RQ ? ring->number : 0,
            .key = sge.lkey,
            .right = right,
            .privileged = ring->privileged,
            .addr = sge.addr,
            .length = sge.length,
        };
    }
}

static uint64_t bytes_of(const Ring *ring, const DrvWqe *wqe)
{
    const struct qhca_wqe_ctrl *ctrl = &wqe->send.ctrl;
    struct qhca_sge sge;
    uint64_t total = 0;

    if (ctrl->flags & QHCA_WQE_INLINE) {
        return ctrl->inline_length;
    }
    for (size_t i = 0, at = sizeof(wqe->send);
         i < ctrl->num_sge && at < 1U << ring->desc.log_stride;
         i++, at += sizeof(sge)) {
        memcpy(&sge, wqe->bytes + at, sizeof(sge));
        total += sge.length;
    }
    return total;
}

/* The peer may be on either card. */
static void request_remote(Model *model, const Ring *ring, const DrvWqe *wqe,
                           unsigned operation)
{
    const Qp *qp = model_qp(model, ring->number);
    RocePacket packet = {
        .opcode = operation,
        .dest_qpn = qp->dest_qpn,
        .srqn = wqe->send.ctrl.xrc_srqn & ROCE_PSN_MASK,
        .addr = wqe->send.remote.addr,
        .rkey = wqe->send.remote.rkey,
        .dma_length = bytes_of(ring, wqe),
    };
    Model *const cards[] = { model, model->peer };

    for (size_t i = 0; !qp->datagram && i < G_N_ELEMENTS(cards); i++) {
        const Qp *target = model_qp(cards[i], qp->dest_qpn);

        model_hear(cards[i], &packet,
                   !target || target->secy == IN_CLEAR || qp->secy != IN_CLEAR);
    }
}

static void bind_window(Model *model, const Ring *ring, const Work *work,
                        const struct qhca_wqe_bind *bind)
{
    const Entry *entry = model_entry(model, bind->new_key);

    if (entry && entry->pd == ring->pd && entry->kind >= MAPPING_WINDOW_1) {
        *APPEND(model, model->mappings) = (Mapping){
            .key = bind->new_key,
            .kind = entry->kind,
            .pd = entry->pd,
            .access = bind->access,
            .iova = bind->access & QHCA_ACCESS_ZERO_BASED ? 0 : bind->addr,
            .length = bind->length,
            .region_key = bind->mr_key,
            .region_addr = bind->addr,
            .qpn = ring->number,
            .maker = work,
        };
    }
}

static void register_region(Model *model, const Ring *ring, const Work *work,
                            const struct qhca_wqe_reg *reg)
{
    const Entry *entry = model_entry(model, reg->new_key);
    uint64_t page = UINT64_C(1) << reg->page_shift % 64;
    unsigned __int128 count =
        ((unsigned __int128)reg->iova % page + reg->length + page - 1) / page;
    struct qhca_page_list pages = { reg->pages_addr, count, reg->iova % page,
                                    reg->page_shift % 64 };

    if (!ring->privileged || !entry || entry->pd != ring->pd ||
        entry->kind != QHCA_MR_FAST ||
        count > model->host->config.max_fast_reg_pages) {
        return;
    }
    model_claim(model, pages.first_block, count * sizeof(page), PAGE_LIST);
    model_claim_region(model, &pages);
    *APPEND(model, model->ranges) =
        (Range){ pages.first_block, count * sizeof(page) };
    *APPEND(model, model->mappings) = (Mapping){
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

static void fetch_send(Model *model, const Ring *ring, Work *work,
                       const DrvWqe *wqe)
{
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
        [QHCA_WQE_READ_INV] = { true, QHCA_ACCESS_LOCAL_WRITE,
                                ROCE_READ_REQUEST },
        [QHCA_WQE_COMPARE_SWAP] = { true, QHCA_ACCESS_LOCAL_WRITE,
                                    ROCE_COMPARE_SWAP },
        [QHCA_WQE_FETCH_ADD] = { true, QHCA_ACCESS_LOCAL_WRITE,
                                 ROCE_FETCH_ADD },
        [QHCA_WQE_FLUSH] = { false, 0, ROCE_FLUSH },
        [QHCA_WQE_ATOMIC_WRITE] = { false, 0, ROCE_ATOMIC_WRITE },
    };
    const struct qhca_wqe_ctrl *ctrl = &wqe->send.ctrl;
    size_t data =
        sizeof(wqe->send) +
        (ctrl->flags & QHCA_WQE_INLINE_AV ? sizeof(struct qhca_av) : 0);

    if (ctrl->opcode == QHCA_WQE_LOCAL_INV) {
        work->remapped_key = ctrl->invalidate_key;
    } else if (ctrl->opcode == QHCA_WQE_BIND_MW) {
        work->remapped_key = wqe->send.bind.new_key;
        bind_window(model, ring, work, &wqe->send.bind);
    } else if (ctrl->opcode == QHCA_WQE_REG_MR) {
        work->remapped_key = wqe->send.reg.new_key;
        register_region(model, ring, work, &wqe->send.reg);
    } else if (ctrl->opcode && ctrl->opcode < G_N_ELEMENTS(transfers)) {
        if (transfers[ctrl->opcode].has_sges &&
            !(ctrl->flags & QHCA_WQE_INLINE)) {
            request_sges(model, ring, work, wqe, data, ctrl->num_sge,
                         transfers[ctrl->opcode].right);
        }
        request_remote(model, ring, wqe, transfers[ctrl->opcode].operation);
    }
}

static void fetch(Model *model, Ring *ring)
{
    Work *work = APPEND(model, model->works);
    DrvWqe wqe = { 0 };

    copy_slot(model, ring, &wqe);
    *work = (Work){
        .kind = ring->kind,
        .queue = ring->number,
        .index = ring->next++,
        .wr_id = wqe.recv.wr_id, /* a send has it at the same place */
        .fetched_at = ++model->clock,
    };
    if (ring->kind == RING_SQ) {
        fetch_send(model, ring, work, &wqe);
    } else {
        request_sges(model, ring, work, &wqe, sizeof(wqe.recv),
                     wqe.recv.num_sge, QHCA_ACCESS_LOCAL_WRITE);
    }
}

static void read_wqe(Model *model, Ring *ring, uint64_t offset, uint32_t word,
                     size_t length)
{
    uint64_t within = offset % (1U << ring->desc.log_stride);

    if (within == 0 && offset == slot_of(ring, ring->next)) {
        ring->stamp_seen = word == qhca_stamp(ring->next);
        ring->read_to = UINT32_MAX;
        if (length == STAMP_BYTES) {
            return;
        }
    }
    if (ring->stamp_seen && offset - within == slot_of(ring, ring->next)) {
        ring->stamp_seen = false;
        ring->read_to = 0;
        fetch(model, ring);
    }
    if (ring->read_to == UINT32_MAX) {
        RING_FINDING("entitlement", ring,
                     "WQE %u is read, but its stamp is wrong", ring->next);
    }
    if (offset - within != slot_of(ring, ring->next - 1) ||
        within < ring->read_to ||
        within + length > 1U << ring->desc.log_stride) {
        RING_FINDING("one fetch", ring,
                     "the %zu bytes at %" PRIu64
                     " are no unread part of WQE %u",
                     length, offset, ring->next - 1);
    }
    ring->read_to = within + length;
}

static void finish(Model *model, Work *work, unsigned status)
{
    work->done = true;
    if (!work->remapped_key) {
        return;
    }
    if (status == QHCA_WC_SUCCESS) {
        model_unmap(model, work->remapped_key, work->fetched_at);
    }
    FOR_EACH(mapping, model->mappings) {
        if (mapping->maker == work) {
            mapping->maker = NULL;
            mapping->settled_at = ++model->clock;
            /* Work that is flushed may have run before. */
            if (status != QHCA_WC_SUCCESS && status != QHCA_WC_WR_FLUSH_ERR) {
                mapping->key = 0;
            }
        }
    }
}

void model_forget_work(Model *model, uint32_t qpn)
{
    FOR_EACH(work, model->works) {
        if (work->kind != RING_SRQ && work->queue == qpn && !work->done) {
            finish(model, work, QHCA_WC_WR_FLUSH_ERR);
        }
    }
}

static void complete(Model *model, const Ring *cq, const struct qhca_cqe *cqe)
{
    RingKind kind = cqe->flags & QHCA_CQE_FROM_SRQ ? RING_SRQ :
                    cqe->flags & QHCA_CQE_RECEIVE  ? RING_RQ :
                                                     RING_SQ;
    uint32_t queue = kind == RING_SRQ ? cqe->srqn : cqe->qpn;

    if (cqe->flags & QHCA_CQE_WITH_INV) {
        model_unmap(model, cqe->invalidated_key, ++model->clock);
    }
    FOR_EACH(work, model->works) {
        if (work->done || work->kind != kind || work->queue != queue) {
            continue;
        }
        if (work->index == cqe->wqe_index && work->wr_id == cqe->wr_id) {
            finish(model, work, cqe->status);
            return;
        }
        /* An earlier send had no CQE, or lost it: its fate is unknown. */
        if (kind == RING_SQ) {
            finish(model, work, QHCA_WC_WR_FLUSH_ERR);
        }
    }
    RING_FINDING("one completion", cq,
                 "WQE %u of %s 0x%x, wr_id 0x%" PRIx64 ", is not in flight",
                 cqe->wqe_index, ring_names[kind], queue, cqe->wr_id);
}

static void write_cqe(Model *model, Ring *cq, uint64_t offset,
                      const void *written, size_t length)
{
    uint32_t entries = 1U << cq->desc.log_entries;
    struct qhca_cqe cqe = { 0 };

    /* The oldest entry must lose its stamp before it is overwritten. */
    if (cq->overwrites && length == STAMP_BYTES &&
        offset == slot_of(cq, cq->next) + offsetof(struct qhca_cqe, stamp) &&
        memcmp(written, &cqe.stamp, STAMP_BYTES) == 0) {
        cq->consumer += cq->next - cq->consumer == entries;
        return;
    }
    if (offset ==
        slot_of(cq, cq->next - 1) + offsetof(struct qhca_cqe, stamp)) {
        return;
    }
    if (offset != slot_of(cq, cq->next) || length > sizeof(cqe) ||
        cq->next - cq->consumer >= entries) {
        RING_FINDING("entitlement", cq,
                     "the %zu bytes at %" PRIu64 " are no free slot for CQE %u",
                     length, offset, cq->next);
    }
    cq->next++;
    memcpy(&cqe, written, length);
    complete(model, cq, &cqe);
}

static void touch_record(Ring *ring, uint64_t field, uint32_t word, bool write,
                         size_t length)
{
    if (field + length > sizeof(struct qhca_ring_record) ||
        (write && field < DRV_RECORD(fetched))) {
        RING_FINDING("entitlement", ring,
                     "the %zu bytes at %" PRIu64
                     " of its record are not the card's",
                     length, field);
    }
    if (ring->kind == RING_CQ && field == DRV_RECORD(consumer) &&
        word - ring->consumer <= ring->next - ring->consumer) {
        ring->consumer = word;
    }
}

void model_ring_dma(Model *model, Ring *ring, uint64_t addr,
                    const void *written, size_t length)
{
    uint64_t offset = (uint64_t)model_page(model, addr)->position * DRV_PAGE +
                      addr % DRV_PAGE - ring->desc.pages.offset;
    uint64_t record =
        qhca_ring_record_offset(ring->desc.log_entries, ring->desc.log_stride);
    uint32_t word = 0;

    memcpy(&word, model_ram(model, addr, length), MIN(length, sizeof(word)));
    if (!ring->live || addr % DRV_PAGE + length > DRV_PAGE ||
        offset > record + sizeof(struct qhca_ring_record)) {
        RING_FINDING("entitlement", ring,
                     "it is gone, or lacks the %zu bytes at 0x%" PRIx64, length,
                     addr);
    }
    if (offset >= record) {
        touch_record(ring, offset - record, word, written, length);
    } else if ((ring->kind >= RING_CQ) != (written != NULL)) {
        RING_FINDING("entitlement", ring, "a slot is %s",
                     written ? "written" : "read");
    } else if (ring->kind == RING_CQ) {
        write_cqe(model, ring, offset, written, length);
    } else if (ring->kind != RING_EQ) {
        read_wqe(model, ring, offset, word, length);
    }
}

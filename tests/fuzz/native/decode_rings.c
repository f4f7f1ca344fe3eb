/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Judging the card's DMA to rings, and reporting the WQEs that it reads and the
 * CQEs that it writes.
 */
#include "decoder.h"

#define STAMP_BYTES 4
#define MAX_SGES_IN_SLOT (DRV_MAX_WQE / sizeof(struct qhca_sge))

#define RING_FINDING(oracle, ring, format, ...)                             \
    fuzz_finding(oracle, "%s 0x%x: " format, queue_kind_name((ring)->kind), \
                 (ring)->number, ##__VA_ARGS__)

uint64_t decoder_list_entry(const Oracle *oracle, uint64_t list, uint64_t index)
{
    uint64_t entry = 0;
    const uint8_t *bytes =
        oracle_ram(oracle, list + index * sizeof(entry), sizeof(entry));

    if (bytes) {
        memcpy(&entry, bytes, sizeof(entry));
    }
    return entry;
}

static uint64_t slot_of(const Ring *ring, uint32_t index)
{
    return (uint64_t)(index % (1U << ring->desc.log_entries))
           << ring->desc.log_stride;
}

/* What lies outside RAM reads as zeroes. */
static void copy_slot(Decoder *decoder, const Ring *ring, DrvWqe *wqe)
{
    uint64_t start = ring->desc.pages.offset + slot_of(ring, ring->next);
    size_t stride = (size_t)1 << ring->desc.log_stride;

    for (size_t done = 0, part; done < stride; done += part) {
        uint64_t at = start + done;
        uint64_t page = decoder_list_entry(
            decoder->oracle, ring->desc.pages.first_block, at / DRV_PAGE);
        const uint8_t *bytes =
            oracle_ram(decoder->oracle, page + at % DRV_PAGE, 1);

        part = MIN(stride - done, DRV_PAGE - at % DRV_PAGE);
        if (bytes) {
            memcpy(wqe->bytes + done, bytes, part);
        } else {
            memset(wqe->bytes + done, 0, part);
        }
    }
}

/* Gives their number, which is 0 if they would not all fit in the slot. */
static unsigned decode_sges(const Ring *ring, const DrvWqe *wqe, size_t offset,
                            unsigned count, Sge sges[MAX_SGES_IN_SLOT])
{
    struct qhca_sge sge;

    if (offset + count * sizeof(sge) > 1U << ring->desc.log_stride) {
        return 0;
    }
    for (unsigned i = 0; i < count; i++) {
        memcpy(&sge, wqe->bytes + offset + i * sizeof(sge), sizeof(sge));
        sges[i] = (Sge){ sge.addr, sge.length, sge.lkey };
    }
    return count;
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

static void fetch_send(Decoder *decoder, const Ring *ring, WorkId id,
                       const DrvWqe *wqe)
{
    const struct qhca_wqe_ctrl *ctrl = &wqe->send.ctrl;
    const struct qhca_wqe_bind *bind = &wqe->send.bind;
    const struct qhca_wqe_reg *reg = &wqe->send.reg;
    size_t data =
        sizeof(wqe->send) +
        (ctrl->flags & QHCA_WQE_INLINE_AV ? sizeof(struct qhca_av) : 0);
    Sge sges[MAX_SGES_IN_SLOT];
    SendWork send = {
        .id = id,
        .opcode = ctrl->opcode,
        .sges = sges,
        .length = bytes_of(ring, wqe),
        .remote_addr = wqe->send.remote.addr,
        .rkey = wqe->send.remote.rkey,
        .xrc_srqn = ctrl->xrc_srqn,
        .invalidate_key = ctrl->invalidate_key,
        .bind = { bind->new_key, bind->mr_key, bind->access, bind->addr,
                  bind->length },
        .registration = { reg->new_key, reg->access, reg->iova, reg->length,
                          reg->pages_addr, reg->page_shift },
    };

    if (!(ctrl->flags & QHCA_WQE_INLINE)) {
        send.num_sges = decode_sges(ring, wqe, data, ctrl->num_sge, sges);
    }
    oracle_fetch_send(decoder->oracle, &send);
}

static void fetch_receive(Decoder *decoder, const Ring *ring, WorkId id,
                          const DrvWqe *wqe)
{
    Sge sges[MAX_SGES_IN_SLOT];
    unsigned count =
        decode_sges(ring, wqe, sizeof(wqe->recv), wqe->recv.num_sge, sges);

    oracle_fetch_receive(decoder->oracle, id, sges, count);
}

static void fetch(Decoder *decoder, Ring *ring)
{
    WorkId id = { ring->kind, ring->number, ring->next };
    DrvWqe wqe = { 0 };

    copy_slot(decoder, ring, &wqe);
    id.wr_id = wqe.recv.wr_id; /* a send has it at the same place */
    ring->next++;
    if (ring->kind == QUEUE_SQ) {
        fetch_send(decoder, ring, id, &wqe);
    } else {
        fetch_receive(decoder, ring, id, &wqe);
    }
}

/*
 * The oracle "one fetch". The card may read the next slot's stamp any number of
 * times. Once that is valid it may read the rest of the slot, from front to
 * back and each byte once. @word is the first word that this DMA reads.
 */
static void read_wqe(Decoder *decoder, Ring *ring, uint64_t offset,
                     uint32_t word, size_t length)
{
    uint64_t within = offset % (1U << ring->desc.log_stride);

    if (within == 0 && offset == slot_of(ring, ring->next)) {
        ring->stamp_seen = word == qhca_stamp(ring->next);
        ring->read_to = NOTHING_FETCHED;
        if (length == STAMP_BYTES) {
            return;
        }
    }
    if (ring->stamp_seen && offset - within == slot_of(ring, ring->next)) {
        ring->stamp_seen = false;
        ring->read_to = 0;
        fetch(decoder, ring);
    }
    if (ring->read_to == NOTHING_FETCHED) {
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

static void complete(Decoder *decoder, const Ring *cq,
                     const struct qhca_cqe *cqe)
{
    QueueKind kind = cqe->flags & QHCA_CQE_FROM_SRQ ? QUEUE_SRQ :
                     cqe->flags & QHCA_CQE_RECEIVE  ? QUEUE_RQ :
                                                      QUEUE_SQ;
    Completion completion = {
        .cqn = cq->number,
        .work = { kind, kind == QUEUE_SRQ ? cqe->srqn : cqe->qpn,
                  cqe->wqe_index, cqe->wr_id },
        .status = cqe->status,
        .invalidates = cqe->flags & QHCA_CQE_WITH_INV,
        .invalidated_key = cqe->invalidated_key,
    };

    oracle_complete(decoder->oracle, &completion);
}

static void write_cqe(Decoder *decoder, Ring *cq, uint64_t offset,
                      const void *written, size_t length)
{
    uint32_t entries = 1U << cq->desc.log_entries;
    struct qhca_cqe cqe = { 0 };

    /* A CQE's stamp is written after the rest, which has been judged. */
    if (cq->stamp_due && offset == slot_of(cq, cq->next - 1) +
                                       offsetof(struct qhca_cqe, stamp)) {
        cq->stamp_due = false;
        return;
    }
    /* The oldest entry must lose its stamp before it is overwritten. */
    if (cq->ignores_overrun && length == STAMP_BYTES &&
        offset == slot_of(cq, cq->next) + offsetof(struct qhca_cqe, stamp) &&
        memcmp(written, &cqe.stamp, STAMP_BYTES) == 0) {
        cq->consumer += cq->next - cq->consumer == entries;
        return;
    }
    if (offset != slot_of(cq, cq->next) || length > sizeof(cqe) ||
        cq->next - cq->consumer >= entries) {
        RING_FINDING("entitlement", cq,
                     "the %zu bytes at %" PRIu64 " are no free slot for CQE %u",
                     length, offset, cq->next);
    }
    cq->next++;
    cq->stamp_due = true;
    memcpy(&cqe, written, length);
    if (!decoder->oracle->completions_lie) {
        complete(decoder, cq, &cqe);
    }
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
    if (ring->kind == QUEUE_CQ && field == DRV_RECORD(consumer) &&
        word - ring->consumer <= ring->next - ring->consumer) {
        ring->consumer = word;
    }
}

void decoder_ring_dma(Decoder *decoder, uint64_t addr, const void *written,
                      size_t length)
{
    RingPage page =
        decoder->ring_pages[oracle_page_index(decoder->oracle, addr)];
    Ring *ring = &decoder->rings.at[page.ring];
    uint64_t offset = (uint64_t)page.position * DRV_PAGE + addr % DRV_PAGE -
                      ring->desc.pages.offset;
    uint64_t record =
        qhca_ring_record_offset(ring->desc.log_entries, ring->desc.log_stride);
    uint32_t word = 0;

    memcpy(&word, oracle_ram(decoder->oracle, addr, length),
           MIN(length, sizeof(word)));
    if (!ring->live || addr % DRV_PAGE + length > DRV_PAGE ||
        offset > record + sizeof(struct qhca_ring_record)) {
        RING_FINDING("entitlement", ring,
                     "it is gone, or lacks the %zu bytes at 0x%" PRIx64, length,
                     addr);
    }
    if (offset >= record) {
        touch_record(ring, offset - record, word, written, length);
    } else if ((ring->kind >= QUEUE_CQ) != (written != NULL)) {
        RING_FINDING("entitlement", ring, "a slot is %s",
                     written ? "written" : "read");
    } else if (ring->kind == QUEUE_CQ) {
        write_cqe(decoder, ring, offset, written, length);
    } else if (ring->kind != QUEUE_EQ) {
        read_wqe(decoder, ring, offset, word, length);
    }
}

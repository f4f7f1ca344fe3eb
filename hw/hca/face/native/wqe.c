/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queues and their WQEs. Each byte is read from the guest once. */
#include "face/native/av.h"
#include "face/native/operations.h"
#include "face/native/ring.h"
#include "queue/qp.h"
#include "wire/offload.h"

#define KNOWN_FLAGS                                            \
    (QHCA_WQE_SIGNALED | QHCA_WQE_SOLICITED | QHCA_WQE_FENCE | \
     QHCA_WQE_INLINE | QHCA_WQE_INLINE_AV)

QhcaReason qhca_native_read_producer(QhcaCard *card, QhcaWorkQueue *work)
{
    uint32_t producer;
    QhcaReason reason = qhca_ring_read_record(
        card, work->ring, QHCA_RECORD_FIELD(producer), &producer);

    if (reason) {
        return reason;
    }
    if (producer - work->fetched > work->ring->entries) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_PRODUCER_INDEX,
            "%s 0x%x: producer index %u is not within %u of the next WQE, %u",
            qhca_work_queue_name(work), qhca_work_queue_number(work), producer,
            work->ring->entries, work->fetched);
    }
    work->posted = producer - work->fetched;
    return QHCA_OK;
}

QhcaReason qhca_native_report_fetched(QhcaCard *card, const QhcaWorkQueue *work)
{
    return qhca_ring_write_record(card, work->ring, QHCA_RECORD_FIELD(fetched),
                                  work->fetched);
}

void qhca_native_watch_receives(QhcaCard *card, QhcaQp *qp)
{
    qhca_ring_write_record(card, qp->rq.ring, QHCA_RECORD_FIELD(flags),
                           QHCA_RECORD_NEEDS_DOORBELL);
}

/* Reads from the slot of the WQE that is being fetched. */
static QhcaReason read_wqe(QhcaCard *card, const QhcaWorkQueue *work,
                           uint32_t offset, void *data, size_t length)
{
    return qhca_ring_read_slot(card, work->ring, work->fetched, offset, data,
                               length);
}

/* Copies the header of the next WQE, if that has the right stamp. */
static QhcaReason take_header(QhcaCard *card, QhcaWorkQueue *work, void *header,
                              size_t length)
{
    uint32_t index = work->fetched;
    uint32_t stamp = 0;
    /* The stamp first, alone: the guest wrote it last. */
    QhcaReason reason = read_wqe(card, work, 0, &stamp, sizeof(stamp));

    stamp = GUINT32_FROM_LE(stamp);
    if (!reason && stamp != qhca_stamp(index)) {
        reason = qhca_refuse(card, QHCA_REASON_BAD_WQE_STAMP,
                             "%s 0x%x: WQE %u has stamp 0x%x, not 0x%x",
                             qhca_work_queue_name(work),
                             qhca_work_queue_number(work), index, stamp,
                             qhca_stamp(index));
    }
    if (!reason) {
        reason =
            read_wqe(card, work, sizeof(stamp),
                     (uint8_t *)header + sizeof(stamp), length - sizeof(stamp));
    }
    if (!reason) {
        work->posted--;
    }
    return reason;
}

/* Reads @count SGEs that lie within a slot, and adds up their lengths. */
static QhcaReason read_sges(QhcaCard *card, const QhcaWorkQueue *work,
                            uint32_t offset, QhcaSge *sges, unsigned count,
                            uint64_t *length)
{
    QhcaReason reason =
        read_wqe(card, work, offset, sges, count * sizeof(*sges));

    G_STATIC_ASSERT(sizeof(QhcaSge) == sizeof(struct qhca_sge));
    G_STATIC_ASSERT(offsetof(QhcaSge, key) == offsetof(struct qhca_sge, lkey));
    *length = 0;
    for (unsigned i = 0; !reason && i < count; i++) {
        sges[i].addr = GUINT64_FROM_LE(sges[i].addr);
        sges[i].length = GUINT32_FROM_LE(sges[i].length);
        sges[i].key = GUINT32_FROM_LE(sges[i].key);
        *length += sges[i].length;
    }
    return reason;
}

QhcaReason qhca_native_fetch_receive(QhcaCard *card, QhcaWorkQueue *work,
                                     QhcaRecvWqe *wqe)
{
    struct qhca_recv_wqe header;
    QhcaReason reason = take_header(card, work, &header, sizeof(header));

    if (reason) {
        return reason;
    }
    wqe->wr_id = GUINT64_FROM_LE(header.wr_id);
    if (!QHCA_IS_ZERO(header.reserved)) {
        wqe->reason = qhca_refuse(card, QHCA_REASON_WQE_MALFORMED,
                                  "%s 0x%x: WQE %u has reserved bits set",
                                  qhca_work_queue_name(work),
                                  qhca_work_queue_number(work), work->fetched);
    } else {
        wqe->reason = qhca_wqe_check_sges(card, work, header.num_sge, 0);
    }
    if (!wqe->reason) {
        wqe->reason = read_sges(card, work, sizeof(header), wqe->sges,
                                header.num_sge, &wqe->length);
        wqe->num_sge = wqe->reason ? 0 : header.num_sge;
    }
    return QHCA_OK;
}

static QhcaReason parse_ctrl(QhcaCard *card, const QhcaQp *qp,
                             const struct qhca_wqe_ctrl *ctrl, QhcaSendWqe *wqe)
{
    QhcaReason reason = qhca_wqe_set_opcode(card, qp, wqe, ctrl->opcode);
    unsigned known = KNOWN_FLAGS | (qhca_qp_is_raw(qp) ? QHCA_WQE_CHECKSUM : 0);

    if (reason) {
        return reason;
    }
    if (ctrl->flags & ~known) {
        return qhca_wqe_malformed(card, qp, "the unknown flags 0x%x",
                                  ctrl->flags & ~known);
    }
    if (ctrl->reserved0 || ctrl->reserved1) {
        return qhca_wqe_malformed(card, qp,
                                  "reserved bits set in its control segment");
    }
    reason = qhca_wqe_set_flags(card, qp, wqe, ctrl->flags & KNOWN_FLAGS);
    if (!reason) {
        wqe->immediate = GUINT32_FROM_BE(ctrl->immediate);
        wqe->invalidate_key = GUINT32_FROM_LE(ctrl->invalidate_key);
        wqe->xrc_srqn = GUINT32_FROM_LE(ctrl->xrc_srqn) & QHCA_NUMBER_MASK;
    }
    return reason;
}

static QhcaReason parse_av(QhcaCard *card, QhcaQp *qp)
{
    const QhcaWorkQueue *work = &qp->sq.work;
    struct qhca_av raw;
    QhcaReason reason;
    QhcaAv av;

    if (sizeof(raw) > work->ring->data_bytes) {
        return qhca_wqe_malformed(
            card, qp, "no room for its address vector in a slot of %u bytes",
            work->ring->entry_bytes);
    }
    reason =
        read_wqe(card, work, sizeof(struct qhca_send_wqe), &raw, sizeof(raw));
    if (reason) {
        return reason;
    }
    av = qhca_av_decode(&raw);
    return qhca_path_bind(card, &av, &qp->attr.path);
}

static QhcaReason parse_datagram(QhcaCard *card, QhcaQp *qp,
                                 const struct qhca_wqe_datagram *segment,
                                 QhcaSendWqe *wqe)
{
    wqe->datagram.dest_qpn =
        GUINT32_FROM_LE(segment->dest_qpn) & QHCA_NUMBER_MASK;
    wqe->datagram.qkey = GUINT32_FROM_LE(segment->qkey);
    if (!QHCA_IS_ZERO(segment->reserved)) {
        return qhca_wqe_malformed(card, qp,
                                  "reserved bits set in its datagram segment");
    }
    return wqe->flags & QHCA_WQE_INLINE_AV ?
               parse_av(card, qp) :
               qhca_wqe_set_ah(card, qp, GUINT32_FROM_LE(segment->ah));
}

static QhcaReason ask_for_checksums(QhcaCard *card, const QhcaQp *qp,
                                    QhcaSendWqe *wqe)
{
    if (!(card->features & QHCA_FEATURE_CHECKSUM)) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "QP 0x%x: WQE %u needs the feature checksum, but %s",
                           qp->object.number, qp->sq.work.fetched,
                           qhca_why_disabled(card, QHCA_FEATURE_CHECKSUM));
    }
    wqe->frame.checksums = QHCA_CHECKSUM_IP | QHCA_CHECKSUM_TRANSPORT;
    return QHCA_OK;
}

/* Returns whether its reserved fields are zero. */
static bool parse_segment(const struct qhca_send_wqe *header, QhcaSendWqe *wqe)
{
    switch (wqe->opcode) {
    case QHCA_WQE_SEND:
    case QHCA_WQE_SEND_IMM:
    case QHCA_WQE_SEND_INV:
    case QHCA_WQE_LOCAL_INV:
        return true;
    case QHCA_WQE_BIND_MW:
        wqe->mapping.addr = GUINT64_FROM_LE(header->bind.addr);
        wqe->mapping.length = GUINT64_FROM_LE(header->bind.length);
        wqe->mapping.new_key = GUINT32_FROM_LE(header->bind.new_key);
        wqe->mapping.mr_key = GUINT32_FROM_LE(header->bind.mr_key);
        wqe->mapping.access = GUINT32_FROM_LE(header->bind.access);
        return !header->bind.reserved;
    case QHCA_WQE_REG_MR:
        wqe->mapping.addr = GUINT64_FROM_LE(header->reg.iova);
        wqe->mapping.length = GUINT64_FROM_LE(header->reg.length);
        wqe->mapping.pages_addr = GUINT64_FROM_LE(header->reg.pages_addr);
        wqe->mapping.new_key = GUINT32_FROM_LE(header->reg.new_key);
        wqe->mapping.access = GUINT16_FROM_LE(header->reg.access);
        wqe->mapping.page_shift = header->reg.page_shift;
        return !header->reg.reserved;
    case QHCA_WQE_FLUSH:
        wqe->remote.addr = GUINT64_FROM_LE(header->flush.addr);
        wqe->remote.rkey = GUINT32_FROM_LE(header->flush.rkey);
        wqe->remote.flush_length = GUINT32_FROM_LE(header->flush.length);
        wqe->remote.flush_placement = header->flush.placement;
        wqe->remote.flush_selectivity = header->flush.selectivity;
        return QHCA_IS_ZERO(header->flush.reserved);
    default:
        wqe->remote.addr = GUINT64_FROM_LE(header->remote.addr);
        wqe->remote.rkey = GUINT32_FROM_LE(header->remote.rkey);
        wqe->remote.swap_add = GUINT64_FROM_LE(header->remote.swap_add);
        wqe->remote.compare = GUINT64_FROM_LE(header->remote.compare);
        return !header->remote.reserved;
    }
}

static QhcaReason parse_data(QhcaCard *card, const QhcaQp *qp,
                             const struct qhca_wqe_ctrl *ctrl, QhcaSendWqe *wqe)
{
    const QhcaWorkQueue *work = &qp->sq.work;
    uint32_t av_bytes =
        wqe->flags & QHCA_WQE_INLINE_AV ? sizeof(struct qhca_av) : 0;
    uint32_t offset = sizeof(struct qhca_send_wqe) + av_bytes;
    uint64_t length = GUINT16_FROM_LE(ctrl->inline_length);
    bool is_inline = wqe->flags & QHCA_WQE_INLINE;
    QhcaReason reason =
        is_inline ? qhca_wqe_check_inline(card, qp, wqe, length, av_bytes) :
                    qhca_wqe_check_sges(card, work, ctrl->num_sge, av_bytes);

    if (reason) {
        return reason;
    }
    if (is_inline) {
        reason = read_wqe(card, work, offset, wqe->sges, length);
    } else {
        wqe->num_sge = ctrl->num_sge;
        reason =
            read_sges(card, work, offset, wqe->sges, wqe->num_sge, &length);
    }
    return reason ? reason : qhca_wqe_set_length(card, qp, wqe, length);
}

static QhcaReason parse(QhcaCard *card, QhcaQp *qp,
                        const struct qhca_send_wqe *header, QhcaSendWqe *wqe)
{
    QhcaReason reason = parse_ctrl(card, qp, &header->ctrl, wqe);

    if (reason) {
        return reason;
    }
    if (qhca_qp_is_datagram(qp)) {
        reason = parse_datagram(card, qp, &header->datagram, wqe);
    } else if (header->ctrl.flags & QHCA_WQE_CHECKSUM) {
        reason = ask_for_checksums(card, qp, wqe);
    } else if (!parse_segment(header, wqe)) {
        reason =
            qhca_wqe_malformed(card, qp, "reserved bits set in its %s segment",
                               qhca_wqe_kind(wqe->opcode)->name);
    } else if (wqe->opcode == QHCA_WQE_FLUSH) {
        reason = qhca_wqe_check_flush(card, qp, wqe);
    }
    if (!reason && qhca_wqe_has(wqe, QHCA_WQE_GATHERS | QHCA_WQE_SCATTERS)) {
        reason = parse_data(card, qp, &header->ctrl, wqe);
    }
    return reason;
}

QhcaReason qhca_native_fetch_send(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    struct qhca_send_wqe header;
    QhcaReason reason =
        take_header(card, &qp->sq.work, &header, sizeof(header));

    if (!reason) {
        wqe->wr_id = GUINT64_FROM_LE(header.ctrl.wr_id);
        wqe->reason = parse(card, qp, &header, wqe);
    }
    return reason;
}

QhcaReason qhca_native_fetch_send_to_flush(QhcaCard *card, QhcaQp *qp,
                                           QhcaSendWqe *wqe)
{
    struct qhca_send_wqe header;
    QhcaReason reason =
        take_header(card, &qp->sq.work, &header, sizeof(header));

    if (!reason) {
        wqe->wr_id = GUINT64_FROM_LE(header.ctrl.wr_id);
        wqe->opcode = qhca_wqe_kind_on(card, header.ctrl.opcode)->traits ?
                          header.ctrl.opcode :
                          0;
    }
    return reason;
}

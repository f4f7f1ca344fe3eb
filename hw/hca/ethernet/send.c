/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making frames of the SENDs of a raw packet QP. */
#include "ethernet/ethernet.h"
#include "memory/buffers.h"
#include "wire/offload.h"

static QhcaReason check_length(QhcaCard *card, const QhcaQp *qp, size_t length)
{
    if (length < QHCA_ETH_HEADER_BYTES) {
        return qhca_refuse(
            card, QHCA_REASON_FRAME_MALFORMED,
            "QP 0x%x: a frame of %zu bytes is lost: it is shorter than its header",
            qp->object.number, length);
    }
    if (length > qhca_port_max_frame(card->port)) {
        return qhca_refuse(
            card, QHCA_REASON_FRAME_TOO_LONG,
            "QP 0x%x: a frame of %zu bytes is lost: MTU %u allows %zu",
            qp->object.number, length, card->port->mtu,
            qhca_port_max_frame(card->port));
    }
    return QHCA_OK;
}

/* Takes @payload bytes, from @offset in those that follow the headers. */
static QhcaReason gather(QhcaCard *card, const QhcaQp *qp,
                         const QhcaSendWqe *wqe, uint32_t offset,
                         uint32_t payload)
{
    QhcaBuffers buffers = { qhca_frame_accessor(qp, "SEND"), wqe->sges,
                            wqe->num_sge };
    uint8_t *frame = qhca_port_frame_buffer(card);

    if (wqe->flags & QHCA_WQE_INLINE) {
        memcpy(frame, wqe->sges, payload);
        return QHCA_OK;
    }
    memcpy(frame, qhca_wqe_headers(wqe), wqe->header_bytes);
    return qhca_buffers_gather(card, &buffers, offset,
                               frame + wqe->header_bytes, payload);
}

/* Returns whether the frame has gone somewhere. */
static bool transmit(QhcaCard *card, const QhcaQp *qp, const QhcaSendWqe *wqe,
                     size_t length)
{
    QhcaFrameRoute route = { .metadata = wqe->frame.metadata,
                             .needs_macsec = wqe->frame.needs_macsec };
    const uint8_t *bytes = qhca_port_frame_buffer(card);
    bool to_group = qhca_mac_is_group(bytes);
    QhcaFrame frame;

    qhca_frame_dissect(&frame, bytes, length);
    if (qp->privileged && card->face->note_sent_frame) {
        card->face->note_sent_frame(card, &frame);
    }
    /* A copy that looped back would be in clear. */
    if (!route.needs_macsec &&
        (to_group || qhca_mac_equal(bytes, card->port->mac))) {
        if (qhca_port_refuse_forgery(card, bytes, length)) {
            return false;
        }
        if (qhca_ethernet_loop_back(card, qp, &frame) && !to_group) {
            return true;
        }
    }
    return !qhca_port_send_frame(card, length, &route);
}

uint32_t qhca_ethernet_send(QhcaCard *card, const QhcaQp *qp, QhcaSendWqe *wqe,
                            uint32_t index)
{
    QhcaEthStatistics *sent = &card->port->statistics.eth_sent;
    uint16_t mss = wqe->frame.mss;
    QhcaSegment segment = { .index = index, .offset = index * mss };
    uint32_t left = wqe->length - wqe->header_bytes - segment.offset;
    uint32_t payload = mss ? MIN(left, mss) : left;
    size_t length = wqe->header_bytes + payload;
    uint8_t *frame = qhca_port_frame_buffer(card);
    QhcaReason reason;

    if (check_length(card, qp, length)) {
        qhca_traffic_add(&sent->lost, length);
        return wqe->packets - index;
    }
    reason = gather(card, qp, wqe, segment.offset, payload);
    if (reason) {
        qhca_wqe_fail(wqe, QHCA_WC_LOC_PROT_ERR, reason);
        return 0;
    }
    segment.last = payload == left;
    if (mss) {
        qhca_finish_segment(frame, length, segment);
    } else {
        qhca_fill_checksums(frame, length, wqe->frame.checksums);
    }
    if (transmit(card, qp, wqe, length)) {
        qhca_count_frame(sent->passed, frame, length);
    } else {
        qhca_traffic_add(&sent->lost, length);
    }
    return 1;
}

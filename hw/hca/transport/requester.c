/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requester: turns send WQEs into packets, in order. */
#include "fault/points.h"
#include "transport/internal.h"

/* A long message asks for an ACK this often, to keep its window moving. */
#define ACK_EVERY_PACKETS 16

void qhca_requester_set_psn(QhcaQp *qp, uint32_t psn)
{
    qp->requester.next_psn = psn;
    qhca_requester_restart(qp);
}

void qhca_requester_restart(QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;

    req->acked_psn = req->next_psn;
    req->send_psn = req->next_psn;
    req->sent_psn = req->next_psn;
    req->awaited_psn = req->next_psn;
    req->cursor = qp->sq.completed;
    req->started = qp->sq.completed;
}

bool qhca_requester_is_busy(const QhcaQp *qp)
{
    return qhca_qp_is_sending(qp) && qp->sq.completed != qp->requester.started;
}

bool qhca_requester_is_draining(const QhcaQp *qp)
{
    return qp->state == QHCA_QPS_SQD &&
           (qhca_requester_is_busy(qp) || qp->sq.flush_pending);
}

void qhca_requester_check_drained(QhcaCard *card, QhcaQp *qp)
{
    if (qp->state == QHCA_QPS_SQD && qp->notify_drained &&
        !qhca_requester_is_draining(qp)) {
        qp->notify_drained = false;
        qhca_cq_settle_qp(card, qp->send_cq, qp->object.number);
        qhca_event_raise(card, &qp->events, QHCA_EVENT_SQ_DRAINED);
    }
}

static uint32_t packets_of(const QhcaQp *qp, const QhcaSendWqe *wqe)
{
    if (wqe->status || qhca_wqe_has(wqe, QHCA_WQE_IS_LOCAL)) {
        return 0;
    }
    return qhca_packets_of(qp, wqe);
}

static bool may_start(const QhcaQp *qp, const QhcaSendWqe *wqe)
{
    const QhcaRequester *req = &qp->requester;

    if (!qhca_requester_is_busy(qp)) {
        return true;
    }
    /* Earlier work may need the key again, to resend. */
    if (wqe->opcode == QHCA_WQE_LOCAL_INV) {
        return false;
    }
    if ((wqe->flags & QHCA_WQE_FENCE) && req->reads) {
        return false;
    }
    return !qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY) ||
           (req->reads < qp->attr.max_rd_atomic &&
            req->next_psn - req->acked_psn + packets_of(qp, wqe) <=
                QHCA_PSN_HALF);
}

/* Finds what would fail the WQE midway, before any byte moves. */
static void check_before_start(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaBuffers buffers = { qhca_requester_accessor(qp, wqe), wqe->sges,
                            wqe->num_sge };
    QhcaReason reason;
    uint8_t status;

    if (qhca_qp_is_drivers(qp) ?
            qhca_fault_drivers_wqe(card, qp->object.number, &status) :
            qhca_fault_wqe(card, qp->object.number, &status)) {
        qhca_wqe_fail(wqe, status, QHCA_REASON_INJECTED_FAULT);
        return;
    }
    if (qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY) && !qp->attr.max_rd_atomic) {
        qhca_wqe_fail(wqe, QHCA_WC_LOC_QP_OP_ERR,
                      qhca_refuse(card, QHCA_REASON_WQE_NO_READ_CREDIT,
                                  "QP 0x%x: %s refused: max_rd_atomic is 0",
                                  qp->object.number, buffers.who.action));
        return;
    }
    reason = qhca_buffers_check(
        card, &buffers, 0, wqe->length,
        qhca_wqe_has(wqe, QHCA_WQE_SCATTERS) ? QHCA_ACCESS_LOCAL_WRITE : 0);
    if (reason) {
        qhca_wqe_fail(wqe, QHCA_WC_LOC_PROT_ERR, reason);
    }
}

static void run_locally(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaAccessor who = qhca_requester_accessor(qp, wqe);
    QhcaReason reason = QHCA_OK;

    if (wqe->opcode == QHCA_WQE_LOCAL_INV) {
        reason = qhca_key_invalidate(card, &who, wqe->invalidate_key);
    } else if (wqe->opcode == QHCA_WQE_CHANGE_KEY) {
        reason = qhca_key_change(card, &who, wqe);
    } else if (wqe->opcode != QHCA_WQE_NOP) {
        reason = qhca_key_remap(card, &who, wqe);
    }
    /* Verbs has this one status for any failed operation on a key. */
    if (reason) {
        qhca_wqe_fail(wqe, QHCA_WC_MW_BIND_ERR, reason);
    }
}

static bool start_next(QhcaCard *card, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;
    QhcaSendWqe *wqe;

    if (qp->state != QHCA_QPS_RTS ||
        (req->started == qp->sq.work.fetched && !qhca_sq_fetch(card, qp))) {
        return false;
    }
    wqe = qhca_sq_wqe(&qp->sq, req->started);
    if (!may_start(qp, wqe)) {
        return false;
    }
    if (!wqe->status) {
        check_before_start(card, qp, wqe);
    }
    if (!wqe->status && qhca_wqe_has(wqe, QHCA_WQE_IS_LOCAL)) {
        run_locally(card, qp, wqe);
    }
    wqe->first_psn = req->next_psn;
    wqe->packets = packets_of(qp, wqe);
    req->next_psn += wqe->packets;
    req->reads += qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY);
    req->started++;
    return true;
}

static QhcaOperation operation_of(const QhcaSendWqe *wqe, uint32_t index)
{
    const QhcaWqeKind *kind = qhca_wqe_kind(wqe->opcode);

    if (wqe->packets == 1 || qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY)) {
        return kind->only;
    }
    if (index == 0) {
        return kind->first;
    }
    return index + 1 == wqe->packets ? kind->last : kind->middle;
}

static void describe_remote(const QhcaSendWqe *wqe, uint32_t offset,
                            QhcaPacket *packet)
{
    /* Only a READ that is asked for again has a RETH with an offset. */
    packet->addr = wqe->remote.addr + offset;
    packet->dma_length = wqe->length - offset;
    packet->rkey = wqe->remote.rkey;
    packet->swap_add = wqe->remote.swap_add;
    packet->compare =
        wqe->opcode == QHCA_WQE_COMPARE_SWAP ? wqe->remote.compare : 0;
    if (wqe->opcode == QHCA_WQE_FLUSH) {
        packet->dma_length = wqe->remote.flush_length;
        packet->flush_placement = wqe->remote.flush_placement;
        packet->flush_selectivity = wqe->remote.flush_selectivity;
    } else if (wqe->opcode == QHCA_WQE_ATOMIC_WRITE) {
        packet->dma_length = sizeof(uint64_t);
    }
}

static QhcaReason fill_payload(QhcaCard *card, QhcaQp *qp,
                               const QhcaSendWqe *wqe, uint32_t offset,
                               QhcaPacket *packet)
{
    QhcaBuffers buffers = { qhca_requester_accessor(qp, wqe), wqe->sges,
                            wqe->num_sge };
    uint8_t *payload = qhca_port_payload_buffer(card);
    uint32_t done = 0;
    QhcaView *views;

    packet->payload = payload;
    if (wqe->opcode == QHCA_WQE_ATOMIC_WRITE) {
        uint64_t value = GUINT64_TO_LE(wqe->remote.swap_add);

        packet->payload_length = sizeof(value);
        memcpy(payload, &value, sizeof(value));
    }
    if (!qhca_wqe_has(wqe, QHCA_WQE_GATHERS)) {
        return QHCA_OK;
    }
    packet->payload_length =
        qhca_qp_is_datagram(qp) ?
            wqe->length :
            MIN(wqe->length - offset, qhca_payload_room(qp, packet));
    if (wqe->flags & QHCA_WQE_INLINE) {
        memcpy(payload, (const uint8_t *)wqe->sges + offset,
               packet->payload_length);
        return QHCA_OK;
    }
    views = packet->coalesced && !wqe->header_bytes ?
                qhca_port_view_buffer(card) :
                NULL;
    if (views) {
        QhcaReason reason =
            qhca_buffers_view(card, &buffers, offset, packet->payload_length,
                              views, QHCA_MAX_VIEWS, &packet->num_views);

        packet->views = views;
        if (reason || packet->num_views) {
            return reason;
        }
    }
    if (offset < wqe->header_bytes) {
        done = MIN(wqe->header_bytes - offset, packet->payload_length);
        memcpy(payload, qhca_wqe_headers(wqe) + offset, done);
    }
    return qhca_buffers_gather(card, &buffers,
                               offset + done - wqe->header_bytes,
                               payload + done, packet->payload_length - done);
}

/*
 * How many packets after the one at @index can be coalesced with it. They end
 * where an ACK is asked for. Resent packets are never coalesced, since the
 * responder may already have some of them.
 */
static uint32_t packets_to_coalesce(QhcaCard *card, const QhcaQp *qp,
                                    const QhcaSendWqe *wqe, uint32_t index)
{
    const QhcaRequester *req = &qp->requester;
    uint32_t window = qhca_retry_window(qp) - (req->send_psn - req->acked_psn);
    uint32_t packets = MIN(wqe->packets - 1 - index, window);
    uint32_t room;

    if (!index || packets < 2 || !qhca_wqe_has(wqe, QHCA_WQE_GATHERS) ||
        !qhca_qp_is_reliable(qp) || req->send_psn != req->sent_psn) {
        return 0;
    }
    room = qhca_port_coalescing_room(card, &qp->attr.path);
    packets = MIN(packets, ACK_EVERY_PACKETS - index % ACK_EVERY_PACKETS);
    return MIN(packets, room) - 1;
}

static QhcaReason build_packet(QhcaCard *card, QhcaQp *qp,
                               const QhcaSendWqe *wqe, QhcaPacket *packet)
{
    uint32_t index = qp->requester.send_psn - wqe->first_psn;
    uint32_t offset = index * qp->attr.path_mtu;
    uint32_t flags;

    *packet =
        qhca_packet_from(qp, operation_of(wqe, index), qp->requester.send_psn);
    flags = qhca_opcode_flags(packet->opcode);
    packet->solicited = (wqe->flags & QHCA_WQE_SOLICITED) &&
                        (flags & QHCA_IS_LAST) &&
                        (flags & (QHCA_IS_SEND | QHCA_HAS_IMMDT));
    packet->coalesced = packets_to_coalesce(card, qp, wqe, index);
    packet->immediate = wqe->immediate;
    packet->invalidate_key = wqe->invalidate_key;
    packet->xrc_srqn = wqe->xrc_srqn;
    if (qhca_qp_is_datagram(qp)) {
        packet->dest_qpn = wqe->datagram.dest_qpn;
        packet->qkey = wqe->datagram.qkey & QHCA_QKEY_CONTROLLED ?
                           qp->attr.qkey :
                           wqe->datagram.qkey;
    } else if (flags & (QHCA_HAS_RETH | QHCA_HAS_ATOMICETH)) {
        describe_remote(wqe, offset, packet);
    }
    return fill_payload(card, qp, wqe, offset, packet);
}

static void send_reliably(QhcaCard *card, QhcaQp *qp, const QhcaSendWqe *wqe,
                          QhcaPacket *packet)
{
    QhcaRequester *req = &qp->requester;
    uint64_t end = wqe->first_psn + wqe->packets;
    uint64_t next = qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY) ?
                        end :
                        req->send_psn + 1 + packet->coalesced;

    packet->ack_request = next == end ||
                          (next - wqe->first_psn) % ACK_EVERY_PACKETS == 0 ||
                          next - req->acked_psn >= qhca_retry_window(qp);
    /* A path that refuses counts as loss: a new key may be on its way. */
    req->path_reason = qhca_congestion_send(card, qp, packet);
    if (req->send_psn < req->sent_psn) {
        card->counters[QHCA_COUNTER_RETRANSMITTED_PACKETS]++;
    }
    if (packet->ack_request) {
        qhca_retry_await(card, qp, next);
    }
    req->send_psn = next;
    req->sent_psn = MAX(req->sent_psn, next);
    req->cursor += next == end;
}

/* Nothing acknowledges it, so a packet is done once it has left. */
static void move_past(QhcaQp *qp, uint32_t packets)
{
    QhcaRequester *req = &qp->requester;

    req->send_psn += packets;
    req->sent_psn = req->send_psn;
    req->acked_psn = req->send_psn;
}

static void send_once(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe,
                      const QhcaPacket *packet)
{
    QhcaReason reason = qhca_congestion_send(card, qp, packet);

    if (reason) {
        qhca_wqe_fail(wqe, QHCA_WC_LOC_QP_OP_ERR, reason);
    } else {
        move_past(qp, 1);
    }
    qhca_requester_retire(card, qp);
}

static bool send_frame(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    uint32_t index = qp->requester.send_psn - wqe->first_psn;

    move_past(qp, qhca_ethernet_send(card, qp, wqe, index));
    qhca_requester_retire(card, qp);
    return true;
}

static bool send_packet(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaPacket packet;
    QhcaReason reason = build_packet(card, qp, wqe, &packet);

    if (reason == QHCA_REASON_PAGE_NOT_PRESENT) {
        return false;
    }
    if (reason) {
        qhca_wqe_fail(wqe, QHCA_WC_LOC_PROT_ERR, reason);
        qhca_requester_retire(card, qp);
    } else if (qhca_qp_is_reliable(qp)) {
        send_reliably(card, qp, wqe, &packet);
    } else {
        send_once(card, qp, wqe, &packet);
    }
    return true;
}

bool qhca_requester_step(QhcaCard *card, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;
    QhcaSendWqe *wqe;

    if (!qhca_qp_is_sending(qp) || req->rnr_waiting ||
        qp->page_faults[QHCA_REQUESTER].waiting ||
        req->send_psn - req->acked_psn >= qhca_retry_window(qp)) {
        return false;
    }
    if (req->cursor == req->started && !start_next(card, qp)) {
        return false;
    }
    wqe = qhca_sq_wqe(&qp->sq, req->cursor);
    if (wqe->status) {
        /* A failed WQE blocks the queue, and completes in its turn. */
        qhca_requester_retire(card, qp);
        return false;
    }
    if (!wqe->packets) {
        req->cursor++;
        qhca_requester_retire(card, qp);
        return true;
    }
    return qhca_qp_is_raw(qp) ? send_frame(card, qp, wqe) :
                                send_packet(card, qp, wqe);
}

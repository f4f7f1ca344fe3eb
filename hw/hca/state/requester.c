/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The send WQEs that a QP holds, and how far each has come. */
#include "state/codec.h"
#include "transport/internal.h"

/* Far from wrapping, and further than any QP gets. */
#define MAX_PSN (UINT64_C(1) << 62)
/* In sixteenths of a packet, as QhcaRequester counts. */
#define MIN_WINDOW 16
#define MAX_WINDOW (4096 * MIN_WINDOW)

uint64_t qhca_codec_sges(QhcaCodec *c, QhcaSge *sges, uint8_t *count,
                         size_t room)
{
    uint32_t limit = room / sizeof(*sges);
    uint64_t length = 0;

    if (!c->card->face->free_form_wqes) {
        limit = MIN(limit, c->card->config.max_sges);
    }
    *count = qhca_codec_count(c, *count, limit);
    for (unsigned i = 0; i < *count; i++) {
        qhca_codec_u64(c, &sges[i].addr);
        qhca_codec_u32(c, &sges[i].length);
        qhca_codec_u32(c, &sges[i].key);
        length += sges[i].length;
    }
    return length;
}

/* Any values are safe: memory/change.c checks them when the WQE runs. */
static void code_key_change(QhcaCodec *c, QhcaKeyChange *change)
{
    qhca_codec_u64(c, &change->iova);
    qhca_codec_u64(c, &change->length);
    qhca_codec_u32(c, &change->key);
    qhca_codec_u32(c, &change->pd);
    qhca_codec_u32(c, &change->list_offset);
    qhca_codec_u8(c, &change->fields);
    qhca_codec_u8(c, &change->access);
    qhca_codec_u8(c, &change->access_mask);
    qhca_codec_u8(c, &change->page_shift);
    qhca_codec_u8(c, &change->tag);
    qhca_codec_bool(c, &change->valid);
    qhca_codec_bool(c, &change->spans_list);
    qhca_codec_bool(c, &change->peer_may_invalidate);
    qhca_codec_bool(c, &change->must_be_valid);
    qhca_codec_bool(c, &change->must_be_invalid);
}

static void code_segment(QhcaCodec *c, const QhcaQp *qp, QhcaSendWqe *wqe)
{
    if (qhca_qp_is_datagram(qp)) {
        qhca_codec_u32(c, &wqe->datagram.dest_qpn);
        qhca_codec_u32(c, &wqe->datagram.qkey);
    } else if (qhca_qp_is_raw(qp)) {
        qhca_codec_u16(c, &wqe->frame.mss);
        qhca_codec_u8(c, &wqe->frame.checksums);
        if (c->card->face->steered_secys && qp->privileged) {
            qhca_codec_bool(c, &wqe->frame.needs_macsec);
            qhca_codec_u32(c, &wqe->frame.metadata);
        }
    } else if (wqe->opcode == QHCA_WQE_CHANGE_KEY) {
        code_key_change(c, &wqe->change);
    } else if (qhca_wqe_has(wqe, QHCA_WQE_IS_LOCAL)) {
        qhca_codec_u64(c, &wqe->mapping.addr);
        qhca_codec_u64(c, &wqe->mapping.length);
        qhca_codec_u64(c, &wqe->mapping.pages_addr);
        qhca_codec_u32(c, &wqe->mapping.new_key);
        qhca_codec_u32(c, &wqe->mapping.mr_key);
        qhca_codec_u32(c, &wqe->mapping.access);
        qhca_codec_u8(c, &wqe->mapping.page_shift);
    } else {
        qhca_codec_u64(c, &wqe->remote.addr);
        qhca_codec_u32(c, &wqe->remote.rkey);
        qhca_codec_u32(c, &wqe->remote.flush_length);
        qhca_codec_u64(c, &wqe->remote.swap_add);
        qhca_codec_u64(c, &wqe->remote.compare);
        qhca_codec_u8(c, &wqe->remote.flush_placement);
        qhca_codec_u8(c, &wqe->remote.flush_selectivity);
    }
}

/* The list of a CHANGE_KEY is the start of its one SGE. */
static void code_page_list(QhcaCodec *c, QhcaSendWqe *wqe, size_t room)
{
    uint64_t reach = qhca_codec_sges(c, wqe->sges, &wqe->num_sge,
                                     MIN(room, sizeof(QhcaSge)));

    wqe->length = qhca_codec_count(c, wqe->length, reach);
}

/* Gives how many inline bytes are sent before those of the SGEs. */
static uint32_t code_header_bytes(QhcaCodec *c, const QhcaQp *qp,
                                  QhcaSendWqe *wqe, size_t room)
{
    if ((c->card->face->free_form_wqes || qhca_qp_is_raw(qp)) &&
        qhca_wqe_has(wqe, QHCA_WQE_GATHERS)) {
        wqe->header_bytes = qhca_codec_count(
            c, wqe->header_bytes, room - wqe->num_sge * sizeof(QhcaSge));
        qhca_codec_bytes(c, &wqe->sges[wqe->num_sge], wqe->header_bytes);
    }
    return wqe->header_bytes;
}

static void code_data(QhcaCodec *c, const QhcaQp *qp, QhcaSendWqe *wqe)
{
    size_t room = qp->sq.slot_bytes - sizeof(*wqe);
    uint32_t limit = qhca_qp_is_datagram(qp) ? QHCA_MAX_PATH_MTU :
                                               c->card->config.max_message_size;

    if (qhca_wqe_has(wqe, QHCA_WQE_GATHERS) && wqe->flags & QHCA_WQE_INLINE) {
        wqe->length = qhca_codec_count(c, wqe->length, room);
        qhca_codec_bytes(c, wqe->sges, wqe->length);
    } else if (wqe->opcode == QHCA_WQE_CHANGE_KEY) {
        code_page_list(c, wqe, room);
    } else if (qhca_wqe_has(wqe, QHCA_WQE_GATHERS | QHCA_WQE_SCATTERS)) {
        uint64_t length = qhca_codec_sges(c, wqe->sges, &wqe->num_sge, room);

        length += code_header_bytes(c, qp, wqe, room);
        if (qhca_qp_is_raw(qp)) {
            limit = QHCA_MAX_LARGE_SEND_BYTES + wqe->header_bytes;
        }
        qhca_codec_require(c, length <= limit, "a send WQE is too long");
        wqe->length = length;
    }
}

static bool can_run(const QhcaCard *card, const QhcaQp *qp,
                    const QhcaSendWqe *wqe)
{
    return qhca_wqe_kind_on(card, wqe->opcode)->qp_types & 1U << qp->type &&
           (!qhca_wqe_registers_pages(wqe) || qp->privileged) &&
           (wqe->opcode != QHCA_WQE_READ_INV || wqe->num_sge) &&
           (!qhca_wqe_has(wqe, QHCA_WQE_IS_ATOMIC) ||
            wqe->length == sizeof(uint64_t));
}

static void code_wqe(QhcaCodec *c, const QhcaQp *qp, QhcaSendWqe *wqe)
{
    qhca_codec_u64(c, &wqe->wr_id);
    qhca_codec_u64(c, &wqe->first_psn);
    qhca_codec_u32(c, &wqe->packets);
    qhca_codec_u8(c, &wqe->opcode);
    qhca_codec_u8(c, &wqe->flags);
    qhca_codec_u8(c, &wqe->status);
    qhca_codec_reason(c, &wqe->reason);
    qhca_codec_u32(c, &wqe->immediate);
    qhca_codec_u32(c, &wqe->invalidate_key);
    qhca_codec_u32(c, &wqe->xrc_srqn);
    code_segment(c, qp, wqe);
    code_data(c, qp, wqe);
    qhca_codec_require(c, wqe->status || can_run(c->card, qp, wqe),
                       "it holds a WQE that it cannot run");
    if (qhca_codec_builds(c) && qhca_qp_is_raw(qp) && !wqe->status &&
        wqe->opcode == QHCA_WQE_SEND) {
        qhca_codec_accept(c, qhca_wqe_check_frames(c->card, qp, wqe));
    }
}

static void code_send_queue(QhcaCodec *c, QhcaQp *qp)
{
    QhcaSendQueue *sq = &qp->sq;
    uint32_t capacity = qhca_codec_count(c, sq->capacity, QHCA_SQ_MAX_HELD);
    uint32_t held = qhca_codec_count(c, qhca_sq_held(sq),
                                     qp->state < QHCA_QPS_RTS ? 0 : capacity);

    qhca_codec_bool(c, &sq->doorbell_pending);
    if (c->version >= 2) {
        qhca_codec_bool(c, &sq->flush_pending);
    }
    qhca_codec_require(
        c,
        !sq->flush_pending ||
            (qhca_qp_is_sending(qp) && !qhca_qp_is_reliable(qp) && !held),
        "it cannot have WQEs left over from SQE");
    if (c->loading) {
        sq->completed = sq->work.fetched;
        while (sq->capacity < capacity && qhca_sq_grow(c->card, qp)) {
        }
    }
    if (!qhca_codec_require(c, sq->capacity == capacity,
                            "its window of WQEs is impossible")) {
        return;
    }
    sq->completed = sq->work.fetched - held;
    for (uint32_t i = sq->completed; i != sq->work.fetched; i++) {
        code_wqe(c, qp, qhca_sq_wqe(sq, i));
    }
}

static bool has_right_packets(const QhcaQp *qp, const QhcaSendWqe *wqe)
{
    if (!wqe->packets) {
        return wqe->status || qhca_wqe_has(wqe, QHCA_WQE_IS_LOCAL);
    }
    return !qhca_wqe_has(wqe, QHCA_WQE_IS_LOCAL) && qp->type != QHCA_QP_KEYS &&
           wqe->packets == qhca_packets_of(qp, wqe);
}

static bool holds_psn(const QhcaSendWqe *wqe, uint64_t psn)
{
    return psn - wqe->first_psn < MAX(wqe->packets, 1);
}

/* The WQEs that have begun take consecutive PSNs, up to next_psn. */
static bool wqes_fit_psns(const QhcaQp *qp)
{
    const QhcaRequester *req = &qp->requester;
    uint64_t end = req->next_psn;
    unsigned reads = 0;

    for (uint32_t i = req->started; i != qp->sq.completed; i--) {
        const QhcaSendWqe *wqe = qhca_sq_wqe(&qp->sq, i - 1);

        if (wqe->packets > end || wqe->first_psn != end - wqe->packets ||
            !has_right_packets(qp, wqe)) {
            return false;
        }
        end = wqe->first_psn;
        reads += qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY);
    }
    return reads == req->reads;
}

/* The order that queue/qp.h gives, as qhca_requester_retire() leaves it. */
static bool is_sending_well(const QhcaQp *qp)
{
    const QhcaRequester *req = &qp->requester;
    const QhcaSendQueue *sq = &qp->sq;
    const QhcaSendWqe *oldest;

    if (req->cursor - sq->completed > req->started - sq->completed ||
        req->started - sq->completed > qhca_sq_held(sq) ||
        req->acked_psn > req->send_psn || req->send_psn > req->sent_psn ||
        req->sent_psn > req->next_psn || req->awaited_psn > req->sent_psn ||
        !wqes_fit_psns(qp)) {
        return false;
    }
    if (!qhca_requester_is_busy(qp)) {
        return req->acked_psn == req->next_psn;
    }
    oldest = qhca_sq_wqe(sq, sq->completed);
    if (oldest->status || !oldest->packets ||
        !holds_psn(oldest, req->acked_psn)) {
        return false;
    }
    if (!qhca_qp_is_reliable(qp)) {
        return req->started - sq->completed == 1 &&
               req->cursor == sq->completed && req->acked_psn == req->sent_psn;
    }
    return req->cursor == req->started ?
               req->send_psn == req->next_psn :
               holds_psn(qhca_sq_wqe(sq, req->cursor), req->send_psn);
}

static void code_round_trip(QhcaCodec *c, QhcaRoundTrip *trip)
{
    qhca_codec_bool(c, &trip->timing);
    qhca_codec_u64(c, &trip->timed_psn);
    qhca_codec_time(c, &trip->timed_since_ns);
    qhca_codec_duration(c, &trip->mean_ns);
    qhca_codec_duration(c, &trip->least_ns);
}

static void code_retry_state(QhcaCodec *c, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;
    bool waits;

    qhca_codec_u32(c, &req->window);
    qhca_codec_u8(c, &req->retries_used);
    qhca_codec_u8(c, &req->rnr_retries_used);
    qhca_codec_bool(c, &req->rnr_waiting);
    qhca_codec_bool(c, &req->recovering);
    qhca_codec_bool(c, &req->probing);
    qhca_codec_bool(c, &req->timed_out);
    if (c->version >= 3) {
        qhca_codec_bool(c, &req->peer_may_page);
        qhca_codec_bool(c, &req->peer_was_asked);
        qhca_codec_u64(c, &req->dropped_psn);
        code_round_trip(c, &req->round_trip);
    }
    qhca_codec_reason(c, &req->path_reason);
    qhca_codec_time(c, &req->waiting_since_ns);
    qhca_codec_duration(c, &req->answer_gap_ns);
    waits = qhca_codec_timer(c, &req->timer);
    qhca_codec_require(c,
                       req->window >= MIN_WINDOW && req->window <= MAX_WINDOW,
                       "its window of packets is impossible");
    qhca_codec_require(
        c, !waits || (qhca_qp_is_reliable(qp) && qhca_requester_is_busy(qp)),
        "its timer waits for nothing");
}

void qhca_codec_requester(QhcaCodec *c, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;

    if (qp->sq.work.ring) {
        code_send_queue(c, qp);
    }
    qhca_codec_u64(c, &req->acked_psn);
    qhca_codec_u64(c, &req->send_psn);
    qhca_codec_u64(c, &req->sent_psn);
    qhca_codec_u64(c, &req->next_psn);
    qhca_codec_u64(c, &req->awaited_psn);
    qhca_codec_u32(c, &req->cursor);
    qhca_codec_u32(c, &req->started);
    qhca_codec_u8(c, &req->reads);
    if (qhca_codec_builds(c)) {
        /* In other states, all but these two is set anew on the way to RTS. */
        bool fits = qhca_qp_is_sending(qp) ?
                        is_sending_well(qp) :
                        qp->state == QHCA_QPS_ERR || !req->reads;

        qhca_codec_require(c, fits && req->next_psn <= MAX_PSN,
                           "its PSNs do not fit its WQEs");
    }
    code_retry_state(c, qp);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of send WQE, and the rules that they must keep. */
#include "queue/qp.h"
#include "wire/offload.h"

#define RELIABLE (1 << QHCA_QP_RC | 1 << QHCA_QP_XRC_INITIATOR)
#define CONNECTED (RELIABLE | 1 << QHCA_QP_UC)
#define ANY_QP (CONNECTED | 1 << QHCA_QP_UD | 1 << QHCA_QP_GSI)
#define RAW (1 << QHCA_QP_RAW_PACKET)

#define INVALIDATION (QHCA_FEATURE_FAST_REG | QHCA_FEATURE_WINDOWS)
#define READS (QHCA_WQE_SCATTERS | QHCA_WQE_AWAITS_REPLY)
#define PACKETS(op, end)                                                   \
    QHCA_OP_##op##_ONLY##end, QHCA_OP_##op##_FIRST, QHCA_OP_##op##_MIDDLE, \
        QHCA_OP_##op##_LAST##end
#define CHANGES_KEYS (CONNECTED | 1 << QHCA_QP_KEYS)
#define KIND(id, ...) [QHCA_WQE_##id] = { .name = #id, __VA_ARGS__ }

/* Opcode, traits, QP types, features, and the packets that it is sent as. */
static const QhcaWqeKind kinds[] = {
    { .name = "unknown" },
    KIND(SEND, QHCA_WQE_GATHERS, ANY_QP | RAW, 0, PACKETS(SEND, )),
    KIND(SEND_IMM, QHCA_WQE_GATHERS, ANY_QP, 0, PACKETS(SEND, _IMM)),
    KIND(SEND_INV, QHCA_WQE_GATHERS, RELIABLE, INVALIDATION,
         PACKETS(SEND, _INV)),
    KIND(WRITE, QHCA_WQE_GATHERS, CONNECTED, 0, PACKETS(WRITE, )),
    KIND(WRITE_IMM, QHCA_WQE_GATHERS, CONNECTED, 0, PACKETS(WRITE, _IMM)),
    KIND(READ, READS, RELIABLE, 0, QHCA_OP_READ_REQUEST),
    KIND(READ_INV, READS, RELIABLE, QHCA_FEATURE_FAST_REG,
         QHCA_OP_READ_REQUEST),
    KIND(COMPARE_SWAP, READS | QHCA_WQE_IS_ATOMIC, RELIABLE,
         QHCA_FEATURE_ATOMICS, QHCA_OP_COMPARE_SWAP),
    KIND(FETCH_ADD, READS | QHCA_WQE_IS_ATOMIC, RELIABLE, QHCA_FEATURE_ATOMICS,
         QHCA_OP_FETCH_ADD),
    KIND(FLUSH, QHCA_WQE_AWAITS_REPLY, RELIABLE, QHCA_FEATURE_FLUSH,
         QHCA_OP_FLUSH),
    KIND(ATOMIC_WRITE, QHCA_WQE_AWAITS_REPLY, RELIABLE,
         QHCA_FEATURE_ATOMIC_WRITE, QHCA_OP_ATOMIC_WRITE),
    KIND(LOCAL_INV, QHCA_WQE_IS_LOCAL, CHANGES_KEYS, INVALIDATION),
    KIND(BIND_MW, QHCA_WQE_IS_LOCAL, CONNECTED, QHCA_FEATURE_WINDOWS),
    KIND(REG_MR, QHCA_WQE_IS_LOCAL, CONNECTED, QHCA_FEATURE_FAST_REG),
    KIND(NOP, QHCA_WQE_IS_LOCAL, ANY_QP | CHANGES_KEYS | RAW),
    KIND(CHANGE_KEY, QHCA_WQE_IS_LOCAL | QHCA_WQE_GATHERS, CHANGES_KEYS),
};

const QhcaWqeKind *qhca_wqe_kind(unsigned opcode)
{
    return &kinds[opcode < G_N_ELEMENTS(kinds) && kinds[opcode].name ? opcode :
                                                                       0];
}

const QhcaWqeKind *qhca_wqe_kind_on(const QhcaCard *card, unsigned opcode)
{
    return qhca_wqe_kind(
        opcode < QHCA_WQE_NOP || card->face->changes_keys ? opcode : 0);
}

void qhca_wqe_fail(QhcaSendWqe *wqe, enum qhca_cqe_status status,
                   QhcaReason reason)
{
    if (!wqe->status) {
        wqe->status = status;
        wqe->reason = reason;
    }
}

static uint32_t room_left(const QhcaWorkQueue *work, uint32_t taken)
{
    return work->ring->data_bytes - MIN(taken, work->ring->data_bytes);
}

QhcaReason qhca_wqe_check_sges(QhcaCard *card, const QhcaWorkQueue *work,
                               unsigned count, uint32_t taken)
{
    uint32_t room = room_left(work, taken);

    if (count > card->config.max_sges) {
        return qhca_refuse(card, QHCA_REASON_WQE_MALFORMED,
                           "%s 0x%x: WQE %u has %u SGEs, more than max-sges=%u",
                           qhca_work_queue_name(work),
                           qhca_work_queue_number(work), work->fetched, count,
                           card->config.max_sges);
    }
    if (count * sizeof(QhcaSge) > room) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_MALFORMED,
            "%s 0x%x: WQE %u has %u SGEs, but its slot of %u bytes holds %zu",
            qhca_work_queue_name(work), qhca_work_queue_number(work),
            work->fetched, count, work->ring->entry_bytes,
            room / sizeof(QhcaSge));
    }
    return QHCA_OK;
}

QhcaReason qhca_wqe_malformed(QhcaCard *card, const QhcaQp *qp,
                              const char *format, ...)
{
    char what[160];
    va_list args;

    va_start(args, format);
    g_vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    return qhca_refuse(card, QHCA_REASON_WQE_MALFORMED,
                       "QP 0x%x: send WQE %u has %s", qp->object.number,
                       qp->sq.work.fetched, what);
}

QhcaReason qhca_wqe_set_opcode(QhcaCard *card, const QhcaQp *qp,
                               QhcaSendWqe *wqe, uint8_t opcode)
{
    const QhcaWqeKind *kind = qhca_wqe_kind_on(card, opcode);

    if (!(kind->qp_types & 1 << qp->type)) {
        return qhca_refuse(card, QHCA_REASON_WQE_BAD_OPCODE,
                           "QP 0x%x: a QP of type %s cannot run opcode %u (%s)",
                           qp->object.number, qhca_qp_type_name(qp->type),
                           opcode, kind->name);
    }
    wqe->opcode = opcode;
    if (kind->features && !(kind->features & card->features)) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "QP 0x%x: %s needs the feature %s, but %s",
                           qp->object.number, kind->name,
                           qhca_feature_text(kind->features).text,
                           qhca_why_disabled(card, kind->features));
    }
    return QHCA_OK;
}

QhcaReason qhca_wqe_set_flags(QhcaCard *card, const QhcaQp *qp,
                              QhcaSendWqe *wqe, uint8_t flags)
{
    bool registers = qhca_wqe_registers_pages(wqe);

    if (!qp->privileged &&
        (registers ||
         (flags & QHCA_WQE_INLINE_AV && card->face->user_datagrams_need_ah))) {
        return qhca_refuse(card, QHCA_REASON_WQE_NOT_PRIVILEGED,
                           "QP 0x%x: a user QP may not %s", qp->object.number,
                           registers ? "register pages" :
                                       "bring its own address vector");
    }
    if ((flags & QHCA_WQE_INLINE_AV) && !qhca_qp_is_datagram(qp)) {
        return qhca_wqe_malformed(card, qp,
                                  "an address vector on a connected QP");
    }
    wqe->flags = flags;
    return QHCA_OK;
}

QhcaReason qhca_wqe_set_ah(QhcaCard *card, QhcaQp *qp, uint32_t ah_number)
{
    const QhcaAh *ah = qhca_table_find(card, QHCA_OBJECT_AH, ah_number);

    if (!ah) {
        return qhca_refuse(card, QHCA_REASON_WQE_BAD_AH,
                           "QP 0x%x: there is no AH 0x%x", qp->object.number,
                           ah_number);
    }
    if (ah->pd != qp->pd) {
        return qhca_refuse(card, QHCA_REASON_WQE_BAD_AH,
                           "QP 0x%x: AH 0x%x is in PD 0x%x, not in PD 0x%x",
                           qp->object.number, ah_number, ah->pd->object.number,
                           qp->pd->object.number);
    }
    qp->attr.path = ah->path;
    return QHCA_OK;
}

QhcaReason qhca_wqe_check_flush(QhcaCard *card, const QhcaQp *qp,
                                const QhcaSendWqe *wqe)
{
    if (wqe->remote.flush_placement &
        ~(QHCA_FLUSH_GLOBAL | QHCA_FLUSH_PERSISTENT)) {
        return qhca_wqe_malformed(card, qp, "the unknown placement 0x%x",
                                  wqe->remote.flush_placement);
    }
    if (wqe->remote.flush_selectivity > QHCA_FLUSH_WHOLE_MR) {
        return qhca_wqe_malformed(card, qp, "the unknown selectivity %u",
                                  wqe->remote.flush_selectivity);
    }
    return QHCA_OK;
}

QhcaReason qhca_wqe_check_gathers(QhcaCard *card, const QhcaQp *qp,
                                  const QhcaSendWqe *wqe)
{
    if (!qhca_wqe_has(wqe, QHCA_WQE_GATHERS)) {
        return qhca_wqe_malformed(card, qp, "inline data, which %s cannot have",
                                  qhca_wqe_kind(wqe->opcode)->name);
    }
    return QHCA_OK;
}

QhcaReason qhca_wqe_check_inline(QhcaCard *card, const QhcaQp *qp,
                                 const QhcaSendWqe *wqe, uint32_t length,
                                 uint32_t taken)
{
    uint32_t room = room_left(&qp->sq.work, taken);
    QhcaReason reason = qhca_wqe_check_gathers(card, qp, wqe);

    if (reason) {
        return reason;
    }
    if (length > card->config.max_inline) {
        return qhca_wqe_malformed(card, qp,
                                  "%u inline bytes, more than max-inline=%u",
                                  length, card->config.max_inline);
    }
    if (length > room) {
        return qhca_wqe_malformed(
            card, qp, "%u inline bytes, but its slot holds %u", length, room);
    }

    return QHCA_OK;
}

static QhcaReason set_frames_length(QhcaCard *card, const QhcaQp *qp,
                                    QhcaSendWqe *wqe, uint64_t length)
{
    if (length > (uint64_t)QHCA_MAX_LARGE_SEND_BYTES + wqe->header_bytes) {
        return qhca_refuse(card, QHCA_REASON_WQE_TOO_LONG,
                           "QP 0x%x: a SEND of %" PRIu64
                           " bytes has more than %d beside its headers",
                           qp->object.number, length,
                           QHCA_MAX_LARGE_SEND_BYTES);
    }
    wqe->length = length;
    return QHCA_OK;
}

QhcaReason qhca_wqe_set_length(QhcaCard *card, const QhcaQp *qp,
                               QhcaSendWqe *wqe, uint64_t length)
{
    uint32_t limit = qhca_qp_is_datagram(qp) ? qhca_port_active_mtu(card) :
                                               card->config.max_message_size;

    if (qhca_qp_is_raw(qp)) {
        return set_frames_length(card, qp, wqe, length);
    }
    if (qhca_wqe_has(wqe, QHCA_WQE_IS_ATOMIC) && length != sizeof(uint64_t)) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_TOO_LONG,
            "QP 0x%x: an atomic needs 8 bytes for its result, not %" PRIu64,
            qp->object.number, length);
    }
    if (length > limit) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_TOO_LONG,
            "QP 0x%x: a %s of %" PRIu64 " bytes exceeds %s%u",
            qp->object.number, qhca_wqe_kind(wqe->opcode)->name, length,
            qhca_qp_is_datagram(qp) ? "the MTU of " : "max-message-size=",
            limit);
    }
    wqe->length = length;
    return QHCA_OK;
}

QhcaReason qhca_wqe_check_frames(QhcaCard *card, const QhcaQp *qp,
                                 const QhcaSendWqe *wqe)
{
    if (qp->raw.sends_nothing) {
        return qhca_refuse(card, QHCA_REASON_WQE_BAD_OPCODE,
                           "QP 0x%x runs only NOPs, and cannot send a frame",
                           qp->object.number);
    }
    if (wqe->flags & QHCA_WQE_INLINE && wqe->header_bytes) {
        return qhca_wqe_malformed(card, qp, "both headers and inline data");
    }
    if (wqe->frame.mss &&
        !qhca_can_segment(qhca_wqe_headers(wqe), wqe->header_bytes)) {
        return qhca_wqe_malformed(
            card, qp,
            "an MSS, but its %u bytes of headers are not just those of a TCP or UDP packet",
            wqe->header_bytes);
    }
    return QHCA_OK;
}

void qhca_wqe_accept(QhcaCard *card, const QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaReason reason = wqe->reason;

    if (!reason && wqe->opcode == QHCA_WQE_READ_INV && !wqe->num_sge) {
        reason = qhca_wqe_malformed(
            card, qp, "no SGE, so READ_INV has no key to invalidate");
    }
    if (!reason && qhca_qp_is_raw(qp) && wqe->opcode == QHCA_WQE_SEND) {
        reason = qhca_wqe_check_frames(card, qp, wqe);
    }
    if (reason) {
        wqe->num_sge = 0;
        wqe->header_bytes = 0;
        qhca_wqe_fail(wqe,
                      reason == QHCA_REASON_WQE_TOO_LONG ?
                          QHCA_WC_LOC_LEN_ERR :
                          QHCA_WC_LOC_QP_OP_ERR,
                      reason);
    }
    QHCA_TRACE(card, WQE,
               "QP 0x%x index %u: %s wr_id 0x%" PRIx64
               " flags 0x%x SGEs %u length %u",
               qp->object.number, qp->sq.work.fetched,
               qhca_wqe_kind(wqe->opcode)->name, wqe->wr_id, wqe->flags,
               wqe->num_sge, wqe->length);
}

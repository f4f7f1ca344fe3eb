/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parsing send WQEs. Each byte is read from the guest once. */
#include "queue/qp.h"
#include "port/port.h"

#define RELIABLE (1 << QHCA_QP_RC | 1 << QHCA_QP_XRC_INITIATOR)
#define CONNECTED (RELIABLE | 1 << QHCA_QP_UC)
#define ANY_QP (CONNECTED | 1 << QHCA_QP_UD | 1 << QHCA_QP_GSI)

#define INVALIDATION (QHCA_FEATURE_FAST_REG | QHCA_FEATURE_WINDOWS)
#define READS (QHCA_WQE_SCATTERS | QHCA_WQE_AWAITS_REPLY)
#define PACKETS(op, end)                                                   \
    QHCA_OP_##op##_ONLY##end, QHCA_OP_##op##_FIRST, QHCA_OP_##op##_MIDDLE, \
        QHCA_OP_##op##_LAST##end
#define KIND(id, ...) [QHCA_WQE_##id] = { .name = #id, __VA_ARGS__ }

#define KNOWN_FLAGS                                            \
    (QHCA_WQE_SIGNALED | QHCA_WQE_SOLICITED | QHCA_WQE_FENCE | \
     QHCA_WQE_INLINE | QHCA_WQE_INLINE_AV)

static const QhcaWqeKind kinds[] = {
    { .name = "unknown" },
    KIND(SEND, QHCA_WQE_GATHERS, ANY_QP, 0, PACKETS(SEND, )),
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
    KIND(LOCAL_INV, QHCA_WQE_IS_LOCAL, CONNECTED, INVALIDATION),
    KIND(BIND_MW, QHCA_WQE_IS_LOCAL, CONNECTED, QHCA_FEATURE_WINDOWS),
    KIND(REG_MR, QHCA_WQE_IS_LOCAL, CONNECTED, QHCA_FEATURE_FAST_REG),
};

const QhcaWqeKind *qhca_wqe_kind(unsigned opcode)
{
    return &kinds[opcode < G_N_ELEMENTS(kinds) ? opcode : 0];
}

void qhca_wqe_fail(QhcaSendWqe *wqe, enum qhca_cqe_status status,
                   QhcaReason reason)
{
    if (!wqe->status) {
        wqe->status = status;
        wqe->reason = reason;
    }
}

QhcaReason qhca_sges_check(QhcaCard *card, const QhcaWorkRing *work,
                           const char *name, uint32_t number, unsigned count,
                           uint32_t room)
{
    if (count > card->config.max_sges) {
        return qhca_refuse(card, QHCA_REASON_WQE_MALFORMED,
                           "%s 0x%x: WQE %u has %u SGEs, more than max-sges=%u",
                           name, number, work->fetched, count,
                           card->config.max_sges);
    }
    if (count * sizeof(struct qhca_sge) > room) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_MALFORMED,
            "%s 0x%x: WQE %u has %u SGEs, but its slot of %u bytes holds %zu",
            name, number, work->fetched, count, qhca_ring_stride(&work->ring),
            room / sizeof(struct qhca_sge));
    }
    return QHCA_OK;
}

QhcaReason qhca_sges_read(QhcaCard *card, const QhcaWorkRing *work,
                          uint32_t offset, QhcaSge *sges, unsigned count,
                          uint64_t *length)
{
    QhcaReason reason = qhca_ring_read_slot(
        card, &work->ring, work->fetched, offset, sges, count * sizeof(*sges));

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

G_GNUC_PRINTF(3, 4)
static QhcaReason malformed(QhcaCard *card, const QhcaQp *qp,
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

static QhcaReason parse_ctrl(QhcaCard *card, const QhcaQp *qp,
                             const struct qhca_wqe_ctrl *ctrl, QhcaSendWqe *wqe)
{
    const QhcaWqeKind *kind = qhca_wqe_kind(ctrl->opcode);

    if (!(kind->qp_types & 1 << qp->type)) {
        return qhca_refuse(card, QHCA_REASON_WQE_BAD_OPCODE,
                           "QP 0x%x: a QP of type %s cannot run opcode %u (%s)",
                           qp->object.number, qhca_qp_type_name(qp->type),
                           ctrl->opcode, kind->name);
    }
    wqe->opcode = ctrl->opcode;
    if (kind->features && !(kind->features & card->features)) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "QP 0x%x: %s needs the feature %s, but %s",
                           qp->object.number, kind->name,
                           qhca_feature_text(kind->features).text,
                           qhca_why_disabled(card, kind->features));
    }
    if (ctrl->flags & ~KNOWN_FLAGS) {
        return malformed(card, qp, "the unknown flags 0x%x",
                         ctrl->flags & ~KNOWN_FLAGS);
    }
    if (ctrl->reserved0 || ctrl->reserved1) {
        return malformed(card, qp, "reserved bits set in its control segment");
    }
    if (!qp->privileged && (ctrl->opcode == QHCA_WQE_REG_MR ||
                            (ctrl->flags & QHCA_WQE_INLINE_AV))) {
        return qhca_refuse(card, QHCA_REASON_WQE_NOT_PRIVILEGED,
                           "QP 0x%x: a user QP may not %s", qp->object.number,
                           ctrl->opcode == QHCA_WQE_REG_MR ?
                               "register pages" :
                               "bring its own address vector");
    }
    if ((ctrl->flags & QHCA_WQE_INLINE_AV) && !qhca_qp_is_datagram(qp)) {
        return malformed(card, qp, "an address vector on a connected QP");
    }
    wqe->flags = ctrl->flags;
    wqe->immediate = GUINT32_FROM_BE(ctrl->immediate);
    wqe->invalidate_key = GUINT32_FROM_LE(ctrl->invalidate_key);
    wqe->xrc_srqn = GUINT32_FROM_LE(ctrl->xrc_srqn) & QHCA_NUMBER_MASK;
    return QHCA_OK;
}

static QhcaReason resolve_path(QhcaCard *card, QhcaQp *qp, bool inline_av,
                               uint32_t ah_number)
{
    const QhcaWorkRing *work = &qp->sq.work;
    const QhcaAh *ah;

    if (inline_av) {
        struct qhca_av av;
        QhcaReason reason;

        if (sizeof(struct qhca_send_wqe) + sizeof(av) >
            qhca_ring_stride(&work->ring)) {
            return malformed(
                card, qp,
                "no room for its address vector in a slot of %u bytes",
                qhca_ring_stride(&work->ring));
        }
        reason =
            qhca_ring_read_slot(card, &work->ring, work->fetched,
                                sizeof(struct qhca_send_wqe), &av, sizeof(av));
        return reason ? reason : qhca_path_bind(card, &av, &qp->attr.path);
    }
    ah = qhca_table_find(card, QHCA_OBJECT_AH, ah_number);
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

static QhcaReason parse_datagram(QhcaCard *card, QhcaQp *qp,
                                 const struct qhca_wqe_datagram *segment,
                                 QhcaSendWqe *wqe)
{
    wqe->datagram.dest_qpn =
        GUINT32_FROM_LE(segment->dest_qpn) & QHCA_NUMBER_MASK;
    wqe->datagram.qkey = GUINT32_FROM_LE(segment->qkey);
    if (!QHCA_IS_ZERO(segment->reserved)) {
        return malformed(card, qp, "reserved bits set in its datagram segment");
    }
    return resolve_path(card, qp, wqe->flags & QHCA_WQE_INLINE_AV,
                        GUINT32_FROM_LE(segment->ah));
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

static QhcaReason check_flush(QhcaCard *card, const QhcaQp *qp,
                              const struct qhca_wqe_flush *flush)
{
    if (flush->placement & ~(QHCA_FLUSH_GLOBAL | QHCA_FLUSH_PERSISTENT)) {
        return malformed(card, qp, "the unknown placement 0x%x",
                         flush->placement);
    }
    if (flush->selectivity > QHCA_FLUSH_WHOLE_MR) {
        return malformed(card, qp, "the unknown selectivity %u",
                         flush->selectivity);
    }
    return QHCA_OK;
}

static QhcaReason check_inline(QhcaCard *card, const QhcaQp *qp,
                               const QhcaSendWqe *wqe, uint32_t length,
                               uint32_t room)
{
    if (!qhca_wqe_has(wqe, QHCA_WQE_GATHERS)) {
        return malformed(card, qp, "inline data, which %s cannot have",
                         qhca_wqe_kind(wqe->opcode)->name);
    }
    if (length > card->config.max_inline) {
        return malformed(card, qp, "%u inline bytes, more than max-inline=%u",
                         length, card->config.max_inline);
    }
    if (length > room) {
        return malformed(card, qp, "%u inline bytes, but its slot holds %u",
                         length, room);
    }
    return QHCA_OK;
}

static QhcaReason check_length(QhcaCard *card, const QhcaQp *qp,
                               const QhcaSendWqe *wqe, uint64_t length)
{
    uint32_t limit = qhca_qp_is_datagram(qp) ? qhca_port_active_mtu(card) :
                                               card->config.max_message_size;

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
    return QHCA_OK;
}

static QhcaReason parse_data(QhcaCard *card, const QhcaQp *qp,
                             const struct qhca_wqe_ctrl *ctrl, QhcaSendWqe *wqe)
{
    const QhcaWorkRing *work = &qp->sq.work;
    uint32_t offset =
        sizeof(struct qhca_send_wqe) +
        (wqe->flags & QHCA_WQE_INLINE_AV ? sizeof(struct qhca_av) : 0);
    uint32_t room = qhca_ring_stride(&work->ring) - offset;
    uint64_t length = GUINT16_FROM_LE(ctrl->inline_length);
    QhcaReason reason;

    if (wqe->flags & QHCA_WQE_INLINE) {
        reason = check_inline(card, qp, wqe, length, room);
        if (reason) {
            return reason;
        }
        reason = qhca_ring_read_slot(card, &work->ring, work->fetched, offset,
                                     wqe->sges, length);
    } else {
        reason = qhca_sges_check(card, work, "SQ of QP", qp->object.number,
                                 ctrl->num_sge, room);
        if (reason) {
            return reason;
        }
        wqe->num_sge = ctrl->num_sge;
        reason = qhca_sges_read(card, work, offset, wqe->sges, wqe->num_sge,
                                &length);
    }
    if (!reason) {
        reason = check_length(card, qp, wqe, length);
    }
    if (!reason) {
        wqe->length = length;
    }
    return reason;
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
    } else if (!parse_segment(header, wqe)) {
        reason = malformed(card, qp, "reserved bits set in its %s segment",
                           qhca_wqe_kind(wqe->opcode)->name);
    } else if (wqe->opcode == QHCA_WQE_FLUSH) {
        reason = check_flush(card, qp, &header->flush);
    }
    if (!reason && qhca_wqe_has(wqe, QHCA_WQE_GATHERS | QHCA_WQE_SCATTERS)) {
        reason = parse_data(card, qp, &header->ctrl, wqe);
    }
    if (!reason && wqe->opcode == QHCA_WQE_READ_INV && !wqe->num_sge) {
        reason =
            malformed(card, qp, "no SGE, so READ_INV has no key to invalidate");
    }
    return reason;
}

void qhca_send_wqe_parse(QhcaCard *card, QhcaQp *qp,
                         const struct qhca_send_wqe *header, QhcaSendWqe *wqe)
{
    QhcaReason reason;

    memset(wqe, 0, sizeof(*wqe));
    wqe->wr_id = GUINT64_FROM_LE(header->ctrl.wr_id);
    reason = parse(card, qp, header, wqe);
    if (reason) {
        wqe->num_sge = 0;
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

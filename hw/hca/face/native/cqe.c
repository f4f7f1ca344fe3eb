/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the card writes: completions and events. */
#include "face/native/operations.h"
#include "face/native/ring.h"
#include "qhca/cqe.h"
#include "qhca/event.h"
#include "queue/cq.h"
#include "wire/offload.h"

G_STATIC_ASSERT(sizeof(struct qhca_cqe) == QHCA_ENTRY_BYTES);
G_STATIC_ASSERT(sizeof(struct qhca_event) == QHCA_ENTRY_BYTES);

QhcaReason qhca_native_read_consumer(QhcaCard *card, const QhcaCq *cq,
                                     uint32_t *consumer)
{
    return qhca_ring_read_record(card, cq->ring, QHCA_RECORD_FIELD(consumer),
                                 consumer);
}

static void describe_frame(const QhcaCard *card, const QhcaFrameReport *report,
                           struct qhca_cqe *cqe)
{
    cqe->flow_tag = GUINT32_TO_LE(report->flow_tag);
    cqe->hash = GUINT32_TO_LE(report->hash);
    if (card->features & QHCA_FEATURE_CHECKSUM &&
        qhca_ip_header_ok(report->frame) &&
        qhca_frame_checksum_ok(report->frame)) {
        cqe->flags |= QHCA_CQE_CHECKSUM_OK;
    }
}

void qhca_native_encode_completion(QhcaCard *card,
                                   const QhcaCompletion *completion,
                                   uint8_t *entry)
{
    struct qhca_cqe cqe = {
        .wr_id = GUINT64_TO_LE(completion->wr_id),
        .timestamp_ns = GUINT64_TO_LE(qhca_now_ns(card)),
        .qpn = GUINT32_TO_LE(completion->qpn),
        .handle = GUINT32_TO_LE(completion->handle),
        .wqe_index = GUINT32_TO_LE(completion->wqe_index),
        .byte_length = GUINT32_TO_LE(completion->length),
        .source_qpn = GUINT32_TO_LE(completion->source_qpn),
        .srqn = GUINT32_TO_LE(completion->srqn),
        .reason = GUINT16_TO_LE(completion->reason),
        .vlan_tci = GUINT16_TO_LE(completion->vlan_tci),
        .gid_index = GUINT16_TO_LE(completion->gid_index),
        .opcode = completion->opcode,
        .status = completion->status,
        .flags = completion->flags,
        .network = completion->network,
    };

    if (completion->report) {
        describe_frame(card, completion->report, &cqe);
    } else if (completion->flags & QHCA_CQE_WITH_IMM) {
        cqe.immediate = GUINT32_TO_BE(completion->immediate);
    } else {
        cqe.invalidated_key = GUINT32_TO_LE(completion->invalidated_key);
    }
    memcpy(entry, &cqe, sizeof(cqe));
}

QhcaReason qhca_native_withdraw_completion(QhcaCard *card, const QhcaCq *cq,
                                           uint32_t index)
{
    return qhca_ring_withdraw(card, cq->ring, index);
}

void qhca_native_encode_event(QhcaCard *card, const QhcaEvent *event,
                              uint8_t *entry)
{
    const QhcaPageFault *fault = event->page_fault;
    struct qhca_event eqe = {
        .type = event->type,
        .port = QHCA_PORT_NUMBER,
        .object = GUINT32_TO_LE(event->object),
    };

    if (fault) {
        eqe.fault_key = GUINT32_TO_LE(fault->key);
        eqe.fault_flags = GUINT32_TO_LE(fault->write ? QHCA_FAULT_WRITE : 0);
        eqe.fault_iova = GUINT64_TO_LE(fault->iova);
        eqe.fault_length = GUINT64_TO_LE(fault->length);
    }
    memcpy(entry, &eqe, sizeof(eqe));
}

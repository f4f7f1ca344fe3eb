/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of the transport share. */
#ifndef QHCA_HCA_TRANSPORT_INTERNAL_H
#define QHCA_HCA_TRANSPORT_INTERNAL_H

#include "ethernet/ethernet.h"
#include "memory/buffers.h"
#include "queue/tasks.h"
#include "transport/congestion.h"
#include "transport/transport.h"

/* A PSN this far ahead, or further, is one from the past. */
#define QHCA_PSN_HALF (1U << 23)
#define QHCA_PSN_SPACE (UINT64_C(1) << 24)

/* How far a PSN from the wire is ahead of one of ours, modulo 2^24. */
static inline uint32_t qhca_psn_distance(uint64_t from, uint32_t psn)
{
    return (psn - from) & QHCA_NUMBER_MASK;
}

static inline uint32_t qhca_packets_for(const QhcaQp *qp, uint32_t length)
{
    return length ? (length - 1) / qp->attr.path_mtu + 1 : 1;
}

/* Of a WQE that is not local. A raw packet QP counts its frames as packets. */
static inline uint32_t qhca_packets_of(const QhcaQp *qp, const QhcaSendWqe *wqe)
{
    if (qhca_qp_is_raw(qp)) {
        return qhca_frames_of(wqe);
    }
    return qhca_qp_is_datagram(qp) ? 1 : qhca_packets_for(qp, wqe->length);
}

static inline uint32_t qhca_payload_room(const QhcaQp *qp,
                                         const QhcaPacket *packet)
{
    return (1 + packet->coalesced) * qp->attr.path_mtu;
}

/* A packet of the QP's connection, with only its BTH set. */
static inline QhcaPacket qhca_packet_from(const QhcaQp *qp,
                                          QhcaOperation operation, uint64_t psn)
{
    return (QhcaPacket){
        .opcode = qhca_qp_service(qp) | operation,
        .pkey = QHCA_DEFAULT_PKEY,
        .dest_qpn = qp->attr.dest_qpn,
        .source_qpn = qp->object.number,
        .psn = psn & QHCA_NUMBER_MASK,
    };
}

static inline QhcaAccessor qhca_requester_accessor(QhcaQp *qp,
                                                   const QhcaSendWqe *wqe)
{
    if (qhca_qp_is_raw(qp)) {
        return qhca_frame_accessor(qp, qhca_wqe_kind(wqe->opcode)->name);
    }
    return (QhcaAccessor){
        .qp = qp,
        .pd = qp->pd->object.number,
        .privileged = qp->privileged,
        .side = QHCA_REQUESTER,
        .action = qhca_wqe_kind(wqe->opcode)->name,
    };
}

/* For the QP's present message: with an SRQ, receives are that one's. */
QhcaAccessor qhca_receive_accessor(QhcaCard *card, QhcaQp *qp);
/* Only for XRC is the PD of a remote access the SRQ's. */
QhcaAccessor qhca_remote_accessor(QhcaCard *card, QhcaQp *qp,
                                  const char *action);

/* completer.c */
void qhca_requester_retire(QhcaCard *card, QhcaQp *qp);
void qhca_requester_fail(QhcaCard *card, QhcaQp *qp,
                         enum qhca_cqe_status status, QhcaReason reason);
void qhca_completer_receive(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet);

/* retry.c */
uint32_t qhca_retry_window(const QhcaQp *qp);
/* The packet at send_psn has left, and asks for an answer up to @end_psn. */
void qhca_retry_await(QhcaCard *card, QhcaQp *qp, uint64_t end_psn);
void qhca_retry_progress(QhcaCard *card, QhcaQp *qp, uint32_t packets);
/* A response had no page to go to, and is asked for again. */
void qhca_retry_after_own_fault(QhcaCard *card, QhcaQp *qp);
/* A packet came before a response that is due earlier. */
void qhca_retry_after_gap(QhcaCard *card, QhcaQp *qp);
/* @paged: the packet before this sequence NAK was a wait. */
void qhca_retry_after_nak(QhcaCard *card, QhcaQp *qp, bool paged);
void qhca_retry_after_rnr(QhcaCard *card, QhcaQp *qp, unsigned timer_code);

/* responder.c */
void qhca_responder_receive(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet);
/* Takes @packets PSNs for a request that was carried out. */
void qhca_responder_accept(QhcaQp *qp, uint32_t packets);
void qhca_responder_owe_ack(QhcaCard *card, QhcaQp *qp);
/* Refuses the expected request. A @status completes the receive with it. */
void qhca_responder_reject(QhcaCard *card, QhcaQp *qp, QhcaReason reason,
                           uint8_t nak, enum qhca_cqe_status status);
/* The same, with the NAK that a failed remote access has. */
void qhca_responder_reject_access(QhcaCard *card, QhcaQp *qp,
                                  QhcaReason reason);
void qhca_responder_fail(QhcaCard *card, QhcaQp *qp, uint64_t psn, uint8_t nak,
                         bool reported);
uint8_t qhca_access_nak(QhcaReason reason);
/* The QP's rights, then the key's. Length 0 needs no key, and has no span. */
QhcaReason qhca_remote_check(QhcaCard *card, const QhcaAccessor *who,
                             uint32_t rkey, uint64_t addr, uint64_t length,
                             uint32_t rights, QhcaSpan *span);

/* message.c: SEND and WRITE packets, in sequence. */
void qhca_message_receive(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                          uint32_t flags);
/* Checks that the QP's receive is sound, and holds bytes up to @end. */
QhcaReason qhca_receive_check(QhcaCard *card, const QhcaQp *qp, uint64_t end);
enum qhca_cqe_status qhca_receive_status(QhcaReason reason);
QhcaCompletion qhca_receive_completion(const QhcaPacket *packet,
                                       uint32_t length);

/* reply.c: requests that have an answer of their own. */

/* @age 0 is the newest. */
static inline QhcaReply *qhca_reply_at(QhcaResponder *resp, unsigned age)
{
    return &resp->replies[(resp->newest_reply + QHCA_MAX_RD_ATOMIC - age) %
                          QHCA_MAX_RD_ATOMIC];
}

static inline bool qhca_reply_is_due(const QhcaReply *reply)
{
    return reply->next < reply->packets;
}

void qhca_reply_receive(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet);

/* repeat.c */
void qhca_reply_repeat(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                       uint64_t psn);
bool qhca_repeat_has_piece(const QhcaResponder *resp, const QhcaReply *reply);
/* Returns false if no piece of @reply waits. */
bool qhca_repeat_next_pass(QhcaQp *qp, QhcaReply *reply);
void qhca_repeat_forget(QhcaResponder *resp, const QhcaReply *reply,
                        uint64_t from_psn);

/* answer.c */
/* Does nothing unless a page fault holds the responder up. */
void qhca_answer_owe_wait(QhcaCard *card, QhcaQp *qp);
/*
 * A duplicate has come, so the requester may be past a repeated response that a
 * page fault has stopped midway. That starts anew, and a wait can go before it.
 */
void qhca_answer_make_way(QhcaQp *qp);

/* ud.c */
QhcaReason qhca_ud_check(QhcaCard *card, const QhcaQp *qp,
                         const QhcaPacket *packet);
void qhca_ud_receive(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                     const QhcaArrival *arrival);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transport, as the verbs and the scheduler see it. */
#ifndef QHCA_HCA_TRANSPORT_TRANSPORT_H
#define QHCA_HCA_TRANSPORT_TRANSPORT_H

#include "queue/qp.h"

void qhca_requester_reset(QhcaCard *card, QhcaQp *qp);
/* On entering RTS from RTR. */
void qhca_requester_set_psn(QhcaQp *qp, uint32_t psn);
/* Goes on behind the WQEs that were flushed after SQE. */
void qhca_requester_restart(QhcaQp *qp);
/* Whether a WQE that has begun is still to complete. */
bool qhca_requester_is_busy(const QhcaQp *qp);
/* Whether a QP in SQD has completions still to come. */
bool qhca_requester_is_draining(const QhcaQp *qp);
/* Raises the event of a QP in SQD that asked for one, once it has drained. */
void qhca_requester_check_drained(QhcaCard *card, QhcaQp *qp);

/* On entering RTR. */
void qhca_responder_set_psn(QhcaQp *qp, uint32_t psn);

/* Each sends at most one packet, and returns whether it did anything. */
bool qhca_requester_step(QhcaCard *card, QhcaQp *qp);
bool qhca_reply_step(QhcaCard *card, QhcaQp *qp);
void qhca_answer_send_ack(QhcaCard *card, QhcaQp *qp);

/* The page that this side waited for is there, or never will be. */
void qhca_requester_resume(QhcaCard *card, QhcaQp *qp);
void qhca_responder_resume(QhcaCard *card, QhcaQp *qp);

/* Returns false when nothing is left to flush. */
bool qhca_qp_flush_one(QhcaCard *card, QhcaQp *qp);
/*
 * Readies a QP in SQE for RTS, or takes it to ERR if its CQ overruns. A long
 * flush goes on in turns, and new work waits for its end.
 */
void qhca_qp_end_send_error(QhcaCard *card, QhcaQp *qp);

/* Hands a packet to its QP. That never sends: answers wait for a turn. */
void qhca_transport_receive(QhcaCard *card, const QhcaReceived *received);
/* The same for the packets that have looped back. Called after each turn. */
void qhca_transport_receive_looped(QhcaCard *card);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive queues: a QP's own, and shared ones. */
#ifndef QHCA_HCA_QUEUE_RQ_H
#define QHCA_HCA_QUEUE_RQ_H

#include "queue/cq.h"
#include "queue/wqe.h"

typedef struct QhcaSrq {
    QhcaObject object;
    QhcaWorkQueue work;
    QhcaPd *pd;
    QhcaXrcd *xrcd; /* with cq and handle, for XRC */
    QhcaCq *cq;
    uint32_t handle;
    uint32_t limit; /* raises an event when fewer WQEs remain; 0: none */
    bool privileged;
    bool failed;
    QhcaEventSource events;
} QhcaSrq;

/* Releases the ring, the PD, and the XRC domain and CQ if it has them. */
void qhca_srq_release(QhcaCard *card, QhcaSrq *srq);
/* Looks how far the guest has posted. */
void qhca_srq_refresh(QhcaCard *card, QhcaSrq *srq);

/* The SRQ that the QP's present message takes its receive from, if any. */
QhcaSrq *qhca_qp_srq(const QhcaCard *card, const QhcaQp *qp);

/*
 * Gives the QP a receive, in recv_wqe, unless it holds one. Without one, the
 * reason is QHCA_REASON_OUT_OF_BUFFER, or else the QP has failed.
 */
QhcaReason qhca_rq_take(QhcaCard *card, QhcaQp *qp);
/* The same, but an empty queue is not counted as a refusal. */
bool qhca_rq_take_if_posted(QhcaCard *card, QhcaQp *qp);
/* Adds what names the receive to @cqe. Returns false if the QP has failed. */
bool qhca_rq_complete(QhcaCard *card, QhcaQp *qp, QhcaCompletion *cqe);
void qhca_rq_complete_in_error(QhcaCard *card, QhcaQp *qp,
                               enum qhca_cqe_status status, QhcaReason reason);
bool qhca_rq_flush_one(QhcaCard *card, QhcaQp *qp);

#endif

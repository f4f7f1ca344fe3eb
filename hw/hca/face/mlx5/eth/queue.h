/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Ethernet's queues. An SQ or an RQ is a raw packet QP of the engine that has
 * only that side. An SQ sends through a TIS. The flow tables lead a received
 * frame to a TIR, which names an RQ or chooses one from an RQT by a hash.
 */
#ifndef QHCA_HCA_FACE_MLX5_ETH_QUEUE_H
#define QHCA_HCA_FACE_MLX5_ETH_QUEUE_H

#include "ethernet/ingress.h"
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/ethernet.h"
#include "face/mlx5/wqe.h"

typedef struct QhcaMlx5Tis {
    QhcaObject object;
    QhcaObject *domain;
} QhcaMlx5Tis;

typedef struct QhcaMlx5Queue {
    QhcaQp qp;
    QhcaMlx5Tis *tis; /* of an SQ; without one, it runs only NOPs */
} QhcaMlx5Queue;

typedef struct QhcaMlx5Tir {
    QhcaSharedReceiver shared;
    QhcaObject *domain;
} QhcaMlx5Tir;

static inline const QhcaWorkQueue *qhca_mlx5_work_of(const QhcaQp *qp)
{
    return qp->send_cq ? &qp->sq.work : &qp->rq;
}

/* The state of the QP that is RDY to the driver. */
static inline uint8_t qhca_mlx5_ready_state(const QhcaQp *qp)
{
    return qp->send_cq ? QHCA_QPS_RTS : QHCA_QPS_RTR;
}

static inline void qhca_mlx5_sq_apply_tis(QhcaMlx5Queue *sq)
{
    sq->qp.raw.sends_nothing = !sq->tis;
    sq->qp.raw.domain = sq->tis ? sq->tis->domain->number : 0;
}

/*
 * After an event for the RQ of a WQ, Linux 6.12 keeps a reference, and whoever
 * destroys the WQ sleeps for ever. The card cannot tell such an RQ from others.
 */
static inline void qhca_mlx5_rq_silence(QhcaMlx5Queue *rq)
{
    rq->qp.raw.fails_silently = true;
}

/* queue.c */
/* MLX5_SQC_STATE_*, for an RQ too. */
uint8_t qhca_mlx5_queue_state(const QhcaQp *qp);
const char *qhca_mlx5_queue_state_name(uint8_t state);
/*
 * Processes can make SQs, RQs, RQTs and TIRs, so half of each kind is kept for
 * the kernel's interface. The new object, for @pd, is already counted.
 */
QhcaReason qhca_mlx5_check_share(QhcaCard *card, QhcaMlx5Kind kind,
                                 const QhcaPd *pd);

/* rss.c */
/* An empty RQT, which must be filled before any use. */
QhcaRqTable *qhca_mlx5_rqt_new(QhcaCard *card, uint32_t number, uint32_t room,
                               QhcaReason *reason);
/* The @numbers of RQs are read only if @count fits the RQT. */
QhcaReason qhca_mlx5_rqt_fill(QhcaCard *card, QhcaRqTable *rqt,
                              const uint32_t *numbers, uint32_t count);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for queue pairs. */
#ifndef QHCA_HCA_VERBS_QP_H
#define QHCA_HCA_VERBS_QP_H

#include "queue/qp.h"

/* A part that the QP lacks is 0 or NULL. */
typedef struct QhcaQpInit {
    uint32_t type;  /* enum qhca_qp_type */
    uint32_t flags; /* QHCA_QUEUE_* */
    uint32_t context;
    uint32_t pd; /* a QP of type KEYS gets it when it leaves RESET */
    uint32_t send_cq;
    uint32_t recv_cq;
    uint32_t srq;
    uint32_t xrcd;
    uint32_t handle;
    bool skips_own_multicast;
    /* The face's own descriptions, which come back to its open_ring(). */
    const void *sq;
    const void *rq;
} QhcaQpInit;

/* What a modification sets, or a query gives. */
typedef struct QhcaQpValues {
    QhcaQpAttr attr; /* but for its path, which is made from av */
    QhcaAv av;       /* in a query, of type 0 unless the QP is connected */
    uint32_t rq_psn;
    uint32_t sq_psn;
    uint32_t pd; /* of a QP of type KEYS, from RESET to INIT */
    uint8_t state;
    bool sq_draining; /* in a query */
} QhcaQpValues;

QhcaQp *qhca_qp_create(QhcaCard *card, const QhcaQpInit *init,
                       QhcaReason *reason);
/*
 * For a face that keeps and numbers raw packet QPs itself. @qp is zeroed but
 * for its number and what the face has set in raw. Close it also after a
 * refusal.
 */
QhcaReason qhca_qp_open(QhcaCard *card, QhcaQp *qp, const QhcaQpInit *init);
void qhca_qp_close(QhcaCard *card, QhcaQp *qp);
/* @mask has QHCA_QP_ATTR_* bits for the @values that count. */
QhcaReason qhca_qp_modify(QhcaCard *card, QhcaQp *qp, uint32_t mask,
                          const QhcaQpValues *values);
/*
 * For a face whose commands carry no such mask: what the QP needs on its way to
 * @state, and those of the @offered attributes that it may take.
 */
uint32_t qhca_qp_attrs_for(const QhcaQp *qp, enum qhca_qp_state state,
                           uint32_t offered);
/* @set may be NULL. */
void qhca_qp_count_into(QhcaQp *qp, QhcaCounterSet *set);
QhcaQpValues qhca_qp_query(const QhcaCard *card, const QhcaQp *qp);
/* The driver's answer to a page fault. Without one, it changes nothing. */
void qhca_qp_resume(QhcaCard *card, QhcaQp *qp, QhcaSide side, bool failed);
/* The face has checked that the doorbell came from where the QP's belong. */
void qhca_qp_send_doorbell(QhcaCard *card, QhcaQp *qp);
/* Matters only in ERR: else the card looks for receives when it needs one. */
void qhca_qp_receive_doorbell(QhcaCard *card, QhcaQp *qp);
/* The same for a QP in ERR that has an RQ, but leaves the work to qhca_run().
 */
void qhca_qp_flush_receives_soon(QhcaCard *card, QhcaQp *qp);

/* For the rest of verbs/, and for loading saved state. */

/* The first step of qhca_qp_open(): @context pays for the QP. */
QhcaReason qhca_qp_adopt(QhcaCard *card, QhcaQp *qp, QhcaContext *context);
/* Gives a new QP, whose type and rings are set, its buffers and state RESET. */
QhcaReason qhca_qp_prepare(QhcaCard *card, QhcaQp *qp);
/* Forgets all work and attributes, with no completions. */
void qhca_qp_reset(QhcaCard *card, QhcaQp *qp);
void qhca_qp_release(QhcaCard *card, QhcaQp *qp);
/* Refuses attributes that are out of range. The path is not looked at. */
QhcaReason qhca_qp_check_attrs(QhcaCard *card, const QhcaQpAttr *attr,
                               bool has_mtu);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#ifndef QHCA_HCA_QUEUE_CQ_H
#define QHCA_HCA_QUEUE_CQ_H

#include "bus/eq.h"

/* The frame that a receive of a raw packet QP has got, and its way there. */
typedef struct QhcaFrameReport {
    const QhcaFrame *frame; /* as it came, so with a tag that was stripped */
    uint32_t flow_tag;
    uint32_t metadata; /* from the flow tables */
    uint32_t hash;
    uint16_t hashed; /* QHCA_HASH_*: the fields that went into the hash */
} QhcaFrameReport;

/* What the face is to write into a CQ. */
struct QhcaCompletion {
    uint64_t wr_id;     /* as the face gave it with the WQE */
    uint32_t wqe_index; /* the engine's count of the queue's WQEs */
    uint32_t qpn;
    uint32_t handle; /* of the QP; for an XRC receive, of the SRQ */
    uint32_t length;
    uint16_t reason; /* QhcaReason */
    uint8_t opcode;  /* the WQE's, or enum qhca_cqe_opcode */
    uint8_t status;  /* enum qhca_cqe_status */
    uint8_t flags;   /* QHCA_CQE_*, which say what of the rest holds */
    uint8_t network;
    bool of_driver; /* see qhca_qp_is_drivers() */
    uint16_t vlan_tci;
    uint16_t gid_index;
    uint32_t immediate;
    uint32_t invalidated_key;
    uint32_t source_qpn;
    uint32_t srqn;
    const QhcaFrameReport *report; /* or NULL */
};

/* Holds a completion event back, so that it covers more entries. */
typedef struct QhcaModeration {
    uint16_t count;     /* 0: only the period ends the wait */
    uint16_t period_us; /* 0: events do not wait */
    uint32_t entries;   /* that the waiting event covers */
    QhcaTimer timer;    /* runs while an event waits */
} QhcaModeration;

struct QhcaCq {
    QhcaObject object;
    QhcaRing *ring;
    uint32_t producer;
    uint32_t consumer;         /* the last credible one */
    uint32_t last_arm_request; /* to notice a repeat */
    uint32_t last_solicited;   /* the index of that completion */
    uint8_t armed;             /* 0 or QHCA_ARM_* */
    /* Whether a completion, or a solicited one, came after the last event. */
    bool unreported;
    bool unreported_solicited;
    bool failed;
    bool ignores_overrun;
    /* It ignores overruns, and cannot tell them: its guest need not report. */
    bool untracked;
    QhcaModeration moderation;
    QhcaEventSource completion_events;
    QhcaEventSource error_events;
    GQueue held; /* the entries that faults hold back */
};

/* Gives a new CQ the sources of its events, and its timer. */
void qhca_cq_prepare(QhcaCq *cq, unsigned eq);
void qhca_cq_release(QhcaCard *card, QhcaCq *cq);

/* Takes the guest's consumer index, if it is possible. */
void qhca_cq_refresh(QhcaCard *card, QhcaCq *cq);
/* @kind is QHCA_ARM_SOLICITED or QHCA_ARM_ANY. */
void qhca_cq_arm(QhcaCard *card, QhcaCq *cq, uint8_t kind);
/*
 * The same, by a request that says how far its guest had polled. One that has
 * polled on, but not to the end, gets an event for the rest.
 */
void qhca_cq_arm_at(QhcaCard *card, QhcaCq *cq, uint8_t kind,
                    uint32_t consumer);
/* An event that waits under the old values comes at once. */
void qhca_cq_moderate(QhcaCard *card, QhcaCq *cq, uint16_t count,
                      uint16_t period_us);

/* Returns false if the CQ is, or now goes, in error. */
bool qhca_cq_post(QhcaCard *card, QhcaCq *cq, const QhcaCompletion *cqe);
/* The same for an entry that no fault may hold back any more. */
bool qhca_cq_write(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry);

/* cq_lies.c: entries that come late, twice or out of order */

/* Takes a new entry in place of qhca_cq_write(). */
bool qhca_cq_write_or_hold(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry);
/* Its timer is not started yet. */
QhcaHeldEntry *qhca_cq_hold(QhcaCard *card, QhcaCq *cq, const QhcaEntry *entry,
                            QhcaHold hold);
/* Writes all that is held, except for late copies. */
void qhca_cq_settle(QhcaCard *card, QhcaCq *cq);
/*
 * The same, if any of it is this QP's. A guest looks for the last entries of a
 * QP when it has reset or destroyed it. @cq may be NULL.
 */
void qhca_cq_settle_qp(QhcaCard *card, QhcaCq *cq, uint32_t qpn);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs, and address handles. */
#ifndef QHCA_HCA_QUEUE_QP_H
#define QHCA_HCA_QUEUE_QP_H

#include "queue/rq.h"
#include "queue/sq.h"

typedef struct QhcaConnection QhcaConnection;

typedef struct QhcaAh {
    QhcaObject object;
    QhcaPd *pd;
    QhcaPath path;
} QhcaAh;

/* From a packet's leaving to its answer. One packet is timed at a time. */
typedef struct QhcaRoundTrip {
    bool timing;
    uint64_t timed_psn;
    int64_t timed_since_ns;
    int64_t mean_ns; /* a moving average; 0 before the first answer */
    int64_t least_ns;
} QhcaRoundTrip;

/*
 * PSNs are kept in 64 bits, where they never wrap; the wire has the low 24.
 * acked_psn <= send_psn <= sent_psn <= next_psn, and in WQE indexes
 * sq.completed <= cursor <= started <= sq.work.fetched.
 */
typedef struct QhcaRequester {
    uint64_t acked_psn;   /* all before it are done */
    uint64_t send_psn;    /* the next to send; it goes back to resend */
    uint64_t sent_psn;    /* the first that was never sent */
    uint64_t next_psn;    /* for the next WQE that starts */
    uint64_t awaited_psn; /* an answer is due for what lies before it */
    /* Responses before this PSN may be missing since we dropped them. */
    uint64_t dropped_psn;
    uint32_t cursor;      /* the WQE of send_psn */
    uint32_t started;     /* the first WQE that has not begun */
    uint32_t window;      /* packets in flight, in 1/16ths */
    uint8_t reads;        /* READs, atomics and their like in flight */
    uint8_t retries_used; /* these two, since the last progress */
    uint8_t rnr_retries_used;
    bool rnr_waiting;
    bool recovering;     /* went back to acked_psn, and nothing came since */
    bool probing;        /* one packet at a time, until one is answered */
    bool timed_out;      /* since the last progress */
    bool peer_may_page;  /* its last packet may be followed by a page fault */
    bool peer_was_asked; /* its one free time-out is used, with no answer yet */
    uint16_t path_reason; /* why the port refused the last packet */
    int64_t waiting_since_ns;
    int64_t answer_gap_ns; /* a moving average */
    QhcaRoundTrip round_trip;
    QhcaTimer timer;
} QhcaRequester;

/* What a READ, an atomic, a FLUSH or an atomic WRITE is answered with. */
typedef struct QhcaReply {
    uint64_t first_psn;
    uint64_t value; /* READ: the address; atomics: the original */
    uint32_t rkey;
    uint32_t length;
    uint32_t pd;
    uint32_t msn;
    uint32_t packets; /* 0 in a slot that was never used */
    /* A pass is the answer to the request, or to a repeat of a part of it. */
    uint32_t start;    /* the packet that this pass began with */
    uint32_t next;     /* equals packets when nothing is due */
    uint32_t end;      /* the offset in bytes at which this pass ends */
    uint8_t operation; /* of the request */
    bool answered;     /* once, to its end */
} QhcaReply;

/* A repeat of a part of a READ. */
typedef struct QhcaReadPiece {
    uint64_t psn;
    uint32_t length;
} QhcaReadPiece;

typedef struct QhcaResponder {
    uint64_t expected_psn;
    uint32_t msn;
    bool established;

    /* The message in progress. */
    uint32_t message; /* 0, QHCA_IS_SEND or QHCA_IS_WRITE */
    uint32_t received;
    uint32_t write_length;
    uint32_t write_rkey;
    uint64_t write_addr;
    uint32_t xrc_srqn;
    bool has_wqe;

    /* What is owed is state, so that a blocked link queues no frames. */
    bool ack_owed;
    uint8_t syndrome;
    bool nak_sent;     /* later packets are dropped in silence */
    bool wait_owed;    /* an ACK with no credit: see transport/answer.c */
    bool wants_resend; /* of a request that met a page fault */
    bool failing;      /* in ERR, with its last NAK still to send */
    uint64_t failed_psn;

    uint8_t newest_reply;
    uint8_t replies_due;
    QhcaReply replies[QHCA_MAX_RD_ATOMIC];
    /* Each waits for the end of its reply's pass. The oldest is first. */
    uint8_t num_pieces;
    QhcaReadPiece pieces[QHCA_MAX_RD_ATOMIC];
} QhcaResponder;

/* The limit that CNPs have put on what a QP sends. All 0 if there is none. */
typedef struct QhcaRate {
    uint32_t limit; /* Mbit/s, as the next */
    uint32_t target;
    uint16_t alpha;       /* how common CNPs are, which says how deep to cut */
    uint8_t calm_periods; /* since the last cut */
    int64_t since_ns;     /* the start of this period */
    int64_t free_ns;      /* when all that was sent has left, at this rate */
} QhcaRate;

typedef struct QhcaCongestion {
    QhcaRate rate;
    QhcaTimer pause;
    /* A CNP is owed while this has a source. */
    QhcaPath cnp_path;
    uint32_t cnp_qpn;
    bool has_notified;
    int64_t next_cnp_ns; /* if it has */
} QhcaCongestion;

/* What qhca_qp_modify() sets. */
typedef struct QhcaQpAttr {
    QhcaPath path; /* of a UD QP: that of the datagram in progress */
    uint32_t access;
    uint32_t qkey;
    uint32_t dest_qpn;
    uint32_t path_mtu;
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
    uint8_t max_rd_atomic;
    uint8_t max_dest_rd_atomic;
} QhcaQpAttr;

/* What a QP counts into a set of counters, which QPs may share. */
typedef enum QhcaTally {
    QHCA_TALLY_WRITES, /* these three, of requests received */
    QHCA_TALLY_READS,
    QHCA_TALLY_ATOMICS,
    QHCA_TALLY_OUT_OF_BUFFER,
    QHCA_TALLY_OUT_OF_SEQUENCE,
    QHCA_TALLY_DUPLICATES,
    QHCA_TALLY_RNR_NAKS, /* this and the rest are the requester's */
    QHCA_TALLY_SEQUENCE_NAKS,
    QHCA_TALLY_IMPLIED_NAKS,
    QHCA_TALLY_TIMEOUTS,
    QHCA_NUM_TALLIES,
} QhcaTally;

/* The face makes these. Their users are the queues that count into them. */
typedef struct QhcaCounterSet {
    QhcaObject object;
    uint32_t counts[QHCA_NUM_TALLIES];
} QhcaCounterSet;

/* What only a raw packet QP has. */
typedef struct QhcaRawQp {
    uint32_t domain; /* its frames loop back only to receivers of others */
    bool strips_vlan;
    bool serves_interface; /* see qhca_is_interface_qp() */
    bool sends_nothing;    /* it runs only NOPs, which wait for no link */
    bool keeps_receives;   /* in ERR, they are not flushed */
    bool fails_silently;   /* it enters ERR with no event */
} QhcaRawQp;

struct QhcaQp {
    QhcaObject object;
    uint8_t type;  /* enum qhca_qp_type */
    uint8_t state; /* enum qhca_qp_state */
    bool privileged;
    bool signal_all;
    bool skips_own_multicast;
    bool notify_drained;
    bool last_wqe_owed; /* the event that ends the flush of a QP with an SRQ */
    bool rq_doorbell_pending; /* the flush is to read the producer index */
    uint32_t handle;          /* comes back in each completion */

    /* The QP is a user of each of these that it has. */
    QhcaPd *pd;
    QhcaXrcd *xrcd;
    QhcaCq *send_cq;
    QhcaCq *recv_cq;
    QhcaSrq *srq;
    QhcaCounterSet *counter_set;

    QhcaConnection *connection;
    GSList *groups;

    QhcaQpAttr attr;
    QhcaRawQp raw;
    QhcaSendQueue sq;
    QhcaWorkQueue rq;
    QhcaRequester requester;
    QhcaResponder responder;
    QhcaCongestion congestion;
    QhcaRecvWqe *recv_wqe;        /* meaningful while responder.has_wqe */
    QhcaPageFault page_faults[2]; /* by QhcaSide */

    QhcaEventSource events;
    QhcaEventSource paging_events; /* if the face has a paging_eq */
    GList task_links[QHCA_NUM_TASKS];
};

static inline bool qhca_qp_type_exists(const QhcaCard *card, uint32_t type)
{
    return type >= QHCA_QP_RC && type <= QHCA_QP_RAW_PACKET &&
           (type != QHCA_QP_KEYS || card->face->changes_keys);
}

static inline bool qhca_qp_type_only_sends(unsigned type)
{
    return type == QHCA_QP_XRC_INITIATOR || type == QHCA_QP_KEYS;
}

static inline bool qhca_qp_is_datagram(const QhcaQp *qp)
{
    return qp->type == QHCA_QP_UD || qp->type == QHCA_QP_GSI;
}

static inline bool qhca_qp_is_raw(const QhcaQp *qp)
{
    return qp->type == QHCA_QP_RAW_PACKET;
}

/* Such a QP needs neither QHCA_FEATURE_RAW_PACKET nor a PD. */
static inline bool qhca_is_interface_qp(const QhcaCard *card, uint32_t type,
                                        bool privileged)
{
    return type == QHCA_QP_RAW_PACKET && privileged &&
           card->face->interface_has_qps;
}

/* Its turns alternate with all of RDMA's. */
static inline bool qhca_qp_serves_interface(const QhcaQp *qp)
{
    return qp->raw.serves_interface;
}

/* It does a driver's own work, which most injected faults spare. */
static inline bool qhca_qp_is_drivers(const QhcaQp *qp)
{
    return qhca_qp_serves_interface(qp) || qp->type == QHCA_QP_KEYS;
}

static inline bool qhca_qp_needs_no_link(const QhcaQp *qp)
{
    return qp->type == QHCA_QP_KEYS || qp->raw.sends_nothing;
}

static inline bool qhca_qp_is_reliable(const QhcaQp *qp)
{
    return !qhca_qp_is_datagram(qp) && !qhca_qp_is_raw(qp) &&
           qp->type != QHCA_QP_UC;
}

static inline bool qhca_qp_is_sending(const QhcaQp *qp)
{
    return qp->state == QHCA_QPS_RTS || qp->state == QHCA_QPS_SQD;
}

static inline bool qhca_qp_is_receiving(const QhcaQp *qp)
{
    return qp->state >= QHCA_QPS_RTR && qp->state <= QHCA_QPS_SQE;
}

/* The bytes for SGEs in recv_wqe. Without its own RQ, enough for any SRQ's. */
static inline size_t qhca_qp_receive_room(const QhcaCard *card,
                                          const QhcaQp *qp)
{
    return qp->rq.ring ? qp->rq.ring->data_bytes :
                         card->face->max_srq_sges * sizeof(QhcaSge);
}

static inline void qhca_qp_tally(const QhcaQp *qp, QhcaTally tally)
{
    if (qp->counter_set) {
        qp->counter_set->counts[tally]++;
    }
}

QhcaService qhca_qp_service(const QhcaQp *qp);
/* These two schedule a flush. The second leads to SQE, or for RC to ERR. */
void qhca_qp_enter_error(QhcaCard *card, QhcaQp *qp);
void qhca_qp_enter_send_error(QhcaCard *card, QhcaQp *qp);
/* For an error that no completion can report. */
void qhca_qp_fail(QhcaCard *card, QhcaQp *qp, enum qhca_event_type event);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Ethernet's queues. An SQ sends through a TIS. The flow tables lead a received
 * frame to a TIR, which names an RQ or chooses one from an RQT by a hash.
 */
#ifndef QHCA_HCA_FACE_MLX5_ETH_QUEUE_H
#define QHCA_HCA_FACE_MLX5_ETH_QUEUE_H

#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/ethernet.h"
#include "face/mlx5/wqe.h"
#include "transport/buffers.h"
#include "wire/hash.h"
#include "wire/offload.h"

#define QHCA_MLX5_LOG_MAX_LSO_BYTES 19 /* for Linux's largest packets */
#define QHCA_MLX5_LOG_MAX_RQT_ENTRIES 8

typedef struct QhcaMlx5Tis {
    QhcaObject object;
    QhcaObject *domain;
} QhcaMlx5Tis;

/* What an SQ and an RQ have in common. */
typedef struct QhcaMlx5Queue {
    QhcaObject object;
    QhcaWorkQueue work;
    QhcaPd *pd; /* NULL: no key fits */
    QhcaCq *cq;
    uint32_t user_index;
    uint8_t state; /* MLX5_SQC_STATE_* */
} QhcaMlx5Queue;

/* A send WQE, decoded, and how much of it has left. */
typedef struct QhcaMlx5Send {
    QhcaMlx5Wqe raw;
    const uint8_t *headers; /* in raw */
    uint16_t header_bytes;
    uint16_t mss;      /* 0: it is one frame */
    uint8_t checksums; /* QhcaChecksums */
    uint8_t num_sge;
    uint32_t payload_bytes; /* in the SGEs */
    QhcaSegment next;
    QhcaSge sges[QHCA_MLX5_MAX_WQE_BYTES / MLX5_SEND_WQE_DS];
} QhcaMlx5Send;

typedef struct QhcaMlx5Sq {
    QhcaMlx5Queue queue;
    QhcaMlx5Tis *tis; /* NULL: it runs only NOPs */
    GList link;
    GQueue *line; /* that the link is in, or NULL */
    bool sending; /* the next member holds */
    QhcaMlx5Send send;
} QhcaMlx5Sq;

typedef struct QhcaMlx5Rq {
    QhcaMlx5Queue queue;
    QhcaCounterSet *counter_set;
    bool strips_vlan;
} QhcaMlx5Rq;

typedef struct QhcaMlx5Rqt {
    QhcaObject object;
    uint32_t room;
    uint32_t count; /* a power of two */
    QhcaMlx5Rq *rqs[];
} QhcaMlx5Rqt;

typedef struct QhcaMlx5Hash {
    uint8_t function; /* MLX5_RX_HASH_FN_* */
    bool symmetric;
    bool ipv4;        /* else the addresses of IPv6 count */
    uint8_t protocol; /* whose ports count */
    unsigned fields;  /* QhcaFlowField */
    uint8_t key[QHCA_TOEPLITZ_KEY_BYTES];
} QhcaMlx5Hash;

typedef struct QhcaMlx5Tir {
    QhcaObject object;
    QhcaObject *domain;
    QhcaMlx5Rq *rq; /* it has one of these two */
    QhcaMlx5Rqt *rqt;
    /* MLX5_TIRC_SELF_LB_*: what it takes from the SQs of its own domain. */
    uint8_t own_frames;
    QhcaMlx5Hash hash;
} QhcaMlx5Tir;

/* Where a frame goes, and what its CQE says of the way there. */
typedef struct QhcaMlx5Delivery {
    QhcaMlx5Rq *rq;
    uint32_t flow_tag;
    uint32_t hash;
    uint8_t hash_type; /* MLX5_CQE_HASHED_* */
} QhcaMlx5Delivery;

/* queue.c */
const char *qhca_mlx5_queue_state_name(uint8_t state);
QhcaAccessor qhca_mlx5_queue_accessor(const QhcaMlx5Queue *queue);
/*
 * Any process can make RQs and RQTs, so half of each kind is kept for the
 * kernel's interface. The new object, for @pd, is already counted.
 */
QhcaReason qhca_mlx5_check_share(QhcaCard *card, QhcaMlx5Kind kind,
                                 const QhcaPd *pd);
/* Writes a CQE. A queue whose CQ takes none goes in error. */
void qhca_mlx5_queue_complete(QhcaCard *card, QhcaMlx5Queue *queue,
                              QhcaCompletion *completion);
/* Lets go of the ring, and of the engine's objects. */
void qhca_mlx5_queue_release(QhcaCard *card, QhcaMlx5Queue *queue);

/* send.c */
/* Call after any change of its state or its work. */
void qhca_mlx5_sq_schedule(QhcaCard *card, QhcaMlx5Sq *sq);
/* Decodes sq->send.raw into the rest of sq->send. It looks at no key. */
QhcaReason qhca_mlx5_sq_parse(QhcaCard *card, QhcaMlx5Sq *sq);

/* rss.c */
/* An empty RQT, which must be filled before any use. */
QhcaMlx5Rqt *qhca_mlx5_rqt_new(QhcaCard *card, uint32_t number, uint32_t room,
                               QhcaReason *reason);
/* @list has @count big-endian numbers of RQs, if they fit the RQT. */
QhcaReason qhca_mlx5_rqt_fill(QhcaCard *card, QhcaMlx5Rqt *rqt,
                              const uint8_t *list, uint32_t count);
QhcaReason qhca_mlx5_check_hash(QhcaCard *card, uint32_t function,
                                uint32_t fields);
/* Fills in all but the flow tag. */
void qhca_mlx5_tir_choose(const QhcaMlx5Tir *tir, const QhcaFrame *frame,
                          QhcaMlx5Delivery *delivery);

/* receive.c: offers a sent frame to the card's own RQs; true if one is meant.
 */
bool qhca_mlx5_loop_back(QhcaCard *card, const QhcaMlx5Tis *tis,
                         const uint8_t *bytes, size_t length);

#endif

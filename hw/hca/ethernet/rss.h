/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where steering leads a frame: to a queue, or by a hash to one of a table. */
#ifndef QHCA_HCA_ETHERNET_RSS_H
#define QHCA_HCA_ETHERNET_RSS_H

#include "queue/qp.h"

typedef enum QhcaHashFunction {
    QHCA_HASH_NONE, /* the first entry of a table takes all */
    QHCA_HASH_XOR,  /* of all bytes; the index has its bits in reverse */
    QHCA_HASH_TOEPLITZ,
} QhcaHashFunction;

typedef struct QhcaHash {
    uint8_t function; /* QhcaHashFunction */
    bool symmetric;   /* both directions of a connection get the same */
    uint32_t fields;  /* QHCA_HASH_*; those that a frame lacks are left out */
    uint8_t key[QHCA_HASH_KEY_BYTES];
} QhcaHash;

/* An indirection table. It is a user of the QP of each entry. */
typedef struct QhcaRqTable {
    QhcaObject object;
    uint32_t room;
    uint32_t count; /* a power of two */
    QhcaQp *qps[];
} QhcaRqTable;

typedef enum QhcaOwnFrames {
    QHCA_OWN_UNICAST = 1 << 0,
    QHCA_OWN_MULTICAST = 1 << 1,
} QhcaOwnFrames;

/* It has a QP or a table, and is a user of that. */
typedef struct QhcaReceiver {
    QhcaQp *qp;
    QhcaRqTable *table;
    QhcaHash hash;
    uint32_t domain;    /* as in QhcaRawQp */
    uint8_t own_frames; /* QhcaOwnFrames: what it takes from that domain */
} QhcaReceiver;

QhcaReason qhca_hash_check(QhcaCard *card, const QhcaHash *hash);
/* Refuses all but a raw packet QP that has a receive queue. */
QhcaReason qhca_check_takes_frames(QhcaCard *card, const QhcaQp *qp);

/* Ask before a table with @room entries is allocated. */
QhcaReason qhca_rq_table_check_room(QhcaCard *card, uint32_t room);
/* Ask before the QPs are looked up. */
QhcaReason qhca_rq_table_check_count(QhcaCard *card, uint32_t room,
                                     uint32_t count);
/* Replaces the entries, by a @count that has passed that check, or by none. */
void qhca_rq_table_fill(QhcaRqTable *table, QhcaQp *const *qps, uint32_t count);

void qhca_receiver_release(QhcaReceiver *receiver);
/* Gives the QP for the report's frame, and puts its hash into the report. */
QhcaQp *qhca_receiver_choose(const QhcaReceiver *receiver,
                             QhcaFrameReport *report);

#endif

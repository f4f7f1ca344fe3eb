/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a card. */
#ifndef QHCA_HCA_CORE_CARD_H
#define QHCA_HCA_CORE_CARD_H

#include "core/context.h"
#include "core/face.h"
#include "core/names.h"
#include "core/random.h"
#include "core/reason.h"
#include "core/timer.h"

typedef struct QhcaPort QhcaPort;
typedef struct QhcaFaults QhcaFaults;
typedef struct QhcaFlowTable QhcaFlowTable;

/* The command that is running. See verbs/slice.h. */
typedef struct QhcaRunningCommand {
    const char *name; /* the face's, for sentences */
    int64_t budget;   /* what is left of this slice */
} QhcaRunningCommand;

typedef struct QhcaScheduler {
    GQueue contexts[QHCA_NUM_TASKS]; /* those with a QP that has the task */
    bool rdma_first; /* in the next run; Ethernet and RDMA alternate */
} QhcaScheduler;

/* Which frames a flow table is for. */
typedef enum QhcaFlowDomain {
    QHCA_FLOW_RECEIVE,
    QHCA_FLOW_SEND,
    QHCA_FLOW_RDMA_RECEIVE,
    QHCA_FLOW_RDMA_SEND,
    QHCA_NUM_FLOW_DOMAINS,
} QhcaFlowDomain;

/* See ethernet/flow.h and port/flow_table.h. */
typedef struct QhcaSteering {
    GSList *flows;
    QhcaFlowTable *roots[QHCA_NUM_FLOW_DOMAINS];
    uint32_t groups; /* these two, in all flow tables */
    uint32_t entries;
} QhcaSteering;

struct QhcaCard {
    /* These outlive a reset. */
    QhcaConfig config;
    const QhcaFace *face;
    const QhcaHostOps *ops;
    void *host;
    bool paused;
    bool batching;
    bool run_scheduled;
    QhcaActivity activity; /* only what is about the last doorbell */
    QhcaTimers timers;
    QhcaRefusalLog refusals;
    QhcaFaults *faults;
    QhcaPort *port;
    GQueue dead_page_tables; /* see qhca_odp_sweep() */
    uint64_t counters[QHCA_NUM_COUNTERS];
    uint64_t reasons[QHCA_REASON_LIMIT];

    QhcaRandom random;
    bool enabled;
    bool fatal;
    bool resetting; /* objects are still to be freed, and nothing else runs */
    uint64_t features; /* those that the driver enabled */
    QhcaRunningCommand command;
    QhcaEq *eqs;         /* face->num_eqs of them */
    uint64_t eqs_behind; /* a bit for each that has more events to write */
    QhcaScheduler scheduler;
    QhcaSteering steering;
    QhcaTable tables[QHCA_NUM_OBJECT_KINDS];
    uint64_t memory_used;
    GTree *connections; /* see queue/connection.h */
    GTree *groups;      /* see queue/mcast.h */
    GTree *dm_blocks;   /* see memory/dm.h */
};

static inline int64_t qhca_now_ns(const QhcaCard *card)
{
    return card->ops->now_ns(card->host);
}

/* Whether the card may touch guest memory and the wire. */
static inline bool qhca_is_running(const QhcaCard *card)
{
    return !card->paused && !card->fatal && !card->resetting;
}

/* Ends a sentence about features that are not enabled. */
static inline const char *qhca_why_disabled(const QhcaCard *card,
                                            uint64_t features)
{
    return features & card->config.features ? "the driver did not enable it" :
                                              "the card's property is off";
}

/* Stops the card until the next reset, and tells the driver. */
void qhca_fail(QhcaCard *card, const char *cause);

/* NULL after a refusal. */
static inline QhcaRing *qhca_ring_open(QhcaCard *card, QhcaRingKind kind,
                                       const QhcaObject *object,
                                       const void *description,
                                       QhcaReason *reason)
{
    return card->face->open_ring(card, (QhcaRingUse){ kind, object },
                                 description, NULL, reason);
}

static inline void qhca_ring_close(QhcaCard *card, QhcaRing *ring)
{
    if (ring) {
        card->face->close_ring(card, ring);
    }
}

#endif

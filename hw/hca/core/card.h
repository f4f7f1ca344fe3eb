/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a card. */
#ifndef QHCA_HCA_CORE_CARD_H
#define QHCA_HCA_CORE_CARD_H

#include "core/names.h"
#include "qhca/regs.h"
#include "event/eq.h"
#include "core/random.h"
#include "core/reason.h"
#include "core/table.h"
#include "core/timer.h"

typedef struct QhcaPort QhcaPort;
typedef struct QhcaFaults QhcaFaults;
typedef struct QhcaCall QhcaCall;

typedef struct QhcaCommandQueue {
    uint64_t addr;
    uint32_t entries; /* 0 until it is started */
    uint32_t producer;
    uint32_t consumer;
    bool hung; /* by an injected fault, until reset */
    bool armed;
    QhcaEventSource events;
    int64_t budget; /* what is left of this slice; see QHCA_SLICE_PAGES */

    /*
     * The command at the consumer index, between its slices. Only begun is
     * saved: after a load, the command starts over.
     */
    bool begun;
    uint16_t opcode;
    QhcaCall *call;
    QhcaPageCopy page_copy;
} QhcaCommandQueue;

typedef struct QhcaScheduler {
    GQueue contexts[QHCA_NUM_TASKS]; /* those with a QP that has the task */
    bool rdma_first; /* in the next run; Ethernet and RDMA alternate */
} QhcaScheduler;

struct QhcaCard {
    /* These outlive a reset. */
    QhcaConfig config;
    const QhcaHostOps *ops;
    void *host;
    bool paused;
    bool batching;
    bool run_scheduled;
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
    QhcaCommandQueue cmdq;
    QhcaEq eqs[QHCA_NUM_EQS];
    uint32_t eqs_behind; /* a bit for each that has more events to write */
    QhcaScheduler scheduler;
    QhcaTable tables[QHCA_NUM_OBJECT_KINDS];
    uint64_t memory_used;
    GTree *connections; /* see table/connection.h */
    GTree *groups;      /* see table/mcast.h */
    GTree *dm_blocks;   /* see table/dm.h */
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

/* Frees at once what a reset has left for later runs. */
void qhca_finish_reset(QhcaCard *card);

/* Stops the card until the next reset, and tells the driver. */
void qhca_fail(QhcaCard *card, const char *cause);

/*
 * Ends each call from the host that may have left work or started a timer:
 * asks for qhca_run() if it is needed.
 */
void qhca_reschedule(QhcaCard *card);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue. */
#ifndef QHCA_HCA_FACE_NATIVE_CMDQ_H
#define QHCA_HCA_FACE_NATIVE_CMDQ_H

#include "bus/eq.h"
#include "face/native/page_list.h"

typedef struct QhcaCall QhcaCall;

typedef struct QhcaCommandQueue {
    uint64_t addr;
    uint32_t entries; /* 0 until it is started */
    uint32_t producer;
    uint32_t consumer;
    bool hung; /* by an injected fault, until reset */
    bool armed;
    QhcaEventSource events;

    /*
     * The command at the consumer index, between its slices. Only begun is
     * saved: after a load, the command starts over.
     */
    bool begun;
    uint16_t opcode;
    QhcaCall *call;
    QhcaPageCopy page_copy;
} QhcaCommandQueue;

static inline bool qhca_cmdq_has_command(const QhcaCommandQueue *cmdq)
{
    return cmdq->producer != cmdq->consumer && !cmdq->hung;
}

bool qhca_cmdq_is_possible(uint64_t addr, uint32_t entries);
void qhca_cmdq_start(QhcaCard *card, uint32_t entries);
void qhca_cmdq_set_producer(QhcaCard *card, uint32_t producer);
void qhca_cmdq_arm(QhcaCard *card);
/* Abandons the command in progress. Its objects must still exist. */
void qhca_cmdq_reset(QhcaCard *card);

#endif

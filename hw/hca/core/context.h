/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Contexts. A context is one user of the card, such as a process: it owns
 * objects, pays for them from its share of card memory, and takes turns with
 * the other contexts to send. The face decides what makes up a context.
 */
#ifndef QHCA_HCA_CORE_CONTEXT_H
#define QHCA_HCA_CORE_CONTEXT_H

#include "core/table.h"

/* What a QP waits for its turn to do. Each has its own round of contexts. */
typedef enum QhcaTask {
    QHCA_TASK_SEND,
    QHCA_TASK_FLUSH,     /* or other work that needs no link */
    QHCA_TASK_ACK,       /* or a NAK, or a CNP */
    QHCA_TASK_INTERFACE, /* sending, for the kernel's network interface */
    QHCA_NUM_TASKS,
} QhcaTask;

struct QhcaContext {
    QhcaObject object;
    bool kernel; /* exempt from the memory limit of one context */
    uint64_t memory_used;
    struct {
        GQueue qps; /* those that have this task */
        GList link; /* in the scheduler's queue, while there are any */
    } tasks[QHCA_NUM_TASKS];
};

/* Without a @context, only the card's total counts. */
bool qhca_memory_available(const QhcaCard *card, const QhcaContext *context,
                           uint64_t bytes);
QhcaReason qhca_memory_charge(QhcaCard *card, QhcaContext *context,
                              uint64_t bytes);
/*
 * A refund and a charge, both or neither. It never refuses to let an owner keep
 * what it has, or less: a driver that takes pages from the card frees them even
 * if that fails. Only for the kernel does @may_use_reserve count.
 */
QhcaReason qhca_memory_exchange(QhcaCard *card, QhcaContext *from,
                                uint64_t old_bytes, QhcaContext *to,
                                uint64_t new_bytes, bool may_use_reserve);
void qhca_memory_refund(QhcaCard *card, QhcaContext *context, uint64_t bytes);

#endif

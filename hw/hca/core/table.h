/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of numbered objects, and the memory that they take. */
#ifndef QHCA_HCA_CORE_TABLE_H
#define QHCA_HCA_CORE_TABLE_H

#include "core/base.h"
#include "core/price.h"

typedef struct QhcaContext QhcaContext;

/* The first member of every object. */
typedef struct QhcaObject {
    uint32_t number;
    uint32_t users; /* objects that depend on it */
    uint32_t bytes; /* charged to the context */
    QhcaContext *context; /* NULL for UARs and XRC domains */
} QhcaObject;

typedef struct QhcaTable {
    GHashTable *objects; /* by number */
    GSequence *numbers;  /* sorted, to find the nth without a walk */
    uint32_t next_index; /* what the next number is made from */
} QhcaTable;

/* What QPs wait for turns to do. Each has its own round of the contexts. */
typedef enum QhcaTask {
    QHCA_TASK_SEND,
    QHCA_TASK_FLUSH, /* it needs no link */
    QHCA_TASK_ACK,   /* or a NAK */
    QHCA_NUM_TASKS,
} QhcaTask;

/* A context: a doorbell page, a share of card memory, and turns of work. */
struct QhcaContext {
    QhcaObject object;
    bool kernel;
    uint64_t memory_used;
    struct {
        GQueue qps; /* those that have this task */
        GList link; /* in the scheduler's queue, while there are any */
    } tasks[QHCA_NUM_TASKS];
};

typedef struct QhcaPd {
    QhcaObject object;
} QhcaPd;

typedef struct QhcaXrcd {
    QhcaObject object;
} QhcaXrcd;

typedef enum qhca_object_kind QhcaKind;
#define QHCA_OBJECT_CONTEXT QHCA_OBJECT_UAR

const char *qhca_kind_name(QhcaKind kind);
uint32_t qhca_table_count(const QhcaCard *card, QhcaKind kind);
void *qhca_table_find(const QhcaCard *card, QhcaKind kind, uint32_t number);
/* Its objects in the order of their numbers. */
GPtrArray *qhca_table_list(const QhcaCard *card, QhcaKind kind);
/* A part of that list, in a time that hardly grows with the table. */
GPtrArray *qhca_table_slice(const QhcaCard *card, QhcaKind kind, uint32_t first,
                            uint32_t max_count);

/* Finds an object for a command; with @context, only one of that context. */
void *qhca_table_get(QhcaCard *card, QhcaKind kind, uint32_t number,
                     const QhcaContext *context, QhcaReason *reason);

/* Refuses if the table is at its limit. */
QhcaReason qhca_table_check_room(QhcaCard *card, QhcaKind kind);

#define QHCA_ANY_NUMBER UINT32_MAX

/* A zeroed object of @bytes in its table. A given @number must be free. */
void *qhca_object_new(QhcaCard *card, QhcaKind kind, QhcaContext *context,
                      uint32_t number, size_t bytes, QhcaReason *reason);
/* Releases all that the object holds, and frees it. */
void qhca_object_destroy(QhcaCard *card, QhcaKind kind, void *object);

void qhca_tables_init(QhcaCard *card);
/*
 * Destroys objects, each of which takes 1 of @budget, and 1 for each 4 KiB of
 * its memory. Returns whether none is left.
 */
bool qhca_tables_clear(QhcaCard *card, int64_t budget);
void qhca_tables_free(QhcaCard *card);

/* Without @context, only the card's total counts. */
bool qhca_memory_available(const QhcaCard *card, const QhcaContext *context,
                           uint64_t bytes);
QhcaReason qhca_memory_charge(QhcaCard *card, QhcaContext *context, uint64_t bytes);
void qhca_memory_refund(QhcaCard *card, QhcaContext *context, uint64_t bytes);

#endif

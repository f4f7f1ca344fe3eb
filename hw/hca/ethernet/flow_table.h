/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flow tables, for a face whose driver builds all of steering itself. A table's
 * entries lie in groups, and all entries of a group match under its mask. The
 * entry with the lowest index wins. A table leads only to one table, of a
 * higher level, so a frame meets each group at most once.
 *
 * The face makes and numbers the tables, receivers and counters.
 */
#ifndef QHCA_HCA_ETHERNET_FLOW_TABLE_H
#define QHCA_HCA_ETHERNET_FLOW_TABLE_H

#include "ethernet/deliver.h"
#include "ethernet/match.h"
#include "port/statistics.h"

#define QHCA_FLOW_LEVELS 128
#define QHCA_LOG_MAX_FLOW_TABLE_SIZE 16
/* Of all tables together. The first bounds the work for a frame. */
#define QHCA_MAX_FLOW_GROUPS 1024
#define QHCA_MAX_FLOW_ENTRIES (1U << 17)
#define QHCA_MAX_ENTRY_RECEIVERS 32

/* Its users are the entries that lead to it. */
typedef struct QhcaSharedReceiver {
    QhcaObject object;
    QhcaReceiver receiver;
} QhcaSharedReceiver;

/* Its users are the entries that count into it. */
typedef struct QhcaFlowCounter {
    QhcaObject object;
    QhcaTraffic traffic;
} QhcaFlowCounter;

/* With neither receivers nor a table, it drops. */
typedef struct QhcaFlowEntry {
    QhcaHeaders value; /* under the group's mask */
    uint32_t index;
    uint32_t tag; /* 0 keeps the tag that an earlier entry gave */
    QhcaFlowTable *next;
    QhcaFlowCounter *counter;
    uint32_t num_receivers;
    QhcaSharedReceiver **receivers;
} QhcaFlowEntry;

typedef struct QhcaFlowGroup {
    uint32_t first; /* of its indexes; also its number */
    uint32_t last;
    QhcaHeaders mask;
    /* Trees, since a guest could choose values that collide in a hash. */
    GTree *by_index; /* owns the entries */
    GTree *by_value;
} QhcaFlowGroup;

struct QhcaFlowTable {
    QhcaObject object; /* its users include its groups */
    uint8_t level;
    uint8_t log_size;
    QhcaFlowTable *on_miss; /* NULL: the frame is dropped */
    GList *groups;          /* in the order of their indexes */
};

QhcaReason qhca_flow_table_check(QhcaCard *card, uint32_t level,
                                 uint32_t log_size);
/* @next may be NULL. */
QhcaReason qhca_flow_table_set_miss(QhcaCard *card, QhcaFlowTable *table,
                                    QhcaFlowTable *next);
/* Frees up to @budget entries and groups. Returns whether none is left. */
bool qhca_flow_table_drain(QhcaCard *card, QhcaFlowTable *table,
                           int64_t *budget);
/* The table must have no groups. */
void qhca_flow_table_release(QhcaCard *card, QhcaFlowTable *table);

QhcaFlowGroup *qhca_flow_group_new(QhcaCard *card, QhcaFlowTable *table,
                                   uint32_t first, uint32_t last,
                                   const QhcaHeaders *mask, QhcaReason *reason);
QhcaFlowGroup *qhca_flow_group_get(QhcaCard *card, const QhcaFlowTable *table,
                                   uint32_t number, QhcaReason *reason);
/* Refuses a group that has entries. */
QhcaReason qhca_flow_group_destroy(QhcaCard *card, QhcaFlowTable *table,
                                   QhcaFlowGroup *group);

/* Copies @model, masks its value, and becomes a user of all that it names. */
QhcaReason qhca_flow_entry_set(QhcaCard *card, const QhcaFlowTable *table,
                               QhcaFlowGroup *group, const QhcaFlowEntry *model,
                               bool replaces);
QhcaReason qhca_flow_entry_delete(QhcaCard *card, const QhcaFlowTable *table,
                                  uint32_t index);

/* Leads a frame from the root, if there is one. */
void qhca_flow_tables_steer(QhcaCard *card, QhcaDelivery *delivery,
                            const QhcaHeaders *headers);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flow tables, for a face whose driver builds all of steering itself. A table's
 * entries lie in groups, and all entries of a group match under its mask. The
 * entry with the lowest index wins. A table leads only to one table, of a
 * higher level or a later domain, so a frame meets each group at most once.
 *
 * The face makes and numbers the tables, and all that their entries name.
 */
#ifndef QHCA_HCA_PORT_FLOW_TABLE_H
#define QHCA_HCA_PORT_FLOW_TABLE_H

#include "core/card.h"
#include "port/statistics.h"
#include "wire/match.h"

#define QHCA_FLOW_LEVELS 128
#define QHCA_LOG_MAX_FLOW_TABLE_SIZE 16
/* Of all tables together. The first bounds the work for a frame. */
#define QHCA_MAX_FLOW_GROUPS 1024
#define QHCA_MAX_FLOW_ENTRIES (1U << 17)
#define QHCA_MAX_ENTRY_RECEIVERS 32

/* See ethernet/ingress.h. */
typedef struct QhcaSharedReceiver QhcaSharedReceiver;

/* Its users are the entries that count into it. */
typedef struct QhcaFlowCounter {
    QhcaObject object;
    QhcaTraffic traffic;
} QhcaFlowCounter;

/* Sets a register, to a value or to another register. */
typedef struct QhcaFlowAssignment {
    QhcaObject object;
    uint8_t target; /* QhcaRegister, as the next */
    uint8_t source;
    bool copies;
    uint32_t value;
} QhcaFlowAssignment;

/* Adds a SecTAG, or removes one. */
typedef struct QhcaFlowReformat {
    QhcaObject object;
    bool adds;
    bool after_vlan; /* the frame's first tag stays in front, in clear */
    QhcaSectag sectag;
} QhcaFlowReformat;

/* Protects or verifies frames, by the one SA of a steered SecY. */
typedef struct QhcaFlowSa {
    QhcaObject object;
    uint16_t secy;
} QhcaFlowSa;

/* Unless it allows, or has receivers or a table, it drops. */
typedef struct QhcaFlowEntry {
    QhcaHeaders value; /* under the group's mask */
    uint32_t index;
    uint32_t tag; /* 0 keeps the tag that an earlier entry gave */
    QhcaFlowTable *next;
    QhcaFlowCounter *counter;
    QhcaFlowAssignment *assignment;
    QhcaFlowReformat *reformat;
    QhcaFlowSa *sa;
    bool allows; /* the frame goes on to the link, or to the transport */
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
    uint8_t domain;    /* QhcaFlowDomain */
    uint8_t level;
    uint8_t log_size;
    /* NULL: QHCA_FLOW_RECEIVE drops the frame, and the others allow it. */
    QhcaFlowTable *on_miss;
    /* In place of that: QHCA_FLOW_RDMA_RECEIVE leaves the packet to Ethernet.
     */
    bool misses_to_ethernet;
    GList *groups; /* in the order of their indexes */
};

const char *qhca_flow_domain_name(QhcaFlowDomain domain);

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

/* The entry that a frame with these headers hits, or NULL. */
const QhcaFlowEntry *qhca_flow_group_look_up(const QhcaFlowGroup *group,
                                             const QhcaHeaders *headers);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flow tables. A table's entries lie in groups, and all entries of a group
 * match under its mask. The entry with the lowest index wins. A table leads
 * only to tables of a higher level, so a frame meets each group at most once.
 */
#ifndef QHCA_HCA_FACE_MLX5_ETH_FLOW_H
#define QHCA_HCA_FACE_MLX5_ETH_FLOW_H

#include "face/mlx5/eth/queue.h"
#include "face/mlx5/layout/steering.h"

#define QHCA_MLX5_FLOW_LEVELS 128
#define QHCA_MLX5_LOG_MAX_TABLE_SIZE 16
/* Of all tables together. The first bounds the work for a frame. */
#define QHCA_MLX5_MAX_FLOW_GROUPS 1024
#define QHCA_MLX5_LOG_MAX_FLOW_ENTRIES 17

/* A frame's headers, or a mask of them, as fte_match_set_lyr_2_4 has them. */
typedef struct QhcaMlx5Match {
    uint8_t bytes[MLX5_BYTES(fte_match_set_lyr_2_4)];
} QhcaMlx5Match;

typedef struct QhcaMlx5FlowEntry {
    QhcaMlx5Match value; /* under the group's mask */
    uint32_t index;
    uint32_t flow_tag;
    QhcaMlx5FlowTable *table; /* with neither of these two, it drops */
    QhcaMlx5Tir *tir;
} QhcaMlx5FlowEntry;

typedef struct QhcaMlx5FlowGroup {
    uint32_t first; /* of its indexes; also its number */
    uint32_t last;
    QhcaMlx5Match mask;
    /* Trees, since a guest could choose values that collide in a hash. */
    GTree *by_index; /* owns the entries */
    GTree *by_value;
} QhcaMlx5FlowGroup;

struct QhcaMlx5FlowTable {
    QhcaObject object; /* its users include its groups */
    uint8_t level;
    uint8_t log_size;
    QhcaMlx5FlowTable *on_miss; /* NULL: the frame is dropped */
    GList *groups;              /* in the order of their indexes */
};

/* flow_match.c */

/* The TIR that the tables lead a frame to, or NULL. */
const QhcaMlx5Tir *qhca_mlx5_steer(const QhcaCard *card, const QhcaFrame *frame,
                                   uint32_t *flow_tag);
/* Refuses a mask with bits that the card does not evaluate. */
QhcaReason qhca_mlx5_decode_mask(QhcaCard *card, const uint8_t *match,
                                 QhcaMlx5Match *mask);
QhcaMlx5Match qhca_mlx5_masked(const uint8_t *match, const QhcaMlx5Match *mask);
/* The order of by_value: equal values go by their indexes. */
int qhca_mlx5_compare_entries(const void *a, const void *b);

/* flow_table.c */

QhcaReason qhca_mlx5_check_table(QhcaCard *card, uint32_t level,
                                 uint32_t log_size);
/* The table that a command names. */
QhcaMlx5FlowTable *qhca_mlx5_named_table(QhcaCard *card,
                                         const QhcaMlx5Call *call,
                                         QhcaReason *reason);
/* Finds a table that one of @level may lead to. */
QhcaMlx5FlowTable *qhca_mlx5_next_table(QhcaCard *card, uint8_t level,
                                        uint32_t number, QhcaReason *reason);

/* flow_entry.c */

/* @mask is as in a QhcaMlx5Match; with NULL, every frame matches. */
QhcaMlx5FlowGroup *qhca_mlx5_group_new(QhcaCard *card, QhcaMlx5FlowTable *table,
                                       uint32_t first, uint32_t last,
                                       const uint8_t *mask, QhcaReason *reason);
/* The caller has found the entry's destination. Its value is masked here. */
QhcaReason qhca_mlx5_entry_set(QhcaCard *card, const QhcaMlx5FlowTable *table,
                               QhcaMlx5FlowGroup *group,
                               QhcaMlx5FlowEntry entry, bool replaces);
/* For a reset, which no count of users outlives. */
void qhca_mlx5_table_clear(QhcaCard *card, QhcaMlx5FlowTable *table);

#endif

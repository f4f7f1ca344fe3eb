/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbered objects that only this face knows. */
#ifndef QHCA_HCA_FACE_MLX5_OBJECTS_H
#define QHCA_HCA_FACE_MLX5_OBJECTS_H

#include "core/card.h"

/* An object depends only on the engine's, and on kinds with lower numbers. */
typedef enum QhcaMlx5Kind {
    QHCA_MLX5_UAR,
    QHCA_MLX5_COUNTER_SET, /* a QhcaCounterSet */
    QHCA_MLX5_TRANSPORT_DOMAIN,
    QHCA_MLX5_TIS,
    QHCA_MLX5_SQ,
    QHCA_MLX5_RQ,
    QHCA_MLX5_RQT,
    QHCA_MLX5_TIR,
    QHCA_MLX5_FLOW_COUNTER,
    QHCA_MLX5_ENCRYPTION_KEY,
    QHCA_MLX5_MACSEC_SA,
    QHCA_MLX5_REFORMAT,   /* a QhcaFlowReformat */
    QHCA_MLX5_ASSIGNMENT, /* a QhcaFlowAssignment */
    QHCA_MLX5_FLOW_TABLE,
    QHCA_MLX5_NUM_KINDS,
} QhcaMlx5Kind;

/* BAR 0 has the init segment, then device memory, and at each page n UAR n. */
#define QHCA_MLX5_DM_OFFSET 0x4000
#define QHCA_MLX5_MAX_DM_BYTES 0x100000 /* all that Linux can keep track of */
#define QHCA_MLX5_FIRST_UAR 0x104
/* SQs share doorbells with QPs, so the engine's numbers start here. */
#define QHCA_MLX5_FIRST_ENGINE_NUMBER 0x2000

/* Of keys, and so of SAs. A key's number is the index of its SecY. */
#define QHCA_MLX5_MAX_ENCRYPTION_KEYS 1024

typedef struct QhcaMlx5Table {
    GTree *objects; /* by number; NULL while there has been none */
    uint32_t next_index;
} QhcaMlx5Table;

uint32_t qhca_mlx5_limit(const QhcaCard *card, QhcaMlx5Kind kind);
const char *qhca_mlx5_kind_name(QhcaMlx5Kind kind);

/* Whether it is one of the kind's numbers, and no object has it. */
bool qhca_mlx5_number_is_free(const QhcaCard *card, QhcaMlx5Kind kind,
                              uint32_t number);
/* As qhca_object_new(). */
void *qhca_mlx5_new_at(QhcaCard *card, QhcaMlx5Kind kind, uint32_t number,
                       size_t size, size_t extra, QhcaReason *reason);

/* As their namesakes in core/table.h. Each object starts with a QhcaObject. */
void *qhca_mlx5_new(QhcaCard *card, QhcaMlx5Kind kind, size_t size,
                    QhcaReason *reason);
void *qhca_mlx5_find(const QhcaCard *card, QhcaMlx5Kind kind, uint32_t number);
void *qhca_mlx5_lookup(QhcaCard *card, QhcaMlx5Kind kind, uint32_t number,
                       QhcaReason *reason);
void *qhca_mlx5_use(QhcaCard *card, QhcaMlx5Kind kind, uint32_t number,
                    QhcaReason *reason);
uint32_t qhca_mlx5_count(const QhcaCard *card, QhcaMlx5Kind kind);
/* The object with the next higher number, or the lowest after NULL. */
void *qhca_mlx5_next(const QhcaCard *card, QhcaMlx5Kind kind,
                     const void *object);

/* Finds an object that is to be destroyed, and refuses one that has users. */
void *qhca_mlx5_lookup_unused(QhcaCard *card, QhcaMlx5Kind kind,
                              uint32_t number, QhcaReason *reason);
/* Frees an object that holds nothing any more. */
void qhca_mlx5_free(QhcaCard *card, QhcaMlx5Kind kind, void *object);
/*
 * For a reset: frees objects of one kind while @budget lasts, and returns
 * whether none is left. @release, unless NULL, frees what each holds.
 */
bool qhca_mlx5_clear(QhcaCard *card, QhcaMlx5Kind kind,
                     void (*release)(QhcaCard *card, void *object),
                     int64_t *budget);
/* Ends a reset: frees all that are left, which must hold nothing. */
void qhca_mlx5_free_all(QhcaCard *card);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * MACsec. The driver makes a key and an SA, and flow entries that lead frames
 * through that. The SA itself is the engine's: see verbs/steered_sa.h.
 */
#ifndef QHCA_HCA_FACE_MLX5_MACSEC_MACSEC_H
#define QHCA_HCA_FACE_MLX5_MACSEC_MACSEC_H

#include "face/mlx5/cmd/command.h"
#include "face/mlx5/wqe.h"
#include "port/flow_table.h"
#include "verbs/port.h"
#include "verbs/steered_sa.h"

/* Linux lets tables for MACsec exist only where it can chain tables. */
#define QHCA_MLX5_MACSEC_FEATURES \
    (QHCA_FEATURE_MACSEC | QHCA_FEATURE_RAW_PACKET)

typedef struct QhcaMlx5Sa QhcaMlx5Sa;

typedef struct QhcaMlx5EncryptionKey {
    QhcaObject object;
    QhcaMlx5Sa *sa; /* its one user, or NULL */
    uint8_t length;
    uint8_t bytes[QHCA_MAX_KEY_BYTES];
} QhcaMlx5EncryptionKey;

struct QhcaMlx5Sa {
    QhcaFlowSa flow;
    uint32_t pd; /* whose SQs may read it; it may be gone */
    /*
     * With extended packet numbers, hardware needs the driver to count the high
     * half. The engine counts for itself, so these are only read back.
     */
    uint32_t epn_msb;
    bool epn_overlap;
};

static inline bool qhca_mlx5_has_macsec(const QhcaCard *card)
{
    return (card->features & QHCA_MLX5_MACSEC_FEATURES) ==
           QHCA_MLX5_MACSEC_FEATURES;
}

/* caps.c: adds its part to a group of capabilities. */
void qhca_mlx5_macsec_caps(const QhcaCard *card, unsigned group, uint8_t *caps);

/* objects.c */

/* For a reset, after the flow tables. Returns whether @budget sufficed. */
bool qhca_mlx5_macsec_clear(QhcaCard *card, int64_t *budget);
/* Adds the fields of an object to its row. Any kind is safe. */
void qhca_mlx5_macsec_inspect(QhcaRows *rows, QhcaMlx5Kind kind,
                              const void *object);
/* The number of the SA that has this SecY, or 0. */
uint32_t qhca_mlx5_sa_of_secy(const QhcaCard *card, uint32_t secy);
void qhca_mlx5_sa_take_key(QhcaMlx5Sa *sa, QhcaMlx5EncryptionKey *key);
/* Fills in a zeroed macsec_aso. */
void qhca_mlx5_encode_aso(const QhcaCard *card, QhcaSecy *secy, uint8_t *aso);

/* aso.c: runs the rest of an ACCESS_ASO WQE. */
QhcaReason qhca_mlx5_access_aso(QhcaCard *card, const QhcaQp *qp,
                                QhcaMlx5Wqe *raw);

/* address.c */

QhcaReason qhca_mlx5_set_gid(QhcaCard *card, uint32_t index, QhcaGidInit init);
QhcaReason qhca_mlx5_clear_gid(QhcaCard *card, uint32_t index);
/* Learns what a new flow entry says of an address, or of an SA's SCI. */
void qhca_mlx5_note_flow_entry(QhcaCard *card, const QhcaFlowTable *table,
                               const QhcaFlowGroup *group,
                               const QhcaFlowEntry *entry);

#endif

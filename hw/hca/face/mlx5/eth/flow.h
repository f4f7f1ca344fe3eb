/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands for flow tables share. */
#ifndef QHCA_HCA_FACE_MLX5_ETH_FLOW_H
#define QHCA_HCA_FACE_MLX5_ETH_FLOW_H

#include "face/mlx5/eth/queue.h"
#include "face/mlx5/layout/steering.h"

#define QHCA_MLX5_MAX_QUERIED_COUNTERS 128

/* flow_match.c: both take an fte_match_param. */

QhcaHeaders qhca_mlx5_decode_match(const uint8_t *match);
/* Takes the enabled @parts. Refuses bits that the card does not evaluate. */
QhcaReason qhca_mlx5_decode_mask(QhcaCard *card, const uint8_t *match,
                                 uint32_t parts, QhcaHeaders *mask);

/* flow_table.c: the table that a command names. */
QhcaFlowTable *qhca_mlx5_named_table(QhcaCard *card, const QhcaMlx5Call *call,
                                     QhcaReason *reason);

#endif

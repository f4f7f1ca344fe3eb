/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands for flow tables share. */
#ifndef QHCA_HCA_FACE_MLX5_ETH_FLOW_H
#define QHCA_HCA_FACE_MLX5_ETH_FLOW_H

#include "face/mlx5/eth/queue.h"
#include "face/mlx5/layout/steering.h"

#define QHCA_MLX5_MAX_QUERIED_COUNTERS 128

/* The actions that flow_action.c decodes. */
#define QHCA_MLX5_CHANGING_ACTIONS              \
    (MLX5_FLOW_CONTEXT_ACTION_MOD_HDR |         \
     MLX5_FLOW_CONTEXT_ACTION_PACKET_REFORMAT | \
     MLX5_FLOW_CONTEXT_ACTION_CRYPTO_ENCRYPT |  \
     MLX5_FLOW_CONTEXT_ACTION_CRYPTO_DECRYPT)

/* flow_match.c: both take an fte_match_param. */

QhcaHeaders qhca_mlx5_decode_match(const uint8_t *match);
/* Takes the enabled @parts. Refuses bits that the card does not evaluate. */
QhcaReason qhca_mlx5_decode_mask(QhcaCard *card, const uint8_t *match,
                                 uint32_t parts, QhcaHeaders *mask);

/* caps.c: fills a flow_table_prop_layout with what all domains can do. */
void qhca_mlx5_table_caps(const QhcaCard *card, uint8_t *caps);

/* flow_action.c: finds what an entry's @actions name, beside its counter. */
QhcaReason qhca_mlx5_decode_changes(QhcaCard *card, const QhcaFlowTable *table,
                                    const uint8_t *context, uint32_t actions,
                                    QhcaFlowEntry *entry);

/* flow_table.c */

QhcaReason qhca_mlx5_decode_domain(QhcaCard *card, uint32_t type,
                                   QhcaFlowDomain *domain);
/* A table that must be in this domain. */
QhcaFlowTable *qhca_mlx5_table_in(QhcaCard *card, QhcaFlowDomain domain,
                                  uint32_t number, QhcaReason *reason);
/* The table that a command names. */
QhcaFlowTable *qhca_mlx5_named_table(QhcaCard *card, const QhcaMlx5Call *call,
                                     QhcaReason *reason);

#endif

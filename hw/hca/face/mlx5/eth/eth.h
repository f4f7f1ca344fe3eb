/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rest of the face knows of its Ethernet side. */
#ifndef QHCA_HCA_FACE_MLX5_ETH_ETH_H
#define QHCA_HCA_FACE_MLX5_ETH_ETH_H

#include "face/mlx5/objects.h"

/* All zero after a reset. */
typedef struct QhcaMlx5Eth {
    bool unused;
} QhcaMlx5Eth;

/* Releases all that its objects hold. The caller then frees those. */
void qhca_mlx5_eth_reset(QhcaCard *card);
/* At INIT_HCA. */
void qhca_mlx5_eth_init(QhcaCard *card);
/* Adds its part to a group of capabilities. */
void qhca_mlx5_eth_caps(const QhcaCard *card, unsigned group, uint8_t *caps);
/* Adds the fields of an object to its row. Any kind is safe. */
void qhca_mlx5_eth_inspect(QhcaRows *rows, QhcaMlx5Kind kind,
                           const void *object);

bool qhca_mlx5_port_is_up(const QhcaCard *card);

/* The ring of the SQ of this number, or NULL. */
const QhcaRing *qhca_mlx5_eth_send_ring(const QhcaCard *card, uint32_t number);
/* That SQ exists, and the doorbell came from its UAR. */
void qhca_mlx5_eth_doorbell(QhcaCard *card, uint32_t number);

/* Operations of core/face.h. */
bool qhca_mlx5_eth_has_work(const QhcaCard *card);
void qhca_mlx5_send_frames(QhcaCard *card, unsigned budget);
void qhca_mlx5_receive_frame(QhcaCard *card, const QhcaFrame *frame,
                             const QhcaRxSc *verifier);

#endif

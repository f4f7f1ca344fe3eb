/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rest of the face knows of its Ethernet side. */
#ifndef QHCA_HCA_FACE_MLX5_ETH_ETH_H
#define QHCA_HCA_FACE_MLX5_ETH_ETH_H

#include "face/mlx5/eth/next_hop.h"
#include "face/mlx5/objects.h"

#define QHCA_MLX5_NODE_DESCRIPTION_BYTES 64
#define QHCA_MLX5_NUM_LISTS \
    3 /* of unicast and multicast addresses, and VLANs */

/* A vport's list, as the driver gave it. */
typedef struct QhcaMlx5List {
    uint8_t *entries;
    uint32_t count;
} QhcaMlx5List;

/*
 * What the driver has said of the function. It is kept to be read back: the
 * flow tables do the filtering, and the GIDs decide what is RoCE.
 */
typedef struct QhcaMlx5Vport {
    bool roce_enabled;
    bool all_unicast;
    bool all_multicast;
    bool promiscuous;
    QhcaMlx5List lists[QHCA_MLX5_NUM_LISTS];
    uint8_t node_description[QHCA_MLX5_NODE_DESCRIPTION_BYTES];
} QhcaMlx5Vport;

/* All zero after a reset. */
typedef struct QhcaMlx5Eth {
    QhcaMlx5Vport vport;
    QhcaMlx5NextHops next_hops;
} QhcaMlx5Eth;

/* Forgets all but the objects. */
void qhca_mlx5_eth_reset(QhcaCard *card);
/* Returns whether @budget sufficed to free those. Empty flow tables stay. */
bool qhca_mlx5_eth_clear(QhcaCard *card, int64_t *budget);
/* At INIT_HCA. */
void qhca_mlx5_eth_init(QhcaCard *card);
/* Adds its part to a group of capabilities. */
void qhca_mlx5_eth_caps(const QhcaCard *card, unsigned group, uint8_t *caps);
/* Adds the fields of an object to its row. Any kind is safe. */
void qhca_mlx5_eth_inspect(QhcaRows *rows, QhcaMlx5Kind kind,
                           const void *object);

bool qhca_mlx5_port_is_up(const QhcaCard *card);

/* What fetch_send and encode_completion of core/face.h do for frames. */
QhcaReason qhca_mlx5_fetch_frames(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe);
void qhca_mlx5_encode_frame_completion(QhcaCard *card,
                                       const QhcaCompletion *completion,
                                       uint8_t *cqe);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rest of the face knows of its Ethernet side. */
#ifndef QHCA_HCA_FACE_MLX5_ETH_ETH_H
#define QHCA_HCA_FACE_MLX5_ETH_ETH_H

#include "face/mlx5/eth/next_hop.h"
#include "face/mlx5/objects.h"
#include "port/statistics.h"

#define QHCA_MLX5_NODE_DESCRIPTION_BYTES 64
#define QHCA_MLX5_NUM_LISTS \
    3 /* of unicast and multicast addresses, and VLANs */

typedef struct QhcaMlx5FlowTable QhcaMlx5FlowTable;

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

/* Frames that have left an SQ, or that were steered to an RQ. */
typedef struct QhcaMlx5Frames {
    QhcaTraffic passed[QHCA_NUM_CASTS];
    QhcaTraffic lost;
} QhcaMlx5Frames;

/* All zero after a reset. */
typedef struct QhcaMlx5Eth {
    QhcaMlx5Vport vport;
    QhcaMlx5Frames sent;
    QhcaMlx5Frames received;
    QhcaMlx5NextHops next_hops;
    uint64_t filtered; /* frames that the flow tables led to no TIR */
    GQueue ready;      /* SQs that have work */
    GQueue blocked;    /* SQs whose next frame waits for the link */
    QhcaMlx5FlowTable *root;
    uint32_t flow_groups; /* these two, in all tables */
    uint32_t flow_entries;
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

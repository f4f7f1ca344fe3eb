/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a card with the mlx5 face. */
#ifndef QHCA_HCA_FACE_MLX5_MLX5_H
#define QHCA_HCA_FACE_MLX5_MLX5_H

#include "face/mlx5/cmd/queue.h"
#include "face/mlx5/eth/eth.h"
#include "face/mlx5/objects.h"

#define QHCA_MLX5_NUM_EQS 32
#define QHCA_MLX5_PAGING_EQ (QHCA_MLX5_NUM_EQS - 1)
/* In an indirect key's list, it stands for no memory. No real key has it. */
#define QHCA_MLX5_NULL_KEY 0x700
/* One for commands and events, and one for each of up to 16 CPUs. */
#define QHCA_MLX5_NUM_VECTORS 17
#define QHCA_MLX5_UAR_BYTES 4096
#define QHCA_MLX5_ISSI 1 /* the only step of the interface that it has */
/* The engine's features that this face can reach. */
#define QHCA_MLX5_FEATURES                                                     \
    (QHCA_FEATURE_UC | QHCA_FEATURE_SRQ | QHCA_FEATURE_XRC |                   \
     QHCA_FEATURE_ATOMICS | QHCA_FEATURE_FAST_REG | QHCA_FEATURE_MULTICAST |   \
     QHCA_FEATURE_RESIZE | QHCA_FEATURE_CHECKSUM |                             \
     QHCA_FEATURE_CQ_MODERATION | QHCA_FEATURE_CQ_IGNORE_OVERRUN |             \
     QHCA_FEATURE_GLOBAL_RKEY | QHCA_FEATURE_WINDOWS |                         \
     QHCA_FEATURE_DEVICE_MEMORY | QHCA_FEATURE_ODP | QHCA_FEATURE_RAW_PACKET | \
     QHCA_FEATURE_MACSEC)

/* A version that no firmware of NVIDIA's has. */
#define QHCA_MLX5_FIRMWARE_MAJOR 99
#define QHCA_MLX5_FIRMWARE_MINOR 1
#define QHCA_MLX5_FIRMWARE_SUBMINOR 0

typedef struct QhcaMlx5Card {
    QhcaCard card;
    QhcaMlx5CommandQueue cmdq;
    /*
     * The card cannot see processes. So each PD is a context of its own, as are
     * the targets of each XRC domain. This one has all else, and lives from
     * INIT_HCA to TEARDOWN_HCA.
     */
    QhcaContext *common;
    uint8_t issi; /* the step of the interface that the driver chose */
    QhcaMlx5Table tables[QHCA_MLX5_NUM_KINDS];
    QhcaMlx5Eth eth;
    /* Zero, or an address that has just lost a GID: see macsec/address.c. */
    uint8_t released_gid[QHCA_GID_BYTES];
} QhcaMlx5Card;

static inline QhcaMlx5Card *qhca_mlx5(const QhcaCard *card)
{
    return QHCA_CONTAINER_OF(card, QhcaMlx5Card, card);
}

/* The features of an enabled card. Its driver cannot choose among them. */
static inline uint64_t qhca_mlx5_features(const QhcaCard *card)
{
    return card->config.features & QHCA_MLX5_FEATURES;
}

/*
 * Only the kernel can make a key for physical memory, and it makes one in each
 * PD of its own. Queues that have no flag for it are privileged in such a PD.
 */
static inline bool qhca_mlx5_is_kernel_pd(const QhcaPd *pd)
{
    return pd->object.context->kernel;
}

#endif

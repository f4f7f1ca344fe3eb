/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An mlx5 card with one of everything, paused in the middle of its work. */
#ifndef QHCA_TEST_MLX5_SCENE_H
#define QHCA_TEST_MLX5_SCENE_H

#include "mlx5-fixture.h"
#include "mlx5-nic.h"
#include "scene.h"

/* Of the large send, of which some frames have left. */
#define SCENE_MSS 100
#define SCENE_SEGMENTS 50
/* Inline bytes, which start the first WRITE that the peer has not answered. */
#define SCENE_HEADER "header"
#define SCENE_FLOW_TAG 0x1234
/* Of frames that the flow tables lead through the RQT. */
#define SCENE_PORT 4000

typedef struct MlxScene {
    /* Its QP has had the first packet of a SEND, for a receive of 32 SGEs. */
    Peer peer;
    Nic nic;
    DrvQp *sending;  /* the kernel's, with a UMR behind a fence */
    DrvQp *draining; /* in ERR, and watched for receives */
    DrvQp *empty;    /* has neither queue */
    uint32_t fast_key;
    uint32_t
        cached_key; /* a UMR that registers it is posted, and has not run */
    NicQueue rqs[2];
    uint32_t flow_counter;
    uint32_t root;
    MlxCmd *waiting; /* an ALLOC_PD, which has been rung */
} MlxScene;

MlxScene *mlx_scene_new(void);
void mlx_scene_free(MlxScene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MlxScene, mlx_scene_free)

/* mlx5-scene-memory.c */

/* A key of each optional kind, and a QP that waits for a page. */
void mlx_scene_add_memory(MlxScene *scene);
/* Reads the last bytes of each region and window, through the key check. */
void mlx_scene_use_keys(Peer *scene);

/* A WRITE of these inline bytes, and then of @sge. */
MlxWqe mlx_write_with_header(const DrvQp *qp, struct qhca_wqe_remote remote,
                             const char *header, struct qhca_sge sge);
/* Posts a UMR that waits for the READs before it. */
void mlx_post_fenced_umr(DrvQp *qp, MlxUmr umr);

/* Rings every doorbell, sends frames and runs commands that destroy objects. */
SceneProd mlx_scene_prod;

#endif

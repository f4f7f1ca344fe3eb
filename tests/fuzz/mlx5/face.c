/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mlx5 face, as the fuzzers drive and watch it. */
#include "decoder.h"
#include "side.h"

static void configure(QhcaConfig *config)
{
    config->max_cqs = 16;
    config->max_mrs = 20;
}

static void init_qp(DrvQp *qp, struct qhca_qp_attr attr)
{
    DRV_OK(mlx_run(mlx_modify_cmd(qp, MLX5_CMD_OP_RST2INIT_QP, attr)));
}

const FuzzFace fuzz_mlx5 = {
    .kind = QHCA_FACE_MLX5,
    .prefix = "mlx5-",
    .needs_whole_pages = true,
    .configure = configure,
    .add_objects = mlx_add_objects,
    .init_qp = init_qp,
    .finish_side = mlx_finish_side,
    .reset_card = mlx_reset_card,
    .post_send = mlx_post_send,
    .post_receive = mlx_post_receive,
    .post_frames = mlx_post_frames,
    .steps = {
        SHARED_STEPS,
        .doorbell = mlx_step_doorbell,
        .scribble = mlx_step_scribble,
        .poll = mlx_step_poll,
        .access = mlx_step_access,
        .reset = mlx_step_reset,
        .umr = mlx_step_umr,
        .mailbox = mlx_step_mailbox,
        .macsec = mlx_step_macsec,
        .macsec_mailbox = mlx_step_macsec_mailbox,
    },
    .make_seeds = mlx_make_seeds,
    .decoder = &mlx_decoder,
};

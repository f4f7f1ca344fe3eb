/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native face, as the fuzzers drive and watch it. */
#include "decoder.h"
#include "native.h"

static void configure(QhcaConfig *config)
{
    config->max_qps += NUM_RAW_QPS;
}

static void init_qp(DrvQp *qp, struct qhca_qp_attr attr)
{
    DRV_OK(drv_qp_step(qp, attr, QHCA_QPS_INIT));
}

const FuzzFace fuzz_native = {
    .kind = QHCA_FACE_NATIVE,
    .prefix = "",
    .has_macsec = true,
    .configure = configure,
    .add_objects = native_add_objects,
    .init_qp = init_qp,
    .finish_side = native_finish_side,
    .reset_card = native_reset_card,
    .post_send = native_post_send,
    .post_receive = native_post_receive,
    .post_frames = native_post_frames,
    .steps = {
        SHARED_STEPS,
        .doorbell = native_doorbell,
        .scribble = native_scribble,
        .poll = native_poll,
        .command = native_command,
        .access = native_access,
        .ethernet = native_ethernet,
        .reset = native_reset,
    },
    .make_seeds = native_make_seeds,
    .decoder = &native_decoder,
};

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Setting MACsec up as Linux does, and the WQEs that use it. */
#include "side.h"

#define XPN_AN 2

void mlx_plan_macsec(Side *side)
{
    unsigned own = side->index + 1, peer = 2 - side->index;
    SecSa *sas = side->mlx->sas;

    side->mlx->sec.nic = &side->mlx->nic;
    sas[SA_SENDING] = (SecSa){ world_association(own, 0, 0), true };
    sas[SA_SENDING_XPN] = (SecSa){ world_association(own, 1, XPN_AN), true };
    sas[SA_RECEIVING] = (SecSa){ world_association(peer, 0, 0) };
    sas[SA_RECEIVING_XPN] = (SecSa){ world_association(peer, 1, XPN_AN) };
    sas[SA_RECEIVING_NEXT] = (SecSa){ world_association(peer, 0, 1) };
    sas[SA_SENDING_XPN].values.pn = UINT32_MAX - 1;
    sas[SA_RECEIVING_XPN].values.pn = UINT32_MAX - 1;
}

static void set_up(Side *side, unsigned sending)
{
    /* The table after that of a process's flows. */
    const Pool *tables = &side->pools[POOL_TABLE];
    MlxSide *mlx = side->mlx;
    uint8_t gid[16];

    sec_open(&mlx->sec, &mlx->nic, tables->at[tables->count - 2].number);
    for (unsigned i = 0; i < NUM_SAS; i++) {
        SecSa *sa = &mlx->sas[i];

        *sa = sec_sa_new(&mlx->sec, sa->values, sa->transmits);
        if (!sa->transmits || i == sending) {
            sec_use(&mlx->sec, sa, true);
        }
    }
    world_gid(side->index + 1, GID_MACSEC, gid);
    sec_protect(&mlx->sec, gid, true);
    side->world->rig->foresee_protection(side, GID_MACSEC);
}

/* Only the live state is known to take all of those commands. */
static void set_up_both(World *world, uint8_t choice)
{
    if (world->steps_run) {
        NARRATE("nothing: only the first step can set MACsec up");
        return;
    }
    NARRATE("set MACsec up on both cards, %s XPN",
            choice % 2 ? "with" : "without");
    set_up(&world->sides[0], choice % 2);
    set_up(&world->sides[1], choice % 2);
    world->macsec_added = true;
}

static MlxWqe secret_wqe(const Side *side, uint8_t choice)
{
    static const uint8_t tag[] = { 0x81, 0, 0, GID_VLAN };
    g_autoptr(Frame) frame = frame_between(side->index + 1, 2 - side->index,
                                           ETH_HEADER + choice / 4);

    g_byte_array_append(frame, (const uint8_t *)ORACLE_SECRET,
                        strlen(ORACLE_SECRET));
    if (choice & 1) {
        frame_insert(frame, 12, tag, sizeof(tag));
    }
    if (choice & 2) {
        memset(frame->data, UINT8_MAX, 6);
    }
    return sec_send_wqe(frame->data, frame->len);
}

static MlxWqe aso_wqe(Side *side, const Object *sq, const MacsecStep *step,
                      bool arms)
{
    Span span = step->buffer;
    Extent buffer;

    span.key += KEY_PHYSICAL;
    buffer = span_resolve(side, sq, &span);
    return sec_aso_wqe(
        side->mlx->sas[step->choice % NUM_SAS].number,
        (struct qhca_sge){ .addr = buffer.addr, .lkey = buffer.key }, arms);
}

void mlx_step_macsec(Side *side, const MacsecStep *step)
{
    MacsecAction action = step->action % NUM_MACSEC_ACTIONS;
    /* Only the kernel's frames can ask for MACsec. */
    const Object *sq = side_pick(
        side, POOL_SQ,
        action == MACSEC_SEND ? RAW_KERNEL : (RAW_OTHER + step->queue) % 3);
    MlxWqe wqe;

    if (action == MACSEC_SET_UP) {
        set_up_both(side->world, step->choice);
        return;
    }
    NARRATE("post %s to SQ 0x%x",
            action == MACSEC_SEND ? "a frame for MACsec" : "ACCESS_ASO",
            sq->number);
    wqe = action == MACSEC_SEND ?
              secret_wqe(side, step->choice) :
              aso_wqe(side, sq, step, action == MACSEC_ARM_SA);
    mlx_post_edited(&sq->qp->sq, sq->number, &wqe, &step->wqe, 1);
    mlx_ring_sq(side->drv, sq->uar, sq->number);
}

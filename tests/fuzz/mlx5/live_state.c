/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Building the live state as Linux and rdma-core do on the mlx5 face. A change
 * here changes what its stored inputs mean.
 */
#include "side.h"

#define LONGEST_WQE_BLOCKS 16
#define BLOCKS_BEFORE_WRAP 3

MlxCmd *mlx_world_gid_cmd(Drv *drv, unsigned index)
{
    uint8_t gid[16], *entry;
    MlxCmd *cmd;

    world_gid(drv->station, index, gid);
    cmd = mlx_gid_cmd(drv, index, gid);
    entry = MLX5_AT(set_roce_address_in, cmd->in, roce_address);
    MLX5_SET(roce_addr_layout, entry, vlan_valid, world_vlan(index) != 0);
    MLX5_SET(roce_addr_layout, entry, vlan_id, world_vlan(index));
    return cmd;
}

MlxCmd *mlx_group_cmd(Drv *drv, unsigned opcode, uint32_t qpn, unsigned group)
{
    MlxCmd *cmd =
        mlx_cmd_for(drv, opcode, qpn, MLX5_BYTES(attach_to_mcg_in), 0);

    world_group(group, MLX5_AT(attach_to_mcg_in, cmd->in, multicast_gid));
    return cmd;
}

static void run_umr(DrvQp *qp, MlxUmr umr)
{
    DRV_OK(mlx_umr(qp, umr));
}

/* A key with pages, of which only the first is present. */
static DrvMr *add_on_demand(Side *side, DrvPd *pd, uint64_t length,
                            uint64_t iova)
{
    DrvQp *qp = mlx_umr_qp(side->drv);
    DrvBuf *buf = drv_buf_new(side->drv, length, 0);
    uint32_t key = mlx_key_make(mlx_free_key_cmd(qp->pd, buf->count));
    uint64_t pages[SLOT_PAGES] = { buf->pages[0] | QHCA_PAGE_PRESENT |
                                   QHCA_PAGE_WRITABLE };
    MlxUmr umr = mlx_umr_register(pd, key, buf, MLX_RIGHTS);

    umr.iova = iova;
    umr.pages = pages;
    umr.on_demand = true;
    run_umr(qp, umr);
    return side_add_key(side, pd, (DrvMr){ buf, key, iova }, length);
}

static void add_user_keys(Side *side, DrvPd *pd, DrvPd *other)
{
    uint64_t window_iova =
        side_add_region(side, pd, MLX_RIGHTS)->iova + WINDOW_OFFSET;
    uint32_t key;

    side_add_region(side, pd, QHCA_ACCESS_REMOTE_READ);
    side_add_region(side, other, MLX_RIGHTS);
    for (unsigned i = KEY_WINDOW_1; i <= KEY_FREE_WINDOW; i++) {
        key = mlx_key_make(mlx_window_cmd(pd, i == KEY_WINDOW_1 ? 1 : 2));
        side_add_key(side, pd, (DrvMr){ NULL, key, window_iova }, WINDOW_BYTES);
    }
    add_on_demand(side, pd, REGION_BYTES, DRV_IOVA);
    DRV_OK(mlx_run(mlx_dm_alloc_cmd(side->drv, DM_ADDRESS, DRV_PAGE)));
    key = mlx_key_make(mlx_dm_key_cmd(pd, DM_ADDRESS, DRV_PAGE, MLX_RIGHTS));
    side_add_key(side, pd, (DrvMr){ NULL, key }, DRV_PAGE);
}

static void add_kernel_keys(Side *side, DrvPd *pd, DrvPd *user)
{
    Drv *drv = side->drv;
    DrvBuf *buf = side_add_region(side, pd, MLX_RIGHTS)->buf;
    DrvMr mr = { NULL, drv->mlx->physical_key, buf->pages[1] };

    side_add_key(side, pd, mr, DRV_PAGE);
    mr = (DrvMr){ drv_buf_new(drv, REGION_BYTES, REGION_OFFSET),
                  .iova = DRV_IOVA + REGION_OFFSET };
    for (unsigned i = KEY_FAST; i <= KEY_FREE_FAST; i++) {
        mr.key = mlx_key_make(mlx_free_key_cmd(pd, 2 * SLOT_PAGES));
        side_add_key(side, pd, mr, REGION_BYTES);
    }
    mr.buf = drv_buf_new(drv, REGION_BYTES, REGION_OFFSET);
    mr.key = mlx_key_make(mlx_filled_key_cmd(user, mr.buf, MLX_RIGHTS));
    side_add_key(side, user, mr, REGION_BYTES);
    run_umr(mlx_umr_qp(drv),
            mlx_umr_revoke(drv, side_add_region(side, user, MLX_RIGHTS)->key));
}

static void add_indirect_keys(Side *side, DrvPd *kernel, DrvPd *user)
{
    const uint64_t slot_bytes = 1 << LOG_SLOT_BYTES;
    DrvMr mr = { NULL, 0, DRV_IOVA };
    struct qhca_sge first = { .length = slot_bytes };
    MlxUmr umr;

    for (unsigned i = KEY_LIST; i <= KEY_FREE_LIST; i++) {
        mr.key = mlx_key_make(
            mlx_indirect_key_cmd(kernel, MLX5_MKC_ACCESS_MODE_KLMS, 8));
        side_add_key(side, kernel, mr, REGION_BYTES);
    }
    /* Its bytes end in the second slot. */
    mr.key =
        mlx_key_make(mlx_indirect_key_cmd(kernel, MLX5_MKC_ACCESS_MODE_KSM, 8));
    side_add_key(side, user, mr, slot_bytes + DRV_PAGE);
    first.lkey = add_on_demand(side, user, slot_bytes, 0)->key;
    add_on_demand(side, user, slot_bytes, 0);
    umr = mlx_umr_list(side->drv, mr.key, mr.iova, &first, 1, MLX_RIGHTS);
    umr.mask |= MLX5_MKEY_MASK_PD;
    umr.pd = user->number;
    umr.length = slot_bytes + DRV_PAGE;
    umr.page_shift = LOG_SLOT_BYTES;
    umr.peer_may_invalidate = false;
    run_umr(mlx_umr_qp(side->drv), umr);
}

/* Each of its queues has work that waits for a doorbell, which never comes. */
static void add_bystander(Side *side)
{
    DrvPd *pd = mlx_context_new(side->drv);
    DrvWr wr = { QHCA_WQE_SEND };
    DrvQp *qp;

    side_add_bystander(side, pd, MLX_RIGHTS);
    qp = SIDE_PICK(side, QP, QP_BYSTANDER)->qp;
    wr.sge = drv_sge(SIDE_PICK(side, MR, KEY_BYSTANDER)->mr, 0, 64);
    mlx_push(&qp->sq, qp->number, mlx_encode_send(qp, &wr), 0);
    qp = mlx_add_raw_queue(side, POOL_SQ,
                           nic_sq_new(&side->mlx->nic, pd, side->mlx->nic.tis));
    mlx_push(&qp->sq, qp->number, mlx_wqe(MLX5_OPCODE_NOP, 0, 0), 0);
    side_end_bystander(side);
}

static void start_card(Side *side)
{
    Drv *drv = side->drv;
    MlxEq *eqs[4];

    drv->log_eq_entries = 2;
    mlx_start(drv, side->index + 1);
    side->first_uar = drv->mlx->uar;
    side->mlx = drv_own(drv, sizeof(*side->mlx));
    eqs[0] = drv->mlx->completions;
    eqs[1] = drv->mlx->events;
    eqs[2] = drv->mlx->commands;
    eqs[3] = side->mlx->paging = mlx_paging_eq_new(drv);
    for (size_t i = 0; i < G_N_ELEMENTS(eqs); i++) {
        side_add(side, POOL_EQ,
                 (Object){ eqs[i]->number, eqs[i]->uar, .other = eqs[i] });
    }
    for (unsigned index = DRV_NUM_GIDS; index < NUM_GIDS; index++) {
        DRV_OK(mlx_run(mlx_world_gid_cmd(drv, index)));
    }
    /* A process writes its own address vectors: these only choose one. */
    for (unsigned i = 0; i < NUM_ADDRESSES; i++) {
        side_add(side, QHCA_OBJECT_AH, (Object){ i });
    }
}

void mlx_add_objects(Side *side)
{
    Drv *drv = side->drv;
    DrvPd *user, *kernel, *other;
    DrvQp *umr;

    start_card(side);
    umr = mlx_umr_qp(drv);
    user = side_add_pd(side, mlx_context_new(drv));
    kernel = side_add_pd(side, mlx_kernel_pd(drv));
    other = side_add_pd(side, mlx_pd_new(drv, user->uar));
    side_add(side, QHCA_OBJECT_UAR, (Object){ user->uar });
    side_add(side, QHCA_OBJECT_UAR, (Object){ kernel->uar });
    add_user_keys(side, user, other);
    add_kernel_keys(side, kernel, user);
    side_add_queues(side, user, kernel);
    DRV_OK(mlx_run(mlx_group_cmd(drv, MLX5_CMD_OP_ATTACH_TO_MCG,
                                 SIDE_PICK(side, QP, QP_UD)->number, 0)));
    mlx_add_ethernet(side, user);
    mlx_plan_macsec(side);
    add_bystander(side);
    add_indirect_keys(side, kernel, user);
    side_add(side, QHCA_OBJECT_QP,
             (Object){ umr->number, kernel->uar, .qp = umr });
    side_add_cq(side, umr->send_cq);
}

void mlx_wind_up(DrvQp *qp, DrvCq *cq)
{
    MlxWqe nop = mlx_wqe(MLX5_OPCODE_NOP, 0, 0);
    uint8_t cqe[MLX_ENTRY_BYTES];
    uint32_t left;

    while ((left = (1 << 16) - BLOCKS_BEFORE_WRAP - qp->sq.index)) {
        nop.length = MIN(left, LONGEST_WQE_BLOCKS) * MLX5_SEND_WQE_BB;
        if (left <= LONGEST_WQE_BLOCKS) {
            MLX5_SET(wqe_ctrl_seg, nop.bytes, fm_ce_se,
                     MLX5_WQE_CTRL_CQ_UPDATE);
        }
        mlx_push(&qp->sq, qp->number, nop, 0);
        mlx_ring_sq(cq->drv, cq->uar, qp->number);
        drv_settle(cq->drv);
    }
    g_assert_true(mlx_poll_raw(cq, cqe));
}

static void register_kernel_keys(Side *side)
{
    DrvQp *qp = SIDE_PICK(side, QP, QP_KERNEL)->qp;
    const DrvMr *fast = SIDE_PICK(side, MR, KEY_FAST)->mr;
    const struct qhca_sge parts[] = {
        drv_sge(SIDE_PICK(side, MR, KEY_KERNEL)->mr, 100, REGION_BYTES / 2),
        drv_sge(SIDE_PICK(side, MR, KEY_PHYSICAL)->mr, 0, REGION_BYTES / 4),
        drv_sge(fast, 0, REGION_BYTES / 4),
    };

    run_umr(qp, mlx_umr_fast_register(fast->key, fast->buf, MLX_RIGHTS));
    run_umr(qp, mlx_umr_list(side->drv, SIDE_PICK(side, MR, KEY_LIST)->number,
                             DRV_IOVA, parts, G_N_ELEMENTS(parts), MLX_RIGHTS));
}

void mlx_finish_side(Side *side)
{
    DrvQp *qp = SIDE_PICK(side, QP, QP_RC)->qp;
    struct qhca_sge range =
        drv_sge(SIDE_PICK(side, MR, KEY_MAIN)->mr, WINDOW_OFFSET, WINDOW_BYTES);

    for (unsigned key = KEY_WINDOW_1; key <= KEY_WINDOW_2; key++) {
        run_umr(qp, mlx_umr_bind(SIDE_PICK(side, MR, key)->number,
                                 key == KEY_WINDOW_1 ? 1 : 2, &range,
                                 DRV_ACCESS_REMOTE));
    }
    mlx_wind_up(qp, qp->send_cq);
    register_kernel_keys(side);
    DRV_OK(MLX_ON(side->drv, 2ERR_QP, SIDE_PICK(side, QP, QP_ERROR)->number));
    drv_settle(side->drv);
}

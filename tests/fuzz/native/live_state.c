/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Building the live state through the native face. A change here changes
 * FUZZ_FORMAT_VERSION.
 */
#include "../../unit/wire.h"
#include "native.h"

#define RIGHTS (DRV_ACCESS_ALL | QHCA_ACCESS_FLUSH_GLOBAL)
#define FIRST_PN 500
#define REPLAY_WINDOW 1000

struct qhca_cmd_set_gid world_gid_entry(unsigned station, unsigned index)
{
    struct qhca_cmd_set_gid entry = { .index = index };

    drv_station_mac(station, entry.mac);
    world_gid(station, index, entry.gid);
    if (index == GID_MACSEC || index == GID_BYSTANDER) {
        entry.flags |= QHCA_GID_MACSEC;
        entry.secy = index == GID_BYSTANDER;
    }
    entry.vlan_id = world_vlan(index);
    if (entry.vlan_id) {
        entry.flags |= QHCA_GID_VLAN;
    }
    return entry;
}

static void start_port(Side *side)
{
    Drv *drv = side->drv;

    for (unsigned secy = 0; secy < NUM_SECYS; secy++) {
        Association tx = world_association(drv->station, secy, 0);
        Association rx = world_association(side->peer->index + 1, secy, 0);
        struct qhca_cmd_set_secy cmd = secy_cmd(drv, secy, &tx);

        install_tx(drv, secy, &tx);
        install_rx(drv, secy, &rx);
        cmd.replay_window = REPLAY_WINDOW;
        DRV_OK(DRV_CMD(drv, SET_SECY, &cmd));
    }
    for (unsigned index = DRV_NUM_GIDS; index < NUM_GIDS; index++) {
        struct qhca_cmd_set_gid entry = world_gid_entry(drv->station, index);

        DRV_OK(DRV_CMD(drv, SET_GID, &entry));
    }
    side->eth = drv_own(drv, sizeof(Eth));
    *side->eth = eth_start(drv, 4);
    side->next_pn = FIRST_PN;
}

static void add_user_keys(Side *side, DrvPd *pd, DrvPd *other)
{
    uint64_t window_iova =
        side_add_region(side, pd, RIGHTS)->iova + WINDOW_OFFSET;
    struct qhca_cmd_create_mr device = { pd->number, RIGHTS, 0, DRV_PAGE,
                                         .kind = QHCA_MR_DEVICE };
    struct qhca_cmd_map_pages map = { .count = 1, .iova = DRV_IOVA };
    const DrvMr *on_demand;
    uint64_t page;

    side_add_region(side, pd, QHCA_ACCESS_REMOTE_READ | QHCA_ACCESS_MW_BIND);
    side_add_region(side, other, RIGHTS);
    for (unsigned key = KEY_WINDOW_1; key <= KEY_FREE_WINDOW; key++) {
        uint32_t number = drv_mw_new(pd, key == KEY_WINDOW_1 ? 1 : 2);

        side_add_key(side, pd, (DrvMr){ NULL, number, window_iova },
                     WINDOW_BYTES);
    }
    on_demand =
        side_add_key(side, pd, *drv_on_demand_mr_new(pd, REGION_BYTES, RIGHTS),
                     REGION_BYTES);
    page = on_demand->buf->pages[0] | QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE;
    map.key = on_demand->key;
    map.pages_addr = side_store(side, &page, sizeof(page));
    DRV_OK(DRV_CMD(side->drv, MAP_PAGES, &map));
    device.dm = drv_dm_new(pd, DRV_PAGE);
    side_add(side, QHCA_OBJECT_DM, (Object){ device.dm, pd->uar });
    side_add_key(side, pd, *drv_mr_make(pd, &device, NULL), DRV_PAGE);
}

static void add_kernel_keys(Side *side, DrvPd *pd, DrvPd *user)
{
    DrvBuf *buf = side_add_region(side, pd, RIGHTS)->buf;
    DrvMr physical = { NULL, drv_physical_mr_new(pd), buf->pages[1] };
    DrvMr fast = { drv_buf_new(side->drv, REGION_BYTES, REGION_OFFSET),
                   .iova = DRV_IOVA + REGION_OFFSET };

    side_add_key(side, pd, physical, DRV_PAGE);
    side->fast_pages = drv_buf_list(fast.buf).first_block;
    for (unsigned key = KEY_FAST; key <= KEY_FREE_FAST; key++) {
        fast.key = drv_fast_mr_new(pd, fast.buf->count);
        side_add_key(side, pd, fast, REGION_BYTES);
    }
    physical.key = drv_physical_mr_new(user);
    side_add_key(side, user, physical, DRV_PAGE);
    DRV_OK(drv_cmd_on(side->drv, QHCA_CMD_DESTROY_MR,
                      side_add_region(side, user, RIGHTS)->key));
}

static void add_addresses(Side *side, DrvPd *user, DrvPd *other)
{
    struct qhca_cmd_mcast join = { SIDE_PICK(side, QP, QP_UD)->number };

    world_group(0, join.group);
    DRV_OK(DRV_CMD(side->drv, ATTACH_MCAST, &join));
    for (unsigned i = 0; i <= NUM_ADDRESSES; i++) {
        uint32_t ah =
            drv_ah_new(i < NUM_ADDRESSES ? user : other, side_av(side, i));

        side_add(side, QHCA_OBJECT_AH, (Object){ ah });
    }
}

/* Each of its queues has work that waits for a doorbell, which never comes. */
static void add_bystander(Side *side)
{
    DrvQp *qp;

    side_add_bystander(side, drv_context_new(side->drv), RIGHTS);
    qp = SIDE_PICK(side, QP, QP_BYSTANDER)->qp;
    drv_stage(qp,
              &(DrvWr){ QHCA_WQE_SEND,
                        .sge = drv_sge(SIDE_PICK(side, MR, KEY_BYSTANDER)->mr,
                                       0, 64) });
    drv_record_set(&qp->send_cq->ring, DRV_RECORD(arm),
                   QHCA_ARM(1, QHCA_ARM_ANY));
    side_end_bystander(side);
}

void native_add_objects(Side *side)
{
    uint32_t kernel_uar;
    DrvPd *user, *kernel, *other;

    side->drv->log_eq_entries = 2;
    side->drv->first_index = UINT32_MAX - 2; /* soon wraps */
    drv_start(side->drv, side->index + 1);
    start_port(side);
    kernel_uar = drv_uar_new(side->drv, QHCA_UAR_KERNEL);
    user = side_add_pd(side, drv_context_new(side->drv));
    kernel = side_add_pd(side, drv_pd_new(side->drv, kernel_uar));
    other = side_add_pd(side, drv_pd_new(side->drv, user->uar));
    side_add(side, QHCA_OBJECT_UAR, (Object){ user->uar });
    side_add(side, QHCA_OBJECT_UAR, (Object){ kernel->uar });
    add_user_keys(side, user, other);
    add_kernel_keys(side, kernel, user);
    side_add_queues(side, user, kernel);
    add_addresses(side, user, other);
    add_bystander(side);
}

static void remap(Side *side, unsigned qp_index, DrvWr wr)
{
    DrvQp *qp = SIDE_PICK(side, QP, qp_index)->qp;

    drv_post(qp, &wr);
    DRV_EXPECT(qp->send_cq, 0, SUCCESS);
}

void native_finish_side(Side *side)
{
    const Object *fast = SIDE_PICK(side, MR, KEY_FAST);
    DrvQp *failed = SIDE_PICK(side, QP, QP_ERROR)->qp;

    for (unsigned key = KEY_WINDOW_1; key <= KEY_WINDOW_2; key++) {
        const Object *window = SIDE_PICK(side, MR, key);

        remap(
            side, QP_RC,
            (DrvWr){ QHCA_WQE_BIND_MW,
                     .bind = { window->mr->iova, window->length, window->number,
                               SIDE_PICK(side, MR, KEY_MAIN)->number,
                               DRV_ACCESS_REMOTE } });
    }
    remap(side, QP_KERNEL,
          (DrvWr){ QHCA_WQE_REG_MR,
                   .reg = { fast->mr->iova, fast->length, side->fast_pages,
                            fast->number, RIGHTS, QHCA_MIN_PAGE_SHIFT } });
    DRV_OK(drv_qp_move(failed, QHCA_QPS_ERR));
    native_add_raw_queues(side);
    drv_settle(side->drv);
}

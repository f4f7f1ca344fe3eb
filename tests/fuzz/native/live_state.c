/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Building the live state through the native face. A change here changes
 * FUZZ_FORMAT_VERSION.
 */
#include "../../unit/wire.h"
#include "native.h"

#define RIGHTS (DRV_ACCESS_ALL | QHCA_ACCESS_FLUSH_GLOBAL)
#define REGION_OFFSET 3000 /* so that a region has three pages */
#define WINDOW_OFFSET 1000
#define WINDOW_BYTES 2000
#define FIRST_PN 500
#define REPLAY_WINDOW 1000

uint64_t side_address(Side *side, uint8_t choice, uint64_t good)
{
    const DrvQp *qp = SIDE_PICK(side, QP, QP_RC)->qp;
    const uint64_t others[] = {
        good,
        SIM_NO_RAM,
        side->bars[0],
        side->bars[0] + QHCA_MSIX_TABLE_OFFSET,
        side->bars[1] + QHCA_UAR_STRIDE,
        side->bars[2],
        side->peer->bars[0],
        UINT64_MAX - DRV_PAGE + 1,
        good + 1,
        side->drv->cmdq_addr,
        qp->sq.buf->pages[0],
        qp->send_cq->ring.buf->pages[0],
    };

    return choice % 32 < G_N_ELEMENTS(others) ? others[choice % 32] : good;
}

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

struct qhca_av world_av(unsigned to_station, unsigned gid_index)
{
    struct qhca_av av = drv_av(to_station, gid_index);

    world_gid(to_station, gid_index, av.dgid);
    return av;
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

static DrvPd *add_pd(Side *side, uint32_t uar)
{
    DrvPd *pd = drv_pd_new(side->drv, uar);

    side_add(side, QHCA_OBJECT_PD, (Object){ pd->number, uar, .pd = pd });
    return pd;
}

static DrvMr *add_key(Side *side, const DrvPd *pd, DrvMr mr, uint64_t length)
{
    DrvMr *kept = drv_own(side->drv, sizeof(mr));

    *kept = mr;
    side_add(side, QHCA_OBJECT_MR,
             (Object){ mr.key, pd->uar, .mr = kept, .length = length });
    return kept;
}

static DrvMr *add_region(Side *side, DrvPd *pd, uint32_t access)
{
    DrvBuf *buf = drv_buf_new(side->drv, REGION_BYTES, REGION_OFFSET);

    /* One region has pages that are neighbours, for the card to merge. */
    if (side->index && side->pools[QHCA_OBJECT_MR].count == KEY_MAIN) {
        uint64_t second = buf->pages[1];

        buf->pages[1] = buf->pages[0];
        buf->pages[0] = second;
    }
    drv_fill(buf, 0, REGION_BYTES, 1 + side->pools[QHCA_OBJECT_MR].count);
    return add_key(side, pd, *drv_mr_register(pd, buf, access), REGION_BYTES);
}

static void add_user_keys(Side *side, DrvPd *pd, DrvPd *other)
{
    uint64_t window_iova = add_region(side, pd, RIGHTS)->iova + WINDOW_OFFSET;
    struct qhca_cmd_create_mr device = { pd->number, RIGHTS, 0, DRV_PAGE,
                                         .kind = QHCA_MR_DEVICE };
    struct qhca_cmd_map_pages map = { .count = 1, .iova = DRV_IOVA };
    const DrvMr *on_demand;
    uint64_t page;

    add_region(side, pd, QHCA_ACCESS_REMOTE_READ | QHCA_ACCESS_MW_BIND);
    add_region(side, other, RIGHTS);
    for (unsigned key = KEY_WINDOW_1; key <= KEY_FREE_WINDOW; key++) {
        uint32_t number = drv_mw_new(pd, key == KEY_WINDOW_1 ? 1 : 2);

        add_key(side, pd, (DrvMr){ NULL, number, window_iova }, WINDOW_BYTES);
    }
    on_demand =
        add_key(side, pd, *drv_on_demand_mr_new(pd, REGION_BYTES, RIGHTS),
                REGION_BYTES);
    page = on_demand->buf->pages[0] | QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE;
    map.key = on_demand->key;
    map.pages_addr = side_store(side, &page, sizeof(page));
    DRV_OK(DRV_CMD(side->drv, MAP_PAGES, &map));
    device.dm = drv_dm_new(pd, DRV_PAGE);
    side_add(side, QHCA_OBJECT_DM, (Object){ device.dm, pd->uar });
    add_key(side, pd, *drv_mr_make(pd, &device, NULL), DRV_PAGE);
}

static void add_kernel_keys(Side *side, DrvPd *pd, DrvPd *user)
{
    DrvBuf *buf = add_region(side, pd, RIGHTS)->buf;
    DrvMr physical = { NULL, drv_physical_mr_new(pd), buf->pages[1] };
    DrvMr fast = { drv_buf_new(side->drv, REGION_BYTES, REGION_OFFSET),
                   .iova = DRV_IOVA + REGION_OFFSET };

    add_key(side, pd, physical, DRV_PAGE);
    side->fast_pages = drv_buf_list(fast.buf).first_block;
    for (unsigned key = KEY_FAST; key <= KEY_FREE_FAST; key++) {
        fast.key = drv_fast_mr_new(pd, fast.buf->count);
        add_key(side, pd, fast, REGION_BYTES);
    }
    physical.key = drv_physical_mr_new(user);
    add_key(side, user, physical, DRV_PAGE);
    DRV_OK(drv_cmd_on(side->drv, QHCA_CMD_DESTROY_MR,
                      add_region(side, user, RIGHTS)->key));
}

static DrvCq *add_cq(Side *side, DrvPd *pd, unsigned log_entries)
{
    DrvCq *cq = drv_cq_new(pd, log_entries);

    side_add(side, QHCA_OBJECT_CQ, (Object){ cq->number, pd->uar, .cq = cq });
    return cq;
}

static DrvSrq *add_srq(Side *side, DrvPd *pd, unsigned key, uint32_t xrcd,
                       DrvCq *cq)
{
    DrvSrq *srq = drv_srq_new(pd, 2, xrcd, cq);

    side_add(side, QHCA_OBJECT_SRQ,
             (Object){ srq->number, pd->uar, .srq = srq });
    for (unsigned i = 0; i < 2; i++) {
        drv_post_srq(srq, ++side->next_wr_id,
                     drv_sge(SIDE_PICK(side, MR, key)->mr, 0, REGION_BYTES));
    }
    return srq;
}

static void add_qp(Side *side, DrvPd *pd, DrvCq *cq, unsigned gid,
                   DrvQpInit init)
{
    static const uint8_t regions[] = { KEY_KERNEL, KEY_MAIN, KEY_BYSTANDER };
    const DrvMr *mr = SIDE_PICK(side, MR, regions[pd->uar])->mr;
    DrvQp *qp;

    init.send_cq = init.recv_cq = cq;
    init.log_entries = init.log_entries ? init.log_entries : 3;
    init.sq_log_stride = init.sq_log_stride ? init.sq_log_stride : 8;
    init.rq_log_stride = init.rq_log_stride ? init.rq_log_stride : 7;
    qp = drv_qp_new(pd, init);
    side_add(side, QHCA_OBJECT_QP,
             (Object){ qp->number, pd->uar, .qp = qp, .gid = gid });
    for (unsigned i = 0; qp->rq.buf && i < 2; i++) {
        drv_post_recv(qp, ++side->next_wr_id, drv_sge(mr, 0, REGION_BYTES));
    }
}

static void add_queues(Side *side, DrvPd *user, DrvPd *kernel)
{
    DrvCq *cq = add_cq(side, user, 5);
    DrvCq *kernel_cq = add_cq(side, kernel, 4);
    DrvSrq *srq = add_srq(side, user, KEY_MAIN, 0, NULL);
    uint32_t xrcd = drv_xrcd_new(side->drv);

    side_add(side, QHCA_OBJECT_XRCD, (Object){ xrcd });
    add_srq(side, user, KEY_MAIN, xrcd, cq);
    add_qp(side, user, cq, DRV_GID_IPV4,
           (DrvQpInit){ .sq_log_stride = 10, .rq_log_stride = 9 });
    add_qp(side, user, cq, GID_MACSEC, (DrvQpInit){ QHCA_QP_RC });
    add_qp(side, user, cq, DRV_GID_IPV6, (DrvQpInit){ QHCA_QP_UC });
    add_qp(side, user, cq, DRV_GID_IPV4, (DrvQpInit){ QHCA_QP_UD });
    add_qp(side, kernel, kernel_cq, GID_VLAN,
           (DrvQpInit){ QHCA_QP_RC, QHCA_QUEUE_PRIVILEGED });
    add_qp(side, user, cq, DRV_GID_IPV6,
           (DrvQpInit){ QHCA_QP_XRC_INITIATOR, QHCA_QUEUE_SIGNAL_ALL });
    add_qp(side, user, cq, DRV_GID_IPV6,
           (DrvQpInit){ QHCA_QP_XRC_TARGET, .xrcd = xrcd });
    add_qp(side, kernel, kernel_cq, DRV_GID_IPV4, (DrvQpInit){ QHCA_QP_GSI });
    add_qp(side, user, add_cq(side, user, 2), DRV_GID_IPV4,
           (DrvQpInit){ .srq = srq, .sq_log_stride = 7 });
    add_qp(side, user, cq, DRV_GID_IPV4, (DrvQpInit){ QHCA_QP_RC });
    add_qp(side, user, cq, DRV_GID_IPV4,
           (DrvQpInit){ .sq_log_stride = 6, .rq_log_stride = 5 });
}

static void add_addresses(Side *side, DrvPd *user, DrvPd *other)
{
    struct qhca_cmd_mcast join = { SIDE_PICK(side, QP, QP_UD)->number };
    unsigned peer = side->peer->index + 1;
    struct qhca_av avs[] = {
        world_av(peer, DRV_GID_IPV4),
        world_av(peer, GID_MACSEC),
        world_av(side->index + 1, DRV_GID_IPV6),
        world_av(peer, DRV_GID_IPV4), /* becomes the group's */
        world_av(peer, GID_VLAN),
    };

    world_group(0, join.group);
    DRV_OK(DRV_CMD(side->drv, ATTACH_MCAST, &join));
    world_group(0, avs[3].dgid);
    memcpy(avs[3].dmac, (uint8_t[6]){ 1, 0, 0x5e }, sizeof(avs[3].dmac));
    for (size_t i = 0; i < G_N_ELEMENTS(avs); i++) {
        side_add(side, QHCA_OBJECT_AH, (Object){ drv_ah_new(user, avs[i]) });
    }
    side_add(side, QHCA_OBJECT_AH, (Object){ drv_ah_new(other, avs[0]) });
}

/* Each of its queues has work that waits for a doorbell, which never comes. */
static void add_bystander(Side *side)
{
    DrvPd *pd = add_pd(side, drv_uar_new(side->drv, 0));
    const DrvMr *mr;
    DrvCq *cq;

    g_assert_cmpuint(pd->uar, ==, BYSTANDER_UAR);
    side->bystander_start = drv_mem_alloc(side->drv, 0, DRV_PAGE);
    mr = add_region(side, pd, RIGHTS);
    cq = add_cq(side, pd, 3);
    add_srq(side, pd, KEY_BYSTANDER, 0, NULL);
    add_qp(side, pd, cq, GID_BYSTANDER, (DrvQpInit){ QHCA_QP_RC });
    drv_stage(SIDE_PICK(side, QP, QP_BYSTANDER)->qp,
              &(DrvWr){ QHCA_WQE_SEND, .sge = drv_sge(mr, 0, 64) });
    drv_record_set(&cq->ring, DRV_RECORD(arm), QHCA_ARM(1, QHCA_ARM_ANY));
    side->bystander_end = drv_mem_alloc(side->drv, 0, DRV_PAGE);
}

static void add_objects(Side *side)
{
    uint32_t kernel_uar;
    DrvPd *user, *kernel, *other;

    side->drv->log_eq_entries = 2;
    side->drv->first_index = UINT32_MAX - 2; /* soon wraps */
    drv_start(side->drv, side->index + 1);
    start_port(side);
    kernel_uar = drv_uar_new(side->drv, QHCA_UAR_KERNEL);
    user = add_pd(side, drv_uar_new(side->drv, 0));
    kernel = add_pd(side, kernel_uar);
    other = add_pd(side, user->uar);
    side_add(side, QHCA_OBJECT_UAR, (Object){ user->uar });
    side_add(side, QHCA_OBJECT_UAR, (Object){ kernel->uar });
    add_user_keys(side, user, other);
    add_kernel_keys(side, kernel, user);
    add_queues(side, user, kernel);
    add_addresses(side, user, other);
    add_bystander(side);
}

static void start_qp(Side *side, unsigned index)
{
    const Object *object = SIDE_PICK(side, QP, index);
    Side *remote = index == QP_LOOPBACK ? side : side->peer;
    unsigned partner = index == QP_XRC        ? QP_XRC_TARGET :
                       index == QP_XRC_TARGET ? QP_XRC :
                                                index;
    struct qhca_qp_attr attr = drv_default_attr();

    attr.av = world_av(remote->index + 1, object->gid);
    attr.dest_qpn = SIDE_PICK(remote, QP, partner)->number;
    attr.access |= QHCA_ACCESS_FLUSH_GLOBAL | QHCA_ACCESS_FLUSH_PERSISTENT;
    attr.rq_psn = attr.sq_psn = ROCE_PSN_MASK - 2; /* soon wraps */
    attr.retry_count = 2;
    if (index == QP_MACSEC) {
        attr.access &= ~QHCA_ACCESS_REMOTE_ATOMIC;
        attr.rnr_retry = 1;
        attr.max_rd_atomic = attr.max_dest_rd_atomic = 2;
    }
    if (index == QP_INIT || index == QP_ERROR) {
        DRV_OK(drv_qp_step(object->qp, attr, QHCA_QPS_INIT));
    } else {
        drv_qp_start(object->qp, attr);
    }
}

static void remap(Side *side, unsigned qp_index, DrvWr wr)
{
    DrvQp *qp = SIDE_PICK(side, QP, qp_index)->qp;

    drv_post(qp, &wr);
    DRV_EXPECT(qp->send_cq, 0, SUCCESS);
}

static void finish_side(Side *side)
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
    drv_settle(side->drv);
}

void world_build(World *world)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(world->sides); i++) {
        world->sides[i].world = world;
        world->sides[i].peer = &world->sides[!i];
        world->sides[i].index = i;
    }
    add_objects(&world->sides[0]);
    add_objects(&world->sides[1]);
    for (unsigned i = 0; i < G_N_ELEMENTS(world->sides); i++) {
        for (unsigned qp = 0; qp < NUM_QPS; qp++) {
            start_qp(&world->sides[i], qp);
        }
        finish_side(&world->sides[i]);
    }
}

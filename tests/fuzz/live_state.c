/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of the live state that is the same on each face. A change here
 * changes FUZZ_FORMAT_VERSION.
 */
#include "face.h"

#define ABSENT_STATION 9

DrvPd *side_add_pd(Side *side, DrvPd *pd)
{
    side_add(side, QHCA_OBJECT_PD, (Object){ pd->number, pd->uar, .pd = pd });
    return pd;
}

DrvMr *side_add_key(Side *side, const DrvPd *pd, DrvMr mr, uint64_t length)
{
    DrvMr *kept = drv_own(side->drv, sizeof(mr));

    *kept = mr;
    side_add(side, QHCA_OBJECT_MR,
             (Object){ mr.key, pd->uar, .mr = kept, .length = length });
    return kept;
}

DrvMr *side_add_region(Side *side, DrvPd *pd, uint32_t access)
{
    DrvBuf *buf = drv_buf_new(side->drv, REGION_BYTES, REGION_OFFSET);

    /* One region has pages that are neighbours, for the card to merge. */
    if (side->index && side->pools[QHCA_OBJECT_MR].count == KEY_MAIN) {
        uint64_t second = buf->pages[1];

        buf->pages[1] = buf->pages[0];
        buf->pages[0] = second;
    }
    drv_fill(buf, 0, REGION_BYTES, 1 + side->pools[QHCA_OBJECT_MR].count);
    return side_add_key(side, pd, *side->drv->ops->mr_register(pd, buf, access),
                        REGION_BYTES);
}

void side_add_cq(Side *side, DrvCq *cq)
{
    side_add(side, QHCA_OBJECT_CQ, (Object){ cq->number, cq->uar, .cq = cq });
}

static DrvCq *add_cq(Side *side, DrvPd *pd, unsigned log_entries)
{
    DrvCq *cq = side->drv->ops->cq_new(pd, log_entries);

    side_add_cq(side, cq);
    return cq;
}

static DrvSrq *add_srq(Side *side, DrvPd *pd, unsigned key, uint32_t xrcd,
                       DrvCq *cq)
{
    DrvSrq *srq = side->drv->ops->srq_new(pd, 2, xrcd, cq);

    side_add(side, QHCA_OBJECT_SRQ,
             (Object){ srq->number, pd->uar, .srq = srq });
    for (unsigned i = 0; i < 2; i++) {
        side->drv->ops->post_srq(
            srq, ++side->next_wr_id,
            drv_sge(SIDE_PICK(side, MR, key)->mr, 0, REGION_BYTES));
    }
    return srq;
}

static void add_qp(Side *side, DrvPd *pd, DrvCq *cq, unsigned gid,
                   DrvQpInit init)
{
    static const uint8_t regions[] = { KEY_KERNEL, KEY_MAIN, KEY_BYSTANDER };
    const DrvMr *mr =
        SIDE_PICK(side, MR, regions[pd->uar - side->first_uar])->mr;
    DrvQp *qp;

    init.send_cq = init.recv_cq = cq;
    init.log_entries = init.log_entries ? init.log_entries : 3;
    init.sq_log_stride = init.sq_log_stride ? init.sq_log_stride : 8;
    init.rq_log_stride = init.rq_log_stride ? init.rq_log_stride : 7;
    qp = side->drv->ops->qp_new(pd, init);
    side_add(side, QHCA_OBJECT_QP,
             (Object){ qp->number, pd->uar, .qp = qp, .gid = gid });
    for (unsigned i = 0; qp->rq.buf && i < 2; i++) {
        side->drv->ops->post_recv(qp, ++side->next_wr_id,
                                  drv_sge(mr, 0, REGION_BYTES));
    }
}

void side_add_queues(Side *side, DrvPd *user, DrvPd *kernel)
{
    DrvCq *cq = add_cq(side, user, 5);
    DrvCq *kernel_cq = add_cq(side, kernel, 4);
    DrvSrq *srq = add_srq(side, user, KEY_MAIN, 0, NULL);
    uint32_t xrcd = side->drv->ops->xrcd_new(side->drv);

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

void side_add_bystander(Side *side, DrvPd *pd, uint32_t access)
{
    DrvCq *cq;

    g_assert_cmpuint(pd->uar - side->first_uar, ==, OWNER_BYSTANDER);
    side_add_pd(side, pd);
    side->bystander_start = drv_mem_alloc(side->drv, 0, DRV_PAGE);
    side_add_region(side, pd, access);
    cq = add_cq(side, pd, 3);
    add_srq(side, pd, KEY_BYSTANDER, 0, NULL);
    add_qp(side, pd, cq, GID_BYSTANDER, (DrvQpInit){ QHCA_QP_RC });
}

void side_end_bystander(Side *side)
{
    side->bystander_end = drv_mem_alloc(side->drv, 0, DRV_PAGE);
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
    /* With no MACsec to keep steps from posing as its peer, it gets another. */
    if (index == QP_BYSTANDER && !side->world->face->has_macsec) {
        attr.av = world_av(ABSENT_STATION, object->gid);
    }
    if (index == QP_INIT || index == QP_ERROR) {
        side->world->face->init_qp(object->qp, attr);
    } else {
        side->drv->ops->qp_start(object->qp, attr);
    }
}

void world_build(World *world)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(world->sides); i++) {
        world->sides[i].world = world;
        world->sides[i].peer = &world->sides[!i];
        world->sides[i].index = i;
    }
    world->face->add_objects(&world->sides[0]);
    world->face->add_objects(&world->sides[1]);
    for (unsigned i = 0; i < G_N_ELEMENTS(world->sides); i++) {
        for (unsigned qp = 0; qp < NUM_QPS; qp++) {
            start_qp(&world->sides[i], qp);
        }
        world->face->finish_side(&world->sides[i]);
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moving QPs through their states. */
#include "driver.h"

#define PATH                                                           \
    (QHCA_QP_ATTR_AV | QHCA_QP_ATTR_PATH_MTU | QHCA_QP_ATTR_DEST_QPN | \
     QHCA_QP_ATTR_RQ_PSN)
#define RESPONDER (QHCA_QP_ATTR_MAX_DEST_RD_ATOMIC | QHCA_QP_ATTR_MIN_RNR_TIMER)
#define REQUESTER                                                            \
    (QHCA_QP_ATTR_SQ_PSN | QHCA_QP_ATTR_TIMEOUT | QHCA_QP_ATTR_RETRY_COUNT | \
     QHCA_QP_ATTR_RNR_RETRY | QHCA_QP_ATTR_MAX_RD_ATOMIC)

/* For INIT, RTR and RTS, as in Linux's qp_state_table. */
static const uint32_t required[][3] = {
    [QHCA_QP_RC] = { QHCA_QP_ATTR_ACCESS, PATH | RESPONDER, REQUESTER },
    [QHCA_QP_UC] = { QHCA_QP_ATTR_ACCESS, PATH, QHCA_QP_ATTR_SQ_PSN },
    [QHCA_QP_UD] = { QHCA_QP_ATTR_QKEY, 0, QHCA_QP_ATTR_SQ_PSN },
    [QHCA_QP_GSI] = { QHCA_QP_ATTR_QKEY, 0, QHCA_QP_ATTR_SQ_PSN },
    [QHCA_QP_XRC_INITIATOR] = { QHCA_QP_ATTR_ACCESS, PATH, REQUESTER },
    [QHCA_QP_XRC_TARGET] = { QHCA_QP_ATTR_ACCESS, PATH | RESPONDER,
                             QHCA_QP_ATTR_SQ_PSN | QHCA_QP_ATTR_TIMEOUT },
    [QHCA_QP_RAW_PACKET] = { 0, 0, 0 },
};

uint32_t drv_required_mask(enum qhca_qp_type type, enum qhca_qp_state state)
{
    return QHCA_QP_ATTR_STATE | required[type][state - QHCA_QPS_INIT];
}

struct qhca_qp_attr drv_default_attr(void)
{
    return (struct qhca_qp_attr){
        .access = DRV_ACCESS_REMOTE,
        .qkey = DRV_QKEY,
        .rq_psn = DRV_PSN,
        .sq_psn = DRV_PSN,
        .path_mtu = 1024,
        .timeout = 14,
        .retry_count = 7,
        .rnr_retry = 7,
        .min_rnr_timer = 12,
        .max_rd_atomic = QHCA_MAX_RD_ATOMIC,
        .max_dest_rd_atomic = QHCA_MAX_RD_ATOMIC,
        .av = drv_av(0, DRV_GID_IPV4),
    };
}

enum qhca_reason drv_qp_modify(DrvQp *qp, struct qhca_qp_attr attr)
{
    attr.qpn = qp->number;
    return DRV_CMD(qp->drv, MODIFY_QP, &attr);
}

enum qhca_reason drv_qp_move(DrvQp *qp, enum qhca_qp_state state)
{
    struct qhca_qp_attr attr = { .mask = QHCA_QP_ATTR_STATE, .state = state };
    enum qhca_reason reason = drv_qp_modify(qp, attr);

    if (reason == QHCA_OK && state == QHCA_QPS_RESET) {
        if (qp->sq.buf) {
            drv_ring_reset(&qp->sq);
        }
        if (qp->rq.buf) {
            drv_ring_reset(&qp->rq);
        }
    }
    return reason;
}

struct qhca_qp_attr drv_qp_query(DrvQp *qp)
{
    struct qhca_cmd_object in = { .number = qp->number };
    struct qhca_qp_attr attr = { 0 };

    DRV_OK(drv_cmd(qp->drv, QHCA_CMD_QUERY_QP, &in, sizeof(in), &attr,
                   sizeof(attr)));
    return attr;
}

enum qhca_reason drv_qp_step(DrvQp *qp, struct qhca_qp_attr attr,
                             enum qhca_qp_state state)
{
    if (qp->type == QHCA_QP_GSI && attr.qkey == DRV_QKEY) {
        attr.qkey = DRV_GSI_QKEY;
    }
    attr.state = state;
    attr.mask = drv_required_mask(qp->type, state);
    return drv_qp_modify(qp, attr);
}

void drv_qp_start(DrvQp *qp, struct qhca_qp_attr attr)
{
    DRV_OK(drv_qp_step(qp, attr, QHCA_QPS_INIT));
    DRV_OK(drv_qp_step(qp, attr, QHCA_QPS_RTR));
    DRV_OK(drv_qp_step(qp, attr, QHCA_QPS_RTS));
}

struct qhca_qp_attr drv_attr_to(struct qhca_qp_attr attr, unsigned station,
                                uint32_t qpn)
{
    attr.dest_qpn = qpn;
    drv_station_mac(station, attr.av.dmac);
    drv_station_gid(station, attr.av.gid_index, attr.av.dgid);
    return attr;
}

void drv_connect(DrvQp *a, DrvQp *b, struct qhca_qp_attr attr)
{
    struct qhca_qp_attr mirrored = attr;

    mirrored.sq_psn = attr.rq_psn;
    mirrored.rq_psn = attr.sq_psn;
    a->drv->ops->qp_start(a, drv_attr_to(attr, b->drv->station, b->number));
    b->drv->ops->qp_start(b, drv_attr_to(mirrored, a->drv->station, a->number));
}

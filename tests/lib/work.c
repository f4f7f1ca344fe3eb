/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Posting work and polling for its completion. */
#include "driver.h"

struct qhca_sge drv_sge(const DrvMr *mr, uint64_t at, uint32_t length)
{
    return (struct qhca_sge){ mr->iova + at, length, mr->key };
}

struct qhca_wqe_remote drv_remote(const DrvMr *mr, uint64_t at)
{
    return (struct qhca_wqe_remote){ .addr = mr->iova + at, .rkey = mr->key };
}

struct qhca_wqe_reg drv_reg(DrvBuf *buf, uint32_t key, uint32_t access)
{
    return (struct qhca_wqe_reg){
        .iova = DRV_IOVA + buf->offset,
        .length = buf->length,
        .pages_addr =
            drv_mem_dup(buf->drv, buf->pages, buf->count * sizeof(*buf->pages)),
        .new_key = key,
        .access = access,
        .page_shift = buf->page_shift,
    };
}

uint32_t drv_next_key(uint32_t key)
{
    return (key & ~QHCA_KEY_TAG_MASK) | ((key + 1) & QHCA_KEY_TAG_MASK);
}

static size_t append(DrvWqe *wqe, size_t used, const void *data, size_t length)
{
    g_assert_cmpuint(used + length, <=, sizeof(*wqe));
    if (length) {
        memcpy(wqe->bytes + used, data, length);
    }
    return used + length;
}

size_t drv_encode_send(const DrvWr *wr, DrvWqe *wqe)
{
    struct qhca_wqe_ctrl *ctrl = &wqe->send.ctrl;
    size_t used = sizeof(wqe->send);

    *ctrl = (struct qhca_wqe_ctrl){
        .opcode = wr->opcode,
        .flags = wr->flags | (wr->unsignaled ? 0 : QHCA_WQE_SIGNALED),
        .wr_id = wr->id,
        .immediate = GUINT32_TO_BE(wr->immediate),
        .invalidate_key = wr->invalidate_key,
        .xrc_srqn = wr->xrc_srqn,
    };
    wqe->send.remote = wr->remote; /* has no padding, so it copies any kind */
    if (wr->av) {
        ctrl->flags |= QHCA_WQE_INLINE_AV;
        used = append(wqe, used, wr->av, sizeof(*wr->av));
    }
    if (wr->inline_data) {
        ctrl->flags |= QHCA_WQE_INLINE;
        ctrl->inline_length = wr->inline_length;
        return append(wqe, used, wr->inline_data, wr->inline_length);
    }
    ctrl->num_sge = wr->sges ? wr->num_sge : wr->sge.length != 0;
    return append(wqe, used, wr->sges ? wr->sges : &wr->sge,
                  ctrl->num_sge * sizeof(wr->sge));
}

size_t drv_encode_recv(uint64_t id, const struct qhca_sge *sges,
                       unsigned num_sge, DrvWqe *wqe)
{
    wqe->recv = (struct qhca_recv_wqe){ .num_sge = num_sge, .wr_id = id };
    return append(wqe, sizeof(wqe->recv), sges, num_sge * sizeof(*sges));
}

void drv_stage(DrvQp *qp, const DrvWr *wr)
{
    DrvWqe wqe;

    drv_ring_push(&qp->sq, &wqe, drv_encode_send(wr, &wqe));
}

void drv_ring_sq(DrvQp *qp)
{
    drv_doorbell(qp->drv, qp->pd->uar, QHCA_UAR_SQ, qp->number);
}

void drv_post(DrvQp *qp, const DrvWr *wr)
{
    drv_stage(qp, wr);
    drv_ring_sq(qp);
}

void drv_post_recv_list(DrvQp *qp, uint64_t id, const struct qhca_sge *sges,
                        unsigned num_sge)
{
    DrvWqe wqe;

    drv_ring_push(&qp->rq, &wqe, drv_encode_recv(id, sges, num_sge, &wqe));
    if (drv_record_get(&qp->rq, DRV_RECORD(flags)) &
        QHCA_RECORD_NEEDS_DOORBELL) {
        drv_doorbell(qp->drv, qp->pd->uar, QHCA_UAR_RQ, qp->number);
    }
}

void drv_post_recv(DrvQp *qp, uint64_t id, struct qhca_sge sge)
{
    drv_post_recv_list(qp, id, &sge, 1);
}

void drv_post_srq(DrvSrq *srq, uint64_t id, struct qhca_sge sge)
{
    DrvWqe wqe;

    drv_ring_push(&srq->ring, &wqe, drv_encode_recv(id, &sge, 1, &wqe));
}

bool drv_poll(DrvCq *cq, struct qhca_cqe *cqe)
{
    if (!drv_ring_pop(&cq->ring, cqe)) {
        return false;
    }
    drv_record_set(&cq->ring, DRV_RECORD(consumer), cq->ring.index);
    return true;
}

void drv_cq_arm(DrvCq *cq, unsigned kind)
{
    drv_record_set(&cq->ring, DRV_RECORD(arm),
                   QHCA_ARM(++cq->arm_sequence, kind));
    drv_doorbell(cq->drv, cq->uar, QHCA_UAR_CQ_ARM, cq->number);
}

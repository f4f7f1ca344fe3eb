/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process posts work. */
#include "native.h"

static void post_copies(Side *side, DrvRing *ring, DrvWqe *wqe, size_t length,
                        uint8_t choice)
{
    for (unsigned i = 0; i <= choice % MAX_COPIES; i++) {
        wqe->recv.wr_id = ++side->next_wr_id; /* a send has it there too */
        drv_ring_push(ring, wqe, length);
    }
}

void native_post_send(Side *side, const Object *qp, const DrvWr *wr,
                      const SendStep *step)
{
    DrvWqe wqe;
    size_t length = drv_encode_send(wr, &wqe);

    patch_apply(&step->patch, &wqe, length);
    post_copies(side, &qp->qp->sq, &wqe, length, step->copies);
    if (step->no_doorbell % 2 == 0) {
        drv_ring_sq(qp->qp);
    }
}

void native_post_receive(Side *side, const Object *qp, const SgeList *buffers,
                         const ReceiveStep *step)
{
    DrvRing *ring = receive_ring(side, qp);
    DrvWqe wqe;
    size_t length = drv_encode_recv(0, buffers->at, buffers->count, &wqe);

    patch_apply(&step->patch, &wqe, length);
    post_copies(side, ring, &wqe, length, step->copies);
    if (drv_record_get(ring, DRV_RECORD(flags))) {
        drv_doorbell(side->drv, qp->uar, QHCA_UAR_RQ, qp->number);
    }
}

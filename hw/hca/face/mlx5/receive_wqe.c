/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive WQEs, of a QP's own queue or of an SRQ. */
#include "face/mlx5/operations.h"
#include "face/mlx5/wqe.h"
#include "verbs/qp.h"

#define FIRST_WATCH_PERIOD_NS INT64_C(250000)
#define LONGEST_WATCH_PERIOD_NS INT64_C(500000000)

QhcaReason qhca_mlx5_fetch_receive(QhcaCard *card, QhcaWorkQueue *work,
                                   QhcaRecvWqe *wqe)
{
    QhcaMlx5Ring *ring = qhca_mlx5_ring(work->ring);
    bool shared = work->ring->use.kind == QHCA_RING_SRQ;
    uint16_t index = shared ? ring->head : work->fetched;
    uint8_t slot[1 << QHCA_MLX5_MAX_LOG_RQ_STRIDE];
    const uint8_t *end = slot + work->ring->entry_bytes;
    const uint8_t *segment = end - work->ring->data_bytes;
    QhcaReason reason = qhca_mlx5_ring_read(card, work->ring, index, slot,
                                            work->ring->entry_bytes);

    if (reason) {
        return reason;
    }
    /* An SRQ is a linked list. A bad link leads only to another of its slots.
     */
    if (shared) {
        ring->head = MLX5_GET(wqe_srq_next_seg, slot, next_wqe_index) &
                     (work->ring->entries - 1);
    }
    work->posted--;
    wqe->wr_id = index;
    for (; segment < end && qhca_mlx5_sge(segment).key != MLX5_LIST_END_KEY;
         segment += MLX5_BYTES(wqe_data_seg)) {
        wqe->sges[wqe->num_sge] = qhca_mlx5_sge(segment);
        wqe->length += wqe->sges[wqe->num_sge++].length;
    }
    return QHCA_OK;
}

static void look_for_receives(QhcaCard *card, QhcaTimer *timer)
{
    QhcaMlx5Ring *ring = QHCA_CONTAINER_OF(timer, QhcaMlx5Ring, watch);
    QhcaQp *qp = QHCA_CONTAINER_OF(ring->ring.use.object, QhcaQp, object);

    /* A record that is wrong has been refused: to look again would flood. */
    if (qp->state != QHCA_QPS_ERR || qhca_mlx5_read_producer(card, &qp->rq)) {
        return;
    }
    ring->watch_period_ns =
        qp->rq.posted ? FIRST_WATCH_PERIOD_NS :
                        MIN(2 * ring->watch_period_ns, LONGEST_WATCH_PERIOD_NS);
    qhca_timer_start_in(card, timer, ring->watch_period_ns);
    if (qp->rq.posted) {
        qhca_qp_flush_receives_soon(card, qp);
    }
}

bool qhca_mlx5_restore_watch(QhcaMlx5Ring *ring)
{
    ring->watch.expired = look_for_receives;
    return ring->watch_period_ns >= FIRST_WATCH_PERIOD_NS &&
           ring->watch_period_ns <= LONGEST_WATCH_PERIOD_NS;
}

/*
 * Receives have no doorbell, and Linux drains a QP by posting one in ERR and
 * waiting for its flush. So the card looks, ever less often while none comes.
 */
void qhca_mlx5_watch_receives(QhcaCard *card, QhcaQp *qp)
{
    QhcaMlx5Ring *ring = qhca_mlx5_ring(qp->rq.ring);

    if (ring->pages.count) {
        ring->watch.expired = look_for_receives;
        ring->watch_period_ns = FIRST_WATCH_PERIOD_NS;
        qhca_timer_start_in(card, &ring->watch, ring->watch_period_ns);
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * UARs, the doorbell pages. A queue names its page when it is made, and a
 * doorbell counts only from there. What is written only names the queue.
 */
#include "face/mlx5/operations.h"
#include "face/mlx5/ring.h"
#include "verbs/qp.h"

#define EQ_ARM_DOORBELL 0x40
#define EQ_UPDATE_DOORBELL 0x48
#define SEND_DOORBELL_SPACING 0x100

bool qhca_mlx5_is_send_doorbell(unsigned bar, uint64_t offset)
{
    return bar == 0 && offset / QHCA_MLX5_UAR_BYTES >= QHCA_MLX5_FIRST_UAR &&
           offset % QHCA_MLX5_UAR_BYTES >= MLX5_BF_OFFSET &&
           offset % SEND_DOORBELL_SPACING == 0;
}

/* Whether a doorbell counts. @ring is NULL if it names no queue. */
static bool admit(QhcaCard *card, uint64_t page, const char *kind,
                  uint32_t number, const QhcaRing *ring)
{
    card->counters[QHCA_COUNTER_DOORBELLS]++;
    QHCA_TRACE(card, DOORBELL, "UAR %" PRIu64 ": %s 0x%x", page, kind, number);

    if (!ring || !qhca_mlx5_ring(ring)->pages.count) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_NO_SUCH_QUEUE,
                    "UAR %" PRIu64
                    ": doorbell for %s 0x%x, which does not exist",
                    page, kind, number);
        return false;
    }
    if (qhca_mlx5_ring(ring)->uar != page) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_WRONG_UAR,
                    "UAR %" PRIu64
                    ": doorbell for %s 0x%x, which belongs to UAR %u",
                    page, kind, number, qhca_mlx5_ring(ring)->uar);
        return false;
    }
    if (!qhca_is_running(card)) {
        qhca_refuse_quietly(card, QHCA_REASON_CARD_FATAL, number);
        return false;
    }
    return true;
}

static void ring_send(QhcaCard *card, uint64_t page, uint32_t number)
{
    QhcaQp *qp = qhca_table_find(card, QHCA_OBJECT_QP, number);

    if (!qp) {
        qp = qhca_mlx5_find(card, QHCA_MLX5_SQ, number);
    }
    if (admit(card, page, "the SQ of QP", number,
              qp ? qp->sq.work.ring : NULL)) {
        qhca_qp_send_doorbell(card, qp);
    }
}

static void arm_cq(QhcaCard *card, uint64_t page, uint32_t request,
                   uint32_t number)
{
    QhcaCq *cq = qhca_table_find(card, QHCA_OBJECT_CQ, number);

    if (admit(card, page, "CQ", number, cq ? cq->ring : NULL)) {
        qhca_cq_arm_at(card, cq,
                       request & MLX5_CQ_DB_REQ_NOT_SOL ? QHCA_ARM_SOLICITED :
                                                          QHCA_ARM_ANY,
                       qhca_mlx5_widen_index(cq->consumer, request));
    }
}

static void update_eq(QhcaCard *card, uint64_t page, uint32_t word, bool arm)
{
    unsigned index = word >> 24;
    const QhcaEq *eq = index < QHCA_MLX5_NUM_EQS ? &card->eqs[index] : NULL;

    if (admit(card, page, "EQ", index, eq ? eq->ring : NULL)) {
        qhca_eq_set_consumer(card, index,
                             qhca_mlx5_widen_index(eq->consumer, word), arm);
    }
}

void qhca_mlx5_uar_write(QhcaCard *card, uint64_t offset, uint64_t value,
                         unsigned size)
{
    uint64_t page = offset / QHCA_MLX5_UAR_BYTES;
    uint32_t within = offset % QHCA_MLX5_UAR_BYTES;
    uint32_t first = GUINT32_SWAP_LE_BE((uint32_t)value);
    uint32_t second = GUINT32_SWAP_LE_BE((uint32_t)(value >> 32));
    const char *cause = NULL;

    if (page > UINT32_MAX || !qhca_mlx5_find(card, QHCA_MLX5_UAR, page)) {
        cause = "the page is not allocated";
    } else if (size == 8 && qhca_mlx5_is_send_doorbell(0, offset)) {
        ring_send(card, page, second >> 8);
    } else if (size == 8 && within == MLX5_CQ_DOORBELL) {
        arm_cq(card, page, first, second & QHCA_NUMBER_MASK);
    } else if (size == 4 &&
               (within == EQ_ARM_DOORBELL || within == EQ_UPDATE_DOORBELL)) {
        update_eq(card, page, first, within == EQ_ARM_DOORBELL);
    } else if (size != 8 || within < MLX5_BF_OFFSET) {
        /* What is left is BlueFlame: a copy of a WQE that its ring has too. */
        cause = "no doorbell of that size is there";
    }
    if (cause) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_BAD_ACCESS,
                    "UAR %" PRIu64 ": cannot write %u bytes at 0x%x: %s", page,
                    size, within, cause);
    }
}

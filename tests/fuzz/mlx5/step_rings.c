/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process rings any doorbell, spoils its rings, and polls them. */
#include "decoder.h"
#include "side.h"

static const uint32_t distances[] = { 0,  1,   2,  -1,      8,
                                      33, 129, -8, 1 << 15, 1 << 23 };

/* The first and the second word of a doorbell, in host order. */
static uint64_t doorbell_words(unsigned pool, const Object *queue,
                               uint8_t choice)
{
    const MlxEq *eq = queue->other;
    uint32_t distance = PICK(distances, choice);

    if (pool == POOL_EQ) {
        return (uint64_t)(queue->number << 24 |
                          ((eq->ring.index + distance) & QHCA_NUMBER_MASK))
               << 32;
    }
    if (pool == QHCA_OBJECT_CQ) {
        return (uint64_t)(choice / 16 << 24 |
                          ((queue->cq->ring.index + distance) &
                           QHCA_NUMBER_MASK))
                   << 32 |
               queue->number;
    }
    return queue->number << 8;
}

void mlx_step_doorbell(Side *side, const DoorbellStep *step)
{
    static const struct {
        uint8_t pool;
        uint16_t offset;
    } bells[] = {
        { QHCA_OBJECT_QP, MLX5_BF_OFFSET },
        { POOL_SQ, MLX5_BF_OFFSET + 0x100 },
        { POOL_EQ, EQ_ARM_DOORBELL },
        { QHCA_OBJECT_CQ, MLX5_CQ_DOORBELL },
        { POOL_EQ, EQ_UPDATE_DOORBELL },
    };
    unsigned pool = PICK(bells, step->bell).pool;
    const Object *queue = side_pick(side, pool, step->queue);
    const uint32_t owners[] = { side_owner(side, queue), OWNER_KERNEL,
                                OWNER_USER, OWNER_BYSTANDER + 1 };
    uint32_t owner = PICK(owners, step->page);
    uint32_t page =
        side->first_uar + (owner == OWNER_BYSTANDER ? OWNER_USER : owner);
    uint64_t offset = PICK(bells, step->bell).offset;
    uint64_t words =
        doorbell_words(pool, queue, step->bell / G_N_ELEMENTS(bells));
    unsigned size = pool == POOL_EQ ? sizeof(uint32_t) : sizeof(uint64_t);

    if (step->distortion % 4 == 1) {
        words ^= UINT64_C(1) << step->distortion / 4;
    } else if (step->distortion % 8 == 2) {
        offset += 4 << step->distortion / 8 % 9;
    } else if (step->distortion % 8 == 3) {
        size = 1U << step->distortion / 8 % 4;
    }
    NARRATE("ring UAR %u at 0x%" PRIx64 " with 0x%016" PRIx64
            " (%u bytes), for a queue of UAR %u",
            page, offset, words, size, queue->uar);
    side->drv->backend->bar_write(
        side->drv->opaque, 0, (uint64_t)page * DRV_PAGE + offset,
        GUINT64_TO_BE(words) & UINT64_MAX >> (64 - 8 * size), size);
}

void mlx_step_scribble(Side *side, const ScribbleStep *step)
{
    static const struct {
        const char *name;
        uint8_t pool;
        bool sends;
        bool in_slot; /* of the latest WQE; or else in the record */
        uint8_t at;
    } fields[] = {
        { "SQ producer", QHCA_OBJECT_QP, true, false, 6 },
        { "latest WQE's index", QHCA_OBJECT_QP, true, true, 1 },
        { "receive producer", QHCA_OBJECT_QP, false, false, 2 },
        { "latest receive's link", QHCA_OBJECT_QP, false, true, 2 },
        { "CQ consumer", QHCA_OBJECT_CQ, false, false, 2 },
        { "Ethernet SQ producer", POOL_SQ, true, false, 6 },
        { "Ethernet RQ producer", POOL_RQ, false, false, 2 },
    };
    const __typeof__(fields[0]) *field = &PICK(fields, step->field);
    const Object *queue = side_pick(side, field->pool, step->queue);
    DrvRing *ring = field->pool == QHCA_OBJECT_CQ ? &queue->cq->ring :
                    field->sends                  ? &queue->qp->sq :
                                                    receive_ring(side, queue);
    uint16_t value = ring->index + PICK(distances, step->value);
    uint16_t bytes = GUINT16_TO_BE(value);

    if (!can_fill(side, queue, ring)) {
        return;
    }
    NARRATE("set the %s of 0x%x to 0x%x, at index 0x%x", field->name,
            queue->number, value, ring->index);
    if (field->in_slot) {
        drv_buf_write(ring->buf,
                      drv_ring_slot(ring, ring->index - 1) + field->at, &bytes,
                      sizeof(bytes));
    } else {
        drv_mem_write(side->drv, ring->record + field->at, &bytes,
                      sizeof(bytes));
    }
    if (field->sends && step->no_doorbell % 2 == 0) {
        mlx_ring_sq(side->drv, queue->uar, queue->number);
    }
}

static void handle_events(Side *side, MlxEq *eq, uint8_t answer)
{
    uint8_t eqe[MLX_ENTRY_BYTES];
    const uint8_t *data = MLX5_AT(eqe, eqe, data);

    for (unsigned i = 0; i < 4 && mlx_poll_event(eq, eqe); i++) {
        uint32_t token = qhca_get_be32(data + MLX5_PFAULT_TOKEN_OFFSET);
        MlxPageFault fault = { token & QHCA_NUMBER_MASK, token >> 24,
                               qhca_get_be32(data + MLX5_PFAULT_KEY_OFFSET) };

        if (MLX5_GET(eqe, eqe, type) == MLX5_EVENT_TYPE_PAGE_FAULT) {
            mlx_serve_fault(side, &fault, answer);
        }
    }
}

void mlx_step_poll(Side *side, const PollStep *step)
{
    const Object *cq = SIDE_PICK(side, CQ, step->cq);
    uint8_t cqe[MLX_ENTRY_BYTES];

    if (!can_fill(side, cq, &cq->cq->ring)) {
        return;
    }
    NARRATE("%s CQ 0x%x, and handle events", step->arm % 4 ? "arm" : "poll",
            cq->number);
    while (step->arm % 4 == 0 && mlx_poll_raw(cq->cq, cqe)) {
        NARRATE("      WQE %u: opcode %u", MLX5_GET(cqe64, cqe, wqe_counter),
                MLX5_GET(cqe64, cqe, op_own) >> 4);
    }
    if (step->arm % 4) {
        mlx_cq_arm(cq->cq, step->arm % 4);
    }
    FOR_EACH(eq, side->pools[POOL_EQ]) {
        handle_events(side, eq->other, step->page_fault_answer);
    }
}

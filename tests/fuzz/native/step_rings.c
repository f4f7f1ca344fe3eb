/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process rings any doorbell, spoils its rings, and polls them. */
#include "native.h"

void native_doorbell(Side *side, const DoorbellStep *step)
{
    static const uint8_t kinds[] = { QHCA_OBJECT_QP, QHCA_OBJECT_QP,
                                     QHCA_OBJECT_SRQ, QHCA_OBJECT_CQ };
    const Object *queue = side_pick(side, PICK(kinds, step->bell), step->queue);
    const uint32_t pages[] = { queue->uar, 0, 1, BYSTANDER_UAR + 1,
                               side->drv->caps.max_uars - 1 };
    uint32_t page = PICK(pages, step->page);
    uint64_t offset = step->bell % G_N_ELEMENTS(kinds) * 8;
    uint64_t value = queue->number;
    unsigned size = sizeof(uint32_t);

    switch (step->distortion % 16) {
    case 1:
        value ^= 1U << step->distortion / 8;
        break;
    case 2:
        offset += 4 << step->distortion / 16 % 8;
        break;
    case 3:
        size = 1U << step->distortion / 16 % 4;
        value &= UINT64_MAX >> (64 - 8 * size);
        break;
    default:
        break;
    }
    page = page == BYSTANDER_UAR ? 1 : page;
    NARRATE("ring UAR %u at 0x%" PRIx64 " with 0x%" PRIx64
            " (%u bytes), for a queue of UAR %u",
            page, offset, value, size, queue->uar);
    side->drv->backend->bar_write(side->drv->opaque, QHCA_BAR_UAR,
                                  (uint64_t)page * QHCA_UAR_STRIDE + offset,
                                  value, size);
}

void native_scribble(Side *side, const ScribbleStep *step)
{
    static const struct {
        const char *name;
        unsigned bell;
        int field; /* of the record; or else the stamp of the latest WQE */
    } fields[] = {
        { "SQ producer", QHCA_UAR_SQ, DRV_RECORD(producer) },
        { "SQ stamp", QHCA_UAR_SQ, -1 },
        { "receive producer", QHCA_UAR_RQ, DRV_RECORD(producer) },
        { "receive stamp", QHCA_UAR_RQ, -1 },
        { "CQ consumer", QHCA_UAR_CQ_ARM, DRV_RECORD(consumer) },
        { "CQ arm word", QHCA_UAR_CQ_ARM, DRV_RECORD(arm) },
    };
    static const uint32_t distances[] = { 1, 2, -1, 8, 9, -8, 33, 1U << 31, 0 };
    unsigned bell = PICK(fields, step->field).bell;
    int field = PICK(fields, step->field).field;
    const Object *queue = bell == QHCA_UAR_CQ_ARM ?
                              SIDE_PICK(side, CQ, step->queue) :
                              SIDE_PICK(side, QP, step->queue);
    DrvRing *ring = bell == QHCA_UAR_CQ_ARM ? &queue->cq->ring :
                    bell == QHCA_UAR_SQ     ? &queue->qp->sq :
                                              receive_ring(side, queue);
    uint32_t value = ring->index + PICK(distances, step->value);

    if (!can_fill(side, queue, ring)) {
        return;
    }
    value = field < 0 ? qhca_stamp(value - 1) : value;
    NARRATE("set the %s of 0x%x to 0x%x, at index 0x%x",
            PICK(fields, step->field).name, queue->number, value, ring->index);
    if (field < 0) {
        drv_buf_write(ring->buf, drv_ring_slot(ring, ring->index - 1), &value,
                      sizeof(value));
    } else {
        drv_record_set(ring, field, value);
    }
    if (step->no_doorbell % 2 == 0) {
        drv_doorbell(side->drv, queue->uar, bell, queue->number);
    }
}

static void answer_page_fault(Side *side, const struct qhca_event *event,
                              uint8_t answer)
{
    const DrvBuf *buf = SIDE_PICK(side, MR, KEY_ON_DEMAND)->mr->buf;
    uint64_t page = buf->pages[event->fault_iova / DRV_PAGE % buf->count] |
                    QHCA_PAGE_PRESENT |
                    (answer % 4 == 1 ? 0 : QHCA_PAGE_WRITABLE);
    struct qhca_cmd_map_pages map = { event->fault_key, 1,
                                      event->fault_iova / DRV_PAGE * DRV_PAGE };
    struct qhca_cmd_resume_qp resume = {
        event->object,
        (event->type == QHCA_EVENT_RESPONDER_PAGE_FAULT) |
            (answer % 4 == 2 ? QHCA_RESUME_FAILED : 0),
    };

    if (answer % 4 < 2) {
        map.pages_addr = side_store(side, &page, sizeof(page));
        side_command(side,
                     side_descriptor(side, QHCA_CMD_MAP_PAGES, sizeof(map)),
                     &map, NULL);
    }
    side_command(side,
                 side_descriptor(side, QHCA_CMD_RESUME_QP, sizeof(resume)),
                 &resume, NULL);
}

void native_poll(Side *side, const PollStep *step)
{
    const Object *cq = SIDE_PICK(side, CQ, step->cq);
    struct qhca_event event;
    struct qhca_cqe cqe;

    if (!can_fill(side, cq, &cq->cq->ring)) {
        return;
    }
    NARRATE("%s CQ 0x%x, and handle events", step->arm % 4 ? "arm" : "poll",
            cq->number);
    while (step->arm % 4 == 0 && drv_poll(cq->cq, &cqe)) {
        NARRATE("      wr_id 0x%" PRIx64 ": status %u", cqe.wr_id, cqe.status);
    }
    if (step->arm % 4) {
        drv_cq_arm(cq->cq, step->arm % 4);
    }
    for (unsigned i = 0; i < 8; i++) {
        if (drv_poll_event(side->drv, i % 2, &event) &&
            (event.type == QHCA_EVENT_REQUESTER_PAGE_FAULT ||
             event.type == QHCA_EVENT_RESPONDER_PAGE_FAULT)) {
            answer_page_fault(side, &event, step->page_fault_answer);
        }
    }
}

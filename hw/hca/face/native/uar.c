/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * UARs, the doorbell pages. UAR n is context n's, so the page that a doorbell
 * came by says who wrote it; what was written only names a queue.
 */
#include "face/native/uar.h"

#include "face/native/ring.h"
#include "verbs/qp.h"

#define DOORBELL_SPACING 8

typedef struct QhcaDoorbell {
    const char *name;
    QhcaKind kind;
    void (*handler)(QhcaCard *card, void *queue);
} QhcaDoorbell;

static void send_doorbell(QhcaCard *card, void *queue)
{
    qhca_qp_send_doorbell(card, queue);
}

static void receive_doorbell(QhcaCard *card, void *queue)
{
    qhca_qp_receive_doorbell(card, queue);
}

static void srq_doorbell(QhcaCard *card, void *queue)
{
    qhca_srq_refresh(card, queue);
}

static void arm_doorbell(QhcaCard *card, void *queue)
{
    QhcaCq *cq = queue;
    uint32_t word;
    uint8_t kind;

    if (qhca_ring_read_record(card, cq->ring, QHCA_RECORD_FIELD(arm), &word)) {
        return;
    }
    if (word == cq->last_arm_request) {
        /* Where writes are posted, an earlier doorbell may have seen it. */
        if (!card->ops->posts_writes || !word) {
            qhca_refuse(
                card, QHCA_REASON_DOORBELL_NOTHING_NEW,
                "CQ 0x%x: an arm doorbell came, but the arm word in the ring's record is still 0x%x",
                cq->object.number, word);
        }
        return;
    }
    kind = word & QHCA_ARM_KIND_MASK;
    if (kind != QHCA_ARM_ANY && kind != QHCA_ARM_SOLICITED) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_BAD_ACCESS,
            "CQ 0x%x: arm word 0x%x has kind %u, which is neither SOLICITED (%u) nor ANY (%u)",
            cq->object.number, word, kind, QHCA_ARM_SOLICITED, QHCA_ARM_ANY);
        return;
    }
    cq->last_arm_request = word;
    qhca_cq_arm(card, cq, kind);
}

#define AT(offset) [(offset) / DOORBELL_SPACING]

static const QhcaDoorbell doorbells[] = {
    AT(QHCA_UAR_SQ) = { "send", QHCA_OBJECT_QP, send_doorbell },
    AT(QHCA_UAR_RQ) = { "receive", QHCA_OBJECT_QP, receive_doorbell },
    AT(QHCA_UAR_SRQ) = { "SRQ", QHCA_OBJECT_SRQ, srq_doorbell },
    AT(QHCA_UAR_CQ_ARM) = { "arm", QHCA_OBJECT_CQ, arm_doorbell },
};

static void refuse_access(QhcaCard *card, const char *verb, uint64_t offset,
                          unsigned size, const char *cause)
{
    qhca_refuse(card, QHCA_REASON_DOORBELL_BAD_ACCESS,
                "UAR %" PRIu64 ": cannot %s %u bytes at 0x%x: %s",
                offset / QHCA_UAR_STRIDE, verb, size,
                (unsigned)(offset % QHCA_UAR_STRIDE), cause);
}

uint64_t qhca_uar_read(QhcaCard *card, uint64_t offset, unsigned size)
{
    if (offset % QHCA_UAR_STRIDE != QHCA_UAR_CLOCK ||
        size != sizeof(uint64_t)) {
        refuse_access(card, "read", offset, size,
                      "only the clock can be read, as 8 bytes at " G_STRINGIFY(
                          QHCA_UAR_CLOCK));
        return 0;
    }
    return qhca_now_ns(card);
}

void qhca_uar_write(QhcaCard *card, uint64_t offset, uint64_t value,
                    unsigned size)
{
    uint64_t page = offset / QHCA_UAR_STRIDE;
    uint32_t within = offset % QHCA_UAR_STRIDE;
    uint32_t number = value;
    const QhcaDoorbell *doorbell;
    QhcaObject *queue;

    if (size != sizeof(uint32_t) || within % DOORBELL_SPACING ||
        within / DOORBELL_SPACING >= G_N_ELEMENTS(doorbells)) {
        refuse_access(card, "write", offset, size,
                      size == sizeof(uint32_t) ? "no doorbell is there" :
                                                 "a doorbell has 4 bytes");
        return;
    }
    doorbell = &doorbells[within / DOORBELL_SPACING];
    card->counters[QHCA_COUNTER_DOORBELLS]++;
    QHCA_TRACE(card, DOORBELL, "UAR %" PRIu64 ": %s 0x%x", page, doorbell->name,
               number);

    queue = qhca_table_find(card, doorbell->kind, number);
    if (!queue) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_NO_SUCH_QUEUE,
            "UAR %" PRIu64 ": %s doorbell for %s 0x%x, which does not exist",
            page, doorbell->name, qhca_kind_name(card, doorbell->kind), number);
    } else if (queue->context->object.number != page) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_WRONG_UAR,
                    "UAR %" PRIu64
                    ": %s doorbell for %s 0x%x, which belongs to UAR %u",
                    page, doorbell->name, qhca_kind_name(card, doorbell->kind),
                    number, queue->context->object.number);
    } else if (!qhca_is_running(card)) {
        qhca_refuse_quietly(card, QHCA_REASON_CARD_FATAL, number);
    } else {
        doorbell->handler(card, queue);
    }
}

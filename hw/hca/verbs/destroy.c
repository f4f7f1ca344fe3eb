/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Destroying objects. */
#include "ethernet/flow.h"
#include "memory/mpt.h"
#include "transport/scheduler.h"
#include "verbs/object.h"
#include "verbs/qp.h"

static void release(QhcaCard *card, QhcaKind kind, void *object)
{
    switch (kind) {
    case QHCA_OBJECT_AH:
        qhca_stop_using(((QhcaAh *)object)->pd);
        break;
    case QHCA_OBJECT_DM:
        qhca_dm_release(card, object);
        break;
    case QHCA_OBJECT_MR:
    case QHCA_OBJECT_MW:
        qhca_mpt_release(card, object);
        break;
    case QHCA_OBJECT_CQ:
        qhca_cq_release(card, object);
        break;
    case QHCA_OBJECT_SRQ:
        qhca_srq_release(card, object);
        break;
    case QHCA_OBJECT_QP:
        qhca_qp_release(card, object);
        break;
    case QHCA_OBJECT_RQ_TABLE:
        qhca_rq_table_fill(object, NULL, 0);
        break;
    case QHCA_OBJECT_FLOW:
        qhca_flow_release(card, object);
        break;
    default:
        break;
    }
}

void qhca_object_destroy(QhcaCard *card, QhcaKind kind, void *object)
{
    release(card, kind, object);
    qhca_object_free(card, kind, object);
}

void *qhca_object_keep_unless(QhcaCard *card, QhcaKind kind, void *object,
                              QhcaReason reason)
{
    if (reason) {
        qhca_object_destroy(card, kind, object);
        return NULL;
    }
    return object;
}

static const char *users_of(QhcaKind kind)
{
    switch (kind) {
    case QHCA_OBJECT_CONTEXT:
        return "the objects of its context";
    case QHCA_OBJECT_PD:
        return "QPs, SRQs, MRs, MWs or AHs";
    case QHCA_OBJECT_DM:
        return "MRs";
    case QHCA_OBJECT_MR:
        return "bound MWs";
    case QHCA_OBJECT_SRQ:
        return "QPs";
    case QHCA_OBJECT_QP:
        return "flows or entries of indirection tables";
    case QHCA_OBJECT_RQ_TABLE:
        return "flows";
    default:
        return "QPs or XRC SRQs";
    }
}

QhcaReason qhca_destroy(QhcaCard *card, QhcaKind kind, uint32_t number)
{
    QhcaReason reason = QHCA_OK;
    QhcaObject *object = qhca_table_get(card, kind, number, NULL, &reason);

    if (!object) {
        return reason;
    }
    if (object->users) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_OBJECT_BUSY, "%s 0x%x still has %u users: %s",
            qhca_kind_name(card, kind), number, object->users, users_of(kind));
    }
    if (kind == QHCA_OBJECT_QP) {
        qhca_send_last_ack(card, (QhcaQp *)object);
    }
    qhca_object_destroy(card, kind, object);
    return QHCA_OK;
}

bool qhca_objects_clear(QhcaCard *card, int64_t budget)
{
    /* An object depends only on kinds with lower numbers. */
    for (int kind = QHCA_NUM_OBJECT_KINDS - 1; kind >= 0; kind--) {
        while (qhca_table_count(card, kind)) {
            uint64_t before = card->memory_used;

            if (budget <= 0) {
                return false;
            }
            qhca_object_destroy(card, kind, qhca_table_first(card, kind));
            budget -= 1 + (int64_t)((before - card->memory_used) >>
                                    QHCA_MIN_PAGE_SHIFT);
        }
    }
    /*
     * Only contexts' numbers restart. Other kinds keep counting, so that no
     * number recurs after a reset, even with a fixed seed.
     */
    card->tables[QHCA_OBJECT_CONTEXT].next_index = 0;
    return true;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making indirection tables and flows. */
#include "verbs/ethernet.h"

#include "verbs/object.h"

#define FLOW_FLAGS (QHCA_FLOW_DONT_TRAP | QHCA_FLOW_DROP)

static QhcaContext *find_owner(QhcaCard *card, uint32_t number,
                               QhcaReason *reason)
{
    *reason = qhca_require_features(card, QHCA_FEATURE_RAW_PACKET);
    return *reason ?
               NULL :
               qhca_table_get(card, QHCA_OBJECT_CONTEXT, number, NULL, reason);
}

static QhcaQp *find_queue(QhcaCard *card, uint32_t qpn,
                          const QhcaContext *context, QhcaReason *reason)
{
    QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP, qpn, context, reason);

    if (qp) {
        *reason = qhca_check_takes_frames(card, qp);
    }
    return *reason ? NULL : qp;
}

QhcaRqTable *qhca_rq_table_create_at(QhcaCard *card, uint32_t number,
                                     uint32_t context, const uint32_t *qpns,
                                     uint32_t count, QhcaReason *reason)
{
    QhcaContext *owner = find_owner(card, context, reason);
    QhcaQp *qps[QHCA_MAX_RQ_TABLE_ENTRIES];
    QhcaRqTable *table;

    if (owner) {
        *reason = qhca_rq_table_check_count(card, G_N_ELEMENTS(qps), count);
    }
    for (uint32_t i = 0; !*reason && i < count; i++) {
        qps[i] = find_queue(card, qpns[i], owner, reason);
    }
    if (*reason) {
        return NULL;
    }
    table = qhca_object_new(card, QHCA_OBJECT_RQ_TABLE, owner, number,
                            sizeof(*table),
                            (size_t)count * QHCA_PRICE_REFERENCE, reason);
    if (table) {
        table->room = count;
        qhca_rq_table_fill(table, qps, count);
    }
    return table;
}

QhcaRqTable *qhca_rq_table_create(QhcaCard *card, uint32_t context,
                                  const uint32_t *qpns, uint32_t count,
                                  QhcaReason *reason)
{
    return qhca_rq_table_create_at(card, QHCA_ANY_NUMBER, context, qpns, count,
                                   reason);
}

static QhcaReason check_flow(QhcaCard *card, const QhcaFlowInit *init)
{
    unsigned fates =
        !!init->qpn + !!init->table + !!(init->flags & QHCA_FLOW_DROP);
    QhcaReason reason = qhca_check_flags(card, init->flags, FLOW_FLAGS);

    if (reason) {
        return reason;
    }
    if (fates != 1) {
        return QHCA_BAD_PARAMETER(
            card,
            "a flow needs one of a QP, an indirection table and DROP, but has %u",
            fates);
    }
    if (init->flags == FLOW_FLAGS) {
        return QHCA_BAD_PARAMETER(card,
                                  "a flow that drops cannot have DONT_TRAP");
    }
    return qhca_hash_check(card, &init->hash);
}

static QhcaReason open_receiver(QhcaCard *card, const QhcaFlowInit *init,
                                const QhcaContext *owner,
                                QhcaReceiver *receiver)
{
    QhcaReason reason = QHCA_OK;

    receiver->domain = owner->object.number;
    receiver->hash = init->hash;
    if (init->table) {
        receiver->table = qhca_table_use(card, QHCA_OBJECT_RQ_TABLE,
                                         init->table, owner, &reason);
    } else if (init->qpn) {
        receiver->qp = find_queue(card, init->qpn, owner, &reason);
        if (receiver->qp) {
            receiver->qp->object.users++;
        }
    }
    return reason;
}

QhcaFlow *qhca_flow_create_at(QhcaCard *card, uint32_t number,
                              const QhcaFlowInit *init, QhcaReason *reason)
{
    QhcaContext *owner = find_owner(card, init->context, reason);
    QhcaFlow *flow;

    if (!owner) {
        return NULL;
    }
    *reason = check_flow(card, init);
    flow = *reason ? NULL :
                     qhca_object_new(card, QHCA_OBJECT_FLOW, owner, number,
                                     sizeof(*flow), 0, reason);
    if (!flow) {
        return NULL;
    }
    flow->flags = init->flags;
    flow->priority = init->priority;
    flow->tag = init->tag;
    flow->mask = init->mask;
    flow->value = qhca_headers_masked(&init->value, &init->mask);
    *reason = open_receiver(card, init, owner, &flow->receiver);
    if (!*reason) {
        qhca_flow_attach(card, flow);
    }
    return qhca_object_keep_unless(card, QHCA_OBJECT_FLOW, flow, *reason);
}

QhcaFlow *qhca_flow_create(QhcaCard *card, const QhcaFlowInit *init,
                           QhcaReason *reason)
{
    return qhca_flow_create_at(card, QHCA_ANY_NUMBER, init, reason);
}

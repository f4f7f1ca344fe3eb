/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Indirection tables and flows. They load through the verbs that make them. */
#include "verbs/ethernet.h"

#include "state/codec.h"

void qhca_codec_headers(QhcaCodec *c, QhcaHeaders *headers)
{
    qhca_codec_bytes(c, headers->dmac, sizeof(headers->dmac));
    qhca_codec_bytes(c, headers->smac, sizeof(headers->smac));
    qhca_codec_bytes(c, headers->source, sizeof(headers->source));
    qhca_codec_bytes(c, headers->destination, sizeof(headers->destination));
    qhca_codec_u32(c, &headers->flow_label);
    qhca_codec_u16(c, &headers->ethertype);
    qhca_codec_u16(c, &headers->vlan_tci);
    qhca_codec_u16(c, &headers->tcp_source_port);
    qhca_codec_u16(c, &headers->tcp_dest_port);
    qhca_codec_u16(c, &headers->udp_source_port);
    qhca_codec_u16(c, &headers->udp_dest_port);
    qhca_codec_u8(c, &headers->tag_kind);
    qhca_codec_u8(c, &headers->ip_version);
    qhca_codec_u8(c, &headers->protocol);
    qhca_codec_u8(c, &headers->traffic_class);
    qhca_codec_u8(c, &headers->hop_limit);
    qhca_codec_u8(c, &headers->fragment);
    qhca_codec_u8(c, &headers->ipv4_flags);
    qhca_codec_u8(c, &headers->tcp_flags);
}

void qhca_codec_hash(QhcaCodec *c, QhcaHash *hash)
{
    qhca_codec_u8(c, &hash->function);
    qhca_codec_bool(c, &hash->symmetric);
    qhca_codec_u32(c, &hash->fields);
    qhca_codec_bytes(c, hash->key, sizeof(hash->key));
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_hash_check(c->card, hash));
    }
}

uint32_t qhca_codec_rq_numbers(QhcaCodec *c, const QhcaRqTable *table,
                               uint32_t qpns[QHCA_MAX_RQ_TABLE_ENTRIES])
{
    uint32_t count = qhca_codec_count(c, table ? table->count : 0,
                                      QHCA_MAX_RQ_TABLE_ENTRIES);

    for (uint32_t i = 0; i < count; i++) {
        qpns[i] = table ? table->qps[i]->object.number : 0;
        qhca_codec_u32(c, &qpns[i]);
    }
    return count;
}

void qhca_codec_rq_table(QhcaCodec *c, uint32_t number, void *object)
{
    const QhcaRqTable *table = object;
    uint32_t context = table ? table->object.context->object.number : 0;
    uint32_t qpns[QHCA_MAX_RQ_TABLE_ENTRIES];
    QhcaReason reason = QHCA_OK;
    uint32_t count;

    qhca_codec_u32(c, &context);
    count = qhca_codec_rq_numbers(c, table, qpns);
    if (qhca_codec_builds(c)) {
        qhca_rq_table_create_at(c->card, number, context, qpns, count, &reason);
        qhca_codec_accept(c, reason);
    }
}

static QhcaFlowInit describe_flow(const QhcaFlow *flow)
{
    const QhcaReceiver *receiver = &flow->receiver;

    return (QhcaFlowInit){
        .context = flow->object.context->object.number,
        .flags = flow->flags,
        .priority = flow->priority,
        .tag = flow->tag,
        .value = flow->value,
        .mask = flow->mask,
        .qpn = receiver->qp ? receiver->qp->object.number : 0,
        .table = receiver->table ? receiver->table->object.number : 0,
        .hash = receiver->hash,
    };
}

void qhca_codec_flow(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaFlowInit init = object ? describe_flow(object) : (QhcaFlowInit){ 0 };
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &init.context);
    qhca_codec_u32(c, &init.flags);
    qhca_codec_u32(c, &init.priority);
    qhca_codec_u32(c, &init.tag);
    qhca_codec_headers(c, &init.value);
    qhca_codec_headers(c, &init.mask);
    qhca_codec_u32(c, &init.qpn);
    qhca_codec_u32(c, &init.table);
    qhca_codec_hash(c, &init.hash);
    if (qhca_codec_builds(c)) {
        qhca_flow_create_at(c->card, number, &init, &reason);
        qhca_codec_accept(c, reason);
    }
}

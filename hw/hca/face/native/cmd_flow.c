/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for indirection tables and flows. */
#include "face/native/command.h"
#include "qhca/flow.h"
#include "verbs/ethernet.h"

G_STATIC_ASSERT(QHCA_MATCH_8021Q == QHCA_TAG_CUSTOMER);
G_STATIC_ASSERT(QHCA_MATCH_8021AD == QHCA_TAG_SERVICE);

static QhcaReason create_rq_table(QhcaCard *card, const void *input,
                                  void *output)
{
    const struct qhca_cmd_create_rq_table *cmd = input;
    uint32_t qpns[G_N_ELEMENTS(cmd->qpns)];
    QhcaReason reason = QHCA_OK;
    QhcaRqTable *table;

    for (size_t i = 0; i < G_N_ELEMENTS(qpns); i++) {
        qpns[i] = GUINT32_FROM_LE(cmd->qpns[i]);
    }
    table = qhca_rq_table_create(card, GUINT32_FROM_LE(cmd->uar), qpns,
                                 GUINT32_FROM_LE(cmd->count), &reason);
    return qhca_output_object(output, table, reason);
}

static QhcaReason destroy_rq_table(QhcaCard *card, const void *input,
                                   void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_RQ_TABLE, qhca_input_number(input));
}

static QhcaHeaders decode_match(const struct qhca_match *match)
{
    QhcaHeaders headers = {
        .flow_label = GUINT32_FROM_LE(match->flow_label),
        .ethertype = GUINT16_FROM_LE(match->ethertype),
        .vlan_tci = GUINT16_FROM_LE(match->vlan_tci),
        .tcp_source_port = GUINT16_FROM_LE(match->tcp_source_port),
        .tcp_dest_port = GUINT16_FROM_LE(match->tcp_dest_port),
        .udp_source_port = GUINT16_FROM_LE(match->udp_source_port),
        .udp_dest_port = GUINT16_FROM_LE(match->udp_dest_port),
        .tag_kind = match->tag_kind,
        .ip_version = match->ip_version,
        .protocol = match->protocol,
        .traffic_class = match->traffic_class,
        .hop_limit = match->hop_limit,
        .fragment = match->fragment,
        .ipv4_flags = match->ipv4_flags,
        .tcp_flags = match->tcp_flags,
    };

    memcpy(headers.dmac, match->dmac, sizeof(headers.dmac));
    memcpy(headers.smac, match->smac, sizeof(headers.smac));
    memcpy(headers.source, match->source, sizeof(headers.source));
    memcpy(headers.destination, match->destination,
           sizeof(headers.destination));
    return headers;
}

static QhcaReason create_flow(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_flow *cmd = input;
    QhcaFlowInit init = {
        .context = GUINT32_FROM_LE(cmd->uar),
        .flags = GUINT32_FROM_LE(cmd->flags),
        .priority = GUINT32_FROM_LE(cmd->priority),
        .tag = GUINT32_FROM_LE(cmd->tag),
        .value = decode_match(&cmd->value),
        .mask = decode_match(&cmd->mask),
        .qpn = GUINT32_FROM_LE(cmd->qpn),
        .table = GUINT32_FROM_LE(cmd->table),
        .hash.function = cmd->table ? QHCA_HASH_TOEPLITZ : QHCA_HASH_NONE,
        .hash.fields = GUINT32_FROM_LE(cmd->hash_fields),
    };
    QhcaReason reason = QHCA_OK;
    QhcaFlow *flow;

    memcpy(init.hash.key, cmd->hash_key, sizeof(init.hash.key));
    flow = qhca_flow_create(card, &init, &reason);
    return qhca_output_object(output, flow, reason);
}

static QhcaReason destroy_flow(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_FLOW, qhca_input_number(input));
}

const QhcaCommand qhca_flow_commands[] = {
    { QHCA_CMD_CREATE_RQ_TABLE, create_rq_table,
      .input_size = sizeof(struct qhca_cmd_create_rq_table),
      QHCA_OUTPUT(qhca_cmd_object), .features = QHCA_FEATURE_RAW_PACKET },
    { QHCA_CMD_DESTROY_RQ_TABLE, destroy_rq_table, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_RAW_PACKET },
    { QHCA_CMD_CREATE_FLOW, create_flow,
      .input_size = sizeof(struct qhca_cmd_create_flow),
      .reserved = { QHCA_RESERVED(qhca_cmd_create_flow, reserved),
                    QHCA_RESERVED(qhca_cmd_create_flow, value.reserved),
                    QHCA_RESERVED(qhca_cmd_create_flow, mask.reserved) },
      QHCA_OUTPUT(qhca_cmd_object), .features = QHCA_FEATURE_RAW_PACKET },
    { QHCA_CMD_DESTROY_FLOW, destroy_flow, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_RAW_PACKET },
    { 0 },
};

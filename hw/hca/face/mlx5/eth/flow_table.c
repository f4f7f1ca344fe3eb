/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for flow tables, and for the roots among them. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/macsec/macsec.h"

#define DISCONNECT_ROOT 1 /* the modifier of SET_FLOW_TABLE_ROOT */

QhcaReason qhca_mlx5_decode_domain(QhcaCard *card, uint32_t type,
                                   QhcaFlowDomain *domain)
{
    static const uint8_t types[QHCA_NUM_FLOW_DOMAINS] = {
        [QHCA_FLOW_RECEIVE] = MLX5_FLOW_TABLE_TYPE_NIC_RX,
        [QHCA_FLOW_SEND] = MLX5_FLOW_TABLE_TYPE_NIC_TX,
        [QHCA_FLOW_RDMA_RECEIVE] = MLX5_FLOW_TABLE_TYPE_RDMA_RX,
        [QHCA_FLOW_RDMA_SEND] = MLX5_FLOW_TABLE_TYPE_RDMA_TX,
    };
    unsigned count = qhca_mlx5_has_macsec(card) ? QHCA_NUM_FLOW_DOMAINS : 1;

    for (*domain = 0; *domain < count; ++*domain) {
        if (types[*domain] == type) {
            return QHCA_OK;
        }
    }
    return qhca_mlx5_lacks(card, "a flow table of type %u", type);
}

static QhcaReason named_domain(QhcaCard *card, const QhcaMlx5Call *call,
                               QhcaFlowDomain *domain)
{
    QhcaReason reason = qhca_mlx5_decode_domain(
        card, MLX5_GET(destroy_flow_table_in, call->in, table_type), domain);

    if (!reason && MLX5_GET(destroy_flow_table_in, call->in, other_vport)) {
        return qhca_mlx5_lacks(card, "another vport");
    }
    return reason;
}

QhcaFlowTable *qhca_mlx5_table_in(QhcaCard *card, QhcaFlowDomain domain,
                                  uint32_t number, QhcaReason *reason)
{
    QhcaFlowTable *table =
        qhca_mlx5_lookup(card, QHCA_MLX5_FLOW_TABLE, number, reason);

    if (table && table->domain != domain) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                              "flow table 0x%x is in the domain %s, not in %s",
                              number, qhca_flow_domain_name(table->domain),
                              qhca_flow_domain_name(domain));
        return NULL;
    }
    return table;
}

QhcaFlowTable *qhca_mlx5_named_table(QhcaCard *card, const QhcaMlx5Call *call,
                                     QhcaReason *reason)
{
    uint32_t number = MLX5_GET(destroy_flow_table_in, call->in, table_id);
    QhcaFlowDomain domain;

    *reason = named_domain(card, call, &domain);
    return *reason ? NULL : qhca_mlx5_table_in(card, domain, number, reason);
}

static QhcaReason set_miss(QhcaCard *card, QhcaFlowTable *table,
                           const uint8_t *context)
{
    uint32_t action = MLX5_GET(flow_table_context, context, table_miss_action);
    bool switches = action == MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN &&
                    table->domain == QHCA_FLOW_RDMA_RECEIVE;
    QhcaFlowTable *next = NULL;
    QhcaReason reason = QHCA_OK;

    if (action > MLX5_FLOW_TABLE_MISS_ACTION_FWD && !switches) {
        return qhca_mlx5_lacks(card, "action %u for a miss", action);
    }
    if (action == MLX5_FLOW_TABLE_MISS_ACTION_FWD) {
        next = qhca_mlx5_table_in(
            card, table->domain,
            MLX5_GET(flow_table_context, context, table_miss_id), &reason);
    }
    if (!reason) {
        reason = qhca_flow_table_set_miss(card, table, next);
    }
    if (!reason) {
        table->misses_to_ethernet = switches;
    }
    return reason;
}

static QhcaReason check_context(QhcaCard *card, const uint8_t *context)
{
    if ((MLX5_GET(flow_table_context, context, reformat_en) &&
         !qhca_mlx5_has_macsec(card)) ||
        MLX5_GET(flow_table_context, context, decap_en) ||
        MLX5_GET(flow_table_context, context, sw_owner) ||
        MLX5_GET(flow_table_context, context, termination_table)) {
        return qhca_mlx5_lacks(
            card,
            "a flow table that changes frames, terminates or is owned by software");
    }
    return qhca_flow_table_check(
        card, MLX5_GET(flow_table_context, context, level),
        MLX5_GET(flow_table_context, context, log_size));
}

static QhcaReason create_table(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *context =
        MLX5_AT(create_flow_table_in, call->in, flow_table_context);
    QhcaFlowDomain domain = QHCA_FLOW_RECEIVE;
    QhcaReason reason = call->op_mod ?
                            qhca_mlx5_lacks(card, "a table for bonded ports") :
                            named_domain(card, call, &domain);
    QhcaFlowTable *table = NULL;

    if (!reason) {
        reason = check_context(card, context);
    }
    if (!reason) {
        table =
            qhca_mlx5_new(card, QHCA_MLX5_FLOW_TABLE, sizeof(*table), &reason);
    }
    if (!table) {
        return reason;
    }
    table->domain = domain;
    table->level = MLX5_GET(flow_table_context, context, level);
    table->log_size = MLX5_GET(flow_table_context, context, log_size);
    reason = set_miss(card, table, context);
    if (reason) {
        qhca_mlx5_free(card, QHCA_MLX5_FLOW_TABLE, table);
        return reason;
    }
    return qhca_mlx5_out_object(call, table, reason);
}

static QhcaReason modify_table(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t changes =
        MLX5_GET(modify_flow_table_in, call->in, modify_field_select);
    QhcaReason reason =
        qhca_check_flags(card, changes, MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);
    QhcaFlowTable *table =
        reason ? NULL : qhca_mlx5_named_table(card, call, &reason);

    return table && changes ? set_miss(card, table,
                                       MLX5_AT(modify_flow_table_in, call->in,
                                               flow_table_context)) :
                              reason;
}

/* Being the root is no use of a table: Linux destroys its last one so. */
static QhcaReason destroy_table(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaFlowTable *table = qhca_mlx5_named_table(card, call, &reason);

    if (!table || !qhca_mlx5_lookup_unused(card, QHCA_MLX5_FLOW_TABLE,
                                           table->object.number, &reason)) {
        return reason;
    }
    qhca_flow_table_release(card, table);
    qhca_mlx5_free(card, QHCA_MLX5_FLOW_TABLE, table);
    return QHCA_OK;
}

static QhcaReason set_root(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason =
        qhca_check_range(card, "the modifier of SET_FLOW_TABLE_ROOT",
                         call->op_mod, 0, DISCONNECT_ROOT);
    QhcaFlowDomain domain = QHCA_FLOW_RECEIVE;
    QhcaFlowTable *root = NULL;

    if (!reason) {
        reason = named_domain(card, call, &domain);
    }
    if (!reason && call->op_mod != DISCONNECT_ROOT) {
        root = qhca_mlx5_named_table(card, call, &reason);
    }
    if (!reason) {
        card->steering.roots[domain] = root;
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_flow_table_commands[] = {
    { MLX5_CMD_OP_CREATE_FLOW_TABLE, create_table },
    { MLX5_CMD_OP_MODIFY_FLOW_TABLE, modify_table },
    { MLX5_CMD_OP_DESTROY_FLOW_TABLE, destroy_table },
    { MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, set_root },
    { 0 },
};

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for flow tables, and for the root among them. */
#include "face/mlx5/eth/flow.h"

#define DISCONNECT_ROOT 1 /* the modifier of SET_FLOW_TABLE_ROOT */

static QhcaReason check_type(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t type = MLX5_GET(destroy_flow_table_in, call->in, table_type);

    if (MLX5_GET(destroy_flow_table_in, call->in, other_vport)) {
        return qhca_mlx5_lacks(card, "another vport");
    }
    return type == MLX5_FLOW_TABLE_TYPE_NIC_RX ?
               QHCA_OK :
               qhca_mlx5_lacks(card, "a flow table of type %u", type);
}

static uint32_t table_number(const QhcaMlx5Call *call)
{
    return MLX5_GET(destroy_flow_table_in, call->in, table_id);
}

QhcaMlx5FlowTable *qhca_mlx5_named_table(QhcaCard *card,
                                         const QhcaMlx5Call *call,
                                         QhcaReason *reason)
{
    *reason = check_type(card, call);
    return *reason ? NULL :
                     qhca_mlx5_lookup(card, QHCA_MLX5_FLOW_TABLE,
                                      table_number(call), reason);
}

QhcaMlx5FlowTable *qhca_mlx5_next_table(QhcaCard *card, uint8_t level,
                                        uint32_t number, QhcaReason *reason)
{
    QhcaMlx5FlowTable *next =
        qhca_mlx5_lookup(card, QHCA_MLX5_FLOW_TABLE, number, reason);

    if (next && next->level <= level) {
        *reason = QHCA_BAD_PARAMETER(
            card,
            "%s leads from level %u to flow table 0x%x, whose level %u is not higher",
            card->command.name, level, number, next->level);
        return NULL;
    }
    return next;
}

static QhcaReason set_miss(QhcaCard *card, QhcaMlx5FlowTable *table,
                           const uint8_t *context)
{
    uint32_t action = MLX5_GET(flow_table_context, context, table_miss_action);
    QhcaMlx5FlowTable *next = NULL;
    QhcaReason reason = QHCA_OK;

    if (action > MLX5_FLOW_TABLE_MISS_ACTION_FWD) {
        return qhca_mlx5_lacks(card, "action %u for a miss", action);
    }
    if (action == MLX5_FLOW_TABLE_MISS_ACTION_FWD) {
        next = qhca_mlx5_next_table(
            card, table->level,
            MLX5_GET(flow_table_context, context, table_miss_id), &reason);
        if (!next) {
            return reason;
        }
        next->object.users++;
    }
    qhca_stop_using(table->on_miss);
    table->on_miss = next;
    return QHCA_OK;
}

QhcaReason qhca_mlx5_check_table(QhcaCard *card, uint32_t level,
                                 uint32_t log_size)
{
    QhcaReason reason = qhca_check_range(card, "a flow table's level", level, 0,
                                         QHCA_MLX5_FLOW_LEVELS - 1);

    return reason ?
               reason :
               qhca_check_range(card, "the logarithm of a flow table's size",
                                log_size, 0, QHCA_MLX5_LOG_MAX_TABLE_SIZE);
}

static QhcaReason check_context(QhcaCard *card, const uint8_t *context)
{
    if (MLX5_GET(flow_table_context, context, reformat_en) ||
        MLX5_GET(flow_table_context, context, decap_en) ||
        MLX5_GET(flow_table_context, context, sw_owner) ||
        MLX5_GET(flow_table_context, context, termination_table)) {
        return qhca_mlx5_lacks(
            card,
            "a flow table that changes frames, terminates or is owned by software");
    }
    return qhca_mlx5_check_table(
        card, MLX5_GET(flow_table_context, context, level),
        MLX5_GET(flow_table_context, context, log_size));
}

static QhcaReason create_table(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *context =
        MLX5_AT(create_flow_table_in, call->in, flow_table_context);
    QhcaReason reason = call->op_mod ?
                            qhca_mlx5_lacks(card, "a table for bonded ports") :
                            check_type(card, call);
    QhcaMlx5FlowTable *table = NULL;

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
    QhcaMlx5FlowTable *table =
        reason ? NULL : qhca_mlx5_named_table(card, call, &reason);

    return table && changes ? set_miss(card, table,
                                       MLX5_AT(modify_flow_table_in, call->in,
                                               flow_table_context)) :
                              reason;
}

/* Being the root is no use of a table: Linux destroys its last one so. */
static QhcaReason destroy_table(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaMlx5Eth *eth = &qhca_mlx5(card)->eth;
    QhcaReason reason = check_type(card, call);
    QhcaMlx5FlowTable *table =
        reason ? NULL :
                 qhca_mlx5_lookup_unused(card, QHCA_MLX5_FLOW_TABLE,
                                         table_number(call), &reason);

    if (!table) {
        return reason;
    }
    if (eth->root == table) {
        eth->root = NULL;
    }
    qhca_stop_using(table->on_miss);
    qhca_mlx5_free(card, QHCA_MLX5_FLOW_TABLE, table);
    return QHCA_OK;
}

static QhcaReason set_root(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason =
        qhca_check_range(card, "the modifier of SET_FLOW_TABLE_ROOT",
                         call->op_mod, 0, DISCONNECT_ROOT);
    QhcaMlx5FlowTable *root = NULL;

    if (call->op_mod == DISCONNECT_ROOT) {
        reason = check_type(card, call);
    } else if (!reason) {
        root = qhca_mlx5_named_table(card, call, &reason);
    }
    if (!reason) {
        qhca_mlx5(card)->eth.root = root;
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

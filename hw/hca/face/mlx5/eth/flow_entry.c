/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the groups and entries of flow tables. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/macsec/macsec.h"

#define REPLACE_ENTRY 1 /* the modifier of SET_FLOW_TABLE_ENTRY */
#define DESTINATION_BYTES MLX5_BYTES(dest_format_struct)

/* So even the longest list, with a counter, is within the copy of an input. */
G_STATIC_ASSERT(MLX5_BYTES(set_fte_in) +
                    (QHCA_MAX_ENTRY_RECEIVERS + 1) * DESTINATION_BYTES <=
                QHCA_MLX5_MIN_MESSAGE_BYTES);

static QhcaReason create_group(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in = call->in;
    QhcaReason reason = QHCA_OK;
    QhcaFlowTable *table = qhca_mlx5_named_table(card, call, &reason);
    const QhcaFlowGroup *group;
    QhcaHeaders mask;

    if (!table) {
        return reason;
    }
    if (MLX5_GET(create_flow_group_in, in, group_type)) {
        return qhca_mlx5_lacks(card, "a group that chooses entries by a hash");
    }
    reason = qhca_mlx5_decode_mask(
        card, MLX5_AT(create_flow_group_in, in, match_criteria),
        MLX5_GET(create_flow_group_in, in, match_criteria_enable), &mask);
    if (reason) {
        return reason;
    }
    group = qhca_flow_group_new(
        card, table, MLX5_GET(create_flow_group_in, in, start_flow_index),
        MLX5_GET(create_flow_group_in, in, end_flow_index), &mask, &reason);
    if (group) {
        MLX5_SET(create_flow_group_out, call->out, group_id, group->first);
    }
    return reason;
}

static QhcaReason destroy_group(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t number = MLX5_GET(destroy_flow_group_in, call->in, group_id);
    QhcaReason reason = QHCA_OK;
    QhcaFlowTable *table = qhca_mlx5_named_table(card, call, &reason);
    QhcaFlowGroup *group =
        table ? qhca_flow_group_get(card, table, number, &reason) : NULL;

    return group ? qhca_flow_group_destroy(card, table, group) : reason;
}

static QhcaReason decode_destination(QhcaCard *card, QhcaFlowDomain domain,
                                     const uint8_t *destination,
                                     QhcaFlowEntry *entry)
{
    uint32_t type = MLX5_GET(dest_format_struct, destination, destination_type);
    uint32_t number = MLX5_GET(dest_format_struct, destination, destination_id);
    QhcaReason reason = QHCA_OK;

    if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_TIR) {
        entry->receivers[entry->num_receivers++] =
            qhca_mlx5_lookup(card, QHCA_MLX5_TIR, number, &reason);
    } else if (type != MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE &&
               type != MLX5_IFC_FLOW_DESTINATION_TYPE_TABLE_TYPE) {
        reason = qhca_mlx5_lacks(card, "a destination of type %u", type);
    } else if (entry->next) {
        reason = qhca_mlx5_lacks(card, "forwarding to several tables");
    } else {
        if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_TABLE_TYPE) {
            reason = qhca_mlx5_decode_domain(card,
                                             MLX5_GET(dest_format_struct,
                                                      destination,
                                                      destination_table_type),
                                             &domain);
        }
        entry->next =
            reason ? NULL : qhca_mlx5_table_in(card, domain, number, &reason);
    }
    return reason;
}

static QhcaReason decode_counter(QhcaCard *card, const uint8_t *context,
                                 const uint8_t *list, QhcaFlowEntry *entry)
{
    uint32_t count = MLX5_GET(flow_context, context, flow_counter_list_size);
    QhcaReason reason = QHCA_OK;

    if (count != 1) {
        return qhca_mlx5_lacks(card, "an entry with %u counters", count);
    }
    entry->counter = qhca_mlx5_lookup(
        card, QHCA_MLX5_FLOW_COUNTER,
        MLX5_GET(flow_counter_list, list, flow_counter_id), &reason);
    return reason;
}

static QhcaReason decode_actions(QhcaCard *card, const QhcaFlowTable *table,
                                 const uint8_t *context, QhcaFlowEntry *entry)
{
    const uint8_t *list = MLX5_AT(flow_context, context, destination);
    uint32_t actions = MLX5_GET(flow_context, context, action);
    uint32_t fate = actions & ~(MLX5_FLOW_CONTEXT_ACTION_COUNT |
                                QHCA_MLX5_CHANGING_ACTIONS);
    bool forwards = fate == MLX5_FLOW_CONTEXT_ACTION_FWD_DEST;
    uint32_t count =
        forwards ? MLX5_GET(flow_context, context, destination_list_size) : 0;
    QhcaReason reason = QHCA_OK;

    entry->allows = fate == MLX5_FLOW_CONTEXT_ACTION_ALLOW;
    if (!forwards && !entry->allows && fate != MLX5_FLOW_CONTEXT_ACTION_DROP) {
        return qhca_mlx5_lacks(card, "the actions 0x%x", actions);
    }
    if ((forwards && !count) || count > QHCA_MAX_ENTRY_RECEIVERS ||
        MLX5_GET(flow_context, context, extended_destination)) {
        return qhca_mlx5_lacks(
            card, "forwarding to %u destinations, or to extended ones", count);
    }
    reason = qhca_mlx5_decode_changes(card, table, context, actions, entry);
    for (; count && !reason; count--, list += DESTINATION_BYTES) {
        reason = decode_destination(card, table->domain, list, entry);
    }
    return !reason && actions & MLX5_FLOW_CONTEXT_ACTION_COUNT ?
               decode_counter(card, context, list, entry) :
               reason;
}

/* Linux describes the whole entry, also when it changes only a part. */
static QhcaReason set_entry(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *context = MLX5_AT(set_fte_in, call->in, flow_context);
    uint32_t number = MLX5_GET(flow_context, context, group_id);
    QhcaSharedReceiver *tirs[QHCA_MAX_ENTRY_RECEIVERS];
    QhcaFlowEntry entry = {
        .value =
            qhca_mlx5_decode_match(MLX5_AT(flow_context, context, match_value)),
        .index = MLX5_GET(set_fte_in, call->in, flow_index),
        .tag = MLX5_GET(flow_context, context, flow_tag),
        .receivers = tirs,
    };
    QhcaReason reason =
        qhca_check_range(card, "the modifier of SET_FLOW_TABLE_ENTRY",
                         call->op_mod, 0, REPLACE_ENTRY);
    QhcaFlowTable *table =
        reason ? NULL : qhca_mlx5_named_table(card, call, &reason);
    QhcaFlowGroup *group =
        table ? qhca_flow_group_get(card, table, number, &reason) : NULL;

    if (!group) {
        return reason;
    }
    reason = decode_actions(card, table, context, &entry);
    if (!reason) {
        reason = qhca_flow_entry_set(card, table, group, &entry,
                                     call->op_mod == REPLACE_ENTRY);
    }
    if (!reason) {
        qhca_mlx5_note_flow_entry(card, table, group, &entry);
    }
    return reason;
}

static QhcaReason delete_entry(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t index = MLX5_GET(delete_fte_in, call->in, flow_index);
    QhcaReason reason = QHCA_OK;
    QhcaFlowTable *table = qhca_mlx5_named_table(card, call, &reason);

    return table ? qhca_flow_entry_delete(card, table, index) : reason;
}

const QhcaMlx5Command qhca_mlx5_flow_entry_commands[] = {
    { MLX5_CMD_OP_CREATE_FLOW_GROUP, create_group },
    { MLX5_CMD_OP_DESTROY_FLOW_GROUP, destroy_group },
    { MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY, set_entry },
    { MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY, delete_entry },
    { 0 },
};

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the groups and entries of flow tables. */
#include "face/mlx5/eth/flow.h"

#define MAX_ENTRIES (1U << QHCA_MLX5_LOG_MAX_FLOW_ENTRIES)
#define REPLACE_ENTRY 1 /* the modifier of SET_FLOW_TABLE_ENTRY */
/* In card memory, with the nodes of their lists and trees. */
#define GROUP_PRICE 256
#define ENTRY_PRICE 192

/* The first group that has any of these indexes, or NULL. */
static QhcaMlx5FlowGroup *group_over(const QhcaMlx5FlowTable *table,
                                     uint32_t first, uint32_t last)
{
    for (const GList *link = table->groups; link; link = link->next) {
        QhcaMlx5FlowGroup *group = link->data;

        if (group->first <= last && first <= group->last) {
            return group;
        }
    }
    return NULL;
}

static QhcaMlx5FlowGroup *look_up_group(QhcaCard *card,
                                        const QhcaMlx5FlowTable *table,
                                        uint32_t number, QhcaReason *reason)
{
    QhcaMlx5FlowGroup *group = group_over(table, number, number);

    if (!group || group->first != number) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                              "flow table 0x%x has no group 0x%x",
                              table->object.number, number);
        return NULL;
    }
    return group;
}

/* Pays for one more of something that is counted in all tables together. */
static QhcaReason acquire(QhcaCard *card, const char *what, uint32_t *count,
                          uint32_t limit, uint32_t price)
{
    QhcaReason reason = *count < limit ?
                            qhca_memory_charge(card, NULL, price) :
                            qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                                        "all %u %s are in use", limit, what);

    *count += !reason;
    return reason;
}

static int compare_groups(const void *a, const void *b)
{
    return (int)((const QhcaMlx5FlowGroup *)a)->first -
           (int)((const QhcaMlx5FlowGroup *)b)->first;
}

static QhcaReason check_indexes(QhcaCard *card, const QhcaMlx5FlowTable *table,
                                const QhcaMlx5FlowGroup *group)
{
    if (group->first > group->last || group->last >> table->log_size ||
        group_over(table, group->first, group->last)) {
        return QHCA_BAD_PARAMETER(
            card,
            "indexes %u to %u are no free range among the %u of flow table 0x%x",
            group->first, group->last, 1U << table->log_size,
            table->object.number);
    }
    return QHCA_OK;
}

QhcaMlx5FlowGroup *qhca_mlx5_group_new(QhcaCard *card, QhcaMlx5FlowTable *table,
                                       uint32_t first, uint32_t last,
                                       const uint8_t *mask, QhcaReason *reason)
{
    QhcaMlx5FlowGroup model = { .first = first, .last = last };
    QhcaMlx5FlowGroup *group;

    *reason = check_indexes(card, table, &model);
    if (!*reason && mask) {
        *reason = qhca_mlx5_decode_mask(card, mask, &model.mask);
    }
    if (!*reason) {
        *reason =
            acquire(card, "flow groups", &qhca_mlx5(card)->eth.flow_groups,
                    QHCA_MLX5_MAX_FLOW_GROUPS, GROUP_PRICE);
    }
    if (*reason) {
        return NULL;
    }
    group = g_memdup2(&model, sizeof(model));
    group->by_index = g_tree_new_full(qhca_compare_numbers, NULL, NULL, g_free);
    group->by_value = g_tree_new(qhca_mlx5_compare_entries);
    table->groups = g_list_insert_sorted(table->groups, group, compare_groups);
    table->object.users++;
    return group;
}

static QhcaReason create_group(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in = call->in;
    uint32_t parts = MLX5_GET(create_flow_group_in, in, match_criteria_enable);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5FlowTable *table = qhca_mlx5_named_table(card, call, &reason);
    const QhcaMlx5FlowGroup *group;

    if (!table) {
        return reason;
    }
    if (MLX5_GET(create_flow_group_in, in, group_type)) {
        return qhca_mlx5_lacks(card, "a group that chooses entries by a hash");
    }
    if (parts & ~MLX5_MATCH_OUTER_HEADERS) {
        return qhca_mlx5_lacks(
            card, "a match beyond the outer headers, on the parts 0x%x", parts);
    }
    group = qhca_mlx5_group_new(
        card, table, MLX5_GET(create_flow_group_in, in, start_flow_index),
        MLX5_GET(create_flow_group_in, in, end_flow_index),
        parts ? MLX5_AT(create_flow_group_in, in, match_criteria) : NULL,
        &reason);
    if (group) {
        MLX5_SET(create_flow_group_out, call->out, group_id, group->first);
    }
    return reason;
}

static void free_group(QhcaCard *card, QhcaMlx5FlowTable *table,
                       QhcaMlx5FlowGroup *group)
{
    uint64_t entries = g_tree_nnodes(group->by_index);

    qhca_memory_refund(card, NULL, GROUP_PRICE + entries * ENTRY_PRICE);
    qhca_mlx5(card)->eth.flow_entries -= entries;
    qhca_mlx5(card)->eth.flow_groups--;
    table->groups = g_list_remove(table->groups, group);
    qhca_stop_using(table);
    g_tree_unref(group->by_value);
    g_tree_unref(group->by_index);
    g_free(group);
}

void qhca_mlx5_table_clear(QhcaCard *card, QhcaMlx5FlowTable *table)
{
    while (table->groups) {
        free_group(card, table, table->groups->data);
    }
}

static QhcaReason destroy_group(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t number = MLX5_GET(destroy_flow_group_in, call->in, group_id);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5FlowTable *table = qhca_mlx5_named_table(card, call, &reason);
    QhcaMlx5FlowGroup *group =
        table ? look_up_group(card, table, number, &reason) : NULL;

    if (!group) {
        return reason;
    }
    if (g_tree_nnodes(group->by_index)) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "group 0x%x of flow table 0x%x still has %d entries",
                           number, table->object.number,
                           g_tree_nnodes(group->by_index));
    }
    free_group(card, table, group);
    return QHCA_OK;
}

/* Only finds the destination: the entry is not yet its user. */
static QhcaReason decode_action(QhcaCard *card, const uint8_t *context,
                                const QhcaMlx5FlowTable *table,
                                QhcaMlx5FlowEntry *entry)
{
    const uint8_t *destination = MLX5_AT(flow_context, context, destination);
    uint32_t action = MLX5_GET(flow_context, context, action);
    uint32_t count = MLX5_GET(flow_context, context, destination_list_size);
    uint32_t type = MLX5_GET(dest_format_struct, destination, destination_type);
    uint32_t number = MLX5_GET(dest_format_struct, destination, destination_id);
    QhcaReason reason = QHCA_OK;

    if (action == MLX5_FLOW_CONTEXT_ACTION_DROP) {
        return QHCA_OK;
    }
    if (action != MLX5_FLOW_CONTEXT_ACTION_FWD_DEST) {
        return qhca_mlx5_lacks(card, "the actions 0x%x", action);
    }
    if (count != 1 || MLX5_GET(flow_context, context, extended_destination)) {
        return qhca_mlx5_lacks(
            card, "forwarding to %u destinations, or to extended ones", count);
    }
    if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE) {
        entry->table =
            qhca_mlx5_next_table(card, table->level, number, &reason);
    } else if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_TIR) {
        entry->tir = qhca_mlx5_lookup(card, QHCA_MLX5_TIR, number, &reason);
    } else {
        reason = qhca_mlx5_lacks(card, "a destination of type %u", type);
    }
    return reason;
}

static QhcaObject *destination_of(const QhcaMlx5FlowEntry *entry)
{
    return entry->table ? &entry->table->object :
           entry->tir   ? &entry->tir->object :
                          NULL;
}

static void remove_entry(QhcaMlx5FlowGroup *group, QhcaMlx5FlowEntry *entry)
{
    qhca_stop_using(destination_of(entry));
    g_tree_remove(group->by_value, entry);
    g_tree_remove(group->by_index, GUINT_TO_POINTER(entry->index));
}

static void insert_entry(QhcaMlx5FlowGroup *group,
                         const QhcaMlx5FlowEntry *model)
{
    QhcaMlx5FlowEntry *entry = g_memdup2(model, sizeof(*model));
    QhcaObject *destination = destination_of(entry);

    if (destination) {
        destination->users++;
    }
    g_tree_insert(group->by_index, GUINT_TO_POINTER(entry->index), entry);
    g_tree_insert(group->by_value, entry, entry);
}

static QhcaReason no_such_entry(QhcaCard *card, const QhcaMlx5FlowTable *table,
                                uint32_t index)
{
    return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                       "flow table 0x%x has no entry %u", table->object.number,
                       index);
}

/* Frees the place of an entry, or pays for a new one. */
static QhcaReason make_room(QhcaCard *card, const QhcaMlx5FlowTable *table,
                            QhcaMlx5FlowGroup *group, uint32_t index,
                            bool replaces)
{
    QhcaMlx5FlowEntry *old =
        g_tree_lookup(group->by_index, GUINT_TO_POINTER(index));

    if (index < group->first || index > group->last) {
        return QHCA_BAD_PARAMETER(
            card, "entry %u is outside its group, which is from %u to %u",
            index, group->first, group->last);
    }
    if (!old) {
        return replaces ? no_such_entry(card, table, index) :
                          acquire(card, "flow entries",
                                  &qhca_mlx5(card)->eth.flow_entries,
                                  MAX_ENTRIES, ENTRY_PRICE);
    }
    if (!replaces) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "flow table 0x%x already has an entry %u",
                           table->object.number, index);
    }
    remove_entry(group, old);
    return QHCA_OK;
}

QhcaReason qhca_mlx5_entry_set(QhcaCard *card, const QhcaMlx5FlowTable *table,
                               QhcaMlx5FlowGroup *group,
                               QhcaMlx5FlowEntry entry, bool replaces)
{
    QhcaReason reason = make_room(card, table, group, entry.index, replaces);

    if (!reason) {
        entry.value = qhca_mlx5_masked(entry.value.bytes, &group->mask);
        insert_entry(group, &entry);
    }
    return reason;
}

static QhcaReason set_entry(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *context = MLX5_AT(set_fte_in, call->in, flow_context);
    QhcaMlx5FlowEntry entry = {
        .index = MLX5_GET(set_fte_in, call->in, flow_index),
        .flow_tag = MLX5_GET(flow_context, context, flow_tag),
    };
    QhcaReason reason =
        qhca_check_range(card, "the modifier of SET_FLOW_TABLE_ENTRY",
                         call->op_mod, 0, REPLACE_ENTRY);
    QhcaMlx5FlowTable *table =
        reason ? NULL : qhca_mlx5_named_table(card, call, &reason);
    QhcaMlx5FlowGroup *group =
        table ?
            look_up_group(card, table,
                          MLX5_GET(flow_context, context, group_id), &reason) :
            NULL;

    if (!group) {
        return reason;
    }
    memcpy(entry.value.bytes, MLX5_AT(flow_context, context, match_value),
           sizeof(entry.value.bytes));
    reason = decode_action(card, context, table, &entry);
    return reason ? reason :
                    qhca_mlx5_entry_set(card, table, group, entry,
                                        call->op_mod == REPLACE_ENTRY);
}

static QhcaReason delete_entry(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t index = MLX5_GET(delete_fte_in, call->in, flow_index);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5FlowTable *table = qhca_mlx5_named_table(card, call, &reason);
    QhcaMlx5FlowGroup *group;
    QhcaMlx5FlowEntry *entry;

    if (!table) {
        return reason;
    }
    group = group_over(table, index, index);
    entry =
        group ? g_tree_lookup(group->by_index, GUINT_TO_POINTER(index)) : NULL;
    if (!entry) {
        return no_such_entry(card, table, index);
    }
    remove_entry(group, entry);
    qhca_memory_refund(card, NULL, ENTRY_PRICE);
    qhca_mlx5(card)->eth.flow_entries--;
    return QHCA_OK;
}

const QhcaMlx5Command qhca_mlx5_flow_entry_commands[] = {
    { MLX5_CMD_OP_CREATE_FLOW_GROUP, create_group },
    { MLX5_CMD_OP_DESTROY_FLOW_GROUP, destroy_group },
    { MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY, set_entry },
    { MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY, delete_entry },
    { 0 },
};

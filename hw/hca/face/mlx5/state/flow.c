/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow tables, with their groups and entries. */
#include "face/mlx5/eth/flow.h"

#include "face/mlx5/state/state.h"

static void code_table(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5FlowTable *table = qhca_mlx5_code_object(
        c, QHCA_MLX5_FLOW_TABLE, number, object, sizeof(*table));

    if (!table) {
        return;
    }
    qhca_codec_u8(c, &table->level);
    qhca_codec_u8(c, &table->log_size);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(
            c, qhca_mlx5_check_table(c->card, table->level, table->log_size));
    }
}

/* Names the table that @from leads to, if there is one. */
static QhcaMlx5FlowTable *code_next(QhcaCodec *c, const QhcaMlx5FlowTable *from,
                                    QhcaMlx5FlowTable *next)
{
    uint32_t number = next ? next->object.number : 0;
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &number);
    if (number && qhca_codec_builds(c)) {
        next = qhca_mlx5_next_table(c->card, from->level, number, &reason);
        qhca_codec_accept(c, reason);
    }
    return next;
}

static void code_entry(QhcaCodec *c, const QhcaMlx5FlowTable *table,
                       QhcaMlx5FlowGroup *group, QhcaMlx5FlowEntry entry)
{
    qhca_codec_u32(c, &entry.index);
    qhca_codec_bytes(c, entry.value.bytes, sizeof(entry.value.bytes));
    entry.flow_tag = qhca_codec_count(c, entry.flow_tag, QHCA_NUMBER_MASK);
    entry.table = code_next(c, table, entry.table);
    if (!entry.table && qhca_codec_present(c, entry.tir)) {
        entry.tir = qhca_mlx5_code_name(c, QHCA_MLX5_TIR, entry.tir);
    }
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(
            c, qhca_mlx5_entry_set(c->card, table, group, entry, false));
    }
}

static void code_entries(QhcaCodec *c, const QhcaMlx5FlowTable *table,
                         QhcaMlx5FlowGroup *group)
{
    GTreeNode *node = g_tree_node_first(group->by_index);
    uint32_t count = qhca_codec_count(c, g_tree_nnodes(group->by_index),
                                      1U << QHCA_MLX5_LOG_MAX_FLOW_ENTRIES);

    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        const QhcaMlx5FlowEntry *entry = node ? g_tree_node_value(node) : NULL;

        code_entry(c, table, group, entry ? *entry : (QhcaMlx5FlowEntry){ 0 });
        node = node ? g_tree_node_next(node) : NULL;
    }
}

static void code_group(QhcaCodec *c, QhcaMlx5FlowTable *table,
                       QhcaMlx5FlowGroup *group)
{
    QhcaMlx5FlowGroup model = group ? *group : (QhcaMlx5FlowGroup){ 0 };
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &model.first);
    qhca_codec_u32(c, &model.last);
    qhca_codec_bytes(c, model.mask.bytes, sizeof(model.mask.bytes));
    if (qhca_codec_builds(c)) {
        group = qhca_mlx5_group_new(c->card, table, model.first, model.last,
                                    model.mask.bytes, &reason);
    }
    if (qhca_codec_accept(c, reason) && group) {
        code_entries(c, table, group);
    }
}

static void code_contents(QhcaCodec *c, QhcaMlx5FlowTable *table)
{
    const GList *link = table->groups;
    uint32_t count;

    table->on_miss =
        qhca_codec_count_user(c, code_next(c, table, table->on_miss));
    count = qhca_codec_count(c, g_list_length(table->groups),
                             QHCA_MLX5_MAX_FLOW_GROUPS);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        code_group(c, table, link ? link->data : NULL);
        link = g_list_next(link);
    }
}

/* A table may lead to one with any number, so all are made first. */
void qhca_mlx5_code_flow_tables(QhcaCodec *c)
{
    QhcaMlx5Eth *eth = &qhca_mlx5(c->card)->eth;
    QhcaMlx5FlowTable *table = NULL;

    qhca_mlx5_code_table(c, QHCA_MLX5_FLOW_TABLE, code_table);
    while (qhca_codec_ok(c) &&
           (table = qhca_mlx5_next(c->card, QHCA_MLX5_FLOW_TABLE, table))) {
        qhca_codec_enter(c, "flow table", table->object.number);
        code_contents(c, table);
    }
    qhca_codec_enter(c, "root of the flow tables", 0);
    if (qhca_codec_present(c, eth->root)) {
        eth->root = qhca_mlx5_code_name(c, QHCA_MLX5_FLOW_TABLE, eth->root);
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow tables, with their groups, entries, counters and actions. */
#include "face/mlx5/eth/flow.h"

#include "face/mlx5/state/state.h"
#include "port/flow_action.h"

static void code_counter(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaFlowCounter *counter = qhca_mlx5_code_object(
        c, QHCA_MLX5_FLOW_COUNTER, number, object, sizeof(*counter));

    if (counter) {
        qhca_codec_traffic(c, &counter->traffic, 1);
    }
}

static void code_reformat(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaFlowReformat *reformat = qhca_mlx5_code_object(
        c, QHCA_MLX5_REFORMAT, number, object, sizeof(*reformat));

    if (!reformat) {
        return;
    }
    qhca_codec_bool(c, &reformat->adds);
    qhca_codec_bool(c, &reformat->after_vlan);
    qhca_codec_u8(c, &reformat->sectag.tci);
    qhca_codec_u64(c, &reformat->sectag.sci);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_flow_reformat_check(c->card, reformat));
    }
}

static void code_assignment(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaFlowAssignment *assignment = qhca_mlx5_code_object(
        c, QHCA_MLX5_ASSIGNMENT, number, object, sizeof(*assignment));

    if (!assignment) {
        return;
    }
    qhca_codec_u8(c, &assignment->target);
    qhca_codec_u8(c, &assignment->source);
    qhca_codec_bool(c, &assignment->copies);
    qhca_codec_u32(c, &assignment->value);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_flow_assignment_check(c->card, assignment));
    }
}

static void code_table(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaFlowTable *table = qhca_mlx5_code_object(
        c, QHCA_MLX5_FLOW_TABLE, number, object, sizeof(*table));

    if (!table) {
        return;
    }
    table->domain =
        qhca_codec_count(c, table->domain, QHCA_NUM_FLOW_DOMAINS - 1);
    qhca_codec_bool(c, &table->misses_to_ethernet);
    qhca_codec_u8(c, &table->level);
    qhca_codec_u8(c, &table->log_size);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(
            c, qhca_flow_table_check(c->card, table->level, table->log_size));
    }
}

/* Counts no user: the engine does, when it is given the part. */
static void *code_part(QhcaCodec *c, QhcaMlx5Kind kind, void *object)
{
    return qhca_codec_present(c, object) ?
               qhca_mlx5_code_name(c, kind, object) :
               NULL;
}

static void code_match(QhcaCodec *c, QhcaHeaders *headers)
{
    qhca_codec_headers(c, headers);
    qhca_codec_bytes(c, headers->sectag, sizeof(headers->sectag));
    for (unsigned i = 0; i < QHCA_NUM_REGISTERS; i++) {
        qhca_codec_u32(c, &headers->registers[i]);
    }
}

static void code_entry(QhcaCodec *c, const QhcaFlowTable *table,
                       QhcaFlowGroup *group, QhcaFlowEntry entry)
{
    QhcaSharedReceiver *tirs[QHCA_MAX_ENTRY_RECEIVERS];

    qhca_codec_u32(c, &entry.index);
    code_match(c, &entry.value);
    entry.tag = qhca_codec_count(c, entry.tag, QHCA_NUMBER_MASK);
    entry.next = code_part(c, QHCA_MLX5_FLOW_TABLE, entry.next);
    entry.counter = code_part(c, QHCA_MLX5_FLOW_COUNTER, entry.counter);
    entry.assignment = code_part(c, QHCA_MLX5_ASSIGNMENT, entry.assignment);
    entry.reformat = code_part(c, QHCA_MLX5_REFORMAT, entry.reformat);
    entry.sa = code_part(c, QHCA_MLX5_MACSEC_SA, entry.sa);
    qhca_codec_bool(c, &entry.allows);
    entry.num_receivers =
        qhca_codec_count(c, entry.num_receivers, G_N_ELEMENTS(tirs));
    for (uint32_t i = 0; i < entry.num_receivers; i++) {
        tirs[i] = qhca_mlx5_code_name(
            c, QHCA_MLX5_TIR, entry.receivers ? entry.receivers[i] : NULL);
    }
    if (qhca_codec_builds(c)) {
        entry.receivers = tirs;
        qhca_codec_accept(
            c, qhca_flow_entry_set(c->card, table, group, &entry, false));
    }
}

static void code_entries(QhcaCodec *c, const QhcaFlowTable *table,
                         QhcaFlowGroup *group)
{
    GTreeNode *node = g_tree_node_first(group->by_index);
    uint32_t count = qhca_codec_count(c, g_tree_nnodes(group->by_index),
                                      QHCA_MAX_FLOW_ENTRIES);

    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        const QhcaFlowEntry *entry = node ? g_tree_node_value(node) : NULL;

        code_entry(c, table, group, entry ? *entry : (QhcaFlowEntry){ 0 });
        node = node ? g_tree_node_next(node) : NULL;
    }
}

static void code_group(QhcaCodec *c, QhcaFlowTable *table, QhcaFlowGroup *group)
{
    QhcaFlowGroup model = group ? *group : (QhcaFlowGroup){ 0 };
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &model.first);
    qhca_codec_u32(c, &model.last);
    code_match(c, &model.mask);
    if (qhca_codec_builds(c)) {
        group = qhca_flow_group_new(c->card, table, model.first, model.last,
                                    &model.mask, &reason);
    }
    if (qhca_codec_accept(c, reason) && group) {
        code_entries(c, table, group);
    }
}

static void code_contents(QhcaCodec *c, QhcaFlowTable *table)
{
    const GList *link = table->groups;
    QhcaFlowTable *on_miss = code_part(c, QHCA_MLX5_FLOW_TABLE, table->on_miss);
    uint32_t count;

    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_flow_table_set_miss(c->card, table, on_miss));
    }
    count =
        qhca_codec_count(c, g_list_length(table->groups), QHCA_MAX_FLOW_GROUPS);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        code_group(c, table, link ? link->data : NULL);
        link = g_list_next(link);
    }
}

/* A table may lead to one with any number, so all are made first. */
void qhca_mlx5_code_flow_tables(QhcaCodec *c)
{
    QhcaSteering *steering = &c->card->steering;
    QhcaFlowTable *table = NULL;

    qhca_mlx5_code_table(c, QHCA_MLX5_FLOW_COUNTER, code_counter);
    qhca_mlx5_code_table(c, QHCA_MLX5_REFORMAT, code_reformat);
    qhca_mlx5_code_table(c, QHCA_MLX5_ASSIGNMENT, code_assignment);
    qhca_mlx5_code_table(c, QHCA_MLX5_FLOW_TABLE, code_table);
    while (qhca_codec_ok(c) &&
           (table = qhca_mlx5_next(c->card, QHCA_MLX5_FLOW_TABLE, table))) {
        qhca_codec_enter(c, "flow table", table->object.number);
        code_contents(c, table);
    }
    for (unsigned domain = 0; domain < QHCA_NUM_FLOW_DOMAINS; domain++) {
        qhca_codec_enter(c, "root of the flow tables", domain);
        table = code_part(c, QHCA_MLX5_FLOW_TABLE, steering->roots[domain]);
        if (qhca_codec_require(c, !table || table->domain == domain,
                               "it is of another domain")) {
            steering->roots[domain] = table;
        }
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow tables: their groups and entries. */
#include "port/flow_table.h"

#include "port/flow_action.h"

const char *qhca_flow_domain_name(QhcaFlowDomain domain)
{
    static const char *const names[QHCA_NUM_FLOW_DOMAINS] = {
        [QHCA_FLOW_RECEIVE] = "receive",
        [QHCA_FLOW_SEND] = "send",
        [QHCA_FLOW_RDMA_RECEIVE] = "rdma-receive",
        [QHCA_FLOW_RDMA_SEND] = "rdma-send",
    };

    return names[domain];
}

QhcaReason qhca_flow_table_check(QhcaCard *card, uint32_t level,
                                 uint32_t log_size)
{
    QhcaReason reason = qhca_check_range(card, "a flow table's level", level, 0,
                                         QHCA_FLOW_LEVELS - 1);

    return reason ?
               reason :
               qhca_check_range(card, "the logarithm of a flow table's size",
                                log_size, 0, QHCA_LOG_MAX_FLOW_TABLE_SIZE);
}

/* A frame crosses domains at most once: RDMA lies farther from the link. */
static bool may_cross(QhcaFlowDomain from, QhcaFlowDomain to)
{
    return (from == QHCA_FLOW_RECEIVE && to == QHCA_FLOW_RDMA_RECEIVE) ||
           (from == QHCA_FLOW_RDMA_SEND && to == QHCA_FLOW_SEND);
}

static QhcaReason check_next(QhcaCard *card, const QhcaFlowTable *table,
                             const QhcaFlowTable *next)
{
    bool crosses = next && next->domain != table->domain;

    if (crosses && !may_cross(table->domain, next->domain)) {
        return QHCA_BAD_PARAMETER(
            card, "%s leads from the domain %s to flow table 0x%x, in %s",
            card->command.name, qhca_flow_domain_name(table->domain),
            next->object.number, qhca_flow_domain_name(next->domain));
    }
    if (next && !crosses && next->level <= table->level) {
        return QHCA_BAD_PARAMETER(
            card,
            "%s leads from level %u to flow table 0x%x, whose level %u is not higher",
            card->command.name, table->level, next->object.number, next->level);
    }
    return QHCA_OK;
}

QhcaReason qhca_flow_table_set_miss(QhcaCard *card, QhcaFlowTable *table,
                                    QhcaFlowTable *next)
{
    QhcaReason reason = check_next(card, table, next);

    if (!reason) {
        qhca_stop_using(table->on_miss);
        qhca_start_using(next);
        table->on_miss = next;
    }
    return reason;
}

/* The first group that has any of these indexes, or NULL. */
static QhcaFlowGroup *group_over(const QhcaFlowTable *table, uint32_t first,
                                 uint32_t last)
{
    for (const GList *link = table->groups; link; link = link->next) {
        QhcaFlowGroup *group = link->data;

        if (group->first <= last && first <= group->last) {
            return group;
        }
    }
    return NULL;
}

QhcaFlowGroup *qhca_flow_group_get(QhcaCard *card, const QhcaFlowTable *table,
                                   uint32_t number, QhcaReason *reason)
{
    QhcaFlowGroup *group = group_over(table, number, number);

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
                          uint32_t limit, uint64_t price)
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
    return (int)((const QhcaFlowGroup *)a)->first -
           (int)((const QhcaFlowGroup *)b)->first;
}

static int compare_values(const QhcaFlowEntry *a, const QhcaFlowEntry *b)
{
    return memcmp(&a->value, &b->value, sizeof(a->value));
}

/* Equal values go by their indexes. */
static int compare_entries(const void *a, const void *b)
{
    const QhcaFlowEntry *first = a;
    const QhcaFlowEntry *second = b;
    int order = compare_values(first, second);

    return order ? order : (int)first->index - (int)second->index;
}

static QhcaReason check_indexes(QhcaCard *card, const QhcaFlowTable *table,
                                const QhcaFlowGroup *group)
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

QhcaFlowGroup *qhca_flow_group_new(QhcaCard *card, QhcaFlowTable *table,
                                   uint32_t first, uint32_t last,
                                   const QhcaHeaders *mask, QhcaReason *reason)
{
    QhcaFlowGroup model = { .first = first, .last = last, .mask = *mask };
    QhcaFlowGroup *group;

    *reason = check_indexes(card, table, &model);
    if (!*reason) {
        *reason = acquire(card, "flow groups", &card->steering.groups,
                          QHCA_MAX_FLOW_GROUPS, QHCA_PRICE_FLOW_GROUP);
    }
    if (*reason) {
        return NULL;
    }
    group = g_memdup2(&model, sizeof(model));
    group->by_index = g_tree_new_full(qhca_compare_numbers, NULL, NULL, g_free);
    group->by_value = g_tree_new(compare_entries);
    table->groups = g_list_insert_sorted(table->groups, group, compare_groups);
    table->object.users++;
    return group;
}

static size_t list_bytes(const QhcaFlowEntry *entry)
{
    return entry->num_receivers * sizeof(void *);
}

static uint64_t price_of(const QhcaFlowEntry *entry)
{
    return QHCA_PRICE_FLOW_ENTRY +
           (uint64_t)entry->num_receivers * QHCA_PRICE_REFERENCE;
}

static void visit_parts(const QhcaFlowEntry *entry, void (*visit)(void *object))
{
    visit(entry->next);
    visit(entry->counter);
    visit(entry->assignment);
    visit(entry->reformat);
    visit(entry->sa);
    for (uint32_t i = 0; i < entry->num_receivers; i++) {
        visit(entry->receivers[i]);
    }
}

static void remove_entry(QhcaCard *card, QhcaFlowGroup *group,
                         QhcaFlowEntry *entry)
{
    qhca_memory_refund(card, NULL, price_of(entry));
    card->steering.entries--;
    visit_parts(entry, qhca_stop_using);
    g_free(entry->receivers);
    g_tree_remove(group->by_value, entry);
    g_tree_remove(group->by_index, GUINT_TO_POINTER(entry->index));
}

static void free_group(QhcaCard *card, QhcaFlowTable *table,
                       QhcaFlowGroup *group)
{
    qhca_memory_refund(card, NULL, QHCA_PRICE_FLOW_GROUP);
    card->steering.groups--;
    table->groups = g_list_remove(table->groups, group);
    qhca_stop_using(table);
    g_tree_unref(group->by_value);
    g_tree_unref(group->by_index);
    g_free(group);
}

bool qhca_flow_table_drain(QhcaCard *card, QhcaFlowTable *table,
                           int64_t *budget)
{
    for (; table->groups && *budget > 0; --*budget) {
        QhcaFlowGroup *group = table->groups->data;
        GTreeNode *node = g_tree_node_first(group->by_index);

        if (node) {
            remove_entry(card, group, g_tree_node_value(node));
        } else {
            free_group(card, table, group);
        }
    }
    return !table->groups;
}

void qhca_flow_table_release(QhcaCard *card, QhcaFlowTable *table)
{
    qhca_flow_table_set_miss(card, table, NULL);
    if (card->steering.roots[table->domain] == table) {
        card->steering.roots[table->domain] = NULL;
    }
}

QhcaReason qhca_flow_group_destroy(QhcaCard *card, QhcaFlowTable *table,
                                   QhcaFlowGroup *group)
{
    if (g_tree_nnodes(group->by_index)) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "group 0x%x of flow table 0x%x still has %d entries",
                           group->first, table->object.number,
                           g_tree_nnodes(group->by_index));
    }
    free_group(card, table, group);
    return QHCA_OK;
}

static QhcaReason no_such_entry(QhcaCard *card, const QhcaFlowTable *table,
                                uint32_t index)
{
    return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                       "flow table 0x%x has no entry %u", table->object.number,
                       index);
}

/* Pays for the entry, and frees the place of one that it @replaces. */
static QhcaReason make_room(QhcaCard *card, const QhcaFlowTable *table,
                            QhcaFlowGroup *group, const QhcaFlowEntry *entry,
                            bool replaces)
{
    uint32_t index = entry->index;
    QhcaFlowEntry *old =
        g_tree_lookup(group->by_index, GUINT_TO_POINTER(index));
    QhcaReason reason;

    if (index < group->first || index > group->last) {
        return QHCA_BAD_PARAMETER(
            card, "entry %u is outside its group, which is from %u to %u",
            index, group->first, group->last);
    }
    if (replaces && !old) {
        return no_such_entry(card, table, index);
    }
    if (old && !replaces) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "flow table 0x%x already has an entry %u",
                           table->object.number, index);
    }
    reason = acquire(card, "flow entries", &card->steering.entries,
                     QHCA_MAX_FLOW_ENTRIES + replaces, price_of(entry));
    if (old && !reason) {
        remove_entry(card, group, old);
    }
    return reason;
}

QhcaReason qhca_flow_entry_set(QhcaCard *card, const QhcaFlowTable *table,
                               QhcaFlowGroup *group, const QhcaFlowEntry *model,
                               bool replaces)
{
    QhcaReason reason = check_next(card, table, model->next);
    QhcaFlowEntry *entry;

    if (!reason) {
        reason = qhca_flow_check_actions(card, table, model);
    }
    if (!reason) {
        reason = make_room(card, table, group, model, replaces);
    }
    if (reason) {
        return reason;
    }
    entry = g_memdup2(model, sizeof(*model));
    entry->value = qhca_headers_masked(&model->value, &group->mask);
    entry->receivers = g_memdup2(model->receivers, list_bytes(model));
    visit_parts(entry, qhca_start_using);
    g_tree_insert(group->by_index, GUINT_TO_POINTER(entry->index), entry);
    g_tree_insert(group->by_value, entry, entry);
    return QHCA_OK;
}

QhcaReason qhca_flow_entry_delete(QhcaCard *card, const QhcaFlowTable *table,
                                  uint32_t index)
{
    QhcaFlowGroup *group = group_over(table, index, index);
    QhcaFlowEntry *entry =
        group ? g_tree_lookup(group->by_index, GUINT_TO_POINTER(index)) : NULL;

    if (!entry) {
        return no_such_entry(card, table, index);
    }
    remove_entry(card, group, entry);
    return QHCA_OK;
}

const QhcaFlowEntry *qhca_flow_group_look_up(const QhcaFlowGroup *group,
                                             const QhcaHeaders *headers)
{
    QhcaFlowEntry wanted = {
        .value = qhca_headers_masked(headers, &group->mask),
    };
    GTreeNode *node = g_tree_lower_bound(group->by_value, &wanted);

    return node && !compare_values(g_tree_node_key(node), &wanted) ?
               g_tree_node_key(node) :
               NULL;
}

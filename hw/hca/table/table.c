/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of numbered objects, and the memory that they take. */
#include "table/connection.h"
#include "table/mcast.h"
#include "table/mpt.h"

#define MIB(n) ((uint64_t)(n) << 20)
#define LIMIT(field) offsetof(QhcaConfig, field)
/* What the table and the allocator add to an object. */
#define OBJECT_OVERHEAD 48

static const struct {
    const char *name;
    size_t limit_offset;
    void (*release)(QhcaCard *card, void *object);
} kinds[QHCA_NUM_OBJECT_KINDS] = {
    [QHCA_OBJECT_UAR] = { "UAR", LIMIT(max_uars), NULL },
    [QHCA_OBJECT_PD] = { "PD", LIMIT(max_pds), NULL },
    [QHCA_OBJECT_XRCD] = { "XRCD", LIMIT(max_xrcds), NULL },
    [QHCA_OBJECT_AH] = { "AH", LIMIT(max_ahs), qhca_ah_release },
    /* Space runs out first: a block takes at least 4 KiB. */
    [QHCA_OBJECT_DM] = { "DM", LIMIT(dm_kib), qhca_dm_release },
    [QHCA_OBJECT_MR] = { "MR", LIMIT(max_mrs), qhca_mpt_release },
    [QHCA_OBJECT_MW] = { "MW", LIMIT(max_mws), qhca_mpt_release },
    [QHCA_OBJECT_CQ] = { "CQ", LIMIT(max_cqs), qhca_cq_release },
    [QHCA_OBJECT_SRQ] = { "SRQ", LIMIT(max_srqs), qhca_srq_release },
    [QHCA_OBJECT_QP] = { "QP", LIMIT(max_qps), qhca_qp_release },
};

const char *qhca_kind_name(QhcaKind kind)
{
    return kinds[kind].name;
}

uint32_t qhca_table_count(const QhcaCard *card, QhcaKind kind)
{
    return g_hash_table_size(card->tables[kind].objects);
}

void *qhca_table_find(const QhcaCard *card, QhcaKind kind, uint32_t number)
{
    return g_hash_table_lookup(card->tables[kind].objects,
                               GUINT_TO_POINTER(number));
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t first = (*(QhcaObject *const *)a)->number;
    uint32_t second = (*(QhcaObject *const *)b)->number;

    return (first > second) - (first < second);
}

GPtrArray *qhca_table_list(const QhcaCard *card, QhcaKind kind)
{
    GPtrArray *list = g_ptr_array_sized_new(qhca_table_count(card, kind));
    GHashTableIter iter;
    void *object;

    g_hash_table_iter_init(&iter, card->tables[kind].objects);
    while (g_hash_table_iter_next(&iter, NULL, &object)) {
        g_ptr_array_add(list, object);
    }
    g_ptr_array_sort(list, compare_numbers);
    return list;
}

void *qhca_table_get(QhcaCard *card, QhcaKind kind, uint32_t number,
                     const QhcaUar *owner, QhcaReason *reason)
{
    QhcaObject *object = qhca_table_find(card, kind, number);

    if (!object) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                              "there is no %s 0x%x", kinds[kind].name, number);
        return NULL;
    }
    if (owner && object->owner != owner) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_WRONG_OWNER,
                              "%s 0x%x does not belong to UAR %u",
                              kinds[kind].name, number, owner->object.number);
        return NULL;
    }
    return object;
}

static bool number_is_free(const QhcaCard *card, QhcaKind kind, uint32_t number)
{
    if (kind == QHCA_OBJECT_MR || kind == QHCA_OBJECT_MW) {
        return !qhca_mpt_find(card, number << QHCA_KEY_TAG_BITS);
    }
    return !qhca_table_find(card, kind, number);
}

/* The table is below its limit, so a free number exists. */
static uint32_t draw_number(QhcaCard *card, QhcaKind kind)
{
    QhcaTable *table = &card->tables[kind];

    for (;;) {
        uint32_t index = table->next_index++;
        uint32_t number = index % card->config.max_uars;

        if (kind != QHCA_OBJECT_UAR) {
            number = qhca_random_permute(&card->random,
                                         QHCA_STREAM_NUMBERS + kind, index);
            if (number <= QHCA_GSI_QPN || number == QHCA_MULTICAST_QPN) {
                continue;
            }
        }
        if (number_is_free(card, kind, number)) {
            return number;
        }
    }
}

static QhcaReason check_limit(QhcaCard *card, QhcaKind kind, uint32_t number)
{
    uint32_t limit =
        G_STRUCT_MEMBER(uint32_t, &card->config, kinds[kind].limit_offset);
    uint32_t count = qhca_table_count(card, kind);

    if (kind == QHCA_OBJECT_QP) {
        if (number == QHCA_GSI_QPN) {
            return QHCA_OK;
        }
        count -= qhca_table_find(card, kind, QHCA_GSI_QPN) != NULL;
    }
    if (count >= limit) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "all %u %ss are in use", limit, kinds[kind].name);
    }
    return QHCA_OK;
}

void *qhca_object_new(QhcaCard *card, QhcaKind kind, QhcaUar *owner,
                      uint32_t number, size_t bytes, QhcaReason *reason)
{
    /* UARs are few, and max-uars bounds them. */
    size_t charge = kind == QHCA_OBJECT_UAR ? 0 : bytes + OBJECT_OVERHEAD;
    QhcaObject *object;

    *reason = check_limit(card, kind, number);
    if (!*reason) {
        *reason = qhca_memory_charge(card, owner, charge);
    }
    if (*reason) {
        return NULL;
    }
    object = g_malloc0(bytes);
    object->number =
        number == QHCA_ANY_NUMBER ? draw_number(card, kind) : number;
    object->bytes = charge;
    object->owner = owner;
    if (owner) {
        owner->object.users++;
    }
    g_hash_table_insert(card->tables[kind].objects,
                        GUINT_TO_POINTER(object->number), object);
    return object;
}

void qhca_object_destroy(QhcaCard *card, QhcaKind kind, void *object)
{
    QhcaObject *header = object;

    if (kinds[kind].release) {
        kinds[kind].release(card, object);
    }
    if (header->owner) {
        header->owner->object.users--;
    }
    qhca_memory_refund(card, header->owner, header->bytes);
    g_hash_table_remove(card->tables[kind].objects,
                        GUINT_TO_POINTER(header->number));
    g_free(object);
}

void qhca_tables_init(QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        card->tables[kind].objects = g_hash_table_new(NULL, NULL);
    }
    card->connections = qhca_connections_new();
    card->groups = qhca_groups_new();
    card->dm_blocks = qhca_dm_blocks_new();
}

void qhca_tables_clear(QhcaCard *card)
{
    /* An object depends only on kinds with lower numbers. */
    for (int kind = QHCA_NUM_OBJECT_KINDS - 1; kind >= 0; kind--) {
        GList *objects = g_hash_table_get_values(card->tables[kind].objects);

        for (GList *link = objects; link; link = link->next) {
            qhca_object_destroy(card, kind, link->data);
        }
        g_list_free(objects);
    }
    /* The others count on, so that even a fixed seed repeats no number. */
    card->tables[QHCA_OBJECT_UAR].next_index = 0;
}

void qhca_tables_free(QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        g_hash_table_unref(card->tables[kind].objects);
    }
    g_tree_unref(card->connections);
    g_tree_unref(card->groups);
    g_tree_unref(card->dm_blocks);
}

static bool fits_context(const QhcaCard *card, const QhcaUar *owner,
                         uint64_t bytes)
{
    return !owner || owner->kernel ||
           owner->memory_used + bytes <= MIB(card->config.context_memory_mib);
}

bool qhca_memory_available(const QhcaCard *card, const QhcaUar *owner,
                           uint64_t bytes)
{
    return fits_context(card, owner, bytes) &&
           card->memory_used + bytes <= MIB(card->config.memory_mib);
}

QhcaReason qhca_memory_charge(QhcaCard *card, QhcaUar *owner, uint64_t bytes)
{
    if (!fits_context(card, owner, bytes)) {
        return qhca_refuse(
            card, QHCA_REASON_CONTEXT_MEMORY_LIMIT,
            "UAR %u: %" PRIu64 " more bytes exceed context-memory-mib=%u",
            owner->object.number, bytes, card->config.context_memory_mib);
    }
    if (!qhca_memory_available(card, NULL, bytes)) {
        return qhca_refuse(card, QHCA_REASON_CARD_MEMORY_LIMIT,
                           "%" PRIu64 " more bytes exceed memory-mib=%u", bytes,
                           card->config.memory_mib);
    }
    card->memory_used += bytes;
    if (owner) {
        owner->memory_used += bytes;
    }
    return QHCA_OK;
}

void qhca_memory_refund(QhcaCard *card, QhcaUar *owner, uint64_t bytes)
{
    card->memory_used -= bytes;
    if (owner) {
        owner->memory_used -= bytes;
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of numbered objects, and the memory that they take. */
#include "queue/connection.h"
#include "queue/mcast.h"
#include "memory/mpt.h"

#define MIB(n) ((uint64_t)(n) << 20)
#define LIMIT(field) #field, offsetof(QhcaConfig, field)

static const struct {
    const char *name;
    const char *limit_name;
    size_t limit_offset;
    uint32_t price;
    void (*release)(QhcaCard *card, void *object);
} kinds[QHCA_NUM_OBJECT_KINDS] = {
    [QHCA_OBJECT_CONTEXT] = { "UAR", LIMIT(max_uars), QHCA_PRICE_CONTEXT, NULL },
    [QHCA_OBJECT_PD] = { "PD", LIMIT(max_pds), QHCA_PRICE_PD, NULL },
    [QHCA_OBJECT_XRCD] = { "XRCD", LIMIT(max_xrcds), QHCA_PRICE_XRCD, NULL },
    [QHCA_OBJECT_AH] = { "AH", LIMIT(max_ahs), QHCA_PRICE_AH, qhca_ah_release },
    /* Space runs out first: a block takes at least 4 KiB. */
    [QHCA_OBJECT_DM] = { "DM", LIMIT(dm_kib), QHCA_PRICE_DM, qhca_dm_release },
    [QHCA_OBJECT_MR] = { "MR", LIMIT(max_mrs), QHCA_PRICE_MPT,
                         qhca_mpt_release },
    [QHCA_OBJECT_MW] = { "MW", LIMIT(max_mws), QHCA_PRICE_MPT,
                         qhca_mpt_release },
    [QHCA_OBJECT_CQ] = { "CQ", LIMIT(max_cqs), QHCA_PRICE_CQ, qhca_cq_release },
    [QHCA_OBJECT_SRQ] = { "SRQ", LIMIT(max_srqs), QHCA_PRICE_SRQ,
                          qhca_srq_release },
    [QHCA_OBJECT_QP] = { "QP", LIMIT(max_qps), QHCA_PRICE_QP, qhca_qp_release },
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

static int compare_numbers(const void *a, const void *b, void *unused)
{
    uint32_t first = GPOINTER_TO_UINT(a);
    uint32_t second = GPOINTER_TO_UINT(b);

    return (first > second) - (first < second);
}

GPtrArray *qhca_table_slice(const QhcaCard *card, QhcaKind kind, uint32_t first,
                            uint32_t max_count)
{
    GPtrArray *list = g_ptr_array_new();
    GSequenceIter *at = g_sequence_get_iter_at_pos(
        card->tables[kind].numbers,
        (int)MIN(first, qhca_table_count(card, kind)));

    for (; list->len < max_count && !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at)) {
        uint32_t number = GPOINTER_TO_UINT(g_sequence_get(at));

        g_ptr_array_add(list, qhca_table_find(card, kind, number));
    }
    return list;
}

GPtrArray *qhca_table_list(const QhcaCard *card, QhcaKind kind)
{
    return qhca_table_slice(card, kind, 0, UINT32_MAX);
}

void *qhca_table_get(QhcaCard *card, QhcaKind kind, uint32_t number,
                     const QhcaContext *context, QhcaReason *reason)
{
    QhcaObject *object = qhca_table_find(card, kind, number);

    if (!object) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                              "there is no %s 0x%x", kinds[kind].name, number);
        return NULL;
    }
    if (context && object->context != context) {
        *reason =
            qhca_refuse(card, QHCA_REASON_CMD_WRONG_OWNER,
                        "%s 0x%x does not belong to UAR %u, but to UAR %u",
                        kinds[kind].name, number, context->object.number,
                        object->context->object.number);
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

        if (kind != QHCA_OBJECT_CONTEXT) {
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

QhcaReason qhca_table_check_room(QhcaCard *card, QhcaKind kind)
{
    uint32_t limit =
        G_STRUCT_MEMBER(uint32_t, &card->config, kinds[kind].limit_offset);
    uint32_t count = qhca_table_count(card, kind);

    if (kind == QHCA_OBJECT_QP) {
        count -= qhca_table_find(card, kind, QHCA_GSI_QPN) != NULL;
    }
    if (count >= limit) {
        g_autofree char *property = g_strdup(kinds[kind].limit_name);

        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "all %u %ss are in use: the limit is %s", limit,
                           kinds[kind].name, g_strdelimit(property, "_", '-'));
    }
    return QHCA_OK;
}

void *qhca_object_new(QhcaCard *card, QhcaKind kind, QhcaContext *context,
                      uint32_t number, size_t bytes, QhcaReason *reason)
{
    size_t charge = kinds[kind].price +
                    (kind == QHCA_OBJECT_DM ? bytes - sizeof(QhcaDm) : 0);
    QhcaObject *object;

    *reason = kind == QHCA_OBJECT_QP && number == QHCA_GSI_QPN ?
                  QHCA_OK :
                  qhca_table_check_room(card, kind);
    if (!*reason) {
        *reason = qhca_memory_charge(card, context, charge);
    }
    if (*reason) {
        return NULL;
    }
    object = g_malloc0(bytes);
    object->number =
        number == QHCA_ANY_NUMBER ? draw_number(card, kind) : number;
    object->bytes = charge;
    object->context = context;
    if (context) {
        context->object.users++;
    }
    g_hash_table_insert(card->tables[kind].objects,
                        GUINT_TO_POINTER(object->number), object);
    g_sequence_insert_sorted(card->tables[kind].numbers,
                             GUINT_TO_POINTER(object->number), compare_numbers,
                             NULL);
    return object;
}

void qhca_object_destroy(QhcaCard *card, QhcaKind kind, void *object)
{
    QhcaTable *table = &card->tables[kind];
    QhcaObject *header = object;
    void *number = GUINT_TO_POINTER(header->number);

    if (kinds[kind].release) {
        kinds[kind].release(card, object);
    }
    if (header->context) {
        header->context->object.users--;
    }
    qhca_memory_refund(card, header->context, header->bytes);
    g_hash_table_remove(table->objects, number);
    g_sequence_remove(
        g_sequence_lookup(table->numbers, number, compare_numbers, NULL));
    g_free(object);
}

void qhca_tables_init(QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        card->tables[kind].objects = g_hash_table_new(NULL, NULL);
        card->tables[kind].numbers = g_sequence_new(NULL);
    }
    card->connections = qhca_connections_new();
    card->groups = qhca_groups_new();
    card->dm_blocks = qhca_dm_blocks_new();
}

bool qhca_tables_clear(QhcaCard *card, int64_t budget)
{
    /* An object depends only on kinds with lower numbers. */
    for (int kind = QHCA_NUM_OBJECT_KINDS - 1; kind >= 0; kind--) {
        while (qhca_table_count(card, kind)) {
            GSequenceIter *first =
                g_sequence_get_begin_iter(card->tables[kind].numbers);
            uint32_t number = GPOINTER_TO_UINT(g_sequence_get(first));
            uint64_t before = card->memory_used;

            if (budget <= 0) {
                return false;
            }
            qhca_object_destroy(card, kind,
                                qhca_table_find(card, kind, number));
            budget -= 1 + (int64_t)((before - card->memory_used) >>
                                    QHCA_MIN_PAGE_SHIFT);
        }
    }
    /* The others count on, so that even a fixed seed repeats no number. */
    card->tables[QHCA_OBJECT_CONTEXT].next_index = 0;
    return true;
}

void qhca_tables_free(QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        g_hash_table_unref(card->tables[kind].objects);
        g_sequence_free(card->tables[kind].numbers);
    }
    g_tree_unref(card->connections);
    g_tree_unref(card->groups);
    g_tree_unref(card->dm_blocks);
}

static bool fits_context(const QhcaCard *card, const QhcaContext *context,
                         uint64_t bytes)
{
    return !context || context->kernel ||
           context->memory_used + bytes <= MIB(card->config.context_memory_mib);
}

bool qhca_memory_available(const QhcaCard *card, const QhcaContext *context,
                           uint64_t bytes)
{
    return fits_context(card, context, bytes) &&
           card->memory_used + bytes <= MIB(card->config.memory_mib);
}

QhcaReason qhca_memory_charge(QhcaCard *card, QhcaContext *context, uint64_t bytes)
{
    if (!fits_context(card, context, bytes)) {
        return qhca_refuse(card, QHCA_REASON_CONTEXT_MEMORY_LIMIT,
                           "UAR %u: %" PRIu64 " more bytes, with the %" PRIu64
                           " in use, exceed context-memory-mib=%u",
                           context->object.number, bytes, context->memory_used,
                           card->config.context_memory_mib);
    }
    if (!qhca_memory_available(card, NULL, bytes)) {
        return qhca_refuse(card, QHCA_REASON_CARD_MEMORY_LIMIT,
                           "%" PRIu64 " more bytes, with the %" PRIu64
                           " in use, exceed memory-mib=%u",
                           bytes, card->memory_used, card->config.memory_mib);
    }
    card->memory_used += bytes;
    if (context) {
        context->memory_used += bytes;
    }
    return QHCA_OK;
}

void qhca_memory_refund(QhcaCard *card, QhcaContext *context, uint64_t bytes)
{
    card->memory_used -= bytes;
    if (context) {
        context->memory_used -= bytes;
    }
}

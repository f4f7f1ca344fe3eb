/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of numbered objects. */
#include "core/card.h"

#define RECENT_OBJECTS 16

static const struct {
    const char *name;
    QhcaLimit limit;
    uint32_t price;
    uint32_t fixed_limit; /* where no property sets one */
} kinds[QHCA_NUM_OBJECT_KINDS] = {
    /* The face names and limits contexts. */
    [QHCA_OBJECT_CONTEXT] = { .price = QHCA_PRICE_CONTEXT },
    [QHCA_OBJECT_PD] = { "PD", QHCA_LIMIT(max_pds), QHCA_PRICE_PD },
    [QHCA_OBJECT_XRCD] = { "XRCD", QHCA_LIMIT(max_xrcds), QHCA_PRICE_XRCD },
    [QHCA_OBJECT_AH] = { "AH", QHCA_LIMIT(max_ahs), QHCA_PRICE_AH },
    /* Space runs out first: a block takes at least 4 KiB. */
    [QHCA_OBJECT_DM] = { "DM", QHCA_LIMIT(dm_kib), QHCA_PRICE_DM },
    [QHCA_OBJECT_MR] = { "MR", QHCA_LIMIT(max_mrs), QHCA_PRICE_MPT },
    [QHCA_OBJECT_MW] = { "MW", QHCA_LIMIT(max_mws), QHCA_PRICE_MPT },
    [QHCA_OBJECT_CQ] = { "CQ", QHCA_LIMIT(max_cqs), QHCA_PRICE_CQ },
    [QHCA_OBJECT_SRQ] = { "SRQ", QHCA_LIMIT(max_srqs), QHCA_PRICE_SRQ },
    [QHCA_OBJECT_QP] = { "QP", QHCA_LIMIT(max_qps), QHCA_PRICE_QP },
    [QHCA_OBJECT_RQ_TABLE] = { "indirection table", QHCA_LIMIT(max_qps),
                               QHCA_PRICE_RQ_TABLE },
    [QHCA_OBJECT_FLOW] = { "flow", .price = QHCA_PRICE_FLOW,
                           .fixed_limit = QHCA_MAX_FLOWS },
};

const char *qhca_kind_name(const QhcaCard *card, QhcaKind kind)
{
    return kind == QHCA_OBJECT_CONTEXT ? card->face->context_noun :
                                         kinds[kind].name;
}

static QhcaLimit limit_of(const QhcaCard *card, QhcaKind kind)
{
    return kind == QHCA_OBJECT_CONTEXT ? card->face->context_limit :
                                         kinds[kind].limit;
}

uint32_t qhca_table_limit(const QhcaCard *card, QhcaKind kind)
{
    if (kinds[kind].fixed_limit) {
        return kinds[kind].fixed_limit;
    }
    return G_STRUCT_MEMBER(uint32_t, &card->config,
                           limit_of(card, kind).offset) +
           (kind == QHCA_OBJECT_CONTEXT ? card->face->own_contexts : 0);
}

uint32_t qhca_table_count(const QhcaCard *card, QhcaKind kind)
{
    return g_hash_table_size(card->tables[kind].objects);
}

void *qhca_table_find(const QhcaCard *card, QhcaKind kind, uint32_t number)
{
    const QhcaTable *table = &card->tables[kind];
    QhcaRecentObject *recent = &table->recent[number % RECENT_OBJECTS];

    if (!recent->object || recent->number != number) {
        recent->number = number;
        recent->object =
            g_hash_table_lookup(table->objects, GUINT_TO_POINTER(number));
    }
    return recent->object;
}

void *qhca_table_first(const QhcaCard *card, QhcaKind kind)
{
    GSequenceIter *first =
        g_sequence_get_begin_iter(card->tables[kind].numbers);

    return qhca_table_find(card, kind, GPOINTER_TO_UINT(g_sequence_get(first)));
}

int qhca_compare_numbers(const void *a, const void *b, void *unused)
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
                              "there is no %s 0x%x", qhca_kind_name(card, kind),
                              number);
        return NULL;
    }
    if (context && card->face->parts_share_context &&
        object->context != context) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_WRONG_OWNER,
                              "%s 0x%x does not belong to %s %u, but to %s %u",
                              qhca_kind_name(card, kind), number,
                              card->face->context_noun, context->object.number,
                              card->face->context_noun,
                              object->context->object.number);
        return NULL;
    }
    return object;
}

void *qhca_table_use(QhcaCard *card, QhcaKind kind, uint32_t number,
                     const QhcaContext *context, QhcaReason *reason)
{
    QhcaObject *object = qhca_table_get(card, kind, number, context, reason);

    qhca_start_using(object);
    return object;
}

/* Regions and windows share one space of keys. */
static bool number_is_free(const QhcaCard *card, QhcaKind kind, uint32_t number)
{
    if (kind == QHCA_OBJECT_MR || kind == QHCA_OBJECT_MW) {
        return !qhca_table_find(card, QHCA_OBJECT_MR, number) &&
               !qhca_table_find(card, QHCA_OBJECT_MW, number);
    }
    return !qhca_table_find(card, kind, number);
}

bool qhca_number_can_be_drawn(const QhcaCard *card, uint32_t number)
{
    return number > QHCA_GSI_QPN && number >= card->face->first_number &&
           number < QHCA_MULTICAST_QPN;
}

/*
 * Contexts get small numbers, and all else numbers that a peer cannot guess.
 * The table is below its limit, so a free number exists.
 */
static uint32_t draw_number(QhcaCard *card, QhcaKind kind)
{
    QhcaTable *table = &card->tables[kind];

    for (;;) {
        uint32_t index = table->next_index++;
        uint32_t number;

        if (kind == QHCA_OBJECT_CONTEXT) {
            number = index % qhca_table_limit(card, kind);
        } else {
            number = qhca_random_permute(&card->random,
                                         QHCA_STREAM_NUMBERS + kind, index);
            if (!qhca_number_can_be_drawn(card, number)) {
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
    uint32_t limit = qhca_table_limit(card, kind);
    uint32_t count = qhca_table_count(card, kind);

    if (kind == QHCA_OBJECT_QP) {
        count -= qhca_table_find(card, kind, QHCA_GSI_QPN) != NULL;
    }
    if (count >= limit) {
        g_autofree char *property = g_strdup(
            kinds[kind].fixed_limit ? "fixed" : limit_of(card, kind).field);

        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "all %u %ss are in use: the limit is %s", limit,
                           qhca_kind_name(card, kind),
                           g_strdelimit(property, "_", '-'));
    }
    return QHCA_OK;
}

void *qhca_object_new(QhcaCard *card, QhcaKind kind, QhcaContext *context,
                      uint32_t number, size_t size, size_t extra,
                      QhcaReason *reason)
{
    size_t price = kinds[kind].price + extra;
    QhcaObject *object;

    *reason = kind == QHCA_OBJECT_QP && number == QHCA_GSI_QPN ?
                  QHCA_OK :
                  qhca_table_check_room(card, kind);
    if (!*reason) {
        *reason = qhca_memory_charge(card, context, price);
    }
    if (*reason) {
        return NULL;
    }
    object = g_malloc0(size + extra);
    object->number =
        number == QHCA_ANY_NUMBER ? draw_number(card, kind) : number;
    object->price = price;
    object->context = context;
    qhca_start_using(context);
    g_hash_table_insert(card->tables[kind].objects,
                        GUINT_TO_POINTER(object->number), object);
    g_sequence_insert_sorted(card->tables[kind].numbers,
                             GUINT_TO_POINTER(object->number),
                             qhca_compare_numbers, NULL);
    return object;
}

QhcaReason qhca_object_move(QhcaCard *card, QhcaObject *object,
                            QhcaContext *context, uint64_t old_bytes,
                            uint64_t new_bytes, bool may_use_reserve)
{
    QhcaReason reason = qhca_memory_exchange(
        card, object->context, object->price + old_bytes, context,
        object->price + new_bytes, may_use_reserve);

    if (reason) {
        return reason;
    }
    object->context->object.users--;
    object->context = context;
    context->object.users++;
    return QHCA_OK;
}

void qhca_object_free(QhcaCard *card, QhcaKind kind, void *object)
{
    QhcaTable *table = &card->tables[kind];
    QhcaObject *header = object;
    void *number = GUINT_TO_POINTER(header->number);

    qhca_stop_using(header->context);
    qhca_memory_refund(card, header->context, header->price);
    table->recent[header->number % RECENT_OBJECTS].object = NULL;
    g_hash_table_remove(table->objects, number);
    g_sequence_remove(
        g_sequence_lookup(table->numbers, number, qhca_compare_numbers, NULL));
    g_free(object);
}

void qhca_tables_init(QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        card->tables[kind].objects = g_hash_table_new(NULL, NULL);
        card->tables[kind].numbers = g_sequence_new(NULL);
        card->tables[kind].recent = g_new0(QhcaRecentObject, RECENT_OBJECTS);
    }
}

void qhca_tables_free(QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        g_hash_table_unref(card->tables[kind].objects);
        g_sequence_free(card->tables[kind].numbers);
        g_free(card->tables[kind].recent);
    }
}

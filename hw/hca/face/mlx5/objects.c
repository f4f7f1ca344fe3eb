/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbered objects that only this face knows. */
#include "face/mlx5/objects.h"

#include "face/mlx5/mlx5.h"

static const struct {
    const char *name;
    uint32_t price; /* as in core/price.h, it must never rise */
    uint32_t first;
    uint32_t limit; /* of UARs, a property */
} kinds[QHCA_MLX5_NUM_KINDS] = {
    [QHCA_MLX5_UAR] = { "UAR", 24, QHCA_MLX5_FIRST_UAR },
    /* Its number has 8 bits, and 0 means none. */
    [QHCA_MLX5_COUNTER_SET] = { "counter set", 64, 1, 255 },
    [QHCA_MLX5_TRANSPORT_DOMAIN] = { "transport domain", 24, 1, 65536 },
    [QHCA_MLX5_TIS] = { "TIS", 32, 1, 1024 },
    /* The contexts of these two pay for them, as for any QP. */
    [QHCA_MLX5_SQ] = { "SQ", 8, 0x1000, 1024 },
    [QHCA_MLX5_RQ] = { "RQ", 8, 0x1800, 1024 },
    [QHCA_MLX5_RQT] = { "RQT", 32, 1, 1024 },
    [QHCA_MLX5_TIR] = { "TIR", 104, 1, 1024 },
    [QHCA_MLX5_FLOW_COUNTER] = { "flow counter", 40, 1, 4096 },
    /* With its SecY, and the cipher of that. */
    [QHCA_MLX5_ENCRYPTION_KEY] = { "encryption key", 4800, 1,
                                   QHCA_MLX5_MAX_ENCRYPTION_KEYS },
    [QHCA_MLX5_MACSEC_SA] = { "MACsec SA", 56, 1,
                              QHCA_MLX5_MAX_ENCRYPTION_KEYS },
    [QHCA_MLX5_REFORMAT] = { "reformat context", 48, 1, 256 },
    [QHCA_MLX5_ASSIGNMENT] = { "modify-header context", 32, 1, 4096 },
    [QHCA_MLX5_FLOW_TABLE] = { "flow table", 48, 1, 256 },
};

uint32_t qhca_mlx5_limit(const QhcaCard *card, QhcaMlx5Kind kind)
{
    return kind == QHCA_MLX5_UAR ? card->config.max_uars : kinds[kind].limit;
}

const char *qhca_mlx5_kind_name(QhcaMlx5Kind kind)
{
    return kinds[kind].name;
}

static GTree *objects_of(const QhcaCard *card, QhcaMlx5Kind kind)
{
    return qhca_mlx5(card)->tables[kind].objects;
}

uint32_t qhca_mlx5_count(const QhcaCard *card, QhcaMlx5Kind kind)
{
    return objects_of(card, kind) ? g_tree_nnodes(objects_of(card, kind)) : 0;
}

void *qhca_mlx5_find(const QhcaCard *card, QhcaMlx5Kind kind, uint32_t number)
{
    GTree *objects = objects_of(card, kind);

    return objects ? g_tree_lookup(objects, GUINT_TO_POINTER(number)) : NULL;
}

void *qhca_mlx5_next(const QhcaCard *card, QhcaMlx5Kind kind,
                     const void *object)
{
    uint32_t number = object ? ((const QhcaObject *)object)->number : 0;
    GTree *objects = objects_of(card, kind);
    GTreeNode *node =
        objects ? g_tree_upper_bound(objects, GUINT_TO_POINTER(number)) : NULL;

    return node ? g_tree_node_value(node) : NULL;
}

void *qhca_mlx5_lookup(QhcaCard *card, QhcaMlx5Kind kind, uint32_t number,
                       QhcaReason *reason)
{
    void *object = qhca_mlx5_find(card, kind, number);

    if (!object) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                              "there is no %s 0x%x", kinds[kind].name, number);
    }
    return object;
}

void *qhca_mlx5_use(QhcaCard *card, QhcaMlx5Kind kind, uint32_t number,
                    QhcaReason *reason)
{
    QhcaObject *object = qhca_mlx5_lookup(card, kind, number, reason);

    qhca_start_using(object);
    return object;
}

void *qhca_mlx5_lookup_unused(QhcaCard *card, QhcaMlx5Kind kind,
                              uint32_t number, QhcaReason *reason)
{
    QhcaObject *object = qhca_mlx5_lookup(card, kind, number, reason);

    if (object && object->users) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                              "%s 0x%x still has %u users", kinds[kind].name,
                              number, object->users);
        return NULL;
    }
    return object;
}

/* In rotation, so that a number comes back late. The table has room. */
static uint32_t draw_number(QhcaCard *card, QhcaMlx5Kind kind)
{
    QhcaMlx5Table *table = &qhca_mlx5(card)->tables[kind];
    uint32_t number;

    do {
        number = kinds[kind].first + table->next_index;
        table->next_index =
            (table->next_index + 1) % qhca_mlx5_limit(card, kind);
    } while (qhca_mlx5_find(card, kind, number));
    return number;
}

bool qhca_mlx5_number_is_free(const QhcaCard *card, QhcaMlx5Kind kind,
                              uint32_t number)
{
    return number - kinds[kind].first < qhca_mlx5_limit(card, kind) &&
           !qhca_mlx5_find(card, kind, number);
}

void *qhca_mlx5_new_at(QhcaCard *card, QhcaMlx5Kind kind, uint32_t number,
                       size_t size, size_t extra, QhcaReason *reason)
{
    uint32_t price = kinds[kind].price + extra;
    QhcaMlx5Table *table = &qhca_mlx5(card)->tables[kind];
    QhcaObject *object;

    if (qhca_mlx5_count(card, kind) >= qhca_mlx5_limit(card, kind)) {
        *reason = qhca_refuse(
            card, QHCA_REASON_CMD_OBJECT_LIMIT, "all %u %ss are in use%s",
            qhca_mlx5_limit(card, kind), kinds[kind].name,
            kind == QHCA_MLX5_UAR ? ": the limit is max-uars" : "");
        return NULL;
    }
    *reason = qhca_memory_charge(card, NULL, price);
    if (*reason) {
        return NULL;
    }
    if (!table->objects) {
        table->objects =
            g_tree_new_full(qhca_compare_numbers, NULL, NULL, g_free);
    }
    object = g_malloc0(size + extra);
    object->number =
        number == QHCA_ANY_NUMBER ? draw_number(card, kind) : number;
    object->price = price;
    g_tree_insert(table->objects, GUINT_TO_POINTER(object->number), object);
    return object;
}

void *qhca_mlx5_new(QhcaCard *card, QhcaMlx5Kind kind, size_t size,
                    QhcaReason *reason)
{
    return qhca_mlx5_new_at(card, kind, QHCA_ANY_NUMBER, size, 0, reason);
}

void qhca_mlx5_free(QhcaCard *card, QhcaMlx5Kind kind, void *object)
{
    const QhcaObject *header = object;

    qhca_memory_refund(card, NULL, header->price);
    g_tree_remove(objects_of(card, kind), GUINT_TO_POINTER(header->number));
}

bool qhca_mlx5_clear(QhcaCard *card, QhcaMlx5Kind kind,
                     void (*release)(QhcaCard *card, void *object),
                     int64_t *budget)
{
    void *object;

    while ((object = qhca_mlx5_next(card, kind, NULL)) && *budget > 0) {
        uint64_t before = card->memory_used;

        if (release) {
            release(card, object);
        }
        qhca_mlx5_free(card, kind, object);
        *budget -=
            1 + (int64_t)((before - card->memory_used) >> QHCA_MIN_PAGE_SHIFT);
    }
    return !object;
}

void qhca_mlx5_free_all(QhcaCard *card)
{
    for (QhcaMlx5Kind kind = 0; kind < QHCA_MLX5_NUM_KINDS; kind++) {
        QhcaMlx5Table *table = &qhca_mlx5(card)->tables[kind];

        while (qhca_mlx5_count(card, kind)) {
            qhca_mlx5_free(card, kind, qhca_mlx5_next(card, kind, NULL));
        }
        g_clear_pointer(&table->objects, g_tree_unref);
        table->next_index = 0;
    }
}

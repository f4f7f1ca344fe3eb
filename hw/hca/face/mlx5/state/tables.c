/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables of the objects that only this face knows. */
#include "face/mlx5/eth/queue.h"
#include "face/mlx5/state/state.h"

void *qhca_mlx5_code_object(QhcaCodec *c, QhcaMlx5Kind kind, uint32_t number,
                            void *object, size_t bytes)
{
    QhcaReason reason = QHCA_OK;

    if (qhca_codec_builds(c)) {
        object = qhca_mlx5_new_at(c->card, kind, number, bytes, 0, &reason);
    }
    return qhca_codec_accept(c, reason) ? object : NULL;
}

void *qhca_mlx5_code_name(QhcaCodec *c, QhcaMlx5Kind kind, void *object)
{
    uint32_t number = object ? ((QhcaObject *)object)->number : 0;
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &number);
    if (qhca_codec_builds(c)) {
        object = qhca_mlx5_lookup(c->card, kind, number, &reason);
    }
    return qhca_codec_accept(c, reason) ? object : NULL;
}

void *qhca_mlx5_code_use(QhcaCodec *c, QhcaMlx5Kind kind, void *object)
{
    return qhca_codec_count_user(c, qhca_mlx5_code_name(c, kind, object));
}

void *qhca_mlx5_code_optional(QhcaCodec *c, QhcaMlx5Kind kind, void *object)
{
    return qhca_codec_present(c, object) ? qhca_mlx5_code_use(c, kind, object) :
                                           NULL;
}

static bool is_queue_of_process(QhcaMlx5Kind kind, const void *object)
{
    const QhcaQp *qp = object;

    return (kind == QHCA_MLX5_SQ || kind == QHCA_MLX5_RQ) && qp->pd &&
           !qhca_mlx5_is_kernel_pd(qp->pd);
}

static void list_objects(const QhcaCard *card, QhcaMlx5Kind kind,
                         bool of_process, GPtrArray *list)
{
    void *object = NULL;

    while ((object = qhca_mlx5_next(card, kind, object))) {
        if (is_queue_of_process(kind, object) == of_process) {
            g_ptr_array_add(list, object);
        }
    }
}

void qhca_mlx5_code_table(QhcaCodec *c, QhcaMlx5Kind kind,
                          QhcaObjectCoder *coder)
{
    QhcaMlx5Table *table = &qhca_mlx5(c->card)->tables[kind];
    uint32_t limit = qhca_mlx5_limit(c->card, kind);
    g_autoptr(GPtrArray) objects = g_ptr_array_new();
    uint32_t count;

    /* Processes get queues only from a table that is at most half full. */
    list_objects(c->card, kind, true, objects);
    list_objects(c->card, kind, false, objects);
    qhca_codec_enter(c, "table of the face", kind);
    table->next_index = qhca_codec_count(c, table->next_index, limit - 1);
    count = qhca_codec_count(c, objects->len, limit);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        QhcaObject *object = c->loading ? NULL : objects->pdata[i];
        uint32_t number = object ? object->number : 0;

        qhca_codec_u32(c, &number);
        qhca_codec_enter(c, qhca_mlx5_kind_name(kind), number);
        if (qhca_codec_require(c,
                               qhca_mlx5_number_is_free(c->card, kind, number),
                               "its number is impossible, or taken")) {
            coder(c, number, object);
        }
    }
}

static void code_uar(QhcaCodec *c, uint32_t number, void *object)
{
    qhca_mlx5_code_object(c, QHCA_MLX5_UAR, number, object, sizeof(QhcaObject));
}

static void code_counter_set(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaCounterSet *set = qhca_mlx5_code_object(c, QHCA_MLX5_COUNTER_SET,
                                                number, object, sizeof(*set));
    /* A later version may have more of them. */
    uint32_t count = qhca_codec_count(c, QHCA_NUM_TALLIES, QHCA_NUM_TALLIES);

    for (uint32_t i = 0; set && i < count; i++) {
        qhca_codec_u32(c, &set->counts[i]);
    }
}

static void code_transport_domain(QhcaCodec *c, uint32_t number, void *object)
{
    qhca_mlx5_code_object(c, QHCA_MLX5_TRANSPORT_DOMAIN, number, object,
                          sizeof(QhcaObject));
}

void qhca_mlx5_code_plain_tables(QhcaCodec *c)
{
    qhca_mlx5_code_table(c, QHCA_MLX5_UAR, code_uar);
    qhca_mlx5_code_table(c, QHCA_MLX5_COUNTER_SET, code_counter_set);
    qhca_mlx5_code_table(c, QHCA_MLX5_TRANSPORT_DOMAIN, code_transport_domain);
}

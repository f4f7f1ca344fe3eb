/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables, in the order of their kinds: none refers to a later one. */
#include "memory/mpt.h"
#include "state/codec.h"

void *qhca_codec_name(QhcaCodec *c, QhcaKind kind, void *object,
                      const QhcaContext *context)
{
    uint32_t number = object ? ((QhcaObject *)object)->number : 0;
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &number);
    if (qhca_codec_builds(c)) {
        object = qhca_table_get(c->card, kind, number, context, &reason);
    }
    return qhca_codec_accept(c, reason) ? object : NULL;
}

void *qhca_codec_count_user(QhcaCodec *c, void *object)
{
    if (c->loading) {
        qhca_start_using(object);
    }
    return object;
}

void *qhca_codec_use(QhcaCodec *c, QhcaKind kind, void *object,
                     const QhcaContext *context)
{
    return qhca_codec_count_user(c, qhca_codec_name(c, kind, object, context));
}

void *qhca_codec_object(QhcaCodec *c, QhcaKind kind, QhcaContext *context,
                        uint32_t number, void *object, size_t bytes)
{
    QhcaReason reason = QHCA_OK;

    if (qhca_codec_builds(c)) {
        object =
            qhca_object_new(c->card, kind, context, number, bytes, 0, &reason);
    }
    return qhca_codec_accept(c, reason) ? object : NULL;
}

void qhca_codec_reason(QhcaCodec *c, uint16_t *reason)
{
    qhca_codec_u16(c, reason);
    qhca_codec_require(c, !*reason || qhca_reason_name(*reason),
                       "a reason is unknown");
}

static void code_context(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaContext *context = qhca_codec_object(c, QHCA_OBJECT_CONTEXT, NULL,
                                             number, object, sizeof(*context));

    if (context) {
        qhca_codec_bool(c, &context->kernel);
    }
}

static void code_pd(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaPd *pd = object;
    QhcaContext *context = qhca_codec_name(
        c, QHCA_OBJECT_CONTEXT, pd ? pd->object.context : NULL, NULL);

    qhca_codec_object(c, QHCA_OBJECT_PD, context, number, pd, sizeof(*pd));
}

static void code_xrcd(QhcaCodec *c, uint32_t number, void *object)
{
    qhca_codec_object(c, QHCA_OBJECT_XRCD, NULL, number, object,
                      sizeof(QhcaXrcd));
}

static QhcaObjectCoder *const coders[QHCA_NUM_OBJECT_KINDS] = {
    [QHCA_OBJECT_CONTEXT] = code_context,
    [QHCA_OBJECT_PD] = code_pd,
    [QHCA_OBJECT_XRCD] = code_xrcd,
    [QHCA_OBJECT_AH] = qhca_codec_ah,
    [QHCA_OBJECT_DM] = qhca_codec_dm,
    [QHCA_OBJECT_MR] = qhca_codec_mr,
    [QHCA_OBJECT_MW] = qhca_codec_mw,
    [QHCA_OBJECT_CQ] = qhca_codec_cq,
    [QHCA_OBJECT_SRQ] = qhca_codec_srq,
    [QHCA_OBJECT_QP] = qhca_codec_qp,
    [QHCA_OBJECT_RQ_TABLE] = qhca_codec_rq_table,
    [QHCA_OBJECT_FLOW] = qhca_codec_flow,
};

static bool number_is_possible(const QhcaCard *card, QhcaKind kind,
                               uint32_t number)
{
    switch (kind) {
    case QHCA_OBJECT_CONTEXT:
        return number < qhca_table_limit(card, kind);
    case QHCA_OBJECT_DM:
        return number < qhca_dm_size(&card->config);
    case QHCA_OBJECT_QP:
        return number == QHCA_GSI_QPN || qhca_number_can_be_drawn(card, number);
    default:
        return qhca_number_can_be_drawn(card, number);
    }
}

static void code_table(QhcaCodec *c, QhcaKind kind)
{
    g_autoptr(GPtrArray) objects = qhca_table_list(c->card, kind);
    uint32_t lowest = 0;
    uint32_t count;

    qhca_codec_enter(c, "table", kind);
    qhca_codec_u32(c, &c->card->tables[kind].next_index);
    count = qhca_codec_count(c, objects->len, QHCA_NUMBER_MASK);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        QhcaObject *object = c->loading ? NULL : objects->pdata[i];
        uint32_t number = object ? object->number : 0;

        qhca_codec_u32(c, &number);
        qhca_codec_enter(c, qhca_kind_name(c->card, kind), number);
        if (qhca_codec_require(c,
                               number >= lowest &&
                                   number_is_possible(c->card, kind, number),
                               "its number is impossible, or out of order")) {
            coders[kind](c, number, object);
        }
        lowest = number + 1;
    }
}

void qhca_codec_tables(QhcaCodec *c)
{
    int kinds = c->version >= 3 ? QHCA_NUM_OBJECT_KINDS : QHCA_OBJECT_QP + 1;

    for (int kind = 0; kind < kinds; kind++) {
        code_table(c, kind);
    }
}

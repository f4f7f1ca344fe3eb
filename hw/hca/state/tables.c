/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables, in the order of their kinds: none refers to a later one. */
#include "state/codec.h"
#include "table/mpt.h"

void *qhca_code_name(QhcaCodec *c, QhcaKind kind, void *object,
                     const QhcaUar *owner)
{
    uint32_t number = object ? ((QhcaObject *)object)->number : 0;
    QhcaReason reason = QHCA_OK;

    qhca_code_u32(c, &number);
    if (qhca_code_builds(c)) {
        object = qhca_table_get(c->card, kind, number, owner, &reason);
    }
    return qhca_code_accept(c, reason) ? object : NULL;
}

void *qhca_code_use(QhcaCodec *c, QhcaKind kind, void *object,
                    const QhcaUar *owner)
{
    QhcaObject *used = qhca_code_name(c, kind, object, owner);

    if (used && c->loading) {
        used->users++;
    }
    return used;
}

void *qhca_code_object(QhcaCodec *c, QhcaKind kind, QhcaUar *owner,
                       uint32_t number, void *object, size_t bytes)
{
    QhcaReason reason = QHCA_OK;

    if (qhca_code_builds(c)) {
        object = qhca_object_new(c->card, kind, owner, number, bytes, &reason);
    }
    return qhca_code_accept(c, reason) ? object : NULL;
}

void qhca_code_reason(QhcaCodec *c, uint16_t *reason)
{
    qhca_code_u16(c, reason);
    qhca_code_require(c, !*reason || qhca_reason_name(*reason),
                      "a reason is unknown");
}

static void code_uar(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaUar *uar = qhca_code_object(c, QHCA_OBJECT_UAR, NULL, number, object,
                                    sizeof(*uar));

    if (uar) {
        qhca_code_bool(c, &uar->kernel);
    }
}

static void code_pd(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaPd *pd = object;
    QhcaUar *uar =
        qhca_code_name(c, QHCA_OBJECT_UAR, pd ? pd->object.owner : NULL, NULL);

    qhca_code_object(c, QHCA_OBJECT_PD, uar, number, pd, sizeof(*pd));
}

static void code_xrcd(QhcaCodec *c, uint32_t number, void *object)
{
    qhca_code_object(c, QHCA_OBJECT_XRCD, NULL, number, object,
                     sizeof(QhcaXrcd));
}

static QhcaObjectCoder *const coders[QHCA_NUM_OBJECT_KINDS] = {
    [QHCA_OBJECT_UAR] = code_uar,      [QHCA_OBJECT_PD] = code_pd,
    [QHCA_OBJECT_XRCD] = code_xrcd,    [QHCA_OBJECT_AH] = qhca_code_ah,
    [QHCA_OBJECT_DM] = qhca_code_dm,   [QHCA_OBJECT_MR] = qhca_code_mr,
    [QHCA_OBJECT_MW] = qhca_code_mw,   [QHCA_OBJECT_CQ] = qhca_code_cq,
    [QHCA_OBJECT_SRQ] = qhca_code_srq, [QHCA_OBJECT_QP] = qhca_code_qp,
};

static bool number_is_possible(const QhcaCard *card, QhcaKind kind,
                               uint32_t number)
{
    switch (kind) {
    case QHCA_OBJECT_UAR:
        return number < card->config.max_uars;
    case QHCA_OBJECT_DM:
        return number < qhca_dm_size(card);
    case QHCA_OBJECT_QP:
        return number >= QHCA_GSI_QPN && number < QHCA_MULTICAST_QPN;
    default:
        return number > QHCA_GSI_QPN && number < QHCA_MULTICAST_QPN;
    }
}

static void code_table(QhcaCodec *c, QhcaKind kind)
{
    g_autoptr(GPtrArray) objects = qhca_table_list(c->card, kind);
    uint32_t lowest = 0;
    uint32_t count;

    qhca_code_enter(c, "table", kind);
    qhca_code_u32(c, &c->card->tables[kind].next_index);
    count = qhca_code_count(c, objects->len, QHCA_NUMBER_MASK);
    for (uint32_t i = 0; i < count && qhca_code_ok(c); i++) {
        QhcaObject *object = c->loading ? NULL : objects->pdata[i];
        uint32_t number = object ? object->number : 0;

        qhca_code_u32(c, &number);
        qhca_code_enter(c, qhca_kind_name(kind), number);
        if (qhca_code_require(c,
                              number >= lowest &&
                                  number_is_possible(c->card, kind, number),
                              "its number is impossible, or out of order")) {
            coders[kind](c, number, object);
        }
        lowest = number + 1;
    }
}

void qhca_code_tables(QhcaCodec *c)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        code_table(c, kind);
    }
}

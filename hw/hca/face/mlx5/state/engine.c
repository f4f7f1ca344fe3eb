/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What this face adds to the engine's objects, and what it rules out. The
 * engine loads all that it can do itself, but the face has no operations or
 * events for the part that its commands cannot ask for.
 */
#include "face/mlx5/operations.h"
#include "face/mlx5/state/state.h"
#include "face/mlx5/wqe.h"
#include "memory/mpt.h"

static uint32_t possible_events(void)
{
    return qhca_mlx5_events_in(UINT64_MAX) | 1U << QHCA_EVENT_COMPLETION;
}

static void code_eq(QhcaCodec *c, QhcaEq *eq)
{
    uint32_t wanted = ~eq->ignored;

    qhca_codec_u8(c, &eq->vector);
    qhca_codec_u32(c, &wanted);
    eq->ignored = ~wanted;
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_eq_check_vector(c->card, eq->vector));
    }
    qhca_codec_require(c, !(wanted & ~possible_events()),
                       "it takes events that this face lacks");
    qhca_codec_require(c, wanted & 1U << QHCA_EVENT_COMPLETION,
                       "it takes no completion events");
}

static void check_absent(QhcaCodec *c, void *object)
{
    qhca_codec_require(c, false, "this face has no such objects");
}

static void code_xrcd(QhcaCodec *c, void *object)
{
    QhcaXrcd *xrcd = object;

    if (qhca_codec_present(c, xrcd->targets)) {
        xrcd->targets =
            qhca_codec_name(c, QHCA_OBJECT_CONTEXT, xrcd->targets, NULL);
    }
}

/* Freeing a domain destroys its context too. */
static void check_domains(QhcaCodec *c)
{
    g_autoptr(GPtrArray) pds = qhca_table_list(c->card, QHCA_OBJECT_PD);
    g_autoptr(GPtrArray) xrcds = qhca_table_list(c->card, QHCA_OBJECT_XRCD);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);

    g_hash_table_add(taken, qhca_mlx5(c->card)->common);
    for (unsigned i = 0; i < pds->len; i++) {
        const QhcaObject *pd = pds->pdata[i];

        qhca_codec_enter(c, "PD", pd->number);
        qhca_codec_require(c, g_hash_table_add(taken, pd->context),
                           "its context is not its own");
    }
    for (unsigned i = 0; i < xrcds->len; i++) {
        const QhcaXrcd *xrcd = xrcds->pdata[i];

        qhca_codec_enter(c, "XRCD", xrcd->object.number);
        qhca_codec_require(
            c, !xrcd->targets || g_hash_table_add(taken, xrcd->targets),
            "its targets' context is not their own");
    }
}

static void check_region(QhcaCodec *c, void *object)
{
    const QhcaMpt *mpt = object;

    qhca_codec_require(
        c,
        mpt->kind == QHCA_MR_PAGES || mpt->kind == QHCA_MR_PHYSICAL ||
            mpt->kind == QHCA_MR_DEVICE || qhca_kind_is_changeable(mpt->kind),
        "this face has no regions of its kind");
    qhca_codec_require(
        c, mpt->kind != QHCA_MR_PHYSICAL || qhca_mlx5_is_kernel_pd(mpt->pd),
        "it gives physical memory to a process");
}

static void check_block(QhcaCodec *c, void *object)
{
    const QhcaDm *dm = object;

    qhca_codec_require(c,
                       dm->object.number + dm->extent <= QHCA_MLX5_MAX_DM_BYTES,
                       "it lies beyond this face's device memory");
}

static void restore_cq(QhcaCodec *c, void *object)
{
    QhcaCq *cq = object;

    cq->untracked = cq->ignores_overrun;
}

static bool posts_without_ring(const QhcaWorkQueue *work)
{
    return work->posted && !qhca_mlx5_ring(work->ring)->pages.count;
}

void qhca_mlx5_check_saved_work(QhcaCodec *c, const QhcaQp *qp)
{
    qhca_codec_require(c, !qp->signal_all, "this face cannot signal all WQEs");
    qhca_codec_require(
        c, !posts_without_ring(&qp->sq.work) && !posts_without_ring(&qp->rq),
        "work is posted to a queue that it lacks");
    for (uint32_t i = qp->sq.completed; i != qp->sq.work.fetched; i++) {
        qhca_codec_require(
            c, qhca_mlx5_has_opcode(qhca_sq_wqe(&qp->sq, i)->opcode),
            "it holds a WQE that this face lacks");
    }
}

static void code_qp(QhcaCodec *c, void *object)
{
    QhcaQp *qp = object;

    qhca_codec_bool(c, &qp->skips_own_multicast);
    qp->counter_set =
        qhca_mlx5_code_optional(c, QHCA_MLX5_COUNTER_SET, qp->counter_set);
    qhca_codec_require(c, qp->state != QHCA_QPS_SQD,
                       "this face has no state SQD");
    qhca_codec_require(c, !qhca_qp_is_raw(qp),
                       "this face's raw packet QPs are SQs and RQs");
    qhca_codec_events(c, &qp->paging_events, QHCA_EVENT_REQUESTER_PAGE_FAULT,
                      QHCA_EVENT_RESPONDER_PAGE_FAULT);
    qhca_codec_require(
        c,
        !(qp->events.pending & (~possible_events() | QHCA_MLX5_PAGING_EVENTS)),
        "it has events that this face lacks");
    qhca_mlx5_check_saved_work(c, qp);
}

static void visit(QhcaCodec *c, QhcaKind kind,
                  void (*visitor)(QhcaCodec *c, void *object))
{
    g_autoptr(GPtrArray) objects = qhca_table_list(c->card, kind);

    for (unsigned i = 0; i < objects->len && qhca_codec_ok(c); i++) {
        QhcaObject *object = objects->pdata[i];

        qhca_codec_enter(c, qhca_kind_name(c->card, kind), object->number);
        visitor(c, object);
    }
}

static void check_loaded(QhcaCodec *c)
{
    check_domains(c);
    visit(c, QHCA_OBJECT_FLOW, check_absent);
    visit(c, QHCA_OBJECT_AH, check_absent);
    visit(c, QHCA_OBJECT_DM, check_block);
    visit(c, QHCA_OBJECT_MR, check_region);
}

void qhca_mlx5_code_engine(QhcaCodec *c)
{
    QhcaMlx5Card *mlx5 = qhca_mlx5(c->card);

    qhca_codec_enter(c, "function", 0);
    if (qhca_codec_present(c, mlx5->common)) {
        mlx5->common =
            qhca_codec_name(c, QHCA_OBJECT_CONTEXT, mlx5->common, NULL);
    }
    for (unsigned i = 0; i < QHCA_MLX5_NUM_EQS; i++) {
        if (c->card->eqs[i].ring) {
            qhca_codec_enter(c, "EQ", i);
            code_eq(c, &c->card->eqs[i]);
        }
    }
    visit(c, QHCA_OBJECT_XRCD, code_xrcd);
    visit(c, QHCA_OBJECT_QP, code_qp);
    if (qhca_codec_builds(c)) {
        visit(c, QHCA_OBJECT_CQ, restore_cq);
        check_loaded(c);
    }
}

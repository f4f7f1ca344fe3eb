/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The EQs of the mlx5 face, and the events of its QPs and its port. */
#include "bus/eq.h"
#include "mlx5-fixture.h"

#define LAST_VECTOR 16

/* A QP whose send CQ reports to this EQ. */
static DrvQp *qp_on(End *end, MlxEq *eq)
{
    DrvQp *qp;

    end->drv->mlx->completions = eq;
    qp = mlx_qp_new(end->pd, (DrvQpInit){ 0 });
    mlx_restart_looped(qp);
    return qp;
}

static void raise_event(DrvQp *qp)
{
    mlx_cq_arm(qp->send_cq, QHCA_ARM_ANY);
    mlx_post_nops(qp, 1, 1);
    DRV_EXPECT(qp->send_cq, 1, SUCCESS);
}

static void test_creation(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    Drv *drv = p->a.drv;
    MlxEq eq;
    DrvCq cq;
    MlxCmd *cmd = mlx_cq_prepare(p->a.pd, 1, 6, &cq);

    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), c_eqn_or_apu_element, 31,
                        CMD_NO_SUCH_OBJECT);
    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), c_eqn_or_apu_element, 32,
                        CMD_BAD_PARAMETER);
    DRV_REFUSED(MLX_ON(drv, DESTROY_EQ, 31), CMD_NO_SUCH_OBJECT);
    DRV_REFUSED(MLX_ON(drv, DESTROY_EQ, 255), CMD_BAD_PARAMETER);
    /* Each kind of event has only one EQ. */
    DRV_REFUSED(mlx_run(mlx_eq_prepare(drv, 1U << MLX5_EVENT_TYPE_CMD, 0, &eq)),
                CMD_OBJECT_BUSY);
    DRV_REFUSED(
        mlx_run(mlx_eq_prepare(drv, 1U << MLX5_EVENT_TYPE_CQ_ERROR, 0, &eq)),
        CMD_OBJECT_BUSY);
}

static void test_vectors(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = qp_on(&p->a, mlx_eq_new(p->a.drv, 0, LAST_VECTOR));
    MlxEq eq;

    DRV_REFUSED(mlx_run(mlx_eq_prepare(p->a.drv, 0, LAST_VECTOR + 1, &eq)),
                CMD_BAD_PARAMETER);
    raise_event(qp);
    g_assert_cmpuint(p->a.host->interrupts[LAST_VECTOR], ==, 1);
    g_assert_cmpuint(p->a.host->interrupts[MLX_COMPLETION_VECTOR], ==, 0);
    MLX_EXPECT_EVENT(p->a.drv, COMP, qp->send_cq->number);

    add_fault(p->a.host, "lose-interrupt,vector=16");
    raise_event(qp);
    g_assert_cmpuint(p->a.host->interrupts[LAST_VECTOR], ==, 1);
    MLX_EXPECT_EVENT(p->a.drv, COMP, qp->send_cq->number);
}

static void test_arming(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    const uint64_t *interrupts = &p->a.host->interrupts[MLX_COMPLETION_VECTOR];
    MlxEq *eq = p->a.drv->mlx->completions;
    uint8_t eqe[MLX_ENTRY_BYTES];

    raise_event(p->a.qp);
    raise_event(p->b.qp);
    g_assert_cmpuint(*interrupts, ==, 1);
    g_assert_true(mlx_ring_pop(&eq->ring, eqe));
    mlx_eq_update(eq, false);
    g_assert_cmpuint(*interrupts, ==, 1);
    /* A handler that leaves events behind must be called again. */
    mlx_eq_update(eq, true);
    g_assert_cmpuint(*interrupts, ==, 2);
    MLX_EXPECT_EVENT(p->a.drv, COMP, p->b.qp->send_cq->number);
    g_assert_cmpuint(*interrupts, ==, 2);

    eq->ring.index++;
    EXPECT_REFUSAL(p->a.host, BAD_CONSUMER_INDEX, mlx_eq_update(eq, true));
}

/* Over several laps, and the end of the doorbell's 24 bits. */
static void test_full_queue_loses_nothing(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qps[5];
    MlxEq *eq;

    p->a.drv->log_eq_entries = 1;
    eq = mlx_eq_new(p->a.drv, 0, MLX_COMPLETION_VECTOR);
    eq->ring.index = (1U << 24) - 4;
    p->a.host->card->eqs[eq->number].producer = eq->ring.index;
    p->a.host->card->eqs[eq->number].consumer = eq->ring.index;
    for (size_t i = 0; i < G_N_ELEMENTS(qps); i++) {
        qps[i] = qp_on(&p->a, eq);
        raise_event(qps[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(qps); i++) {
        MLX_EXPECT_EVENT(p->a.drv, COMP, qps[i]->send_cq->number);
    }
    MLX_EXPECT_NO_EVENT(eq);
    g_assert_cmpuint(SIM_REFUSALS(p->a.host, BAD_CONSUMER_INDEX), ==, 0);
}

static void test_queue_without_ram(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    MlxEq eq;
    MlxCmd *cmd = mlx_eq_prepare(p->a.drv, 0, MLX_COMPLETION_VECTOR, &eq);

    MLX5_SET64(create_eq_in, cmd->in, pas, SIM_NO_RAM);
    eq.number = mlx_make(cmd);
    raise_event(qp_on(&p->a, &eq));
    EXPECT_IN_TABLE(p->a.host, "card", "\"state\":\"fatal\"");
}

static void check_port_event(Drv *drv, unsigned subtype)
{
    uint8_t eqe[MLX_ENTRY_BYTES];

    g_assert_true(mlx_poll_event(drv->mlx->events, eqe));
    EXPECT_FIELD(eqe, eqe, type, MLX5_EVENT_TYPE_PORT_CHANGE);
    EXPECT_FIELD(eqe, eqe, sub_type, subtype);
    EXPECT_FIELD(eqe_port_state, MLX5_AT(eqe, eqe, data), port, 1 << 4);
}

static void test_port(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();

    qhca_set_link(p->a.host->card, false);
    check_port_event(p->a.drv, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    qhca_set_link(p->a.host->card, true);
    check_port_event(p->a.drv, MLX5_PORT_CHANGE_SUBTYPE_ACTIVE);
    MLX_EXPECT_NO_EVENT(p->a.drv->mlx->events);
}

static void test_mask(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    Mlx *mlx = p->a.drv->mlx;

    DRV_OK(MLX_ON(p->a.drv, DESTROY_EQ, mlx->events->number));
    mlx->events = mlx_eq_new(p->a.drv, 1U << MLX5_EVENT_TYPE_WQ_ACCESS_ERROR,
                             MLX_CONTROL_VECTOR);
    qhca_set_link(p->a.host->card, false);
    MLX_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, MR_BYTES),
             .sge = drv_sge(p->a.mr, 0, 1));
    MLX_EXPECT_EVENT(p->a.drv, WQ_ACCESS_ERROR, p->b.qp->number);
    MLX_EXPECT_NO_EVENT(mlx->events);
}

static void test_established(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvQp *a = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    DrvQp *b = mlx_qp_new(p->b.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 1, a->number);

    mlx_qp_start(a, drv_attr_to(attr, 2, b->number));
    DRV_OK(mlx_run(mlx_modify_cmd(b, MLX5_CMD_OP_RST2INIT_QP, attr)));
    DRV_OK(mlx_run(mlx_modify_cmd(b, MLX5_CMD_OP_INIT2RTR_QP, attr)));
    MLX_POST(a, WRITE, .id = 1);
    MLX_EXPECT_EVENT(p->b.drv, COMM_EST, b->number);
    MLX_POST(a, WRITE, .id = 2);
    MLX_EXPECT_NO_EVENT(p->b.drv->mlx->events);
}

static void test_invalid_request(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    MLX_POST(p->a.qp, FETCH_ADD, .id = 1, .remote = drv_remote(p->b.mr, 4),
             .sge = drv_sge(p->a.mr, 0, 8));
    DRV_EXPECT(p->a.qp->send_cq, 1, REM_INV_REQ_ERR);
    MLX_EXPECT_EVENT(p->b.drv, WQ_INVAL_REQ_ERROR, p->b.qp->number);
}

static void test_ring_without_ram(void)
{
    for (unsigned record = 0; record < 2; record++) {
        g_autoptr(Pair) p = mlx_neighbours_new();
        DrvQp qp;
        MlxCmd *cmd =
            mlx_qp_prepare(p->a.pd, (DrvQpInit){ .log_entries = 1 }, &qp);

        qhca_put_be64(record ? MLX5_AT(qpc, QPC(cmd), dbr_addr) :
                               MLX5_AT(create_qp_in, cmd->in, pas),
                      SIM_NO_RAM);
        qp.number = mlx_make(cmd);
        mlx_restart_looped(&qp);
        mlx_post_nops(&qp, 1, 1);
        MLX_EXPECT_EVENT(p->a.drv, WQ_CATAS_ERROR, qp.number);
        EXPECT_MLX_STATE(&qp, QHCA_QPS_ERR);
        pair_check_works(p);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-events/creation", test_creation);
    g_test_add_func("/mlx5-events/vectors", test_vectors);
    g_test_add_func("/mlx5-events/arming", test_arming);
    g_test_add_func("/mlx5-events/full-queue-loses-nothing",
                    test_full_queue_loses_nothing);
    g_test_add_func("/mlx5-events/queue-without-ram", test_queue_without_ram);
    g_test_add_func("/mlx5-events/port", test_port);
    g_test_add_func("/mlx5-events/mask", test_mask);
    g_test_add_func("/mlx5-events/established", test_established);
    g_test_add_func("/mlx5-events/invalid-request", test_invalid_request);
    g_test_add_func("/mlx5-events/ring-without-ram", test_ring_without_ram);
    return g_test_run();
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each kind of injected fault, as a driver of the mlx5 face sees it. */
#include "fault.h"
#include "mlx5-fixture.h"
#include "mlx5-nic.h"

#define MESSAGE_BYTES (8 * MTU)

static void add_fault_for(SimHost *host, const char *start, uint32_t object)
{
    g_autofree char *spec = g_strdup_printf("%s=0x%x", start, object);

    add_fault(host, spec);
}

static void post_write(Pair *p, uint64_t id)
{
    MLX_POST(p->a.qp, WRITE, .id = id, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MESSAGE_BYTES));
}

static void test_on_the_wire(void)
{
    /* What the peer makes of it. */
    static const struct {
        const char *spec;
        enum qhca_reason reason;
    } rows[] = {
        { "drop,nth=2", QHCA_REASON_OUT_OF_SEQUENCE },
        { "duplicate,nth=2", QHCA_REASON_DUPLICATE_REQUEST },
        { "corrupt,nth=2", QHCA_REASON_BAD_ICRC },
        { "delay,ms=1,nth=2", QHCA_REASON_OUT_OF_SEQUENCE },
        { "reorder,nth=2", QHCA_REASON_OUT_OF_SEQUENCE },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

        g_test_message("%s", rows[i].spec);
        add_fault(p->a.host, rows[i].spec);
        post_write(p, 1);
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
        DRV_EXPECT_BYTES(p->b.mr->buf, 0, MESSAGE_BYTES, PATTERN);
        g_assert_cmpuint(qhca_reason_count(p->b.host->card, rows[i].reason), >,
                         0);
    }
}

static void test_mark(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault(p->a.host, "mark,nth=1");
    pair_check_works(p);
    g_assert_cmpuint(SIM_COUNTER(p->a.host, RP_CNP_HANDLED), ==, 1);
}

static void test_rate(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    /* A packet takes a millisecond. */
    add_fault(p->a.host, "rate,mbps=8");
    post_write(p, 1);
    sim_advance(p->sim, 4 * DRV_MS);
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
}

static void test_names_are_the_faces(void)
{
    static const char *const rows[][2] = {
        { "fail-command,command=create-mkey", NULL },
        { "fail-command,command=2err-qp", NULL },
        { "hang-command,command=query-hca-cap", NULL },
        { "lose-interrupt,vector=16", NULL },
        { "fail-command,command=modify-qp", "*'modify-qp'*init2rtr-qp*" },
        { "lose-interrupt,vector=17", "*from 0 to 16" },
    };
    const QhcaConfig config = fixture_mlx5_config();

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;

        qhca_fault_check_for(&config, rows[i][0], &error);
        if (rows[i][1]) {
            g_assert_true(error &&
                          g_pattern_match_simple(rows[i][1], error->message));
        } else {
            g_assert_no_error(error);
            g_assert_false(qhca_fault_check(rows[i][0], NULL));
        }
    }
}

static void test_failed_command_changes_nothing(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault(p->a.host, "fail-command,command=2err-qp,nth=1");
    DRV_REFUSED(MLX_ON(p->a.drv, 2ERR_QP, p->a.qp->number), INJECTED_FAULT);
    g_assert_cmphex(p->a.drv->mlx->status, ==, MLX5_CMD_STAT_INT_ERR);
    EXPECT_IN_TABLE(p->a.host, "refusals", "hit command 2ERR_QP");
    pair_check_works(p);
    DRV_OK(MLX_ON(p->a.drv, 2ERR_QP, p->a.qp->number));
}

static bool shows_life(Drv *drv)
{
    const uint64_t counter = MLX5_OFFSET(init_seg, health_counter);
    uint32_t before = mlx_reg_read(drv, counter);

    drv_advance(drv, DRV_SECOND);
    return mlx_reg_read(drv, counter) != before;
}

static void test_hang_stops_the_health_counter(void)
{
    for (unsigned by_reset = 0; by_reset < 2; by_reset++) {
        g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

        add_fault(p->a.host, "hang-command,nth=1");
        g_assert_true(shows_life(p->a.drv));
        DRV_REFUSED(MLX_ON(p->a.drv, NOP, 0), CARD_FATAL);
        g_assert_false(shows_life(p->a.drv));
        pair_check_works(p);

        /* Linux waits for a sign of life before it starts the card again. */
        if (by_reset) {
            qhca_reset(p->a.host->card);
        } else {
            add_fault(p->a.host, "fatal");
        }
        g_assert_true(shows_life(p->a.drv));
        mlx_start(p->a.drv, 1);
    }
}

static void test_each_status_of_a_wqe(void)
{
#define ROW(name, STATUS)      \
    {                          \
        name, QHCA_WC_##STATUS \
    }
    static const struct {
        const char *name;
        enum qhca_cqe_status status;
    } rows[] = {
        ROW("loc-len-err", LOC_LEN_ERR),
        ROW("loc-qp-op-err", LOC_QP_OP_ERR),
        ROW("loc-prot-err", LOC_PROT_ERR),
        ROW("wr-flush-err", WR_FLUSH_ERR),
        ROW("mw-bind-err", MW_BIND_ERR),
        ROW("bad-resp-err", BAD_RESP_ERR),
        ROW("loc-access-err", LOC_ACCESS_ERR),
        ROW("rem-inv-req-err", REM_INV_REQ_ERR),
        ROW("rem-access-err", REM_ACCESS_ERR),
        ROW("rem-op-err", REM_OP_ERR),
        ROW("retry-exc-err", RETRY_EXC_ERR),
        ROW("rnr-retry-exc-err", RNR_RETRY_EXC_ERR),
        ROW("general-err", GENERAL_ERR),
        /* The interface has no syndrome for it. */
        ROW("fatal-err", GENERAL_ERR),
    };
#undef ROW
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *spec =
            g_strconcat("fail-wqe,nth=2,status=", rows[i].name, NULL);
        DrvCq *cq = p->a.qp->send_cq;

        add_fault(p->a.host, spec);
        pair_check_works(p);
        post_write(p, 1);
        post_write(p, 2);
        DRV_REFUSED(drv_check_cqe(G_STRLOC, cq, 1, rows[i].status).reason,
                    INJECTED_FAULT);
        DRV_EXPECT(cq, 2, WR_FLUSH_ERR);
        DRV_EXPECT_BYTES(p->b.mr->buf, 0, MESSAGE_BYTES, 0);
        EXPECT_MLX_STATE(p->a.qp, QHCA_QPS_ERR);
        pair_reconnect(p);
    }
}

static void test_rnr(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault_for(p->b.host, "rnr,count=3,qp", p->b.qp->number);
    pair_check_works(p);
    g_assert_cmpuint(SIM_REFUSALS(p->a.host, RNR_NAK), ==, 3);
}

static void test_cq_overrun(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault(p->a.host, "cq-overrun,nth=2");
    pair_check_works(p);
    post_write(p, 1);
    MLX_EXPECT_EVENT(p->a.drv, CQ_ERROR, p->a.qp->send_cq->number);
    DRV_EXPECT_NONE(p->a.qp->send_cq);
}

static enum qhca_reason register_by_umr(Drv *drv)
{
    DrvPd *pd = mlx_kernel_pd(drv);
    uint32_t key = mlx_key_make(mlx_free_key_cmd(pd, 1));

    return mlx_umr(mlx_umr_qp(drv),
                   mlx_umr_register(pd, key, drv_buf_new(drv, 1, 0), 0));
}

static void test_registration_is_spared_unless_named(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *umr_qp = mlx_umr_qp(p->a.drv);

    add_fault(p->a.host, "fail-wqe");
    add_fault(p->a.host, "cq-overrun");
    DRV_OK(register_by_umr(p->a.drv));

    add_fault_for(p->a.host, "fail-wqe,qp", umr_qp->number);
    DRV_REFUSED(register_by_umr(p->a.drv), INJECTED_FAULT);
    add_fault_for(p->a.host, "cq-overrun,cq", umr_qp->send_cq->number);
    mlx_post_nops(umr_qp, 1, 1);
    sim_settle(p->sim);
    g_assert_cmpuint(SIM_REFUSALS(p->a.host, CQ_OVERRUN), ==, 1);
}

static void test_interface_is_spared(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });

    add_fault(nic->host, "fail-wqe");
    add_fault(nic->host, "cq-overrun");
    add_fault(nic->host, "rnr");
    NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame)));
    nic_post_buffer(nic, &nic->rq);
    nic_inject(nic, &frame);
    NIC_DONE(&nic->rq, 0);
}

static void test_lost_interrupt(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault_for(p->a.host, "lose-interrupt,nth=1,vector",
                  MLX_COMPLETION_VECTOR);
    for (unsigned i = 0; i < 2; i++) {
        uint8_t eqe[MLX_ENTRY_BYTES];

        mlx_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
        pair_check_works(p);
        g_assert_cmpuint(p->a.host->interrupts[MLX_COMPLETION_VECTOR], ==, i);
        g_assert_true(mlx_poll_event(p->a.drv->mlx->completions, eqe));
    }
}

static void expect_port_event(Drv *drv, unsigned sub_type)
{
    uint8_t eqe[MLX_ENTRY_BYTES];

    g_assert_true(mlx_poll_event(drv->mlx->events, eqe));
    EXPECT_FIELD(eqe, eqe, type, MLX5_EVENT_TYPE_PORT_CHANGE);
    EXPECT_FIELD(eqe, eqe, sub_type, sub_type);
}

static void test_flap(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault(p->a.host, "flap,ms=100");
    sim_settle(p->sim);
    expect_port_event(p->a.drv, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    pair_check_works(p);
    g_assert_cmpint(p->sim->now_ns, >=, 100 * DRV_MS);
    expect_port_event(p->a.drv, MLX5_PORT_CHANGE_SUBTYPE_ACTIVE);
}

/* test-mlx5-function.c has what the driver then sees. */
static void test_fatal_in_mid_message(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault(p->b.host, "fatal,dir=rx,opcode=write-middle,nth=2");
    post_write(p, 1);
    DRV_EXPECT(p->a.qp->send_cq, 1, RETRY_EXC_ERR);
    EXPECT_IN_TABLE(p->b.host, "card", "\"state\":\"fatal\"");

    mlx_start(p->b.drv, 2);
    p->b = end_new(p->b.host);
    pair_reconnect(p);
    pair_check_works(p);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-faults/on-the-wire", test_on_the_wire);
    g_test_add_func("/mlx5-faults/mark", test_mark);
    g_test_add_func("/mlx5-faults/rate", test_rate);
    g_test_add_func("/mlx5-faults/names-are-the-faces",
                    test_names_are_the_faces);
    g_test_add_func("/mlx5-faults/failed-command-changes-nothing",
                    test_failed_command_changes_nothing);
    g_test_add_func("/mlx5-faults/hang-stops-the-health-counter",
                    test_hang_stops_the_health_counter);
    g_test_add_func("/mlx5-faults/each-status-of-a-wqe",
                    test_each_status_of_a_wqe);
    g_test_add_func("/mlx5-faults/rnr", test_rnr);
    g_test_add_func("/mlx5-faults/cq-overrun", test_cq_overrun);
    g_test_add_func("/mlx5-faults/registration-is-spared-unless-named",
                    test_registration_is_spared_unless_named);
    g_test_add_func("/mlx5-faults/interface-is-spared",
                    test_interface_is_spared);
    g_test_add_func("/mlx5-faults/lost-interrupt", test_lost_interrupt);
    g_test_add_func("/mlx5-faults/flap", test_flap);
    g_test_add_func("/mlx5-faults/fatal-in-mid-message",
                    test_fatal_in_mid_message);
    return g_test_run();
}

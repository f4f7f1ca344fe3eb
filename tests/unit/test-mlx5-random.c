/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A guest that writes nonsense, and valid input with a few bits changed, to a
 * live mlx5 card. QHCA_SEEDS=FIRST:COUNT runs other seeds.
 */
#include <stdio.h>

#include "inspect/inspect.h"
#include "mlx5-fixture.h"
#include "scene.h"

#define STEPS 1500
#define LAST_STEPS 100 /* in which it may also stop the card */
#define STEPS_PER_MIGRATION 250
#define MEMORY_MIB 2
#define LONGEST_INPUT 2048
#define NUM_QPS 8

/* From the sanitizer runtime, whose header GCC does not ship. */
size_t __sanitizer_get_current_allocated_bytes(void);

typedef struct Queue {
    DrvQp qp;
    MlxCmd *create;
    MlxCmd *transitions[4]; /* to RESET, and on to RTS */
} Queue;

typedef struct Guest {
    GRand *rand;
    SimHost *host;
    Drv *drv;
    DrvMr *mr;
    DrvSrq srqs[2];
    Queue queues[NUM_QPS];
    GPtrArray *commands; /* valid ones */
    MlxUmr umrs[4];
    uint32_t numbers[64]; /* of objects, and keys */
    unsigned num_numbers;
    bool may_stop_card;
    uint64_t accepted;  /* commands that were changed, and yet succeeded */
    uint64_t succeeded; /* completions */
} Guest;

static uint32_t below(Guest *g, uint32_t limit)
{
    return g_rand_int_range(g->rand, 0, limit);
}

static uint32_t remember(Guest *g, uint32_t number)
{
    return g->numbers[g->num_numbers++ % G_N_ELEMENTS(g->numbers)] = number;
}

static uint32_t any_word(Guest *g)
{
    switch (below(g, 4)) {
    case 0:
        return g->numbers[below(g, G_N_ELEMENTS(g->numbers))];
    case 1:
        return (1U << below(g, 32)) - below(g, 2);
    case 2:
        return below(g, 9) - 2;
    default:
        return g_rand_int(g->rand);
    }
}

static void garble(Guest *g, uint8_t *bytes, size_t length)
{
    do {
        uint8_t *word = bytes + (size_t)below(g, length / 4) * 4;

        qhca_put_be32(word, below(g, 2) ?
                                any_word(g) :
                                qhca_get_be32(word) ^ 1U << below(g, 32));
    } while (below(g, 2));
}

static void garble_memory(Guest *g, uint64_t addr, size_t length)
{
    garble(g, sim_ram(g->host, addr, length), length);
}

static bool stops_card(const uint8_t *in)
{
    unsigned opcode = MLX5_GET(nop_in, in, opcode);

    return opcode == MLX5_CMD_OP_TEARDOWN_HCA ||
           opcode == MLX5_CMD_OP_DISABLE_HCA;
}

/* Gives the number in the output, or 0. It trusts nothing that it reads. */
static uint32_t run(Guest *g, const MlxCmd *valid, bool garbled)
{
    uint8_t in[LONGEST_INPUT], out[MLX5_BYTES(nop_out)];
    MlxCmd cmd = *valid;
    unsigned slot = below(g, 32);

    g_assert_cmpuint(cmd.in_length, <=, sizeof(in));
    cmd.in = memcpy(in, valid->in, cmd.in_length);
    if (garbled) {
        garble(g, in + 4, cmd.in_length - 4);
    }
    if (stops_card(in) && !g->may_stop_card) {
        return 0;
    }
    mlx_cmd_stage(&cmd, slot);
    if (garbled && below(g, 16) == 0) {
        bool in_block = cmd.in_blocks && below(g, 2);

        garble_memory(g, in_block ? cmd.in_blocks + 544 : cmd.slot + 32, 32);
    }
    mlx_cmd_ring(g->drv, 1U << slot);
    drv_mem_read(g->drv, cmd.slot + MLX5_OFFSET(cmd_layout, out), out,
                 sizeof(out));
    g->accepted += garbled && !MLX5_GET(nop_out, out, status);
    return MLX5_GET(alloc_pd_out, out, pd);
}

static void step_command(Guest *g)
{
    MlxCmd *cmd = g->commands->pdata[below(g, g->commands->len)];
    uint32_t number;

    if (cmd->out_length > MLX5_BYTES(nop_out)) {
        MLX5_SET(dealloc_pd_in, cmd->in, pd, any_word(g));
    }
    number = run(g, cmd, below(g, 4));
    if (number) {
        remember(g, number);
    }
}

static void restart(Guest *g, Queue *queue, unsigned garbled_step)
{
    DrvQp *qp = &queue->qp;

    qp->sq.index = qp->rq.index = 0;
    if (qp->sq.buf) {
        mlx_record_set(&qp->sq, MLX5_RCV_DBR, 0);
        mlx_record_set(&qp->sq, MLX5_SND_DBR, 0);
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(queue->transitions); i++) {
        MlxCmd *cmd = queue->transitions[i];
        /* Each QP is its own peer, but for the two of XRC, which come last. */
        size_t index = queue - g->queues;
        const Queue *peer = &g->queues[index < NUM_QPS - 2 ? index : index ^ 1];

        MLX5_SET(dealloc_pd_in, cmd->in, pd, qp->number);
        MLX5_SET(qpc, QPC(cmd), remote_qpn, peer->qp.number);
        run(g, cmd, i == garbled_step);
    }
}

static void step_replace(Guest *g, Queue *queue)
{
    uint32_t number = run(g, queue->create, below(g, 2));

    if (number) {
        queue->qp.number = remember(g, number);
    }
    restart(g, queue, below(g, 8));
}

static MlxWqe any_wqe(Guest *g, const DrvQp *qp)
{
    static const uint8_t data[600];
    struct qhca_av av = drv_av(1, DRV_GID_IPV4);
    DrvWr wr = { 1 + below(g, QHCA_WQE_FETCH_ADD),
                 .invalidate_key = g->umrs[0].key,
                 .xrc_srqn = g->srqs[1].number,
                 .remote = drv_remote(g->mr, (uint64_t)below(g, 1000) * 8) };
    MlxWqe wqe;

    if (qp->type == MLX_QP_UMR || below(g, 8) == 0) {
        return mlx_encode_umr(g->drv,
                              &g->umrs[below(g, G_N_ELEMENTS(g->umrs))]);
    }
    if (qp->type == QHCA_QP_UD) {
        wr = (DrvWr){ QHCA_WQE_SEND, .av = &av,
                      .datagram = { qp->number, DRV_QKEY } };
    }
    wqe = mlx_encode_send(qp, &wr);
    if (wr.opcode < QHCA_WQE_READ && below(g, 2)) {
        mlx_wqe_add_inline(&wqe, data, below(g, sizeof(data)));
    }
    mlx_wqe_add_sge(&wqe,
                    drv_sge(g->mr, below(g, 9000),
                            wr.opcode > QHCA_WQE_READ ? 8 : below(g, 3000)));
    return wqe;
}

static void step_post(Guest *g, DrvQp *qp)
{
    MlxWqe wqe = any_wqe(g, qp);
    uint64_t slot = drv_ring_slot(&qp->sq, qp->sq.index);

    if (qp->rq.buf) {
        mlx_post_recv(qp, 0, drv_sge(g->mr, 0, MR_BYTES));
    }
    if (below(g, 3) == 0) {
        garble(g, wqe.bytes, wqe.length);
    }
    mlx_push(&qp->sq, qp->number, wqe, 0);
    if (below(g, 16) == 0) {
        garble_memory(g, drv_buf_addr(qp->sq.buf, slot), 8);
    }
    mlx_ring_sq(g->drv, qp->pd->uar, qp->number);
}

static void step_scribble(Guest *g, const DrvQp *qp)
{
    const DrvRing *rings[] = { &qp->sq, &qp->rq, &qp->send_cq->ring,
                               &g->srqs[0].ring, &g->srqs[1].ring };
    const DrvRing *ring = rings[below(g, G_N_ELEMENTS(rings))];

    if (ring->buf && below(g, 2)) {
        garble_memory(g, ring->record, 8);
    } else if (ring->buf) {
        garble_memory(
            g, drv_buf_addr(ring->buf, drv_ring_slot(ring, any_word(g))), 32);
    }
}

static void step_register(Guest *g, const DrvQp *qp)
{
    static const uint16_t places[] = {
        0x10, 0x14, 0x18, 0x20, 0x40, 0x48, 0x800
    };
    const uint64_t pages[] = { g->drv->mlx->uar, qp->pd->uar, any_word(g), 0 };
    uint64_t offset = pages[below(g, G_N_ELEMENTS(pages))] * DRV_PAGE +
                      (below(g, 4) ? places[below(g, G_N_ELEMENTS(places))] :
                                     below(g, DRV_PAGE));
    uint32_t first = any_word(g) << (below(g, 2) ? 24 : 0);
    uint32_t second = any_word(g) << (below(g, 2) ? 8 : 0);
    unsigned size = below(g, 4) ? 4 << below(g, 2) : below(g, 17);

    qhca_bar_read(g->host->card, below(g, 2), offset, size);
    if (offset != MLX5_OFFSET(init_seg, cmdq_addr_l_sz) || g->may_stop_card) {
        qhca_bar_write(g->host->card, 0, offset,
                       GUINT64_TO_BE((uint64_t)first << 32 | second), size);
    }
}

/* Returns whether a request has failed. */
static bool drain(Guest *g, DrvCq *cq)
{
    uint8_t cqe[MLX_ENTRY_BYTES];
    bool failed = false;

    while (cq && mlx_poll_raw(cq, cqe)) {
        bool good = MLX5_GET(cqe64, cqe, op_own) >> 4 < MLX5_CQE_REQ_ERR;

        g->succeeded += good;
        failed |= !good;
    }
    return failed;
}

static void step(Guest *g)
{
    Queue *queue = &g->queues[below(g, NUM_QPS)];
    DrvQp *qp = &queue->qp;
    unsigned choice = below(g, 32);

    if (choice < 8) {
        step_command(g);
    } else if (choice < 10 || !qp->sq.buf) {
        step_replace(g, queue);
    } else if (choice < 14) {
        step_register(g, qp);
    } else if (choice < 16) {
        step_scribble(g, qp);
    } else {
        DrvSrq *srq = &g->srqs[below(g, 2)];

        mlx_record_set(&srq->ring, MLX5_RCV_DBR,
                       srq->ring.index += below(g, 2));
        step_post(g, qp);
    }
    g->host->sim->now_ns += below(g, DRV_MS);
    sim_step(g->host->sim);
    drain(g, qp->recv_cq);
    /* A garbled record can stop a QP without a completion. */
    if (drain(g, qp->send_cq) ? below(g, 4) : below(g, 8) == 0) {
        restart(g, queue, UINT_MAX);
    }
}

/* Runs a valid command, and keeps it for later. */
static uint32_t make(Guest *g, MlxCmd *cmd)
{
    g_ptr_array_add(g->commands, cmd);
    return remember(g, mlx_make(cmd));
}

static void add_queue(Guest *g, Queue *queue, DrvPd *pd, DrvQpInit init)
{
    static const uint16_t opcodes[] = { MLX5_CMD_OP_2RST_QP,
                                        MLX5_CMD_OP_RST2INIT_QP,
                                        MLX5_CMD_OP_INIT2RTR_QP,
                                        MLX5_CMD_OP_RTR2RTS_QP };
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 1, 0);

    attr.timeout = 8;
    attr.rnr_retry = 1;
    queue->create = mlx_qp_prepare(pd, init, &queue->qp);
    queue->qp.number = make(g, queue->create);
    for (size_t i = 0; i < G_N_ELEMENTS(opcodes); i++) {
        queue->transitions[i] = mlx_modify_cmd(&queue->qp, opcodes[i], attr);
    }
}

static void add_keys(Guest *g, DrvPd *pd)
{
    DrvPd *kernel = mlx_kernel_pd(g->drv);
    DrvBuf *buf = drv_buf_new(g->drv, 5000, 100);
    uint32_t key = remember(g, make(g, mlx_free_key_cmd(kernel, 16)) << 8);

    make(g, mlx_physical_key_cmd(kernel, DRV_ACCESS_ALL));
    make(g, mlx_filled_key_cmd(pd, buf, DRV_ACCESS_ALL));
    remember(g, g->drv->mlx->physical_key);
    g->umrs[0] = mlx_umr_fast_register(key, buf, DRV_ACCESS_ALL);
    g->umrs[1] = mlx_umr_register(pd, key, buf, DRV_ACCESS_ALL);
    g->umrs[2] = mlx_umr_revoke(g->drv, key);
    g->umrs[3] = mlx_umr_invalidate(key);
}

static void set_up(Guest *g)
{
#define OPCODE(name, opcode) opcode,
    static const uint16_t opcodes[] = { MLX5_COMMANDS(OPCODE) };
    End end = end_new(g->host);
    uint32_t xrcd = remember(g, mlx_xrcd_new(g->drv));
    DrvCq *cq = drv_own(g->drv, sizeof(*cq));
    const DrvQpInit inits[NUM_QPS] = {
        { QHCA_QP_RC, QHCA_QUEUE_PRIVILEGED },
        { MLX_QP_UMR, QHCA_QUEUE_PRIVILEGED },
        { QHCA_QP_RC },
        { QHCA_QP_RC, .srq = &g->srqs[0] },
        { QHCA_QP_UC },
        { QHCA_QP_UD },
        { QHCA_QP_XRC_INITIATOR },
        { QHCA_QP_XRC_TARGET, .xrcd = xrcd },
    };

    g->mr = end.mr;
    remember(g, end.mr->key);
    remember(g, end.pd->number);
    add_keys(g, end.pd);
    cq->number = make(g, mlx_cq_prepare(end.pd, 10, 6, cq));
    make(g, mlx_eq_prepare(g->drv, 0, 2, drv_own(g->drv, sizeof(MlxEq))));
    make(g, mlx_gid_cmd(g->drv, 2, drv_gid_entry(9, DRV_GID_IPV4).gid));
    for (unsigned xrc = 0; xrc < 2; xrc++) {
        DrvSrq *srq = &g->srqs[xrc];

        srq->number = make(
            g, mlx_srq_prepare(end.pd, 3, xrc * xrcd, xrc ? cq : NULL, srq));
        while (srq->first_free != srq->last_free) {
            mlx_post_srq(srq, 0, drv_sge(end.mr, 0, MR_BYTES));
        }
    }
    for (unsigned i = 0; i < NUM_QPS; i++) {
        add_queue(g, &g->queues[i], i < 2 ? mlx_kernel_pd(g->drv) : end.pd,
                  inits[i]);
    }
    for (unsigned i = 0; i < NUM_QPS; i++) {
        restart(g, &g->queues[i], UINT_MAX);
    }
    /* Their long outputs tell step_command() to fill in an object. */
    for (size_t i = 0; i < G_N_ELEMENTS(opcodes); i++) {
        g_ptr_array_add(g->commands, mlx_cmd(g->drv, opcodes[i], 400, 600));
    }
}

static void check_seed(uint32_t seed)
{
    QhcaConfig config = fixture_config();
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) commands = g_ptr_array_new();
    g_autofree Guest *g = g_new0(Guest, 1);
    g_autoptr(Sim) sim = NULL;
    size_t heap;

    config.memory_mib = MEMORY_MIB;
    config.max_message_size = MR_BYTES;
    sim = mlx_sim_new(config);
    sim_start(sim);
    *g = (Guest){ rand, sim->host, sim->host->drv, .commands = commands };
    set_up(g);
    heap = __sanitizer_get_current_allocated_bytes();
    for (unsigned i = 0; i < STEPS; i++) {
        g->may_stop_card = i >= STEPS - LAST_STEPS;
        step(g);
        g_assert_cmpuint(card_memory(g->host), <=, MEMORY_MIB << 20);
        for (unsigned t = 0; i == STEPS - LAST_STEPS && qhca_inspect_name(t);
             t++) {
            g_free(qhca_inspect(g->host->card, t, 0));
        }
        /* The loader must take every state that a guest can bring about. */
        if (i % STEPS_PER_MIGRATION == seed % STEPS_PER_MIGRATION) {
            state_check_round_trip(g->host);
        }
        if (i % 100 == 0) {
            g_assert_cmpuint(__sanitizer_get_current_allocated_bytes(), <,
                             heap + (MEMORY_MIB << 20));
        }
    }
    g_test_message("seed %u: %" PRIu64 " accepted, %" PRIu64 " succeeded", seed,
                   g->accepted, g->succeeded);
    g_assert_true(g->accepted && g->succeeded);
    qhca_reset(g->host->card);
    check_idle(sim);
    g_assert_cmpuint(card_memory(g->host), ==, 0);
    sim_start(sim);
}

static void test_card_survives(void)
{
    const char *range = g_getenv("QHCA_SEEDS");
    unsigned first = 1, count = 30;

    g_assert_true(!range || sscanf(range, "%u:%u", &first, &count) == 2);
    for (unsigned seed = first; seed < first + count; seed++) {
        check_seed(seed);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-random/card-survives", test_card_survives);
    return g_test_run();
}

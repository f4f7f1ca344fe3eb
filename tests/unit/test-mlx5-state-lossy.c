/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The work of model.h between two mlx5 cards, with Ethernet and UMRs beside it.
 * Replacing a card at random points must change nothing that pausing it there
 * would not. QHCA_SEEDS=FIRST:COUNT runs other seeds.
 */
#include <stdio.h>

#include "face/mlx5/eth/queue.h"
#include "face/mlx5/mlx5.h"
#include "mlx5-scene.h"
#include "model.h"

#define HEADER "some inline bytes"
#define REGISTERED_BYTES 3000
#define MSS 200
#define TCP_SEQUENCE 4
#define RC_COMPLETIONS 4
#define UMR_COMPLETIONS 2

/* What the kernel of one guest does. */
typedef struct Kernel {
    Nic nic;
    DrvQp *qp;
    DrvMr *mr; /* the peer's work goes here */
    DrvMr fast;
    uint32_t cached_key;
    unsigned round;
    unsigned awaited; /* completions of this round */
    bool sending;
    uint64_t buffers[1 << NIC_LOG_ENTRIES];
} Kernel;

/* What was in flight when a card was replaced, and what came of all work. */
typedef struct Tally {
    unsigned held_umrs;
    unsigned posted_umrs;
    unsigned large_sends;
    unsigned rounds;
    unsigned frames;
    uint64_t digest;
} Tally;

typedef struct Run {
    GRand *rand;
    bool migrating; /* or else the card only pauses */
    Kernel kernels[SIM_MAX_HOSTS];
    Tally tally;
} Run;

static void post_buffer(Kernel *k)
{
    uint32_t slot = k->nic.rq.ring.index % G_N_ELEMENTS(k->buffers);

    k->buffers[slot] = nic_post_buffer(&k->nic, &k->nic.rq);
}

static void open_kernel(Kernel *k, SimHost *host)
{
    DrvPd *pd = mlx_kernel_pd(host->drv);

    nic_open(&k->nic, host);
    k->qp = mlx_qp_new(pd, (DrvQpInit){ .flags = QHCA_QUEUE_PRIVILEGED });
    k->mr = mlx_mr_register(pd, drv_buf_new(host->drv, MR_BYTES, 0),
                            DRV_ACCESS_ALL);
    k->fast.key = mlx_key_make(mlx_free_key_cmd(pd, 8));
    k->cached_key = mlx_key_make(mlx_free_key_cmd(pd, 8));
    for (unsigned i = 0; i < G_N_ELEMENTS(k->buffers); i++) {
        post_buffer(k);
    }
}

/* Registers new pages behind a READ, WRITEs from them, and invalidates them. */
static void begin_round(Kernel *k, const Kernel *peer)
{
    Drv *drv = k->nic.drv;
    DrvQp *umr_qp = mlx_umr_qp(drv);
    DrvBuf *buf = drv_buf_new(drv, REGISTERED_BYTES, 3000);
    MlxUmr umr = mlx_umr_fast_register(k->fast.key, buf, 0);

    k->fast = (DrvMr){ buf, k->fast.key, umr.iova };
    drv_fill(buf, 0, REGISTERED_BYTES, ++k->round);
    umr.flags &= k->round % 2 ? ~MLX5_UMR_INLINE : UINT8_MAX;
    MLX_POST(k->qp, READ, .sge = drv_sge(k->mr, MR_BYTES / 2, 2 * MTU),
             .remote = drv_remote(peer->mr, 0));
    mlx_post_fenced_umr(k->qp, umr);
    mlx_post_wqe(k->qp,
                 mlx_write_with_header(k->qp, drv_remote(peer->mr, 0), HEADER,
                                       drv_sge(&k->fast, 0, REGISTERED_BYTES)),
                 0);
    mlx_post_umr(k->qp, mlx_umr_invalidate(k->fast.key));

    /* Otherwise these two would be done before the doorbell returns. */
    qhca_set_batching(k->nic.host->card, true);
    mlx_post_umr(umr_qp, mlx_umr_register(k->nic.pd, k->cached_key, buf, 0));
    mlx_post_umr(umr_qp, mlx_umr_revoke(drv, k->cached_key));
    qhca_set_batching(k->nic.host->card, false);
    k->awaited = RC_COMPLETIONS + UMR_COMPLETIONS;
}

static void advance_rdma(Run *run, Kernel *k, const Kernel *peer)
{
    char header[sizeof(HEADER)] = "";
    struct qhca_cqe cqe;

    while (mlx_poll(k->qp->send_cq, &cqe) ||
           mlx_poll(mlx_umr_qp(k->nic.drv)->send_cq, &cqe)) {
        DRV_OK(cqe.reason);
        g_assert_cmpuint(k->awaited, >, 0);
        k->awaited--;
    }
    if (k->awaited) {
        return;
    }
    if (k->round) {
        drv_buf_read(peer->mr->buf, 0, header, strlen(HEADER));
        g_assert_cmpstr(header, ==, HEADER);
        DRV_EXPECT_BYTES(peer->mr->buf, strlen(HEADER), REGISTERED_BYTES,
                         k->round);
        run->tally.rounds++;
    }
    begin_round(k, peer);
}

/* The link loses and repeats frames, but each one that comes must be right. */
static void check_frame(Run *run, Kernel *k, const uint8_t *cqe,
                        const NicFrame *headers)
{
    uint32_t slot =
        MLX5_GET(cqe64, cqe, wqe_counter) % G_N_ELEMENTS(k->buffers);
    const uint8_t *frame =
        sim_ram(k->nic.host, k->buffers[slot], NIC_BUFFER_BYTES);
    uint32_t sequence =
        qhca_get_be32(frame + headers->transport + TCP_SEQUENCE);

    EXPECT_FIELD(cqe64, cqe, byte_cnt, headers->payload + MSS);
    for (uint32_t i = 0; i < MSS; i++) {
        g_assert_cmphex(frame[headers->payload + i], ==,
                        drv_pattern_byte(PATTERN, sequence + i));
    }
    run->tally.digest = run->tally.digest * 31 + sequence + slot;
    run->tally.frames++;
}

static void advance_ethernet(Run *run, Kernel *k)
{
    Nic *nic = &k->nic;
    NicFrame headers = nic_frame(
        (NicPacket){ .outbound = nic->drv->station == 1, .tcp = true });
    uint8_t cqe[MLX_ENTRY_BYTES];

    while (mlx_poll_raw(nic->rq.cq, cqe)) {
        check_frame(run, k, cqe, &headers);
        post_buffer(k);
    }
    if (mlx_poll_raw(nic->sq.cq, cqe)) {
        g_assert_cmpuint(MLX5_GET(cqe64, cqe, op_own) >> 4, ==, MLX5_CQE_REQ);
        k->sending = false;
    }
    if (!k->sending && g_rand_int_range(run->rand, 0, 16) == 0) {
        nic_post(nic, &nic->sq,
                 nic_large_wqe(nic, &headers,
                               MSS * g_rand_int_range(run->rand, 1, 60), MSS));
        k->sending = true;
    }
}

static void note_in_flight(Tally *tally, const Kernel *k)
{
    const QhcaCard *card = k->nic.host->card;
    const QhcaQp *qp = qhca_table_find(card, QHCA_OBJECT_QP, k->qp->number);
    const QhcaQp *sq = qhca_mlx5_find(card, QHCA_MLX5_SQ, k->nic.sq.number);

    tally->held_umrs += qp->requester.started != qp->sq.work.fetched &&
                        qhca_sq_wqe(&qp->sq, qp->requester.started)->opcode ==
                            QHCA_WQE_CHANGE_KEY;
    tally->posted_umrs += SCENE_QP(card, KEYS)->sq.doorbell_pending;
    tally->large_sends += sq->requester.send_psn != sq->requester.next_psn;
}

static void interrupt(Run *run, const Kernel *k)
{
    SimHost *host = k->nic.host;

    note_in_flight(&run->tally, k);
    host->deadline_ns = QHCA_NO_DEADLINE;
    qhca_set_paused(host->card, true);
    if (run->migrating) {
        state_migrate(host, QHCA_LOAD_HANDOVER);
    }
    qhca_set_paused(host->card, false);
}

static void between_steps(Sim *sim, void *data)
{
    Run *run = data;
    Kernel *kernels = run->kernels;

    if (!kernels[0].qp) {
        open_kernel(&kernels[0], &sim->host[0]);
        open_kernel(&kernels[1], &sim->host[1]);
        drv_connect(kernels[0].qp, kernels[1].qp, drv_default_attr());
    }
    for (unsigned i = 0; i < SIM_MAX_HOSTS; i++) {
        advance_rdma(run, &kernels[i], &kernels[!i]);
        advance_ethernet(run, &kernels[i]);
        if (g_rand_int_range(run->rand, 0, 8) == 0) {
            interrupt(run, &kernels[i]);
        }
    }
}

static Tally run_model(uint32_t seed, bool migrating)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Run run = { rand, migrating };
    ModelOptions options = { seed,
                             30,
                             5,
                             5,
                             5,
                             between_steps,
                             &run,
                             .xrc = seed % 2,
                             .faces = { QHCA_FACE_MLX5, QHCA_FACE_MLX5 } };
    ModelResult result = model_run(&options);

    g_assert_cmpuint(result.retransmitted, >, 0);
    run.tally.digest ^= result.digest;
    return run.tally;
}

static void test_changes_no_result(void)
{
    const char *range = g_getenv("QHCA_SEEDS");
    unsigned first = 1, count = 4;
    Tally total = { 0 };

    g_assert_true(!range || sscanf(range, "%u:%u", &first, &count) == 2);
    for (unsigned seed = first; seed < first + count; seed++) {
        Tally migrated = run_model(seed, true);

        g_test_message("seed %u: %u rounds, %u frames", seed, migrated.rounds,
                       migrated.frames);
        g_assert_cmphex(migrated.digest, ==, run_model(seed, false).digest);
        total.rounds += migrated.rounds;
        total.frames += migrated.frames;
        total.held_umrs += migrated.held_umrs;
        total.posted_umrs += migrated.posted_umrs;
        total.large_sends += migrated.large_sends;
    }
    g_test_message("saved with %u held UMRs, %u posted ones and %u large sends",
                   total.held_umrs, total.posted_umrs, total.large_sends);
    g_assert_true(total.rounds && total.frames);
    g_assert_true(total.held_umrs && total.posted_umrs && total.large_sends);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-state-lossy/changes-no-result",
                    test_changes_no_result);
    return g_test_run();
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saving and loading a card. */
#include "inspect/inspect.h"
#include "model.h"
#include "scene.h"
#include "memory/mpt.h"
#include "queue/qp.h"
#include "wire.h"

#define STORED_STREAM "state-v" G_STRINGIFY(QHCA_STATE_VERSION) ".bin"

typedef struct Interruptions {
    GRand *rand;
    bool migrating; /* or else the card only pauses */
    unsigned count;
} Interruptions;

static void interrupt_at_random(Sim *sim, void *data)
{
    Interruptions *plan = data;
    SimHost *host = &sim->host[g_rand_int_range(plan->rand, 0, 2)];

    if (g_rand_int_range(plan->rand, 0, 4)) {
        return;
    }
    plan->count++;
    host->deadline_ns = QHCA_NO_DEADLINE;
    qhca_set_paused(host->card, true);
    if (plan->migrating) {
        state_migrate(host, QHCA_LOAD_HANDOVER);
    }
    qhca_set_paused(host->card, false);
}

#define LOSSY_SEEDS 8

static ModelResult run_model(uint32_t seed, bool migrating)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Interruptions plan = { rand, migrating };
    ModelOptions options = { seed, 60, 5, 5, 5, interrupt_at_random, &plan };
    ModelResult result;

    /* These seeds have a clean link, with page faults and CE marks. */
    if (seed > LOSSY_SEEDS) {
        options.loss_percent = options.duplicate_percent = 0;
        options.reorder_percent = 0;
        options.on_demand = options.page_storm = true;
        options.mark_percent = 20;
        options.requests = 20;
    }
    result = model_run(&options);
    g_assert_cmpuint(plan.count, >, 10);
    g_test_message("seed %u: %u interruptions", seed, plan.count);
    return result;
}

static void test_changes_no_result(void)
{
    for (uint32_t seed = 1; seed <= LOSSY_SEEDS + 2; seed++) {
        ModelResult paused = run_model(seed, false);
        ModelResult migrated = run_model(seed, true);

        g_assert_cmpuint(migrated.retransmitted, ==, paused.retransmitted);
        g_assert_cmphex(migrated.digest, ==, paused.digest);
    }
}

static void test_every_object(void)
{
    g_autoptr(Peer) scene = scene_new();
    SimHost *host = scene->card.host;

    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        g_assert_cmpuint(qhca_table_count(host->card, kind), >, 0);
    }
    state_check_round_trip(host);
    PEER_EXPECT_SILENCE(scene);
}

static void test_timers_follow_the_clock(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *end = &peer->card;
    g_autoptr(GBytes) stream = NULL;

    DRV_POST(end->qp, SEND, .sge = drv_sge(end->mr, 0, 8));
    PEER_EXPECT(peer, ROCE_RC | ROCE_SEND_ONLY, DRV_PSN);
    sim_advance(peer->sim, ACK_TIMEOUT_NS / 2);
    stream = state_save(end->host->card);
    replace_card(end->host);
    peer->sim->now_ns += 1000 * DRV_SECOND;
    state_must_load(end->host->card, stream, QHCA_LOAD_HANDOVER);
    qhca_set_paused(end->host->card, false);
    sim_advance(peer->sim, ACK_TIMEOUT_NS / 2 - 1);
    PEER_EXPECT_SILENCE(peer);
    sim_advance(peer->sim, 1);
    PEER_EXPECT(peer, ROCE_RC | ROCE_SEND_ONLY, DRV_PSN);
}

static void test_waiting_events(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    Drv *drv = peer->card.drv;
    DrvQpInit init = { .srq = drv_srq_new(peer->card.pd, 1, 0, NULL),
                       .log_entries = 1 };
    uint32_t qpns[70];

    g_assert_cmpuint(G_N_ELEMENTS(qpns), >, 1U << drv->log_eq_entries);
    for (size_t i = 0; i < G_N_ELEMENTS(qpns); i++) {
        DrvQp *qp = drv_qp_new(peer->card.pd, init);

        DRV_OK(drv_qp_move(qp, QHCA_QPS_ERR));
        qpns[i] = qp->number;
    }
    state_migrate(peer->card.host, QHCA_LOAD_HANDOVER);
    for (size_t i = 0; i < G_N_ELEMENTS(qpns); i++) {
        DRV_EXPECT_EVENT(drv, LAST_WQE_REACHED, qpns[i]);
    }
    DRV_EXPECT_NO_EVENT(drv, QHCA_ASYNC_EQ);
}

static void test_link_is_the_hosts(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    Drv *drv = peer->card.drv;

    state_migrate(peer->card.host, QHCA_LOAD_HANDOVER);
    DRV_EXPECT_NO_EVENT(drv, QHCA_ASYNC_EQ);
    qhca_set_link(peer->card.host->card, false);
    DRV_EXPECT_EVENT(drv, PORT_CHANGE, 0);
    state_migrate(peer->card.host, QHCA_LOAD_HANDOVER);
    DRV_EXPECT_EVENT(drv, PORT_CHANGE, 0);
}

/* What leaves must have the packet number that @tx has come to. */
static enum qhca_reason send_protected(SimHost *host, Eth *eth, Association *tx)
{
    g_autoptr(Frame) frame = frame_between(1, 2, 100);
    enum qhca_reason reason = eth_send(
        eth, frame, (struct qhca_eth_tx_desc){ .flags = QHCA_ETH_MACSEC });
    g_autoptr(Frame) sent = sim_take_frame(host);

    g_assert_true(!sent == !!reason);
    if (sent) {
        frame_protect(frame, tx);
        EXPECT_SAME_FRAME(sent, frame);
    }
    return reason;
}

static void test_nonces(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    SimHost *host = peer->card.host;
    Eth eth = eth_start(host->drv, 4);
    Association spare = association(1, 0, 1);
    Association tx = association(1, 0, 0);
    struct qhca_cmd_set_secy use_spare = secy_cmd(host->drv, 0, &spare);
    struct qhca_cmd_set_sa same_key;

    install_tx(host->drv, 0, &spare);
    install_tx(host->drv, 0, &tx);
    DRV_OK(send_protected(host, &eth, &tx));
    state_migrate(host, QHCA_LOAD_HANDOVER);
    DRV_OK(send_protected(host, &eth, &tx));
    DRV_EXPECT_NO_EVENT(host->drv, QHCA_ASYNC_EQ);

    state_migrate(host, QHCA_LOAD_SNAPSHOT);
    DRV_EXPECT_EVENT(host->drv, PN_EXHAUSTED, 0);
    DRV_REFUSED(send_protected(host, &eth, &tx), MACSEC_PN_EXHAUSTED);
    tx.pn += 1000000;
    same_key = sa_cmd(0, QHCA_MACSEC_TX_SA, &tx);
    DRV_REFUSED(DRV_CMD(host->drv, SET_SA, &same_key), MACSEC_PN_REUSE);
    DRV_OK(DRV_CMD(host->drv, SET_SECY, &use_spare));
    DRV_REFUSED(send_protected(host, &eth, &spare), MACSEC_PN_EXHAUSTED);
    state_migrate(host, QHCA_LOAD_HANDOVER);
    DRV_REFUSED(send_protected(host, &eth, &spare), MACSEC_PN_EXHAUSTED);

    tx.key[0] ^= 1;
    install_tx(host->drv, 0, &tx);
    DRV_OK(send_protected(host, &eth, &tx));
}

static void expect_refusal(SimHost *host, GBytes *stream, const char *sentence)
{
    g_autoptr(GError) error = NULL;

    g_assert_false(state_load(host->card, stream, QHCA_LOAD_HANDOVER, &error));
    g_assert_cmpstr(error->message, ==, sentence);
}

static void expect_mismatch(SimHost *host, QhcaConfig other, const char *there,
                            const char *here)
{
    QhcaCard *card = qhca_new(&other, &sim_host_ops, host, NULL);
    g_autoptr(GBytes) stream = state_save(card);
    g_autofree char *sentence = g_strdup_printf(
        "the state was saved by a card with %s, but this one has %s", there,
        here);

    qhca_free(card);
    expect_refusal(host, stream, sentence);
}

static void test_other_cards(void)
{
    g_autoptr(Pair) pair = pair_new_rc();
    SimHost *host = pair->a.host;
    g_autoptr(GBytes) future = g_bytes_new_static("qhcastat\x63\0\0\0", 12);
    QhcaConfig other = host->config;

    other.max_qps = 7;
    expect_mismatch(host, other, "max-qps=7", "max-qps=131072");
    other = host->config;
    other.features &= ~QHCA_FEATURE_XRC;
    expect_mismatch(host, other, "xrc=off", "xrc=on");
    expect_mismatch(host, pair->b.host->config, "mac=02:00:00:00:00:02",
                    "mac=02:00:00:00:00:01");
    expect_refusal(
        host, future,
        "the state has version 99, but this card reads only up to " G_STRINGIFY(
            QHCA_STATE_VERSION));
    qhca_set_paused(host->card, false);
    pair_check_works(pair);
}

/* Not 1, to be quick, and prime to the size of every field. */
#define STRIDE 13

static void test_truncated(void)
{
    g_autoptr(Peer) scene = scene_new();

    scene_check_truncated(scene, STRIDE, NULL);
}

static void test_corrupted(void)
{
    static const uint8_t flips[] = { 0x01, 0x80, 0x06, 0xff };
    g_autoptr(Peer) scene = scene_new();
    g_autoptr(GByteArray) stream =
        g_bytes_unref_to_array(state_save(scene->card.host->card));
    unsigned outcomes[2] = { 0 };

    for (size_t i = 0; i < stream->len * G_N_ELEMENTS(flips);
         i += 2 * STRIDE - 1) {
        uint8_t *byte = &stream->data[i / G_N_ELEMENTS(flips)];

        *byte ^= flips[i % G_N_ELEMENTS(flips)];
        outcomes[scene_try(scene, stream->data, stream->len)]++;
        *byte ^= flips[i % G_N_ELEMENTS(flips)];
    }
    g_test_message("%u refused, %u taken", outcomes[false], outcomes[true]);
    g_assert_true(outcomes[false] && outcomes[true]);
}

static uint64_t memory_of_contexts(QhcaCard *card)
{
    uint64_t bytes = 0;

    for (uint32_t number = 0; number < card->config.max_uars; number++) {
        const QhcaContext *uar = qhca_table_find(card, QHCA_OBJECT_UAR, number);

        bytes += uar ? uar->memory_used : 0;
    }
    return bytes;
}

/* Without its RAM, only what lies in the card itself can be asked for. */
static void test_earlier_version(const void *name)
{
    const uint32_t qpn = 0x2ff1d1, dm_key = 0xb96f6da9;
    g_autoptr(Peer) peer = peer_new_rc();
    g_autoptr(GBytes) stream = state_read_stored(name);
    QhcaCard *card = peer->card.host->card;
    RocePacket add = peer_packet(peer, ROCE_RC | ROCE_FETCH_ADD, DRV_PSN, 0);
    RocePacket resent;

    state_must_load(card, stream, QHCA_LOAD_HANDOVER);
    g_assert_cmpuint(qhca_table_count(card, QHCA_OBJECT_QP), ==, 9);
    g_assert_cmpuint(qhca_reason_count(card, QHCA_REASON_CMD_OBJECT_BUSY), ==,
                     1);
    /* If objects grew dearer, a card that was at a limit would not load. */
    g_assert_cmpuint(card->memory_used, ==, 64528);
    g_assert_cmpuint(memory_of_contexts(card), ==, 47552);
    qhca_set_paused(card, false);
    add.dest_qpn = qpn;
    add.rkey = dm_key;
    add.addr = 0;
    add.swap_add = SCENE_ADDED;
    peer_send(peer, add);
    g_assert_cmphex(
        PEER_EXPECT(peer, ROCE_RC | ROCE_ATOMIC_ACK, DRV_PSN).original, ==,
        SCENE_DM_WORD);
    g_assert_cmphex(qhca_bar_read(card, QHCA_BAR_DM, 0, sizeof(uint64_t)), ==,
                    SCENE_DM_WORD + SCENE_ADDED);
    sim_advance(peer->sim, ACK_TIMEOUT_NS);
    g_assert_true(peer_take(peer, &resent));
    g_assert_cmpuint(resent.opcode, ==, ROCE_RC | ROCE_WRITE_FIRST);
    g_assert_cmpuint(resent.dest_qpn, ==, PEER_QPN + 1);
    g_assert_cmpuint(resent.psn, ==, DRV_PSN);
}

static void test_format_is_unchanged(void)
{
    g_autoptr(Peer) peer = scene_new();

    state_check_format(peer->card.host->card, STORED_STREAM);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/state/changes-no-result", test_changes_no_result);
    g_test_add_func("/state/every-object", test_every_object);
    g_test_add_func("/state/timers-follow-the-clock",
                    test_timers_follow_the_clock);
    g_test_add_func("/state/waiting-events", test_waiting_events);
    g_test_add_func("/state/link-is-the-hosts", test_link_is_the_hosts);
    g_test_add_func("/state/nonces", test_nonces);
    g_test_add_func("/state/other-cards", test_other_cards);
    g_test_add_func("/state/truncated", test_truncated);
    g_test_add_func("/state/corrupted", test_corrupted);
    g_test_add_func("/state/format-is-unchanged", test_format_is_unchanged);
    g_test_add_data_func("/state/version-1", "state-v1.bin",
                         test_earlier_version);
    g_test_add_data_func("/state/version-2", "state-v2.bin",
                         test_earlier_version);
    return g_test_run();
}

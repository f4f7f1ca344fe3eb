/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The engine's flows and indirection tables, by its verbs on a native card. */
#include "scene.h"
#include "verbs/ethernet.h"
#include "verbs/object.h"
#include "verbs/qp.h"
#include "wire.h"

#define LENGTH 100U
#define BUFFER_BYTES 256U

typedef struct Stage {
    Peer *peer;
    SimHost *host;
    Eth eth;
    Frame *frame; /* for the card's own MAC address */
} Stage;

/* A new context with a raw packet QP in RTS. */
static End user_new(Stage *s)
{
    End end = end_new(s->host);

    end.qp = drv_qp_new(end.pd, (DrvQpInit){ QHCA_QP_RAW_PACKET });
    for (unsigned state = QHCA_QPS_INIT; state <= QHCA_QPS_RTS; state++) {
        DRV_OK(drv_qp_move(end.qp, state));
    }
    for (unsigned i = 1; i <= 8; i++) {
        drv_post_recv(end.qp, i,
                      drv_sge(end.mr, i * BUFFER_BYTES, BUFFER_BYTES));
    }
    return end;
}

/* Without a mask, it matches every frame. */
static QhcaFlowInit flow_to(const End *end, uint32_t priority, uint32_t flags)
{
    return (QhcaFlowInit){ .context = end->pd->uar,
                           .qpn = flags & QHCA_FLOW_DROP ? 0 : end->qp->number,
                           .priority = priority,
                           .flags = flags };
}

static QhcaReason try_flow(Stage *s, QhcaFlowInit init)
{
    QhcaReason reason = QHCA_OK;

    qhca_flow_create(s->host->card, &init, &reason);
    return reason;
}

static QhcaFlow *flow_new(Stage *s, QhcaFlowInit init)
{
    QhcaReason reason = QHCA_OK;
    QhcaFlow *flow = qhca_flow_create(s->host->card, &init, &reason);

    DRV_OK(reason);
    return flow;
}

static QhcaReason try_table(Stage *s, const End *owner, uint32_t qpn,
                            uint32_t count, QhcaRqTable **table)
{
    uint32_t qpns[2 * QHCA_MAX_RQ_TABLE_ENTRIES];
    QhcaReason reason = QHCA_OK;

    for (uint32_t i = 0; i < count; i++) {
        qpns[i] = qpn;
    }
    *table = qhca_rq_table_create(s->host->card, owner->pd->uar, qpns, count,
                                  &reason);
    return reason;
}

/* These two take what has come, and give how many frames that was. */
static unsigned copies(const End *end)
{
    struct qhca_cqe cqe;
    unsigned count = 0;

    drv_settle(end->drv);
    for (; drv_poll(end->qp->recv_cq, &cqe); count++) {
        g_assert_cmpuint(cqe.status, ==, QHCA_WC_SUCCESS);
    }
    return count;
}

static unsigned kernels_copies(Stage *s)
{
    struct qhca_eth_rx_desc desc;
    unsigned count = 0;
    Frame *frame;

    for (; (frame = eth_take(&s->eth, &desc)); count++) {
        g_byte_array_unref(frame);
    }
    return count;
}

#define EXPECT_COPIES(end, count) g_assert_cmpuint(copies(&(end)), ==, count)
#define EXPECT_KERNEL(s, count) g_assert_cmpuint(kernels_copies(s), ==, count)

static void test_priorities(Stage *s, const void *unused)
{
    End watcher = user_new(s), first = user_new(s), equal = user_new(s);
    End later = user_new(s);
    QhcaFlowInit other = flow_to(&later, 0, 0);

    other.mask.smac[5] = UINT8_MAX;
    other.value.smac[5] = 9;
    flow_new(s, other);
    flow_new(s, flow_to(&watcher, 1, QHCA_FLOW_DONT_TRAP));
    DRV_OK(inject_frame(s->host, s->frame));
    EXPECT_COPIES(watcher, 1);
    EXPECT_KERNEL(s, 1);

    flow_new(s, flow_to(&later, 3, 0));
    flow_new(s, flow_to(&first, 2, 0));
    flow_new(s, flow_to(&equal, 2, 0));
    flow_new(s, flow_to(&equal, 2, 0));
    DRV_OK(inject_frame(s->host, s->frame));
    EXPECT_COPIES(watcher, 1);
    EXPECT_COPIES(first, 1);
    EXPECT_COPIES(equal, 1);
    EXPECT_COPIES(later, 0);
    EXPECT_KERNEL(s, 0);

    flow_new(s, flow_to(&later, 0, QHCA_FLOW_DROP));
    DRV_REFUSED(inject_frame(s->host, s->frame), ETH_FILTERED);
    EXPECT_COPIES(watcher, 0);
}

static void test_other_addresses(Stage *s, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 9, LENGTH);
    End user = user_new(s);

    DRV_REFUSED(inject_frame(s->host, frame), WRONG_MAC);
    flow_new(s, flow_to(&user, 0, QHCA_FLOW_DONT_TRAP));
    DRV_OK(inject_frame(s->host, frame));
    EXPECT_COPIES(user, 1);
    EXPECT_KERNEL(s, 0);
}

static void test_roce_passes_by(Stage *s, const void *unused)
{
    RocePacket write =
        peer_packet(s->peer, ROCE_RC | ROCE_WRITE_ONLY, DRV_PSN, 8);
    g_autoptr(Frame) frame = frame_from_packet(write);
    End user = user_new(s);

    flow_new(s, flow_to(&user, 0, 0));
    flow_new(s, flow_to(&user, 0, QHCA_FLOW_DROP));
    DRV_OK(inject_frame(s->host, frame));
    DRV_EXPECT_BYTES(s->peer->card.mr->buf, 0, 8, PATTERN);

    frame->data[5] ^= 0x40;
    DRV_REFUSED(inject_frame(s->host, frame), ETH_ROCE_WITHHELD);
    EXPECT_COPIES(user, 0);
}

static void test_no_roce_for_a_raw_qp(Stage *s, const void *unused)
{
    RocePacket packet =
        peer_packet(s->peer, ROCE_XRC | ROCE_SEND_ONLY, DRV_PSN, 8);
    End user = user_new(s);

    packet.dest_qpn = user.qp->number;
    EXPECT_COUNTED(user.drv, WRONG_TRANSPORT, peer_inject(s->peer, packet));
    EXPECT_COPIES(user, 0);
}

static void test_macsec_passes_by(Stage *s, const void *unused)
{
    Association rx = association(2, 0, 0);
    End user = user_new(s);

    install_secy(user.drv, 0, 2);
    flow_new(s, flow_to(&user, 0, 0));
    frame_protect(s->frame, &rx);
    DRV_OK(inject_frame(s->host, s->frame));
    EXPECT_COPIES(user, 0);
    EXPECT_KERNEL(s, 1);
}

static void send_frame(const End *end, const Frame *frame)
{
    DRV_POST(end->qp, SEND, .inline_data = frame->data,
             .inline_length = frame->len);
    DRV_EXPECT(end->qp->send_cq, 0, SUCCESS);
}

static void test_loopback(Stage *s, const void *unused)
{
    End sender = user_new(s), other = user_new(s);

    flow_new(s, flow_to(&sender, 0, 0));
    send_frame(&sender, s->frame);
    EXPECT_KERNEL(s, 1);

    flow_new(s, flow_to(&other, 1, 0));
    send_frame(&sender, s->frame);
    EXPECT_COPIES(other, 1);
    g_assert_cmpuint(s->host->tx.sent, ==, 0);

    s->frame->data[0] = 1;
    send_frame(&sender, s->frame);
    EXPECT_COPIES(other, 1);
    g_assert_cmpuint(s->host->tx.sent, ==, 1);
    EXPECT_COPIES(sender, 0);
    EXPECT_KERNEL(s, 0);
}

static void test_no_forgery_by_loopback(Stage *s, const void *unused)
{
    RocePacket write =
        peer_packet(s->peer, ROCE_RC | ROCE_WRITE_ONLY, DRV_PSN, 8);
    g_autoptr(Frame) frame = frame_from_packet(write);
    End sender = user_new(s);
    uint8_t *source = frame->data + QHCA_ETH_HEADER_BYTES + 12;

    memcpy(source, source + 4, 4);
    send_frame(&sender, frame);
    memset(frame->data, 0xff, 6);
    send_frame(&sender, frame);
    g_assert_cmpuint(SIM_REFUSALS(s->host, ETH_FORGED_ROCE), ==, 2);
    EXPECT_KERNEL(s, 0);
}

/* The native interface has rings of its own. */
static void test_privilege_needs_the_feature(Stage *s, const void *unused)
{
    QhcaQpInit init = { .type = QHCA_QP_RAW_PACKET,
                        .flags = QHCA_QUEUE_PRIVILEGED };
    QhcaReason reason = QHCA_OK;

    s->host->card->features &= ~QHCA_FEATURE_RAW_PACKET;
    qhca_qp_create(s->host->card, &init, &reason);
    DRV_REFUSED(reason, FEATURE_DISABLED);
}

static void test_work_is_bounded(Stage *s, const void *unused)
{
    End user = user_new(s);

    for (unsigned i = 0; i < QHCA_MAX_FLOWS; i++) {
        flow_new(s, flow_to(&user, 0, 0));
    }
    DRV_REFUSED(try_flow(s, flow_to(&user, 0, 0)), CMD_OBJECT_LIMIT);
    sim_inject(s->host, s->frame->data, s->frame->len);
    g_assert_cmpuint(SIM_REFUSALS(s->host, ETH_TOO_MANY_COPIES), ==,
                     QHCA_MAX_FLOWS - QHCA_MAX_FRAME_COPIES);
    EXPECT_COPIES(user, 1);
}

static void test_bad_requests(Stage *s, const void *unused)
{
    End user = user_new(s), other = user_new(s);
    End *connected = &s->peer->card;
    uint64_t memory = s->host->card->memory_used;
    QhcaFlowInit init = flow_to(&user, 0, 0);
    QhcaRqTable *table;

    DRV_REFUSED(try_flow(s, flow_to(connected, 0, 0)), CMD_BAD_PARAMETER);
    DRV_REFUSED(
        try_flow(s, flow_to(&user, 0, QHCA_FLOW_DROP | QHCA_FLOW_DONT_TRAP)),
        CMD_BAD_PARAMETER);
    init.qpn = other.qp->number;
    DRV_REFUSED(try_flow(s, init), CMD_WRONG_OWNER);
    init.qpn = 0;
    DRV_REFUSED(try_flow(s, init), CMD_BAD_PARAMETER);

    DRV_REFUSED(try_table(s, &user, other.qp->number, 1, &table),
                CMD_WRONG_OWNER);
    DRV_REFUSED(try_table(s, &user, user.qp->number, 0, &table),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(try_table(s, &user, user.qp->number,
                          2 * QHCA_MAX_RQ_TABLE_ENTRIES, &table),
                CMD_BAD_PARAMETER);
    g_assert_cmpuint(s->host->card->memory_used, ==, memory);

    DRV_OK(try_table(s, &other, other.qp->number, 1, &table));
    init.table = table->object.number;
    DRV_REFUSED(try_flow(s, init), CMD_WRONG_OWNER);
}

#define DESTROY(KIND, number) \
    qhca_destroy(s->host->card, QHCA_OBJECT_##KIND, number)

static void test_parts_are_held(Stage *s, const void *unused)
{
    End user = user_new(s);
    uint64_t memory = s->host->card->memory_used;
    QhcaFlowInit init = flow_to(&user, 0, 0);
    QhcaFlow *flow = flow_new(s, init);
    QhcaRqTable *table;

    DRV_REFUSED(DESTROY(QP, user.qp->number), CMD_OBJECT_BUSY);
    DRV_OK(DESTROY(FLOW, flow->object.number));
    DRV_OK(try_table(s, &user, user.qp->number, 4, &table));
    DRV_REFUSED(DESTROY(QP, user.qp->number), CMD_OBJECT_BUSY);
    init.qpn = 0;
    init.table = table->object.number;
    flow = flow_new(s, init);
    DRV_REFUSED(DESTROY(RQ_TABLE, init.table), CMD_OBJECT_BUSY);
    DRV_OK(DESTROY(FLOW, flow->object.number));
    DRV_OK(DESTROY(RQ_TABLE, init.table));
    g_assert_cmpuint(s->host->card->memory_used, ==, memory);
    DRV_OK(DESTROY(QP, user.qp->number));
    DRV_OK(inject_frame(s->host, s->frame));
    EXPECT_KERNEL(s, 1);
}

static void test_saved_state(Stage *s, const void *unused)
{
    End direct = user_new(s), hashed = user_new(s), last = user_new(s);
    QhcaFlowInit init = flow_to(&hashed, 2, 0);
    QhcaFlow *flow = flow_new(s, flow_to(&direct, 1, QHCA_FLOW_DONT_TRAP));
    QhcaCard *card = s->host->card;
    QhcaQp *qp = flow->receiver.qp;
    QhcaRqTable *table;

    DRV_OK(try_table(s, &hashed, init.qpn, 2, &table));
    init.qpn = 0;
    init.table = table->object.number;
    init.value.ethertype = qhca_get_be16(s->frame->data + 12);
    init.mask.ethertype = UINT16_MAX;
    flow_new(s, init);
    flow_new(s, flow_to(&last, 3, 0));

    STATE_REFUSED(s->host, flow->receiver.qp, table->qps[0], "does not belong");
    STATE_REFUSED(s->host, flow->receiver.qp, NULL, "a flow needs one of");
    STATE_REFUSED(s->host, flow->receiver.hash.function, 3, "hash function");
    STATE_REFUSED(s->host, table->qps[1], qp, "does not belong");
    STATE_REFUSED(s->host, table->count, 0, "not a power of two");
    STATE_REFUSED(s->host, qp->attr, SCENE_QP(card, RC)->attr, "has a peer");
    STATE_REFUSED(s->host, card->features,
                  card->features & ~QHCA_FEATURE_RAW_PACKET,
                  "no raw packet QPs");

    state_check_round_trip(s->host);
    qhca_set_paused(s->host->card, false);
    DRV_OK(inject_frame(s->host, s->frame));
    EXPECT_COPIES(direct, 1);
    EXPECT_COPIES(hashed, 1);
    EXPECT_COPIES(last, 0);

    qhca_reset(s->host->card);
    sim_settle(s->peer->sim);
    g_assert_null(s->host->card->steering.flows);
    g_assert_cmpuint(s->host->card->memory_used, ==, 0);
}

static void set_up(Stage *s, const void *unused)
{
    s->peer = peer_new_rc();
    s->host = s->peer->card.host;
    s->eth = eth_start(s->host->drv, 8);
    s->frame = frame_between(2, 1, LENGTH);
}

static void tear_down(Stage *s, const void *unused)
{
    g_byte_array_unref(s->frame);
    peer_free(s->peer);
}

#define ADD(name, test) \
    g_test_add("/flows/" name, Stage, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("priorities", test_priorities);
    ADD("other-addresses", test_other_addresses);
    ADD("roce-passes-by", test_roce_passes_by);
    ADD("no-roce-for-a-raw-qp", test_no_roce_for_a_raw_qp);
    ADD("macsec-passes-by", test_macsec_passes_by);
    ADD("loopback", test_loopback);
    ADD("no-forgery-by-loopback", test_no_forgery_by_loopback);
    ADD("privilege-needs-the-feature", test_privilege_needs_the_feature);
    ADD("work-is-bounded", test_work_is_bounded);
    ADD("bad-requests", test_bad_requests);
    ADD("parts-are-held", test_parts_are_held);
    ADD("saved-state", test_saved_state);
    return g_test_run();
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw packet QPs, indirection tables and flows, on the native face. */
#include "mlx5-nic.h"
#include "scene.h"
#include "wire.h"

#define RAW ((DrvQpInit){ .type = QHCA_QP_RAW_PACKET })
#define ROOM 2048U
#define TAG 0xfeedf00dU

typedef struct qhca_cmd_create_flow Flow;

static Peer *raw_new(void)
{
    return peer_new(QHCA_QP_RAW_PACKET, drv_default_attr());
}

static Flow flow_to(const DrvQp *qp)
{
    return (Flow){ .uar = qp->pd->uar, .qpn = qp->number, .tag = TAG };
}

static struct qhca_sge place(const End *end, const NicFrame *frame)
{
    drv_buf_write(end->mr->buf, 0, frame->bytes, frame->length);
    return drv_sge(end->mr, 0, frame->length);
}

static void expect_sent(const End *end, const NicFrame *frame)
{
    g_autoptr(Frame) sent = NULL;

    DRV_EXPECT(end->qp->send_cq, 0, SUCCESS);
    sent = sim_take_frame(end->host);
    g_assert_nonnull(sent);
    g_assert_cmpmem(sent->data, sent->len, frame->bytes, frame->length);
}

static void offer(const End *end, DrvQp *qp, const NicFrame *frame)
{
    drv_post_recv(qp, 1, drv_sge(end->mr, 0, ROOM));
    sim_inject(end->host, frame->bytes, frame->length);
}

static struct qhca_cqe receive(const End *end, DrvQp *qp, const NicFrame *frame)
{
    uint8_t bytes[ROOM];
    struct qhca_cqe cqe;

    offer(end, qp, frame);
    cqe = DRV_EXPECT(qp->recv_cq, 1, SUCCESS);
    drv_buf_read(end->mr->buf, 0, bytes, sizeof(bytes));
    g_assert_cmpmem(bytes, cqe.byte_length, frame->bytes, frame->length);
    g_assert_cmphex(cqe.qpn, ==, qp->number);
    g_assert_cmphex(cqe.handle, ==, qp->handle);
    return cqe;
}

static void test_send(void)
{
    g_autoptr(Peer) peer = raw_new();
    End *end = &peer->card;
    NicFrame frame = nic_frame((NicPacket){ .outbound = true, .length = 200 });
    NicFrame bare = frame;

    DRV_POST(end->qp, SEND, .sge = place(end, &frame));
    expect_sent(end, &frame);
    DRV_POST(end->qp, SEND, .inline_data = frame.bytes,
             .inline_length = frame.length);
    expect_sent(end, &frame);

    memset(bare.bytes + bare.ip + QHCA_IPV4_CHECKSUM, 0, 2);
    memset(bare.bytes + bare.transport + QHCA_UDP_CHECKSUM, 0, 2);
    DRV_POST(end->qp, SEND, .sge = place(end, &bare));
    expect_sent(end, &bare);
    DRV_POST(end->qp, SEND, .sge = place(end, &bare),
             .flags = QHCA_WQE_CHECKSUM);
    expect_sent(end, &frame);
}

static void test_checksum_flag_is_for_raw_qps(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    DRV_POST(p->a.qp, SEND, .flags = QHCA_WQE_CHECKSUM);
    EXPECT_FAILURE(p->a.qp->send_cq, 0, LOC_QP_OP_ERR, WQE_MALFORMED);
}

static void test_users_keys(void)
{
    g_autoptr(Peer) peer = raw_new();
    End *end = &peer->card;
    End other = end_new(end->host);
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    struct qhca_sge physical = { drv_buf_addr(other.mr->buf, 0), frame.length,
                                 drv_physical_mr_new(end->pd) };
    const struct qhca_sge foreign[] = { place(&other, &frame), physical };

    for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++) {
        DRV_POST(end->qp, SEND, .sge = foreign[i]);
        DRV_EXPECT(end->qp->send_cq, 0, LOC_PROT_ERR);
        g_assert_null(sim_take_frame(end->host));
        DRV_OK(drv_qp_move(end->qp, QHCA_QPS_RTS));
    }

    drv_fill(other.mr->buf, 0, ROOM, 0);
    drv_flow_new(end->drv, flow_to(end->qp));
    drv_post_recv(end->qp, 1, drv_sge(other.mr, 0, ROOM));
    sim_inject(end->host, frame.bytes, frame.length);
    DRV_EXPECT(end->qp->recv_cq, 1, LOC_PROT_ERR);
    DRV_EXPECT_BYTES(other.mr->buf, 0, ROOM, 0);
}

static void test_completion(void)
{
    g_autoptr(Peer) peer = raw_new();
    End *end = &peer->card;
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    const size_t summed[] = { frame.ip + QHCA_IPV4_TTL, frame.payload };
    struct qhca_cqe cqe;

    drv_flow_new(end->drv, flow_to(end->qp));
    cqe = receive(end, end->qp, &frame);
    g_assert_cmpuint(cqe.opcode, ==, QHCA_CQE_RECV);
    g_assert_cmphex(cqe.flags, ==, QHCA_CQE_RECEIVE | QHCA_CQE_CHECKSUM_OK);
    g_assert_cmphex(cqe.flow_tag, ==, TAG);
    for (size_t i = 0; i < G_N_ELEMENTS(summed); i++) {
        frame.bytes[summed[i]] ^= 1;
        g_assert_cmphex(receive(end, end->qp, &frame).flags, ==,
                        QHCA_CQE_RECEIVE);
        frame.bytes[summed[i]] ^= 1;
    }
}

static void test_strips_vlan(void)
{
    g_autoptr(Peer) peer = raw_new();
    DrvQp *wq = drv_work_queue_new(peer->card.pd, QHCA_QUEUE_STRIP_VLAN);
    NicFrame frame = nic_frame((NicPacket){
        .tag_type = QHCA_ETHERTYPE_VLAN, .tci = 0x2123, .length = 100 });
    struct qhca_cqe cqe;

    drv_flow_new(wq->drv, flow_to(wq));
    offer(&peer->card, wq, &frame);
    cqe = DRV_EXPECT(wq->recv_cq, 1, SUCCESS);
    g_assert_true(cqe.flags & QHCA_CQE_WITH_VLAN);
    g_assert_cmphex(cqe.vlan_tci, ==, 0x2123);
    g_assert_cmpuint(cqe.byte_length, ==, frame.length - QHCA_VLAN_TAG_BYTES);
}

/* Under a mask of each byte, only the frame's own @value matches. */
static void check_match(const NicFrame *frame, struct qhca_match value)
{
    g_autoptr(Peer) peer = raw_new();
    End *end = &peer->card;

    for (size_t at = 0; at < offsetof(struct qhca_match, reserved); at++) {
        Flow right = flow_to(end->qp), wrong;
        uint32_t flows[2];

        ((uint8_t *)&right.mask)[at] = UINT8_MAX;
        right.value = value;
        right.priority = 1;
        right.tag = at;
        wrong = right;
        ((uint8_t *)&wrong.value)[at] ^= 1;
        wrong.priority = 0;
        wrong.tag = TAG;
        flows[0] = drv_flow_new(end->drv, right);
        flows[1] = drv_flow_new(end->drv, wrong);
        g_assert_cmpuint(receive(end, end->qp, frame).flow_tag, ==, at);
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_FLOW, flows[0]));
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_FLOW, flows[1]));
    }
}

static void test_matches_ipv4(void)
{
    NicFrame frame = nic_frame((NicPacket){ .tag_type = QHCA_ETHERTYPE_VLAN,
                                            .tci = 0x2123,
                                            .source_port = 0x0405,
                                            .dest_port = 0x0607,
                                            .length = 40 });

    frame.bytes[frame.ip + QHCA_IPV4_TOS] = 0x28;
    frame.bytes[frame.ip + QHCA_IPV4_FRAGMENT] = QHCA_IPV4_DONT_FRAGMENT >> 8;
    check_match(&frame, (struct qhca_match){
                            .dmac = { 2, [5] = 1 },
                            .smac = { 2, [5] = 2 },
                            .source = { [12] = 10, 0, 0, 2 },
                            .destination = { [12] = 10, 0, 0, 1 },
                            .ethertype = QHCA_ETHERTYPE_IPV4,
                            .vlan_tci = 0x2123,
                            .udp_source_port = 0x0405,
                            .udp_dest_port = 0x0607,
                            .tag_kind = QHCA_MATCH_8021Q,
                            .ip_version = 4,
                            .protocol = QHCA_PROTOCOL_UDP,
                            .traffic_class = 0x28,
                            .hop_limit = 64,
                            .ipv4_flags = QHCA_MATCH_DONT_FRAGMENT,
                        });
}

static void test_matches_ipv6(void)
{
    NicFrame frame = nic_frame((NicPacket){ .ipv6 = true,
                                            .tcp = true,
                                            .source_port = 0x0405,
                                            .dest_port = 0x0607,
                                            .tcp_flags = 0x12 });

    qhca_put_be32(frame.bytes + frame.ip, 0x628abcde);
    check_match(&frame, (struct qhca_match){
                            .dmac = { 2, [5] = 1 },
                            .smac = { 2, [5] = 2 },
                            .source = { 0xfd, [15] = 2 },
                            .destination = { 0xfd, [15] = 1 },
                            .flow_label = 0xabcde,
                            .ethertype = QHCA_ETHERTYPE_IPV6,
                            .tcp_source_port = 0x0405,
                            .tcp_dest_port = 0x0607,
                            .ip_version = 6,
                            .protocol = QHCA_PROTOCOL_TCP,
                            .traffic_class = 0x28,
                            .hop_limit = 64,
                            .tcp_flags = 0x12,
                        });
}

/* The key, the packet and the hash are from the specification of RSS. */
static void test_hash(void)
{
    static const uint8_t addresses[] = { 66, 9, 149, 187, 161, 142, 100, 80 };
    const uint32_t hash = 0x51ccc178;
    g_autoptr(Peer) peer = raw_new();
    g_autoptr(Frame) key = frame_from_hex("6d5a56da255b0ec24167253d43a38fb0"
                                          "d0ca2bcbae7b30b477cb2da38030f20c"
                                          "6a42b73bbeac01fa");
    End *end = &peer->card;
    NicFrame frame = nic_frame(
        (NicPacket){ .tcp = true, .source_port = 2794, .dest_port = 1766 });
    DrvQp *qps[QHCA_MAX_RQ_TABLE_ENTRIES];
    DrvQp *chosen = drv_work_queue_new(end->pd, 0);
    Flow flow = { .uar = end->pd->uar, .hash_fields = QHCA_HASH_FIELDS };

    for (size_t i = 0; i < G_N_ELEMENTS(qps); i++) {
        qps[i] = i == hash % G_N_ELEMENTS(qps) ? chosen : end->qp;
    }
    flow.table = drv_rq_table_new(qps, G_N_ELEMENTS(qps));
    memcpy(flow.hash_key, key->data, sizeof(flow.hash_key));
    drv_flow_new(end->drv, flow);
    memcpy(frame.bytes + frame.ip + QHCA_IPV4_SOURCE, addresses,
           sizeof(addresses));
    g_assert_cmphex(receive(end, chosen, &frame).hash, ==, hash);

    state_check_round_trip(end->host);
    g_assert_cmphex(receive(end, chosen, &frame).hash, ==, hash);
}

static void test_rest_goes_to_the_kernel(void)
{
    g_autoptr(Peer) peer = raw_new();
    End *end = &peer->card;
    Eth eth = eth_start(end->drv, 4);
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    const uint32_t flags[] = { 0, QHCA_FLOW_DROP, QHCA_FLOW_DONT_TRAP };

    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        Flow flow = { end->pd->uar, flags[i] };
        g_autoptr(Frame) taken = NULL;
        struct qhca_eth_rx_desc desc;
        struct qhca_cqe cqe;
        uint32_t number;

        flow.qpn = flags[i] == QHCA_FLOW_DROP ? 0 : end->qp->number;
        number = drv_flow_new(end->drv, flow);
        offer(end, end->qp, &frame);
        taken = eth_take(&eth, &desc);
        g_assert_true(drv_poll(end->qp->recv_cq, &cqe) == !!flow.qpn);
        g_assert_true(!!taken == (flags[i] == QHCA_FLOW_DONT_TRAP));
        DRV_OK(drv_cmd_on(end->drv, QHCA_CMD_DESTROY_FLOW, number));
    }
}

#define TRY(command, NAME, change, REASON)                    \
    do {                                                      \
        __auto_type bad = (command);                          \
        bad.change;                                           \
        DRV_REFUSED(DRV_MAKE(drv, NAME, &bad, NULL), REASON); \
    } while (0)

static void test_one_owner(void)
{
    g_autoptr(Peer) peer = raw_new();
    Drv *drv = peer->card.drv;
    DrvQp *own[] = { peer->card.qp, peer->card.qp };
    DrvQp *foreign = drv_work_queue_new(drv_context_new(drv), 0);
    Flow hashed = { .uar = own[0]->pd->uar };

    TRY(drv_rq_table_cmd(own, 2), CREATE_RQ_TABLE, qpns[1] = foreign->number,
        CMD_WRONG_OWNER);
    TRY(flow_to(own[0]), CREATE_FLOW, qpn = foreign->number, CMD_WRONG_OWNER);
    TRY(hashed, CREATE_FLOW, table = drv_rq_table_new(&foreign, 1),
        CMD_WRONG_OWNER);
}

static void test_bad_commands(void)
{
    g_autoptr(Peer) peer = raw_new();
    Drv *drv = peer->card.drv;
    struct qhca_cmd_create_rq_table table = drv_rq_table_cmd(&peer->card.qp, 1);
    uint32_t rc = drv_qp_new(peer->card.pd, (DrvQpInit){ 0 })->number;
    Flow flow = flow_to(peer->card.qp);

    TRY(table, CREATE_RQ_TABLE, count = 0, CMD_BAD_PARAMETER);
    TRY(table, CREATE_RQ_TABLE, count = 3, CMD_BAD_PARAMETER);
    TRY(table, CREATE_RQ_TABLE, count = 512, CMD_BAD_PARAMETER);
    TRY(table, CREATE_RQ_TABLE, count = 2, CMD_NO_SUCH_OBJECT);
    TRY(table, CREATE_RQ_TABLE, qpns[0] = rc, CMD_BAD_PARAMETER);
    g_assert_cmpuint(DRV_OBJECTS(drv, RQ_TABLE), ==, 0);

    TRY(flow, CREATE_FLOW, reserved = 1, CMD_RESERVED_BITS);
    TRY(flow, CREATE_FLOW, value.reserved[11] = 1, CMD_RESERVED_BITS);
    TRY(flow, CREATE_FLOW, mask.reserved[11] = 1, CMD_RESERVED_BITS);
    TRY(flow, CREATE_FLOW, flags = 0x80, CMD_BAD_PARAMETER);
    TRY(flow, CREATE_FLOW, flags = QHCA_FLOW_DROP, CMD_BAD_PARAMETER);
    TRY(flow, CREATE_FLOW, qpn = 0, CMD_BAD_PARAMETER);
    TRY(flow, CREATE_FLOW, qpn = rc, CMD_BAD_PARAMETER);
    TRY(flow, CREATE_FLOW, hash_fields = 1U << 31, CMD_BAD_PARAMETER);
    TRY(flow, CREATE_FLOW, table = drv_rq_table_new(&peer->card.qp, 1),
        CMD_BAD_PARAMETER);
    g_assert_cmpuint(DRV_OBJECTS(drv, FLOW), ==, 0);
}

static void test_life(void)
{
    g_autoptr(Peer) peer = raw_new();
    Drv *drv = peer->card.drv;
    DrvQp *wq = drv_work_queue_new(peer->card.pd, 0);
    const QhcaContext *context =
        qhca_table_find(peer->card.host->card, QHCA_OBJECT_UAR, wq->pd->uar);
    uint64_t before = context->memory_used, with_table;
    Flow cmd = { .uar = wq->pd->uar, .table = drv_rq_table_new(&wq, 1) };
    uint32_t flow;

    with_table = context->memory_used;
    flow = drv_flow_new(drv, cmd);
    g_assert_true(before < with_table && with_table < context->memory_used);

    drv_post_recv(wq, 1, drv_sge(peer->card.mr, 0, ROOM));
    DRV_OK(drv_qp_move(wq, QHCA_QPS_ERR));
    DRV_EXPECT(wq->recv_cq, 1, WR_FLUSH_ERR);
    drv_post_recv(wq, 2, drv_sge(peer->card.mr, 0, ROOM));
    DRV_EXPECT(wq->recv_cq, 2, WR_FLUSH_ERR);
    EXPECT_COUNTED(drv, DOORBELL_NO_SUCH_QUEUE, drv_ring_sq(wq));

    DRV_REFUSED(drv_cmd_on(drv, QHCA_CMD_DESTROY_QP, wq->number),
                CMD_OBJECT_BUSY);
    DRV_REFUSED(drv_cmd_on(drv, QHCA_CMD_DESTROY_RQ_TABLE, cmd.table),
                CMD_OBJECT_BUSY);
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_FLOW, flow));
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_RQ_TABLE, cmd.table));
    g_assert_cmpuint(context->memory_used, ==, before);
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_QP, wq->number));
}

static Pair *pair_without(uint64_t feature)
{
    QhcaConfig config = fixture_config();

    config.features &= ~feature;
    return pair_new_on(1, config);
}

static void test_without_the_feature(void)
{
    g_autoptr(Pair) p = pair_without(QHCA_FEATURE_RAW_PACKET);
    Flow flow = { .uar = p->a.pd->uar, .flags = QHCA_FLOW_DROP };
    struct qhca_cmd_create_rq_table table = { 0 };
    struct qhca_cmd_create_qp qp;

    drv_qp_prepare(p->a.pd, RAW, &qp);
    DRV_REFUSED(DRV_MAKE(p->a.drv, CREATE_QP, &qp, NULL), FEATURE_DISABLED);
    DRV_REFUSED(DRV_MAKE(p->a.drv, CREATE_FLOW, &flow, NULL), FEATURE_DISABLED);
    DRV_REFUSED(DRV_MAKE(p->a.drv, CREATE_RQ_TABLE, &table, NULL),
                FEATURE_DISABLED);
}

static void test_without_checksums(void)
{
    g_autoptr(Pair) p = pair_without(QHCA_FEATURE_CHECKSUM);
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    DrvQp *qp = scene_qp_new(p->b.pd, RAW, 0);

    drv_flow_new(qp->drv, flow_to(qp));
    g_assert_cmphex(receive(&p->b, qp, &frame).flags, ==, QHCA_CQE_RECEIVE);
    DRV_POST(qp, SEND, .sge = place(&p->b, &frame), .flags = QHCA_WQE_CHECKSUM);
    EXPECT_FAILURE(qp->send_cq, 0, LOC_QP_OP_ERR, FEATURE_DISABLED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/raw-qps/send", test_send);
    g_test_add_func("/raw-qps/checksum-flag-is-for-raw-qps",
                    test_checksum_flag_is_for_raw_qps);
    g_test_add_func("/raw-qps/users-keys", test_users_keys);
    g_test_add_func("/raw-qps/completion", test_completion);
    g_test_add_func("/raw-qps/strips-vlan", test_strips_vlan);
    g_test_add_func("/raw-qps/matches-ipv4", test_matches_ipv4);
    g_test_add_func("/raw-qps/matches-ipv6", test_matches_ipv6);
    g_test_add_func("/raw-qps/hash", test_hash);
    g_test_add_func("/raw-qps/rest-goes-to-the-kernel",
                    test_rest_goes_to_the_kernel);
    g_test_add_func("/raw-qps/one-owner", test_one_owner);
    g_test_add_func("/raw-qps/bad-commands", test_bad_commands);
    g_test_add_func("/raw-qps/life", test_life);
    g_test_add_func("/raw-qps/without-the-feature", test_without_the_feature);
    g_test_add_func("/raw-qps/without-checksums", test_without_checksums);
    return g_test_run();
}

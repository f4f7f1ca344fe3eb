/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Raw packet QPs, flows and RSS between two guests, on either face. Rank 0
 * sends and rank 1 receives. Both make the same queues and flows, and keep in
 * step by TCP over the same port.
 *
 * Frames stay in order. So a frame did not reach a queue if a later one is the
 * first to do so.
 */
#include "lib/frames.h"
#include "lib/peer.h"

#define WORK_QUEUES 4
#define LOG_TABLE_SIZE 3
#define NOBODY 65534

static struct peer peer;
static struct nic nic;
static struct queue own;
static uint8_t receiver[ETH_ALEN];
static uint8_t key[HASH_KEY_BYTES];

static void meet(void)
{
    peer = peer_meet(0, 1, PEER_DEFAULT_PORT);
    nic = nic_open();
    own = raw_qp_new(&nic);
    fill_seeded(key, sizeof(key), 1);
    if (peer.leads) {
        peer_receive(&peer, receiver, sizeof(receiver));
    } else {
        read_own_mac(receiver);
        peer_send(&peer, receiver, sizeof(receiver));
    }
}

static struct packet addressed(struct packet packet)
{
    if (all_bytes_are(packet.to, ETH_ALEN, 0)) {
        memcpy(packet.to, receiver, ETH_ALEN);
    }
    return packet;
}

static void transmit(struct packet packet, unsigned int flags)
{
    peer_sync(&peer);
    if (peer.leads) {
        queue_send(&own, addressed(packet), flags);
    }
}

static void arrives(const struct queue *queue, struct packet packet,
                    uint32_t tag)
{
    if (!peer.leads) {
        CHECK_EQUAL(queue_expect(queue, addressed(packet)).tag, tag);
    }
}

static void check_flow(struct rule rule, struct packet miss, struct packet hit)
{
    struct ibv_flow *flow = flow_new(own.qp, rule);

    transmit(miss, 0);
    transmit(hit, 0);
    arrives(&own, hit, rule.tag);
    MUST(ibv_destroy_flow(flow));
}

static void flows_choose_frames(void)
{
    meet();
    check_flow(RULE(.udp_port = 7, .tag = 1), PACKET(.port = 8),
               PACKET(.port = 7, .length = 1514));
    check_flow(RULE(.tcp_port = 7, .tag = 2), PACKET(.port = 7),
               PACKET(.port = 7, .tcp = true, .length = 60));
    check_flow(RULE(.ipv4_source = 5), PACKET(.source = 6),
               PACKET(.source = 5, .to = { 0x01, 0, 0x5e, 0, 0, 99 }));
    check_flow(RULE(.ipv6_source = 5, .tcp_port = 7),
               PACKET(.source = 6, .ipv6 = true, .tcp = true, .port = 7),
               PACKET(.source = 5, .ipv6 = true, .tcp = true, .port = 7));
    check_flow(RULE(.ethertype = ETHERTYPE_IPV6, .udp_port = 7),
               PACKET(.port = 7), PACKET(.port = 7, .ipv6 = true));
    check_flow(RULE(.vlan = 5), PACKET(.vlan = 6), PACKET(.vlan = 5));
}

static void lowest_priority_decides(void)
{
    struct queue second, watcher;
    struct ibv_flow *dropping;

    meet();
    second = raw_qp_new(&nic);
    watcher = raw_qp_new(&nic);
    flow_new(watcher.qp,
             RULE(.udp_port = 7, .flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP));
    dropping = flow_new(own.qp, RULE(.udp_port = 7, .ipv4_source = 1,
                                     .priority = 1, .drops = true));
    flow_new(own.qp, RULE(.udp_port = 7, .ipv4_source = 2, .priority = 1));
    flow_new(second.qp, RULE(.udp_port = 7, .priority = 2));

    for (uint8_t source = 1; source <= 3; source++) {
        transmit(PACKET(.port = 7, .source = source), 0);
        arrives(&watcher, PACKET(.port = 7, .source = source), 0);
    }
    arrives(&own, PACKET(.port = 7, .source = 2), 0);
    arrives(&second, PACKET(.port = 7, .source = 3), 0);

    MUST(ibv_destroy_flow(dropping));
    transmit(PACKET(.port = 7, .source = 1), 0);
    arrives(&second, PACKET(.port = 7, .source = 1), 0);
}

static void post_by_wr_calls(struct packet packet, bool is_inline)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(own.qp);
    size_t length = frame_build(own.sends->addr, addressed(packet));
    struct ibv_sge sges[] = { sge_of(own.sends, 0, 30),
                              sge_of(own.sends, 30, 1),
                              sge_of(own.sends, 31, length - 31) };

    ibv_wr_start(qp);
    qp->wr_id = 1;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(qp);
    if (is_inline) {
        ibv_wr_set_inline_data(qp, own.sends->addr, length);
    } else {
        ibv_wr_set_sge_list(qp, ARRAY_SIZE(sges), sges);
    }
    MUST(ibv_wr_complete(qp));
    EXPECT_OK(own.send_cq, 1);
}

static void every_way_to_post_works(void)
{
    meet();
    flow_new(own.qp, RULE(.udp_port = 7));
    transmit(PACKET(.port = 7), IBV_SEND_INLINE);
    if (peer.leads) {
        post_by_wr_calls(PACKET(.port = 7, .source = 1), false);
        post_by_wr_calls(PACKET(.port = 7, .source = 2), true);
    }
    for (uint8_t source = 0; source <= 2; source++) {
        arrives(&own, PACKET(.port = 7, .source = source), 0);
    }
}

static void card_fills_in_and_checks_checksums(void)
{
    struct packet bare = { .port = 7, .tcp = true, .lacks_checksums = true };
    struct packet whole = { .port = 7, .tcp = true };
    struct ibv_device_attr_ex attr;

    meet();
    MUST(ibv_query_device_ex(nic.context, NULL, &attr));
    CHECK(attr.raw_packet_caps & IBV_RAW_PACKET_CAP_IP_CSUM);
    flow_new(own.qp, RULE(.tcp_port = 7));
    transmit(bare, 0);
    transmit(bare, IBV_SEND_IP_CSUM);
    if (!peer.leads) {
        CHECK_EQUAL(queue_expect(&own, addressed(bare)).flags, 0);
        CHECK_EQUAL(queue_expect(&own, addressed(whole)).flags,
                    IBV_WC_IP_CSUM_OK);
    }
}

static struct ibv_rwq_ind_table *table_of(const struct queue *queues,
                                          size_t count)
{
    struct ibv_wq *entries[1 << LOG_TABLE_SIZE];
    struct ibv_rwq_ind_table_init_attr attr = { LOG_TABLE_SIZE, entries, 0 };
    struct ibv_rwq_ind_table *table;

    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        entries[i] = queues[i % count].wq;
    }
    table = ibv_create_rwq_ind_table(nic.context, &attr);
    CHECK(table);
    return table;
}

static void spread(struct ibv_rwq_ind_table *table, uint64_t fields,
                   struct rule rule)
{
    struct ibv_device_attr_ex attr;
    struct ibv_qp *qp = rss_qp_try_new(&nic, table, fields, key);

    MUST(ibv_query_device_ex(nic.context, NULL, &attr));
    CHECK(attr.rss_caps.rx_hash_function & IBV_RX_HASH_FUNC_TOEPLITZ);
    CHECK_EQUAL(attr.rss_caps.rx_hash_fields_mask & fields, fields);
    CHECK(qp);
    flow_new(qp, rule);
}

static void check_tcp(uint64_t seed)
{
    static uint8_t bytes[16 * KiB], expected[sizeof(bytes)];

    fill_seeded(bytes, sizeof(bytes), 2 * seed + peer.leads);
    fill_seeded(expected, sizeof(expected), 2 * seed + !peer.leads);
    peer_swap(&peer, bytes, sizeof(bytes));
    CHECK(!memcmp(bytes, expected, sizeof(bytes)));
}

/* IPv4 goes by addresses and ports, and IPv6 by addresses. */
static void rss_spreads_frames_beside_tcp(void)
{
    unsigned int counts[WORK_QUEUES] = {};
    struct queue queues[WORK_QUEUES];
    struct ibv_rwq_ind_table *table;

    meet();
    for (size_t i = 0; i < WORK_QUEUES; i++) {
        queues[i] = work_queue_new(&nic);
    }
    table = table_of(queues, WORK_QUEUES);
    spread(table,
           IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 |
               IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP,
           RULE(.ethertype = ETHERTYPE_IP, .udp_port = 7));
    spread(table, IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6,
           RULE(.ethertype = ETHERTYPE_IPV6, .udp_port = 7));

    /* Enough to take each queue around its ring. */
    for (unsigned int i = 0; i < 2 * WORK_QUEUES * QUEUE_DEPTH; i++) {
        struct packet packet = { .ipv6 = i % 2,
                                 .source = i / 2,
                                 .source_port = scramble(i),
                                 .port = 7,
                                 .length = 100 + 2 * i };
        size_t index = packet_hash(packet, !packet.ipv6, key) % WORK_QUEUES;

        /* This also keeps the sender within the receives that are posted. */
        if (i % (QUEUE_DEPTH / 2) == 0) {
            check_tcp(i);
        }
        if (peer.leads) {
            queue_send(&own, addressed(packet), 0);
        }
        arrives(&queues[index], packet, 0);
        counts[index]++;
    }
    for (size_t i = 0; i < WORK_QUEUES; i++) {
        CHECK(counts[i] > QUEUE_DEPTH);
    }
}

static void work_queue_flushes_and_starts_again(void)
{
    struct ibv_rwq_ind_table *table;
    struct queue queue;

    meet();
    queue = work_queue_new(&nic);
    table = table_of(&queue, 1);
    spread(table, IBV_RX_HASH_SRC_IPV4, RULE(.udp_port = 7));
    CHECK_EQUAL(ibv_destroy_wq(queue.wq), EBUSY);
    CHECK_EQUAL(ibv_destroy_rwq_ind_table(table), EBUSY);

    wq_move(queue.wq, IBV_WQS_ERR);
    for (uint64_t slot = 0; slot < QUEUE_DEPTH; slot++) {
        EXPECT(ibv_cq_ex_to_cq(queue.recv_cq), slot, IBV_WC_WR_FLUSH_ERR);
    }
    queue_post_receive(&queue, 3);
    EXPECT(ibv_cq_ex_to_cq(queue.recv_cq), 3, IBV_WC_WR_FLUSH_ERR);

    wq_move(queue.wq, IBV_WQS_RESET);
    wq_move(queue.wq, IBV_WQS_RDY);
    queue_post_receives(&queue);
    transmit(PACKET(.port = 7), 0);
    arrives(&queue, PACKET(.port = 7), 0);
}

static void sends_only_under_its_own_keys(void)
{
    struct ibv_mr *foreign;
    struct queue thief;

    meet();
    flow_new(own.qp, RULE(.udp_port = 7));
    thief = raw_qp_new(&nic);
    foreign = region_new(nic_open().pd, FRAME_ROOM, FULL_ACCESS);
    peer_sync(&peer);
    post_send(thief.qp, 1,
              sge_of(foreign, 0,
                     frame_build(foreign->addr,
                                 addressed(PACKET(.port = 7, .source = 1)))));
    EXPECT(thief.send_cq, 1, IBV_WC_LOC_PROT_ERR);
    transmit(PACKET(.port = 7), 0);
    arrives(&own, PACKET(.port = 7), 0);
}

static void unprivileged_user_is_refused(void)
{
    struct qp_shape raw = { .type = IBV_QPT_RAW_PACKET };
    struct queue queue;

    meet();
    queue = work_queue_new(&nic);
    MUST(setuid(NOBODY));
    CHECK(qp_try_new(nic.pd, own.send_cq, (struct qp_shape){}));

    CHECK(!qp_try_new(nic.pd, own.send_cq, raw));
    CHECK_EQUAL(errno, EPERM);
    CHECK(
        !rss_qp_try_new(&nic, table_of(&queue, 1), IBV_RX_HASH_SRC_IPV4, key));
    CHECK_EQUAL(errno, EPERM);
    CHECK(!flow_try_new(own.qp, RULE(.udp_port = 7)));
    CHECK_EQUAL(errno, EPERM);
}

static const struct test_case cases[] = {
    CASE(flows_choose_frames),
    CASE(lowest_priority_decides),
    CASE(every_way_to_post_works),
    CASE(card_fills_in_and_checks_checksums),
    CASE(rss_spreads_frames_beside_tcp),
    CASE(work_queue_flushes_and_starts_again),
    CASE(sends_only_under_its_own_keys),
    CASE(unprivileged_user_is_refused),
};

int main(int argc, char **argv)
{
    run_cases(cases, ARRAY_SIZE(cases), argc, argv);
    if (nic.context) {
        peer_finish(&peer);
    }
    return 0;
}

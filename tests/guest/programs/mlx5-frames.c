/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Raw packet QPs of one mlx5 card, each in a context of its own. Their frames
 * go to a group, and so loop back before their sends complete.
 */
#include "lib/frames.h"

#define TO_GROUP(...) PACKET(.to = { 0x03, 0, 0, 0, 0, 1 }, __VA_ARGS__)
#define UDP_HEADERS 42

static struct queue station_new(void)
{
    struct nic nic = nic_open();

    return raw_qp_new(&nic);
}

static void expect_none(const struct queue *queue)
{
    CHECK_EQUAL(ibv_start_poll(queue->recv_cq, &(struct ibv_poll_cq_attr){}),
                ENOENT);
}

static void equal_flows_each_get_a_copy(void)
{
    struct queue from = station_new(), to[] = { station_new(), station_new() };
    struct ibv_flow *first = flow_new(to[0].qp, RULE(.udp_port = 7));

    flow_new(to[1].qp, RULE(.udp_port = 7));
    flow_new(from.qp, RULE(.udp_port = 7));
    queue_send(&from, TO_GROUP(.port = 7), 0);
    queue_expect(&to[0], TO_GROUP(.port = 7));
    queue_expect(&to[1], TO_GROUP(.port = 7));
    expect_none(&from);

    MUST(ibv_destroy_flow(first));
    queue_send(&from, TO_GROUP(.port = 7), 0);
    queue_expect(&to[1], TO_GROUP(.port = 7));
    expect_none(&to[0]);
}

static void default_flow_gets_what_nobody_wants(void)
{
    struct queue from = station_new(), owner = station_new();
    struct queue rest = station_new();

    flow_new(rest.qp, RULE(.type = IBV_FLOW_ATTR_ALL_DEFAULT));
    flow_new(owner.qp, RULE(.udp_port = 7));
    queue_send(&from, TO_GROUP(.port = 7), 0);
    queue_send(&from, TO_GROUP(.port = 8), 0);
    queue_expect(&owner, TO_GROUP(.port = 7));
    queue_expect(&rest, TO_GROUP(.port = 8));
}

/* Counts the frames for UDP port 7. */
static struct ibv_counters *counting_flow_new(struct ibv_qp *qp, uint32_t flags)
{
    struct ibv_counters *counters =
        ibv_create_counters(qp->context, &(struct ibv_counters_init_attr){});
    struct ibv_counter_attach_attr packets = { .counter_desc =
                                                   IBV_COUNTER_PACKETS };
    struct {
        struct ibv_flow_attr attr;
        struct ibv_flow_spec_tcp_udp udp;
        struct ibv_flow_spec_counter_action count;
    } __attribute__((packed, aligned(8))) flow = {
        { .size = sizeof(flow),
          .priority = 1,
          .num_of_specs = 2,
          .port = PORT,
          .flags = flags },
        { IBV_FLOW_SPEC_UDP, sizeof(flow.udp), { htons(7), 0 }, { 0xffff, 0 } },
        { IBV_FLOW_SPEC_ACTION_COUNT, sizeof(flow.count), counters },
    };

    CHECK(counters);
    MUST(ibv_attach_counters_point_flow(counters, &packets, NULL));
    CHECK(ibv_create_flow(qp, &flow.attr));
    return counters;
}

static uint64_t counted_by(struct ibv_counters *counters)
{
    uint64_t counted = 0;

    MUST(ibv_read_counters(counters, &counted, 1, 0));
    return counted;
}

static void flow_counts_its_frames(void)
{
    struct queue from = station_new(), to = station_new();
    struct ibv_counters *counters = counting_flow_new(to.qp, 0);

    for (unsigned int i = 0; i < 6; i++) {
        queue_send(&from, TO_GROUP(.port = 7 + i % 2), 0);
    }
    CHECK_EQUAL(counted_by(counters), 3);
}

static void egress_flows_drop_and_count(void)
{
    const uint32_t egress = IBV_FLOW_ATTR_FLAGS_EGRESS;
    struct queue from = station_new();
    struct ibv_counters *counters = counting_flow_new(from.qp, egress);

    flow_new(from.qp, RULE(.flags = egress, .ipv4_source = 1, .drops = true));
    for (uint8_t source = 1; source <= 3; source++) {
        queue_send(&from, TO_GROUP(.port = 7, .source = source), 0);
    }
    CHECK_EQUAL(counted_by(counters), 2);
}

static struct ibv_qp *segmenting_qp_new(const struct nic *nic,
                                        struct ibv_cq *cq)
{
    struct ibv_qp_attr to_init = { .qp_state = IBV_QPS_INIT, .port_num = PORT };
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = 1, .max_send_sge = 1 },
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_MAX_TSO_HEADER,
        .pd = nic->pd,
        .max_tso_header = UDP_HEADERS,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(nic->context, &attr);

    CHECK(qp);
    MUST(ibv_modify_qp(qp, &to_init, IBV_QP_STATE | IBV_QP_PORT));
    qp_move(qp, IBV_QPS_RTR);
    qp_move(qp, IBV_QPS_RTS);
    return qp;
}

static void large_send_is_cut_into_frames(void)
{
    const size_t mss = 100, frames = 5;
    struct queue to = station_new();
    struct nic nic = nic_open();
    struct ibv_cq *cq = cq_new(&nic, 1);
    struct ibv_mr *mr = region_new(nic.pd, FRAME_ROOM, 0);
    struct ibv_sge payload = sge_of(mr, UDP_HEADERS, frames * mss);

    frame_build(mr->addr,
                TO_GROUP(.port = 7, .length = UDP_HEADERS + frames * mss));
    flow_new(to.qp, RULE(.udp_port = 7));
    post(segmenting_qp_new(&nic, cq),
         (struct ibv_send_wr){ .opcode = IBV_WR_TSO,
                               .sg_list = &payload,
                               .tso = { mr->addr, UDP_HEADERS, mss } });
    EXPECT_OK(cq, 0);
    for (size_t i = 0; i < frames; i++) {
        struct ibv_wc wc = EXPECT_OK(ibv_cq_ex_to_cq(to.recv_cq), i);

        CHECK_EQUAL(wc.byte_len, UDP_HEADERS + mss);
        CHECK(wc.wc_flags & IBV_WC_IP_CSUM_OK);
        CHECK(!memcmp(region_at(to.receives, i * FRAME_ROOM + UDP_HEADERS),
                      region_at(mr, UDP_HEADERS + i * mss), mss));
    }
}

static void queues_that_overrun_their_cqs_can_be_destroyed(void)
{
    struct nic sending = nic_open(), receiving = nic_open();
    struct queue from = raw_qp_new(&sending), to = work_queue_new(&receiving);
    struct ibv_rwq_ind_table *table = ibv_create_rwq_ind_table(
        receiving.context, &(struct ibv_rwq_ind_table_init_attr){ 0, &to.wq });
    struct ibv_qp *rss =
        rss_qp_try_new(&receiving, table, 0, (uint8_t[HASH_KEY_BYTES]){});
    struct ibv_flow *flow = flow_new(rss, RULE(.udp_port = 7));
    size_t length = frame_build(from.sends->addr, TO_GROUP(.port = 7));

    MUST(ibv_resize_cq(from.send_cq, 1));
    MUST(ibv_resize_cq(to.wq->cq, 1));
    for (unsigned int i = 0; i < 4; i++) {
        post_send(from.qp, i, sge_of(from.sends, 0, length));
    }
    expect_event(&receiving, IBV_EVENT_CQ_ERR);
    expect_event(&sending, IBV_EVENT_CQ_ERR);
    CHECK(expect_event(&sending, IBV_EVENT_QP_FATAL).element.qp == from.qp);

    MUST(ibv_destroy_flow(flow));
    MUST(ibv_destroy_qp(rss));
    MUST(ibv_destroy_rwq_ind_table(table));
    MUST(ibv_destroy_wq(to.wq));
    MUST(ibv_destroy_qp(from.qp));
}

static const struct test_case cases[] = {
    CASE(equal_flows_each_get_a_copy),
    CASE(default_flow_gets_what_nobody_wants),
    CASE(flow_counts_its_frames),
    CASE(egress_flows_drop_and_count),
    CASE(large_send_is_cut_into_frames),
    CASE(queues_that_overrun_their_cqs_can_be_destroyed),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

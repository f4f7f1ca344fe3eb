/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the native driver and provider make of raw packet QPs, work queues,
 * tables and flows, in one guest. With --stay, the process holds one of each,
 * prints "busy", and passes frames until the device leaves. --lacking is for a
 * card without the feature.
 */
#include "lib/frames.h"
#include "lib/peer.h"

#define REFUSED(object, error) (CHECK(!(object)), CHECK_EQUAL(errno, error))

/* A frame for a group loops back to the card's other contexts. */
static const struct packet looping = { .to = { 0x01, 0, 0x5e, 0, 0, 99 },
                                       .port = 7 };
static uint8_t key[HASH_KEY_BYTES];

static struct ibv_rwq_ind_table *
table_try_new(const struct nic *nic, struct ibv_wq *wq, unsigned int log_size)
{
    struct ibv_wq *entries[512];
    struct ibv_rwq_ind_table_init_attr attr = { log_size, entries, 0 };

    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        entries[i] = wq;
    }
    return ibv_create_rwq_ind_table(nic->context, &attr);
}

/* Leads the looping frame to the work queue. */
static struct ibv_qp *rss_qp_for(const struct nic *nic, struct ibv_wq *wq)
{
    struct ibv_qp *qp = rss_qp_try_new(nic, table_try_new(nic, wq, 0),
                                       IBV_RX_HASH_SRC_IPV4, key);

    CHECK(qp);
    flow_new(qp, RULE(.udp_port = looping.port));
    return qp;
}

static struct queue sender_new(void)
{
    struct nic nic = nic_open();

    return raw_qp_new(&nic);
}

static void flows_that_the_card_lacks_are_refused(void)
{
    struct nic nic = nic_open();
    struct queue raw = raw_qp_new(&nic);
    struct ibv_qp *ud =
        qp_new(nic.pd, raw.send_cq, (struct qp_shape){ .type = IBV_QPT_UD });
    struct {
        struct ibv_flow_attr attr;
        struct ibv_flow_spec_tcp_udp udp;
    } inner = {
        { .size = sizeof(inner), .num_of_specs = 1, .port = PORT },
        { .type = IBV_FLOW_SPEC_UDP | IBV_FLOW_SPEC_INNER,
          .size = sizeof(inner.udp) },
    };

    REFUSED(flow_try_new(raw.qp, RULE(.type = IBV_FLOW_ATTR_SNIFFER)),
            EOPNOTSUPP);
    REFUSED(flow_try_new(raw.qp, RULE(.udp_port = 7,
                                      .flags = IBV_FLOW_ATTR_FLAGS_EGRESS)),
            EOPNOTSUPP);
    REFUSED(flow_try_new(ud, RULE(.udp_port = 7)), EOPNOTSUPP);
    REFUSED(ibv_create_flow(raw.qp, &inner.attr), EOPNOTSUPP);
    REFUSED(flow_try_new(raw.qp, RULE(.udp_port = 7, .tcp_port = 7)), EINVAL);
    REFUSED(flow_try_new(raw.qp, RULE(.ipv4_source = 1, .ipv6_source = 1)),
            EINVAL);
}

/* The kernel's own frames would reach them too, but for the spec. */
static void default_flows_get_the_rest(void)
{
    struct nic nic = nic_open();
    struct queue sender = sender_new(), steered = raw_qp_new(&nic);
    struct queue all = raw_qp_new(&nic), groups = raw_qp_new(&nic);
    struct packet taken = looping, unicast = looping;

    taken.source = 1;
    read_own_mac(unicast.to);
    flow_new(steered.qp, RULE(.ipv4_source = 1, .priority = UINT16_MAX));
    flow_new(all.qp, RULE(.type = IBV_FLOW_ATTR_ALL_DEFAULT, .udp_port = 7));
    flow_new(groups.qp, RULE(.type = IBV_FLOW_ATTR_MC_DEFAULT, .udp_port = 7));
    queue_send(&sender, taken, 0);
    queue_send(&sender, unicast, 0);
    queue_send(&sender, looping, 0);
    queue_expect(&steered, taken);
    queue_expect(&all, unicast);
    queue_expect(&all, looping);
    queue_expect(&groups, looping);
}

static void rss_keeps_to_its_limits(void)
{
    struct nic nic = nic_open(), other = nic_open();
    struct ibv_wq *wq = work_queue_new(&nic).wq;
    struct ibv_rwq_ind_table *table = table_try_new(&nic, wq, 8);
    struct ibv_wq_attr strip = { .attr_mask = IBV_WQ_ATTR_FLAGS,
                                 .flags = IBV_WQ_FLAGS_CVLAN_STRIPPING,
                                 .flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING };
    struct ibv_wq_attr ready = { .attr_mask = IBV_WQ_ATTR_STATE,
                                 .wq_state = IBV_WQS_RDY };
    struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };
    struct ibv_qp *qp = rss_qp_for(&nic, wq);
    uint64_t refusals = nic_counter(&nic, "cmd_bad_parameter");
    struct ibv_device_attr_ex attr;

    MUST(ibv_query_device_ex(nic.context, NULL, &attr));
    CHECK(table && attr.rss_caps.max_rwq_indirection_table_size == 1 << 8);
    /* The driver refuses this, since it would not fit the card's command. */
    REFUSED(table_try_new(&nic, wq, 9), EINVAL);
    CHECK_EQUAL(nic_counter(&nic, "cmd_bad_parameter"), refusals);
    REFUSED(rss_qp_try_new(&nic, table, IBV_RX_HASH_INNER, key), EOPNOTSUPP);
    CHECK_EQUAL(qp_state(qp), IBV_QPS_RTR);
    CHECK_EQUAL(ibv_modify_qp(qp, &error, IBV_QP_STATE), EOPNOTSUPP);
    CHECK_EQUAL(ibv_modify_wq(wq, &strip), EOPNOTSUPP);
    wq_move(wq, IBV_WQS_ERR);
    CHECK_EQUAL(ibv_modify_wq(wq, &ready), EINVAL);

    /* The other context's own work queue has the same handle. */
    CHECK_EQUAL(work_queue_new(&other).wq->handle, wq->handle);
    REFUSED(table_try_new(&other, wq, 0), EINVAL);
}

static void work_queue_strips_vlan_tags(void)
{
    struct nic nic = nic_open();
    struct queue sender = sender_new();
    struct ibv_cq_init_attr_ex cq_attr = { .cqe = 1,
                                           .wc_flags = IBV_WC_EX_WITH_CVLAN };
    struct ibv_cq_ex *cq = ibv_create_cq_ex(nic.context, &cq_attr);
    struct ibv_wq_init_attr attr = { .max_wr = 1,
                                     .max_sge = 2,
                                     .pd = nic.pd,
                                     .cq = ibv_cq_ex_to_cq(cq),
                                     .comp_mask = IBV_WQ_INIT_ATTR_FLAGS,
                                     .create_flags = IBV_WQ_FLAGS_SCATTER_FCS };
    struct queue queue = { .receives =
                               region_new(nic.pd, FRAME_ROOM, FULL_ACCESS) };
    struct packet tagged = looping;
    uint64_t deadline = now() + PATIENCE;

    REFUSED(ibv_create_wq(nic.context, &attr), EOPNOTSUPP);
    attr.create_flags = IBV_WQ_FLAGS_CVLAN_STRIPPING;
    queue.wq = ibv_create_wq(nic.context, &attr);
    CHECK(queue.wq);
    wq_move(queue.wq, IBV_WQS_RDY);
    queue_post_receive(&queue, 0);
    rss_qp_for(&nic, queue.wq);

    tagged.vlan = 0x2123;
    tagged.length = 104;
    queue_send(&sender, tagged, 0);
    while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){})) {
        CHECK(now() < deadline);
    }
    CHECK_EQUAL(ibv_wc_read_cvlan(cq), tagged.vlan);
    CHECK_EQUAL(ibv_wc_read_byte_len(cq), 100);
    CHECK_EQUAL(ibv_wc_read_qp_num(cq), queue.wq->wq_num);
    ibv_end_poll(cq);
}

static void work_queue_fails_with_its_cq(void)
{
    struct nic nic = nic_open();
    struct queue sender = sender_new(), queue = work_queue_new(&nic);

    rss_qp_for(&nic, queue.wq);
    MUST(ibv_resize_cq(queue.wq->cq, 1));
    queue_send(&sender, looping, 0);
    queue_send(&sender, looping, 0);
    expect_event(&nic, IBV_EVENT_CQ_ERR);
    CHECK(expect_event(&nic, IBV_EVENT_WQ_FATAL).element.wq == queue.wq);
}

static void child_cannot_post_to_a_work_queue(void)
{
    struct nic nic = nic_open();
    struct ibv_wq *wq = work_queue_new(&nic).wq;
    struct ibv_wq_attr reset = { .attr_mask = IBV_WQ_ATTR_STATE,
                                 .wq_state = IBV_WQS_RESET };
    struct ibv_recv_wr wr = {}, *bad_wr;
    struct peer peer = peer_fork();

    if (!peer.leads) {
        CHECK_EQUAL(ibv_post_wq_recv(wq, &wr, &bad_wr), EPERM);
        CHECK_EQUAL(ibv_modify_wq(wq, &reset), EPERM);
    }
    peer_finish(&peer);
}

static void stay_busy(void)
{
    struct nic nic = nic_open();
    struct queue sender = sender_new(), queue = work_queue_new(&nic);
    struct ibv_wc wc;
    int polled;

    rss_qp_for(&nic, queue.wq);
    queue_send(&sender, looping, 0);
    queue_expect(&queue, looping);
    puts("busy");
    fflush(stdout);
    do {
        post_send(sender.qp, 1, sge_of(sender.sends, 0, 100));
        while (!(polled = ibv_poll_cq(sender.send_cq, 1, &wc))) {
        }
        if (ibv_poll_cq(queue.wq->cq, 1, &wc) > 0) {
            queue_post_receive(&queue, wc.wr_id);
        }
        sleep_for(MILLISECOND);
    } while (polled > 0);
    puts("the device has gone");
}

static void check_lacking(void)
{
    struct nic nic = nic_open();
    struct ibv_cq *cq = cq_new(&nic, 1);
    struct ibv_wq_init_attr wq = { .max_wr = 1, .pd = nic.pd, .cq = cq };
    struct qp_shape raw = { .type = IBV_QPT_RAW_PACKET };
    struct ibv_device_attr_ex attr;

    MUST(ibv_query_device_ex(nic.context, NULL, &attr));
    CHECK(!attr.raw_packet_caps && !attr.max_wq_type_rq &&
          !attr.rss_caps.rx_hash_function);
    REFUSED(qp_try_new(nic.pd, cq, raw), EOPNOTSUPP);
    REFUSED(ibv_create_wq(nic.context, &wq), EOPNOTSUPP);
}

static const struct test_case cases[] = {
    CASE(flows_that_the_card_lacks_are_refused),
    CASE(default_flows_get_the_rest),
    CASE(rss_keeps_to_its_limits),
    CASE(work_queue_strips_vlan_tags),
    CASE(work_queue_fails_with_its_cq),
    CASE(child_cannot_post_to_a_work_queue),
};

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "--stay")) {
        stay_busy();
        return 0;
    }
    if (argc == 2 && !strcmp(argv[1], "--lacking")) {
        check_lacking();
        return 0;
    }
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

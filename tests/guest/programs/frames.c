/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw packet QPs, flows and RSS, between contexts of one card. */
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "lib/rdma.h"

#define DEPTH 8
#define BUFFER_BYTES 256
#define DESTINATION 0xc0000202 /* 192.0.2.2, which no guest has */

struct frame {
    struct ether_header eth;
    struct iphdr ip;
    struct udphdr udp;
    uint8_t payload[40];
} __attribute__((packed));

static uint16_t checksum(const void *data, size_t length, uint32_t sum)
{
    const uint8_t *bytes = data;

    for (size_t i = 0; i < length; i += 2) {
        sum += bytes[i] << 8 | bytes[i + 1];
    }
    while (sum >> 16) {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return htons(~sum);
}

/* To a group, since only such frames loop back whatever the card's address. */
static struct frame frame_to(uint16_t port)
{
    const size_t udp_bytes = sizeof(struct frame) - offsetof(struct frame, udp);
    struct frame frame = {
        .eth = { { 3, 0, 0, 0, 0, 1 },
                 { 2, 0, 0, 0, 0, 1 },
                 htons(ETHERTYPE_IP) },
        .ip = { .version = 4,
                .ihl = 5,
                .tot_len = htons(sizeof(struct iphdr) + udp_bytes),
                .ttl = 64,
                .protocol = IPPROTO_UDP,
                .saddr = htonl(DESTINATION - 1),
                .daddr = htonl(DESTINATION) },
        .udp = { .source = htons(9),
                 .dest = htons(port),
                 .len = htons(udp_bytes) },
    };
    const uint8_t *ip = (uint8_t *)&frame + offsetof(struct frame, ip);

    fill_seeded(frame.payload, sizeof(frame.payload), port);
    frame.ip.check = checksum(ip, sizeof(frame.ip), 0);
    frame.udp.check = checksum(ip + offsetof(struct iphdr, saddr),
                               8 + udp_bytes, IPPROTO_UDP + udp_bytes);
    return frame;
}

/* A context with a raw packet QP that has all its receives posted. */
struct station {
    struct nic nic;
    struct ibv_mr *mr;
    struct ibv_cq *send_cq;
    struct ibv_cq_ex *recv_cq;
    struct ibv_qp *qp;
};

static struct station station_new(void)
{
    struct station s = { nic_open() };
    struct ibv_cq_init_attr_ex cq = {
        .cqe = DEPTH,
        .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_FLOW_TAG |
                    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
    };
    struct ibv_qp_init_attr init = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .cap = { DEPTH, DEPTH, 1, 1, sizeof(struct frame) },
    };
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = PORT };

    s.mr = region_new(s.nic.pd, (size_t)(DEPTH + 1) * BUFFER_BYTES,
                      IBV_ACCESS_LOCAL_WRITE);
    s.send_cq = init.send_cq = cq_new(&s.nic, DEPTH);
    s.recv_cq = ibv_create_cq_ex(s.nic.context, &cq);
    CHECK(s.recv_cq);
    init.recv_cq = ibv_cq_ex_to_cq(s.recv_cq);
    s.qp = ibv_create_qp(s.nic.pd, &init);
    CHECK(s.qp);
    MUST(ibv_modify_qp(s.qp, &attr, IBV_QP_STATE | IBV_QP_PORT));
    qp_move(s.qp, IBV_QPS_RTR);
    qp_move(s.qp, IBV_QPS_RTS);
    for (size_t id = 1; id <= DEPTH; id++) {
        post_receive(s.qp, id, sge_of(s.mr, id * BUFFER_BYTES, BUFFER_BYTES));
    }
    return s;
}

/* A frame has looped back before its send completes. */
static void station_send(struct station *s, const struct frame *frame,
                         unsigned int flags)
{
    struct ibv_sge sge = sge_of(s->mr, 0, sizeof(*frame));

    memcpy(s->mr->addr, frame, sizeof(*frame));
    post(s->qp, (struct ibv_send_wr){ .sg_list = &sge,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_SEND,
                                      .send_flags = flags });
    EXPECT_OK(s->send_cq, 0);
}

struct arrival {
    uint32_t tag;
    unsigned int flags;
    uint64_t timestamp;
};

static struct arrival station_expect(struct station *s,
                                     const struct frame *frame)
{
    struct ibv_cq_ex *cq = s->recv_cq;
    struct arrival arrival;

    MUST(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
    CHECK_EQUAL(cq->status, IBV_WC_SUCCESS);
    CHECK_EQUAL(ibv_wc_read_byte_len(cq), sizeof(*frame));
    CHECK(!memcmp(region_at(s->mr, cq->wr_id * BUFFER_BYTES), frame,
                  sizeof(*frame)));
    arrival =
        (struct arrival){ ibv_wc_read_flow_tag(cq), ibv_wc_read_wc_flags(cq),
                          ibv_wc_read_completion_ts(cq) };
    ibv_end_poll(cq);
    return arrival;
}

static void station_expect_none(struct station *s)
{
    CHECK_EQUAL(ibv_start_poll(s->recv_cq, &(struct ibv_poll_cq_attr){ 0 }),
                ENOENT);
}

struct rule {
    uint16_t port; /* 0: any */
    uint16_t priority;
    uint32_t tag;
    bool dont_trap;
    bool drop;
};

static struct ibv_flow *flow_try_new(struct ibv_qp *qp, struct rule rule)
{
    struct {
        struct ibv_flow_attr attr;
        struct ibv_flow_spec_ipv4 ip;
        struct ibv_flow_spec_tcp_udp udp;
        union {
            struct ibv_flow_spec_action_tag tag;
            struct ibv_flow_spec_action_drop drop;
        };
    } flow = {
        .attr = { .size = sizeof(flow),
                  .priority = rule.priority,
                  .num_of_specs = 2 + (rule.tag || rule.drop),
                  .port = PORT,
                  .flags = rule.dont_trap ? IBV_FLOW_ATTR_FLAGS_DONT_TRAP : 0 },
        .ip = { IBV_FLOW_SPEC_IPV4, sizeof(flow.ip),
                .val.dst_ip = htonl(DESTINATION), .mask.dst_ip = UINT32_MAX },
        .udp = { IBV_FLOW_SPEC_UDP, sizeof(flow.udp),
                 .val.dst_port = htons(rule.port),
                 .mask.dst_port = rule.port ? UINT16_MAX : 0 },
        .tag = { IBV_FLOW_SPEC_ACTION_TAG, sizeof(flow.tag), rule.tag },
    };

    if (rule.drop) {
        flow.drop =
            (struct ibv_flow_spec_action_drop){ IBV_FLOW_SPEC_ACTION_DROP,
                                                sizeof(flow.drop) };
    }
    return ibv_create_flow(qp, &flow.attr);
}

static struct ibv_flow *flow_new(struct ibv_qp *qp, struct rule rule)
{
    struct ibv_flow *flow = flow_try_new(qp, rule);

    CHECK(flow);
    return flow;
}

static void frame_reaches_its_flow(void)
{
    struct station from = station_new(), to = station_new();
    struct frame wanted = frame_to(7), other = frame_to(8);
    struct arrival first, second;

    flow_new(to.qp, (struct rule){ .port = 7, .tag = 0x123456 });
    station_send(&from, &other, 0);
    station_send(&from, &wanted, 0);
    first = station_expect(&to, &wanted);
    CHECK_EQUAL(first.tag, 0x123456);

    station_send(&from, &wanted, IBV_SEND_INLINE);
    second = station_expect(&to, &wanted);
    CHECK(first.timestamp && second.timestamp > first.timestamp);
    station_expect_none(&to);
}

static void equal_flows_each_get_a_copy(void)
{
    struct station from = station_new();
    struct station to[] = { station_new(), station_new() };
    struct frame frame = frame_to(7);
    struct ibv_flow *first = flow_new(to[0].qp, (struct rule){ .port = 7 });

    flow_new(to[1].qp, (struct rule){ .port = 7 });
    station_send(&from, &frame, 0);
    station_expect(&to[0], &frame);
    station_expect(&to[1], &frame);

    MUST(ibv_destroy_flow(first));
    station_send(&from, &frame, 0);
    station_expect(&to[1], &frame);
    station_expect_none(&to[0]);
}

static void only_dont_trap_lets_a_frame_go_on(void)
{
    struct station from = station_new(), watcher = station_new();
    struct station owner = station_new(), last = station_new();
    struct frame frame = frame_to(7);

    /* First, so that the others come between it and what it leads on to. */
    flow_new(watcher.qp, (struct rule){ .port = 7, .dont_trap = true });
    flow_new(last.qp, (struct rule){ .port = 7, .priority = 2 });
    flow_new(owner.qp, (struct rule){ .port = 7, .priority = 1 });
    station_send(&from, &frame, 0);
    station_expect(&watcher, &frame);
    station_expect(&owner, &frame);
    station_expect_none(&last);
}

static void flow_drops(void)
{
    struct station from = station_new(), to = station_new();
    struct frame dropped = frame_to(7), passed = frame_to(8);

    flow_new(to.qp, (struct rule){ .priority = 1 });
    flow_new(to.qp, (struct rule){ .port = 7, .drop = true });
    station_send(&from, &dropped, 0);
    station_send(&from, &passed, 0);
    station_expect(&to, &passed);
    station_expect_none(&to);
}

static void card_fills_in_and_checks_checksums(void)
{
    struct station from = station_new(), to = station_new();
    struct frame right = frame_to(7), blank = right;

    blank.ip.check = 0;
    blank.udp.check = 0;
    flow_new(to.qp, (struct rule){ .port = 7 });
    station_send(&from, &blank, 0);
    CHECK(!(station_expect(&to, &blank).flags & IBV_WC_IP_CSUM_OK));
    station_send(&from, &blank, IBV_SEND_IP_CSUM);
    CHECK(station_expect(&to, &right).flags & IBV_WC_IP_CSUM_OK);
}

static void key_of_another_pd_sends_nothing(void)
{
    struct station from = station_new(), to = station_new();
    struct frame frame = frame_to(7);
    struct ibv_mr *foreign = ibv_reg_mr(to.nic.pd, &frame, sizeof(frame), 0);

    CHECK(foreign);
    flow_new(to.qp, (struct rule){ .port = 7 });
    post_send(from.qp, 1, sge_of(foreign, 0, sizeof(frame)));
    EXPECT(from.send_cq, 1, IBV_WC_LOC_PROT_ERR);
    station_expect_none(&to);
}

static struct ibv_wq *wq_try_new(const struct nic *nic, struct ibv_cq *cq)
{
    struct ibv_wq_init_attr attr = { .wq_type = IBV_WQT_RQ,
                                     .max_wr = 4,
                                     .max_sge = 1,
                                     .pd = nic->pd,
                                     .cq = cq };

    return ibv_create_wq(nic->context, &attr);
}

static void wq_move(struct ibv_wq *wq, enum ibv_wq_state state)
{
    struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE,
                                .wq_state = state };

    MUST(ibv_modify_wq(wq, &attr));
}

static void wq_post(struct ibv_wq *wq, uint64_t id, struct ibv_sge sge)
{
    struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 },
                       *bad;

    MUST(ibv_post_wq_recv(wq, &wr, &bad));
}

static struct ibv_qp *rss_try_new(const struct nic *nic, struct ibv_wq **wqs,
                                  unsigned int log_size, uint8_t key[40])
{
    struct ibv_rwq_ind_table_init_attr table = { log_size, wqs };
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
                     IBV_QP_INIT_ATTR_RX_HASH,
        .pd = nic->pd,
        .rwq_ind_tbl = ibv_create_rwq_ind_table(nic->context, &table),
        .rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, 40, key,
                          IBV_RX_HASH_DST_PORT_UDP },
    };

    return attr.rwq_ind_tbl ? ibv_create_qp_ex(nic->context, &attr) : NULL;
}

static void hash_chooses_the_wq(void)
{
    /* With only bit 45, the hash ends in the port's last two bits, swapped. */
    uint8_t key[40] = { [5] = 0x04 };
    struct station from = station_new();
    struct nic nic = nic_open();
    struct ibv_mr *mr = region_new(nic.pd, 4096, IBV_ACCESS_LOCAL_WRITE);
    struct ibv_cq *cq = cq_new(&nic, 16);
    struct ibv_wq *wqs[4];
    struct ibv_qp *rss;

    for (unsigned int i = 0; i < ARRAY_SIZE(wqs); i++) {
        wqs[i] = wq_try_new(&nic, cq);
        CHECK(wqs[i]);
        wq_move(wqs[i], IBV_WQS_RDY);
        wq_post(wqs[i], i, sge_of(mr, 0, mr->length));
    }
    rss = rss_try_new(&nic, wqs, 2, key);
    CHECK(rss);
    flow_new(rss, (struct rule){ 0 });
    for (unsigned int port = 0; port < ARRAY_SIZE(wqs); port++) {
        struct frame frame = frame_to(1000 + port);

        station_send(&from, &frame, 0);
        EXPECT_OK(cq, (port & 1) << 1 | port >> 1);
        CHECK(!memcmp(mr->addr, &frame, sizeof(frame)));
    }

    wq_post(wqs[0], 8, sge_of(mr, 0, 64));
    wq_move(wqs[0], IBV_WQS_ERR);
    EXPECT(cq, 8, IBV_WC_WR_FLUSH_ERR);
    wq_post(wqs[0], 9, sge_of(mr, 0, 64));
    EXPECT(cq, 9, IBV_WC_WR_FLUSH_ERR);
}

/* Linux lets anybody make WQs and tables, but nothing that leads frames there.
 */
static void frames_need_cap_net_raw(void)
{
    struct station earlier = station_new();
    struct nic *nic = &earlier.nic;
    uint8_t key[40] = { 0 };
    struct ibv_wq *wq = wq_try_new(nic, earlier.send_cq);

    CHECK(wq && rss_try_new(nic, &wq, 0, key));
    MUST(setuid(65534));
    CHECK(!qp_try_new(nic->pd, earlier.send_cq,
                      (struct qp_shape){ IBV_QPT_RAW_PACKET }));
    CHECK_EQUAL(errno, EPERM);
    CHECK(!rss_try_new(nic, &wq, 0, key));
    CHECK_EQUAL(errno, EPERM);
    CHECK(!flow_try_new(earlier.qp, (struct rule){ 0 }));
    CHECK_EQUAL(errno, EPERM);
}

static const struct test_case cases[] = {
    CASE(frame_reaches_its_flow),
    CASE(equal_flows_each_get_a_copy),
    CASE(only_dont_trap_lets_a_frame_go_on),
    CASE(flow_drops),
    CASE(card_fills_in_and_checks_checksums),
    CASE(key_of_another_pd_sends_nothing),
    CASE(hash_chooses_the_wq),
    CASE(frames_need_cap_net_raw),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "frames.h"

#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>

#define DEFAULT_LENGTH 200
#define DESTINATION 200 /* the last byte of that address */
#define INLINE_BYTES 256

void read_own_mac(uint8_t mac[ETH_ALEN])
{
    char path[PATH_MAX], text[32] = "";
    FILE *file;

    snprintf(path, sizeof(path), "/sys/class/net/%s/address",
             getenv("QHCA_NETDEV"));
    file = fopen(path, "r");
    CHECK(file && fgets(text, sizeof(text), file));
    fclose(file);
    CHECK(ether_aton_r(text, (struct ether_addr *)mac));
}

/* From the ranges for benchmarks and for documentation. */
static struct in_addr ipv4_address(uint8_t last)
{
    return (struct in_addr){ htonl(198U << 24 | 18 << 16 | last) };
}

static struct in6_addr ipv6_address(uint8_t last)
{
    return (struct in6_addr){ .s6_addr = { 0x20, 1, 0xd, 0xb8, [15] = last } };
}

static uint8_t *append(uint8_t *to, const void *bytes, size_t length)
{
    return mempcpy(to, bytes, length);
}

static uint8_t *append_be16(uint8_t *to, uint16_t value)
{
    value = htons(value);
    return append(to, &value, sizeof(value));
}

static uint8_t *append_addresses(uint8_t *to, struct packet packet)
{
    struct in_addr ipv4[] = { ipv4_address(packet.source),
                              ipv4_address(DESTINATION) };
    struct in6_addr ipv6[] = { ipv6_address(packet.source),
                               ipv6_address(DESTINATION) };

    return packet.ipv6 ? append(to, ipv6, sizeof(ipv6)) :
                         append(to, ipv4, sizeof(ipv4));
}

static uint8_t *append_ports(uint8_t *to, struct packet packet)
{
    return append_be16(append_be16(to, packet.source_port), packet.port);
}

static uint16_t checksum(const uint8_t *from, const uint8_t *end, uint32_t sum)
{
    for (size_t i = 0; from + i < end; i++) {
        sum += i % 2 ? from[i] : from[i] << 8;
    }
    while (sum >> 16) {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return ~sum;
}

static uint8_t protocol_of(struct packet packet)
{
    return packet.tcp ? IPPROTO_TCP : IPPROTO_UDP;
}

static uint8_t *append_ip(uint8_t *to, const uint8_t *end, struct packet packet)
{
    struct iphdr ipv4 = { .version = 4,
                          .ihl = sizeof(ipv4) / 4,
                          .tot_len = htons(end - to),
                          .ttl = IPDEFTTL,
                          .protocol = protocol_of(packet) };
    struct ip6_hdr ipv6 = { .ip6_flow = htonl(6U << 28),
                            .ip6_plen = htons(end - to - sizeof(ipv6)),
                            .ip6_nxt = protocol_of(packet),
                            .ip6_hlim = IPDEFTTL };
    uint8_t *after = append_addresses(
        packet.ipv6 ? append(to, &ipv6, offsetof(struct ip6_hdr, ip6_src)) :
                      append(to, &ipv4, offsetof(struct iphdr, saddr)),
        packet);

    if (!packet.ipv6 && !packet.lacks_checksums) {
        append_be16(to + offsetof(struct iphdr, check), checksum(to, after, 0));
    }
    return after;
}

static void put_transport(uint8_t *to, const uint8_t *end, struct packet packet)
{
    struct tcphdr tcp = { .doff = sizeof(tcp) / 4 };
    struct udphdr udp = { .len = htons(end - to) };
    size_t field = packet.tcp ? offsetof(struct tcphdr, check) :
                                offsetof(struct udphdr, check);
    uint8_t pseudo[sizeof(struct ip6_hdr)];
    uint16_t sum = ~checksum(pseudo, append_addresses(pseudo, packet),
                             protocol_of(packet) + (end - to));

    if (packet.tcp) {
        append(to, &tcp, sizeof(tcp));
    } else {
        append(to, &udp, sizeof(udp));
    }
    append_ports(to, packet);
    if (!packet.lacks_checksums) {
        append_be16(to + field, checksum(to, end, sum));
    }
}

size_t frame_build(uint8_t *bytes, struct packet packet)
{
    static const uint8_t from[ETH_ALEN] = { 0x02, 'r', 'a', 'w', 0, 1 };
    size_t length = packet.length ? packet.length : DEFAULT_LENGTH;
    uint8_t *to;

    fill_seeded(bytes, length, length << 16 | packet.source_port);
    to = append(append(bytes, packet.to, ETH_ALEN), from, ETH_ALEN);
    if (packet.vlan) {
        to = append_be16(append_be16(to, ETHERTYPE_VLAN), packet.vlan);
    }
    to = append_be16(to, packet.ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
    to = append_ip(to, bytes + length, packet);
    put_transport(to, bytes + length, packet);
    return length;
}

static unsigned int bit_of(const uint8_t *bytes, size_t index)
{
    return bytes[index / 8] >> (7 - index % 8) & 1;
}

uint32_t packet_hash(struct packet packet, bool with_ports,
                     const uint8_t key[HASH_KEY_BYTES])
{
    uint8_t input[HASH_KEY_BYTES];
    uint8_t *end = append_addresses(input, packet);
    uint32_t hash = 0;

    if (with_ports) {
        end = append_ports(end, packet);
    }
    for (size_t i = 0; i < (size_t)(end - input) * 8; i++) {
        for (size_t j = 0; j < 32; j++) {
            hash ^= (bit_of(input, i) & bit_of(key, i + j)) << (31 - j);
        }
    }
    return hash;
}

static struct queue queue_prepare(const struct nic *nic)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = QUEUE_DEPTH,
        .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM |
                    IBV_WC_EX_WITH_FLOW_TAG,
    };
    struct queue queue = {
        .recv_cq = ibv_create_cq_ex(nic->context, &attr),
        .receives = region_new(nic->pd, QUEUE_DEPTH * FRAME_ROOM,
                               IBV_ACCESS_LOCAL_WRITE),
    };

    CHECK(queue.recv_cq);
    return queue;
}

/* Two SGEs, so that each frame is scattered. */
void queue_post_receive(const struct queue *queue, uint64_t slot)
{
    const size_t first = 50;
    struct ibv_sge sges[] = {
        sge_of(queue->receives, slot * FRAME_ROOM, first),
        sge_of(queue->receives, slot * FRAME_ROOM + first, FRAME_ROOM - first),
    };
    struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = sges, .num_sge = 2 };
    struct ibv_recv_wr *bad_wr;

    MUST(queue->wq ? ibv_post_wq_recv(queue->wq, &wr, &bad_wr) :
                     ibv_post_recv(queue->qp, &wr, &bad_wr));
}

void queue_post_receives(const struct queue *queue)
{
    for (uint64_t slot = 0; slot < QUEUE_DEPTH; slot++) {
        queue_post_receive(queue, slot);
    }
}

struct queue raw_qp_new(const struct nic *nic)
{
    struct ibv_qp_attr to_init = { .qp_state = IBV_QPS_INIT, .port_num = PORT };
    struct queue queue = queue_prepare(nic);
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .send_cq = cq_new(nic, QUEUE_DEPTH),
        .recv_cq = ibv_cq_ex_to_cq(queue.recv_cq),
        .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 3, 2, INLINE_BYTES },
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = nic->pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND,
    };

    queue.send_cq = attr.send_cq;
    queue.sends = region_new(nic->pd, FRAME_ROOM, 0);
    queue.qp = ibv_create_qp_ex(nic->context, &attr);
    CHECK(queue.qp);
    MUST(ibv_modify_qp(queue.qp, &to_init, IBV_QP_STATE | IBV_QP_PORT));
    queue_post_receives(&queue);
    qp_move(queue.qp, IBV_QPS_RTR);
    qp_move(queue.qp, IBV_QPS_RTS);
    return queue;
}

void wq_move(struct ibv_wq *wq, enum ibv_wq_state state)
{
    struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE,
                                .wq_state = state };

    MUST(ibv_modify_wq(wq, &attr));
}

struct queue work_queue_new(const struct nic *nic)
{
    struct queue queue = queue_prepare(nic);
    struct ibv_wq_init_attr attr = { .wq_type = IBV_WQT_RQ,
                                     .max_wr = QUEUE_DEPTH,
                                     .max_sge = 2,
                                     .pd = nic->pd,
                                     .cq = ibv_cq_ex_to_cq(queue.recv_cq) };

    queue.wq = ibv_create_wq(nic->context, &attr);
    CHECK(queue.wq);
    wq_move(queue.wq, IBV_WQS_RDY);
    queue_post_receives(&queue);
    return queue;
}

struct ibv_qp *rss_qp_try_new(const struct nic *nic,
                              struct ibv_rwq_ind_table *table, uint64_t fields,
                              uint8_t key[HASH_KEY_BYTES])
{
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
                     IBV_QP_INIT_ATTR_RX_HASH,
        .pd = nic->pd,
        .rwq_ind_tbl = table,
        .rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, HASH_KEY_BYTES, key,
                          fields },
    };

    return ibv_create_qp_ex(nic->context, &attr);
}

void queue_send(const struct queue *queue, struct packet packet,
                unsigned int flags)
{
    size_t length = frame_build(queue->sends->addr, packet);
    struct ibv_sge sge = sge_of(queue->sends, 0, length);

    post(queue->qp, (struct ibv_send_wr){ .wr_id = length,
                                          .opcode = IBV_WR_SEND,
                                          .send_flags = flags,
                                          .sg_list = &sge });
    EXPECT_OK(queue->send_cq, length);
}

struct arrival queue_expect(const struct queue *queue, struct packet packet)
{
    uint64_t deadline = now() + PATIENCE;
    struct ibv_cq_ex *cq = queue->recv_cq;
    struct ibv_poll_cq_attr attr = {};
    uint8_t expected[FRAME_ROOM];
    size_t length = frame_build(expected, packet);
    struct arrival arrival;
    uint64_t slot;

    while (ibv_start_poll(cq, &attr)) {
        if (now() > deadline) {
            fail("no frame came for port %u", packet.port);
        }
        sched_yield();
    }
    slot = cq->wr_id;
    CHECK_EQUAL(cq->status, IBV_WC_SUCCESS);
    CHECK_EQUAL(ibv_wc_read_opcode(cq), IBV_WC_RECV);
    CHECK_EQUAL(ibv_wc_read_byte_len(cq), length);
    arrival.flags = ibv_wc_read_wc_flags(cq);
    arrival.tag = ibv_wc_read_flow_tag(cq);
    ibv_end_poll(cq);

    if (memcmp(region_at(queue->receives, slot * FRAME_ROOM), expected,
               length) != 0) {
        fail("the frame that came is not the one from port %u to port %u",
             packet.source_port, packet.port);
    }
    queue_post_receive(queue, slot);
    return arrival;
}

struct flow_request {
    struct ibv_flow_attr attr;
    uint8_t specs[4 * sizeof(struct ibv_flow_spec)];
};

static void add_spec(struct flow_request *request, const void *spec,
                     size_t size)
{
    memcpy((uint8_t *)request + request->attr.size, spec, size);
    request->attr.size += size;
    request->attr.num_of_specs++;
}

#define ADD_SPEC(request, kind, TYPE, ...)                                  \
    add_spec(request,                                                       \
             &(struct ibv_flow_spec_##kind){                                \
                 IBV_FLOW_SPEC_##TYPE, sizeof(struct ibv_flow_spec_##kind), \
                 __VA_ARGS__ },                                             \
             sizeof(struct ibv_flow_spec_##kind))

static void add_ipv6_source(struct flow_request *request, uint8_t source)
{
    struct ibv_flow_ipv6_filter value = {}, mask = {};
    struct in6_addr address = ipv6_address(source);

    memcpy(value.src_ip, &address, sizeof(address));
    memset(mask.src_ip, 0xff, sizeof(mask.src_ip));
    ADD_SPEC(request, ipv6, IPV6, value, mask);
}

struct ibv_flow *flow_try_new(struct ibv_qp *qp, struct rule rule)
{
    struct flow_request request = { .attr = { .type = rule.type,
                                              .size = sizeof(request.attr),
                                              .priority = rule.priority,
                                              .port = PORT,
                                              .flags = rule.flags } };

    if (rule.ethertype || rule.vlan) {
        ADD_SPEC(&request, eth, ETH,
                 { .ether_type = htons(rule.ethertype),
                   .vlan_tag = htons(rule.vlan) },
                 { .ether_type = rule.ethertype ? 0xffff : 0,
                   .vlan_tag = rule.vlan ? htons(0xfff) : 0 });
    }
    if (rule.ipv4_source) {
        ADD_SPEC(&request, ipv4, IPV4,
                 { .src_ip = ipv4_address(rule.ipv4_source).s_addr },
                 { .src_ip = UINT32_MAX });
    }
    if (rule.ipv6_source) {
        add_ipv6_source(&request, rule.ipv6_source);
    }
    if (rule.udp_port) {
        ADD_SPEC(&request, tcp_udp, UDP, { .dst_port = htons(rule.udp_port) },
                 { .dst_port = 0xffff });
    }
    if (rule.tcp_port) {
        ADD_SPEC(&request, tcp_udp, TCP, { .dst_port = htons(rule.tcp_port) },
                 { .dst_port = 0xffff });
    }
    if (rule.tag) {
        ADD_SPEC(&request, action_tag, ACTION_TAG, rule.tag);
    }
    if (rule.drops) {
        ADD_SPEC(&request, action_drop, ACTION_DROP);
    }
    return ibv_create_flow(qp, &request.attr);
}

struct ibv_flow *flow_new(struct ibv_qp *qp, struct rule rule)
{
    struct ibv_flow *flow = flow_try_new(qp, rule);

    CHECK(flow);
    return flow;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cases between two guests, either of which may be Soft-RoCE. Rank
 * $QHCA_LEADER (0) is the requester. Datagrams are repeated, so that a lossy
 * link passes too.
 */
#include <arpa/inet.h>
#include <netinet/ip.h>

#include "lib/pair.h"
#include "lib/peer.h"

#define MULTICAST_QPN 0xffffff

static struct peer peer;
static struct nic nic;
static struct end own;
static struct qp_address other;
static struct target remote;

static bool on_soft_roce(void)
{
    return !strncmp(ibv_get_device_name(nic.context->device), "rxe", 3);
}

static void meet(enum ibv_qp_type type, bool ipv6)
{
    const char *text = getenv("QHCA_LEADER");
    unsigned int leader = text ? parse_number(text, 0, 1) : 0;

    peer = peer_meet(leader, !leader, PEER_DEFAULT_PORT);
    nic = nic_open();
    if (ipv6) {
        nic_use_gid(&nic, 0);
    }
    own = end_new(&nic, (struct qp_shape){ .type = type });
    remote = target_of(own.mr, 0);
    peer_swap(&peer, &remote, sizeof(remote));
    other = peer_connect(&peer, &nic, own.qp, &default_path);
}

static void atomics_are_in_host_order(void)
{
    const uint64_t start = 0x0102030405060708, swapped = 0x1112131415161718;
    struct ibv_send_wr swap = { 2, .opcode = IBV_WR_ATOMIC_CMP_AND_SWP };
    struct ibv_sge sge;
    uint64_t *word;

    meet(IBV_QPT_RC, false);
    word = own.mr->addr;
    *word = peer.leads ? 0 : start;
    peer_sync(&peer);
    if (peer.leads) {
        sge = sge_of(own.mr, 0, sizeof(*word));
        post_rdma(own.qp, 1, IBV_WR_ATOMIC_FETCH_AND_ADD, sge, remote);
        EXPECT_OK(own.cq, 1);
        CHECK_EQUAL(*word, start);

        /* The first comparison fails, and the second succeeds. */
        swap.sg_list = &sge;
        for (int i = 0; i < 2; i++) {
            swap.wr.atomic = (typeof(swap.wr.atomic)){ remote.addr, start + i,
                                                       swapped, remote.rkey };
            post(own.qp, swap);
            EXPECT_OK(own.cq, 2);
            CHECK_EQUAL(*word, start + 1);
        }
    }
    peer_sync(&peer);
    CHECK(peer.leads || *word == swapped);
}

static void send_invalidates_a_window(void)
{
    struct ibv_sge sge;
    struct ibv_wc wc;

    meet(IBV_QPT_RC, false);
    sge = sge_of(own.mr, 0, 5000);
    if (!peer.leads) {
        struct ibv_mw *mw = ibv_alloc_mw(nic.pd, IBV_MW_TYPE_2);
        struct ibv_mw_bind_info info = { own.mr, sge.addr, sge.length,
                                         IBV_ACCESS_REMOTE_WRITE };

        CHECK(mw);
        remote.rkey = post_bind(own.qp, 1, mw, info);
        EXPECT_OK(own.cq, 1);
        post_receive(own.qp, 2, sge_of(own.mr, 8 * KiB, 8 * KiB));
        peer_send(&peer, &remote.rkey, sizeof(remote.rkey));
        wc = EXPECT_OK(own.cq, 2);
        /* Soft-RoCE passes the kernel's value of this flag, which differs. */
        CHECK(on_soft_roce() || (wc.wc_flags & IBV_WC_WITH_INV));
        CHECK_EQUAL(wc.invalidated_rkey, remote.rkey);
        CHECK(all_bytes_are(own.mr->addr, sge.length, 1));
        return;
    }
    peer_receive(&peer, &remote.rkey, sizeof(remote.rkey));
    memset(own.mr->addr, 1, sge.length);
    post_rdma(own.qp, 1, IBV_WR_RDMA_WRITE, sge, remote);
    post(own.qp, (struct ibv_send_wr){ 2, .sg_list = &sge,
                                       .opcode = IBV_WR_SEND_WITH_INV,
                                       .invalidate_rkey = remote.rkey });
    EXPECT_OK(own.cq, 1);
    EXPECT_OK(own.cq, 2);
}

static void wrong_key_is_refused(void)
{
    meet(IBV_QPT_RC, false);
    if (peer.leads) {
        memset(own.mr->addr, 0, KiB);
        remote.rkey ^= 1;
        post_rdma(own.qp, 1, IBV_WR_RDMA_WRITE, sge_of(own.mr, 0, KiB), remote);
        EXPECT(own.cq, 1, IBV_WC_REM_ACCESS_ERR);
    }
    peer_sync(&peer);
    CHECK(peer.leads || all_bytes_are(own.mr->addr, KiB, UNTOUCHED));
}

static void send_waits_for_a_late_receive(void)
{
    meet(IBV_QPT_RC, false);
    if (peer.leads) {
        memset(own.mr->addr, 1, 10000);
        post_send(own.qp, 1, sge_of(own.mr, 0, 10000));
        expect_quiet(own.cq);
    }
    peer_sync(&peer);
    if (!peer.leads) {
        post_receive(own.qp, 1, sge_of(own.mr, 0, END_BYTES));
    }
    EXPECT_OK(own.cq, 1);
    CHECK(all_bytes_are(own.mr->addr, 10000, 1));
}

#define DATAGRAM_BYTES 101
#define DATAGRAM_OFFSET (8 * KiB)

/* Sends until the other side says that it has had one. */
static void send_until_heard(struct ibv_ah *ah, uint32_t qpn)
{
    uint64_t deadline = now() + PATIENCE;
    bool heard = false;

    fill_seeded(region_at(own.mr, DATAGRAM_OFFSET), DATAGRAM_BYTES, 7);
    while (!heard) {
        CHECK(now() < deadline);
        post_datagram(own.qp, 2,
                      sge_of(own.mr, DATAGRAM_OFFSET, DATAGRAM_BYTES), ah, qpn);
        EXPECT_OK(own.cq, 2);
        peer_swap(&peer, &heard, sizeof(heard));
    }
}

static void await_datagram(void)
{
    /* An IPv6 header would start so: it must not be left for one. */
    memset(own.mr->addr, 0x60, KiB);
    post_receive(own.qp, 1, sge_of(own.mr, 0, KiB));
}

static struct ibv_wc hear_datagram(void)
{
    uint8_t expected[DATAGRAM_BYTES];
    bool heard = false;
    struct ibv_wc wc;

    while (!heard) {
        bool answer = completion_within(own.cq, 4 * QUIET_TIME, &wc);

        heard = answer;
        peer_swap(&peer, &answer, sizeof(answer));
    }
    fill_seeded(expected, sizeof(expected), 7);
    CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
    CHECK(wc.wc_flags & IBV_WC_GRH);
    CHECK_EQUAL(wc.src_qp, other.qpn);
    CHECK_EQUAL(wc.byte_len, GRH_BYTES + DATAGRAM_BYTES);
    CHECK(!memcmp(region_at(own.mr, GRH_BYTES), expected, sizeof(expected)));
    CHECK(all_bytes_are(region_at(own.mr, wc.byte_len), 8, 0x60));
    return wc;
}

static void check_network_header(const struct ibv_wc *wc, bool ipv6)
{
    const struct ibv_grh *grh = own.mr->addr;
    const uint16_t *words = (uint16_t *)region_at(own.mr, 20);
    const struct iphdr *ip = (const struct iphdr *)words;
    uint32_t sum = 0;

    if (!on_soft_roce()) {
        CHECK_EQUAL(wc->sl, ipv6 ? 1 : 2);
    }
    if (ipv6) {
        CHECK(!memcmp(&grh->sgid, &other.gid, sizeof(other.gid)));
        return;
    }
    for (size_t i = 0; i < sizeof(*ip) / sizeof(*words); i++) {
        sum += words[i];
    }
    CHECK_EQUAL(sum % 0xffff, 0);
    CHECK(ip->version == 4 && !memcmp(&ip->saddr, &other.gid.raw[12], 4));
}

static void answer_datagram(bool ipv6)
{
    struct ibv_ah *ah;
    struct ibv_wc wc;

    meet(IBV_QPT_UD, ipv6);
    await_datagram();
    peer_sync(&peer);
    if (peer.leads) {
        send_until_heard(ah_new(&nic, other.gid), other.qpn);
    }
    wc = hear_datagram();
    check_network_header(&wc, ipv6);
    if (!peer.leads) {
        ah = ibv_create_ah_from_wc(nic.pd, &wc, own.mr->addr, PORT);
        CHECK(ah);
        send_until_heard(ah, wc.src_qp);
    }
}

static void datagram_is_answered_over_ipv4(void)
{
    answer_datagram(false);
}

static void datagram_is_answered_over_ipv6(void)
{
    answer_datagram(true);
}

/* Soft-RoCE receives through the IP stack, which must know of the group. */
static void join_ip_group(union ibv_gid group)
{
    struct ip_mreq request;

    memcpy(&request.imr_multiaddr, &group.raw[12], sizeof(struct in_addr));
    memcpy(&request.imr_interface, &nic.gid.raw[12], sizeof(struct in_addr));
    MUST(setsockopt(socket(AF_INET, SOCK_DGRAM, 0), IPPROTO_IP,
                    IP_ADD_MEMBERSHIP, &request, sizeof(request)));
}

static void multicast_reaches_members(void)
{
    union ibv_gid group;
    struct ibv_ah *ah;

    meet(IBV_QPT_UD, false);
    CHECK_EQUAL(inet_pton(AF_INET6, "::ffff:239.1.2.3", &group), 1);
    if (peer.leads) {
        ah = ah_new(&nic, group);
        peer_sync(&peer);
        send_until_heard(ah, MULTICAST_QPN);
        peer_sync(&peer);
        post_datagram(own.qp, 3, sge_of(own.mr, 0, 8), ah, MULTICAST_QPN);
        EXPECT_OK(own.cq, 3);
        peer_sync(&peer);
        return;
    }
    if (on_soft_roce()) {
        join_ip_group(group);
    }
    MUST(ibv_attach_mcast(own.qp, &group, 0));
    await_datagram();
    peer_sync(&peer);
    hear_datagram();
    MUST(ibv_detach_mcast(own.qp, &group, 0));
    await_datagram();
    peer_sync(&peer);
    peer_sync(&peer);
    expect_quiet(own.cq);
}

static void await_last_byte(uint8_t value)
{
    const uint8_t *last = region_at(own.mr, END_BYTES / 2 - 1);
    uint64_t deadline = now() + PATIENCE;

    for (unsigned int i = 1; __atomic_load_n(last, __ATOMIC_ACQUIRE) != value;
         i++) {
        CHECK(i % 4096 || now() < deadline);
    }
    /* The bytes just before the last would be the ones to come late. */
    for (size_t i = 1; i < 256; i++) {
        CHECK_EQUAL(*(last - i), value);
    }
    CHECK(all_bytes_are(own.mr->addr, END_BYTES / 2, value));
}

static void last_byte_lands_last(void)
{
    meet(IBV_QPT_RC, false);
    for (uint8_t value = 1; value <= 100; value++) {
        if (!peer.leads) {
            await_last_byte(value);
        }
        memset(region_at(own.mr, END_BYTES / 2), value, END_BYTES / 2);
        post_rdma(own.qp, value, IBV_WR_RDMA_WRITE,
                  sge_of(own.mr, END_BYTES / 2, END_BYTES / 2), remote);
        if (peer.leads) {
            await_last_byte(value);
        }
        EXPECT_OK(own.cq, value);
    }
}

static const struct test_case cases[] = {
    CASE(atomics_are_in_host_order),      CASE(send_invalidates_a_window),
    CASE(wrong_key_is_refused),           CASE(send_waits_for_a_late_receive),
    CASE(datagram_is_answered_over_ipv4), CASE(datagram_is_answered_over_ipv6),
    CASE(multicast_reaches_members),      CASE(last_byte_lands_last),
};

int main(int argc, char **argv)
{
    run_cases(cases, ARRAY_SIZE(cases), argc, argv);
    if (nic.context) {
        peer_finish(&peer);
    }
    return 0;
}

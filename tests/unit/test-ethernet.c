/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet function. */
#include "wire.h"

#define PLAIN ((struct qhca_eth_tx_desc){ 0 })

typedef struct Nic {
    Peer *peer;
    SimHost *host;
    Drv *drv;
    Eth eth;
} Nic;

static void nic_open(Nic *nic, const void *unused)
{
    nic->peer = peer_new_rc();
    nic->host = nic->peer->card.host;
    nic->drv = nic->host->drv;
    nic->eth = eth_start(nic->drv, 8);
}

static void nic_close(Nic *nic, const void *unused)
{
    g_assert_null(sim_take_frame(nic->host));
    peer_free(nic->peer);
}

static void expect_sent(Nic *nic, const Frame *frame)
{
    g_autoptr(Frame) sent = sim_take_frame(nic->host);

    g_assert_nonnull(sent);
    EXPECT_SAME_FRAME(sent, frame);
}

/* Gives the flags that the frame came with. */
static unsigned expect_passed_up(Nic *nic, const Frame *frame)
{
    struct qhca_eth_rx_desc desc;
    g_autoptr(Frame) got = NULL;

    DRV_OK(inject_frame(nic->host, frame));
    got = eth_take(&nic->eth, &desc);
    g_assert_nonnull(got);
    EXPECT_SAME_FRAME(got, frame);
    return desc.flags;
}

static uint32_t post_part(Nic *nic, const Frame *frame, size_t at,
                          size_t length)
{
    struct qhca_eth_tx_desc desc = {
        .addr = drv_mem_dup(nic->drv, frame->data + at, length),
        .length = length,
        .flags = at + length == frame->len ? QHCA_ETH_LAST : 0,
    };

    return eth_post(&nic->eth, desc);
}

static void test_both_ways(Nic *nic, const void *unused)
{
    uint64_t bytes = 0;

    DRV_OK(set_port(nic->drv, QHCA_ETH_MAX_MTU, QHCA_PORT_ENABLED));
    for (size_t length = 60; length <= QHCA_ETH_MAX_MTU + 14; length += 131) {
        g_autoptr(Frame) out = frame_between(1, 2, length);
        g_autoptr(Frame) in = frame_between(2, 1, length);

        DRV_OK(eth_send(&nic->eth, out, PLAIN));
        expect_sent(nic, out);
        g_assert_cmphex(expect_passed_up(nic, in), ==, QHCA_ETH_LAST);
        bytes += length;
    }
    g_assert_cmpuint(DRV_COUNTER(nic->drv, ETH_TX_BYTES), ==, bytes);
    g_assert_cmpuint(DRV_COUNTER(nic->drv, ETH_RX_BYTES), ==, bytes);
}

static void test_gather(Nic *nic, const void *unused)
{
    const size_t part = 10, most = QHCA_ETH_MAX_FRAGMENTS * part;
    g_autoptr(Frame) fits = frame_between(1, 2, most);
    g_autoptr(Frame) too_many = frame_between(1, 2, most + 2 * part);
    uint32_t index = 0;

    for (size_t at = 0; at < too_many->len; at += part) {
        index = post_part(nic, too_many, at, part);
        drv_settle(nic->drv);
    }
    g_assert_cmphex(eth_status(&nic->eth, index), ==,
                    QHCA_ETH_DONE | QHCA_REASON_ETH_TOO_MANY_FRAGMENTS);

    for (size_t at = 0; at < most; at += part) {
        index = post_part(nic, fits, at, part);
        g_assert_cmphex(eth_status(&nic->eth, index), ==,
                        at + part == most ? QHCA_ETH_DONE : 0);
    }
    expect_sent(nic, fits);
}

static void test_bad_descriptors(Nic *nic, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(1, 2, 100);
    g_autoptr(Frame) runt = frame_new(frame->data, 13);
    g_autoptr(Frame) giant = frame_between(1, 2, UINT16_MAX);
    struct qhca_eth_tx_desc lost = { SIM_NO_RAM, 100, QHCA_ETH_LAST };
    Eth *eth = &nic->eth;

#define SEND_WITH(...) \
    eth_send(eth, frame, (struct qhca_eth_tx_desc){ __VA_ARGS__ })
    DRV_REFUSED(SEND_WITH(.flags = 0x8), ETH_BAD_DESCRIPTOR);
    DRV_REFUSED(SEND_WITH(.reserved[9] = 1), ETH_BAD_DESCRIPTOR);
    DRV_REFUSED(SEND_WITH(.status = QHCA_ETH_DONE), ETH_BAD_DESCRIPTOR);
    DRV_REFUSED(SEND_WITH(.flags = QHCA_ETH_CHECKSUM, .checksum_start = 90,
                          .checksum_offset = 9),
                ETH_BAD_DESCRIPTOR);
    DRV_REFUSED(SEND_WITH(.flags = QHCA_ETH_MACSEC, .secy = UINT16_MAX),
                MACSEC_NO_SECY);
    DRV_REFUSED(eth_send(eth, runt, PLAIN), FRAME_MALFORMED);
    DRV_REFUSED(eth_send(eth, giant, PLAIN), FRAME_TOO_LONG);
    g_assert_cmphex(eth_status(eth, eth_post(eth, lost)), ==,
                    QHCA_ETH_DONE | QHCA_REASON_DMA_FAILED);

    EXPECT_COUNTED(nic->drv, ETH_BAD_PRODUCER,
                   drv_reg_write(nic->drv, QHCA_REG_ETH_TX_PRODUCER,
                                 eth->tx_producer + ETH_ENTRIES + 1));
    EXPECT_COUNTED(nic->drv, ETH_BAD_PRODUCER,
                   drv_reg_write(nic->drv, QHCA_REG_ETH_RX_PRODUCER, 7));
    EXPECT_COUNTED(
        nic->drv, DOORBELL_NOTHING_NEW,
        drv_reg_write(nic->drv, QHCA_REG_ETH_TX_PRODUCER, eth->tx_producer));
    EXPECT_COUNTED(
        nic->drv, DOORBELL_NOTHING_NEW,
        drv_reg_write(nic->drv, QHCA_REG_ETH_RX_PRODUCER, eth->rx_producer));
    DRV_OK(eth_send(eth, frame, PLAIN));
    expect_sent(nic, frame);
}

static void test_start_and_stop(Nic *nic, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 1, ETH_BUFFER + 1);
    struct qhca_cmd_start_eth cmd = { nic->eth.tx_addr, nic->eth.rx_addr, 4,
                                      0 };

    DRV_REFUSED(DRV_CMD(nic->drv, START_ETH, &cmd), CMD_OBJECT_BUSY);
    DRV_OK(drv_cmd(nic->drv, QHCA_CMD_STOP_ETH, NULL, 0, NULL, 0));
    DRV_REFUSED(inject_frame(nic->host, frame), ETH_NOT_STARTED);
    EXPECT_COUNTED(nic->drv, ETH_NOT_STARTED, eth_post(&nic->eth, PLAIN));
    DRV_REFUSED(DRV_CMD(nic->drv, START_ETH, &cmd), CMD_BAD_RING);
    cmd.rx_entries = 2 * QHCA_ETH_MAX_ENTRIES;
    DRV_REFUSED(DRV_CMD(nic->drv, START_ETH, &cmd), CMD_BAD_RING);

    nic->eth = eth_start(nic->drv, 1);
    DRV_REFUSED(inject_frame(nic->host, frame), ETH_NO_BUFFER);
    eth_post_buffer(&nic->eth, 1);
    expect_passed_up(nic, frame);
}

static void test_tiny_buffers(Nic *nic, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 1, 100);

    DRV_OK(drv_cmd(nic->drv, QHCA_CMD_STOP_ETH, NULL, 0, NULL, 0));
    nic->eth = eth_start(nic->drv, 0);
    for (unsigned i = 0; i < ETH_ENTRIES; i++) {
        eth_post_buffer(&nic->eth, 4);
    }
    DRV_REFUSED(inject_frame(nic->host, frame), ETH_TOO_MANY_FRAGMENTS);
}

static void test_interrupts(Nic *nic, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 1, 60);
    const uint64_t *count = &nic->host->interrupts[QHCA_VECTOR_ETH];

    drv_reg_write(nic->drv, QHCA_REG_ETH_ARM, 0);
    g_assert_cmpuint(*count, ==, 0);
    expect_passed_up(nic, frame);
    expect_passed_up(nic, frame);
    g_assert_cmpuint(*count, ==, 1);
    drv_reg_write(nic->drv, QHCA_REG_ETH_ARM, 0);
    drv_reg_write(nic->drv, QHCA_REG_ETH_ARM, 0);
    g_assert_cmpuint(*count, ==, 2);
    DRV_OK(eth_send(&nic->eth, frame, PLAIN));
    g_assert_cmpuint(*count, ==, 3);
    expect_sent(nic, frame);
}

static void test_full_link(Nic *nic, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(1, 2, 60);
    uint32_t second;

    nic->host->tx.capacity = 1;
    nic->host->tx.stalled = true;
    DRV_OK(eth_send(&nic->eth, frame, PLAIN));
    second = post_part(nic, frame, 0, frame->len);
    g_assert_cmphex(eth_status(&nic->eth, second), ==, 0);
    nic->host->tx.stalled = false;
    g_assert_cmphex(eth_status(&nic->eth, second), ==, QHCA_ETH_DONE);
    g_assert_cmpuint(DRV_COUNTER(nic->drv, LINK_WAITS), ==, 2);
    expect_sent(nic, frame);
    expect_sent(nic, frame);
}

static void test_filter(Nic *nic, const void *unused)
{
    g_autoptr(Frame) frame = frame_between(2, 3, 60);

    DRV_REFUSED(inject_frame(nic->host, frame), WRONG_MAC);
    DRV_OK(set_port(nic->drv, DRV_PORT_MTU,
                    QHCA_PORT_ENABLED | QHCA_PORT_PROMISCUOUS));
    expect_passed_up(nic, frame);
    DRV_OK(set_port(nic->drv, DRV_PORT_MTU, QHCA_PORT_ENABLED));
    frame->data[0] |= 1;
    expect_passed_up(nic, frame);
    drv_station_mac(1, frame->data + 6);
    DRV_REFUSED(inject_frame(nic->host, frame), OWN_ECHO);
}

static void test_others_roce(Nic *nic, const void *unused)
{
    RocePacket packet = peer_packet(nic->peer, ROCE_WRITE_ONLY, DRV_PSN, 8);
    g_autoptr(Frame) stacked = frame_from_packet(packet);
    g_autoptr(Frame) other_address = NULL;
    g_autoptr(Frame) other_mac = NULL;
    g_autoptr(Frame) passed_up = NULL;
    struct qhca_eth_rx_desc desc;

    frame_insert(stacked, 12, "\x81\0\0\1\x81\0\0\0", 8);
    expect_passed_up(nic, stacked);
    packet.dgid[15] = 9;
    other_address = frame_from_packet(packet);
    expect_passed_up(nic, other_address);
    packet.dgid[15] = 1;
    packet.dmac[5] = 9;
    other_mac = frame_from_packet(packet);
    DRV_REFUSED(inject_frame(nic->host, other_mac), WRONG_MAC);
    memset(other_mac->data, 0, 6);
    DRV_REFUSED(inject_frame(nic->host, other_mac), WRONG_MAC);

    DRV_OK(set_port(nic->drv, DRV_PORT_MTU,
                    QHCA_PORT_ENABLED | QHCA_PORT_PROMISCUOUS));
    DRV_REFUSED(inject_frame(nic->host, other_mac), WRONG_MAC);
    passed_up = eth_take(&nic->eth, &desc);
    EXPECT_SAME_FRAME(passed_up, other_mac);
}

/* UDP of an odd length, with the sum of its pseudo-header as its checksum. */
static Frame *udp_frame(unsigned family, size_t udp)
{
    RocePacket packet = roce_packet(2, 1, family);
    size_t addresses = family == DRV_GID_IPV4 ? 8 : 32;
    uint8_t pseudo[36] = { 0, 17, 0, 23 };
    Frame *frame = frame_from_packet(packet);
    uint16_t sum;

    g_byte_array_set_size(frame, udp + 23);
    frame->data[family == DRV_GID_IPV4 ? 17 : 19]--;
    frame->data[udp + 3]++;
    frame->data[udp + 5]--;
    memcpy(pseudo + 4, frame->data + udp - addresses, addresses);
    sum = ~roce_ip_checksum(pseudo, 4 + addresses);
    frame->data[udp + 6] = sum >> 8;
    frame->data[udp + 7] = sum;
    return frame;
}

static void test_checksums(Nic *nic, const void *unused)
{
    for (unsigned family = 0; family < DRV_NUM_GIDS; family++) {
        size_t udp = ETH_HEADER + (family == DRV_GID_IPV4 ? 20 : 40);
        g_autoptr(Frame) frame = udp_frame(family, udp);
        struct qhca_eth_tx_desc options = { .flags = QHCA_ETH_CHECKSUM,
                                            .checksum_start = udp,
                                            .checksum_offset = 6 };
        uint8_t even[24] = { 0 };
        g_autoptr(Frame) sent = NULL;

        memcpy(even, frame->data + udp, 23);
        DRV_OK(eth_send(&nic->eth, frame, options));
        sent = sim_take_frame(nic->host);
        g_assert_cmphex(sent->data[udp + 6] << 8 | sent->data[udp + 7], ==,
                        roce_ip_checksum(even, sizeof(even)));
        g_assert_true(expect_passed_up(nic, sent) & QHCA_ETH_CHECKSUM);
        sent->data[udp + 22] ^= 1;
        g_assert_false(expect_passed_up(nic, sent) & QHCA_ETH_CHECKSUM);
    }
}

static void test_forgery(Nic *nic, const void *unused)
{
    g_autoptr(Frame) v4 = frame_from_packet(roce_packet(1, 2, DRV_GID_IPV4));
    g_autoptr(Frame) v6 = frame_from_packet(roce_packet(1, 2, DRV_GID_IPV6));
    g_autoptr(Frame) routed = frame_from_packet(roce_packet(3, 2, 1));

    DRV_REFUSED(eth_send(&nic->eth, v4, PLAIN), ETH_FORGED_ROCE);
    DRV_REFUSED(eth_send(&nic->eth, v6, PLAIN), ETH_FORGED_ROCE);

    /* As a first fragment, behind options, and under two tags. */
    v4->data[ETH_HEADER + 6] = 0x20;
    v4->data[ETH_HEADER]++;
    frame_insert(v4, ETH_HEADER + 20, "\1\1\1\1", 4);
    frame_insert(v4, 12, "\x88\xa8\0\1\x81\0\0\2", 8);
    DRV_REFUSED(eth_send(&nic->eth, v4, PLAIN), ETH_FORGED_ROCE);
    v6->data[ETH_HEADER + 6] = 44;
    frame_insert(v6, ETH_HEADER + 40, (uint8_t[8]){ 17, 0, 0, 1 }, 8);
    DRV_REFUSED(eth_send(&nic->eth, v6, PLAIN), ETH_FORGED_ROCE);

    DRV_OK(eth_send(&nic->eth, routed, PLAIN));
    expect_sent(nic, routed);
}

#define ADD(name, test) \
    g_test_add("/ethernet/" name, Nic, NULL, nic_open, test, nic_close)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("both-ways", test_both_ways);
    ADD("gather", test_gather);
    ADD("bad-descriptors", test_bad_descriptors);
    ADD("start-and-stop", test_start_and_stop);
    ADD("tiny-buffers", test_tiny_buffers);
    ADD("interrupts", test_interrupts);
    ADD("full-link", test_full_link);
    ADD("filter", test_filter);
    ADD("others-roce", test_others_roce);
    ADD("checksums", test_checksums);
    ADD("forgery", test_forgery);
    return g_test_run();
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checksums and segmentation of what the mlx5 face sends. */
#include "mlx5-nic.h"

#define FIN 0x01
#define PSH 0x08
#define ACK 0x10
#define CWR 0x80
#define NUM_KINDS 8

static NicPacket kind_of_packet(unsigned kind)
{
    return (NicPacket){ .outbound = true,
                        .ipv6 = kind & 1,
                        .tcp = kind & 2,
                        .tag_type = kind & 4 ? 0x8100 : 0,
                        .tci = 33,
                        .source_port = 1000,
                        .dest_port = 2000 };
}

static void send_with_checksums(Nic *nic, const NicFrame *frame)
{
    MlxWqe wqe = nic_send_wqe(nic, frame);

    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), cs_flags,
             MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM);
    NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, wqe));
}

static void check_filled(Nic *nic, const NicFrame *right, bool tcp)
{
    NicFrame wrong = *right;

    wrong.bytes[wrong.transport + (tcp ? 16 : 6)] ^= 0x55;
    if (wrong.bytes[wrong.ip] >> 4 == 4) {
        wrong.bytes[wrong.ip + 10] ^= 0x55;
    }
    NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, nic_send_wqe(nic, &wrong)));
    nic_expect_sent(nic, &wrong);
    send_with_checksums(nic, &wrong);
    nic_expect_sent(nic, right);
}

static void test_checksums(void)
{
    g_autoptr(Nic) nic = nic_new();

    for (unsigned kind = 0; kind < NUM_KINDS; kind++) {
        NicPacket packet = kind_of_packet(kind);

        for (packet.length = 0; packet.length < 1000; packet.length += 333) {
            NicFrame frame = nic_frame(packet);

            /* What follows the IP packet is no part of any sum. */
            frame.bytes[frame.length++] = 0xaa;
            check_filled(nic, &frame, packet.tcp);
        }
    }
}

static void test_udp_sum_of_zero(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ .outbound = true });
    uint8_t *udp = frame.bytes + frame.transport;

    memcpy(udp, udp + 6, 2);
    qhca_put_be16(udp + 6, UINT16_MAX);
    check_filled(nic, &frame, false);
}

static void test_further_headers(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ .outbound = true, .length = 99 });
    uint8_t route[24] = { 17, 2, 4, 1 };

    nic_insert(&frame, frame.transport, "\1\1\1\1", 4);
    frame.bytes[frame.ip] += 1;
    frame.bytes[frame.ip + 3] += 4;
    nic_seal(&frame);
    check_filled(nic, &frame, false);

    /* Two MPLS labels. */
    qhca_put_be16(frame.bytes + 12, 0x8847);
    nic_insert(&frame, frame.ip, "\0\1\0\x40\0\2\1\x40", 8);
    check_filled(nic, &frame, false);

    /* The sum has the end of a segment route, and not its next hop. */
    frame = nic_frame((NicPacket){ .outbound = true, .ipv6 = true });
    memcpy(route + 8, frame.bytes + frame.ip + 24, 16);
    nic_insert(&frame, frame.transport, route, sizeof(route));
    frame.bytes[frame.ip + 5] += sizeof(route);
    frame.bytes[frame.ip + 6] = 43;
    frame.bytes[frame.ip + 39] = 99;
    check_filled(nic, &frame, false);
}

/* What has no room for a checksum, or is not all there, leaves as it came. */
static void test_impossible_checksums(void)
{
    g_autoptr(Nic) nic = nic_new();
    const NicFrame whole = nic_frame((NicPacket){
        .outbound = true, .ipv6 = true, .tcp = true, .length = 9 });
    NicFrame frame = whole;

    while (frame.length > 14) {
        frame.bytes[--frame.length] = 0;
        send_with_checksums(nic, &frame);
        nic_expect_sent(nic, &frame);
    }
    frame = whole;
    qhca_put_be16(frame.bytes + frame.ip + 4, 17);
    send_with_checksums(nic, &frame);
    nic_expect_sent(nic, &frame);

    frame = nic_frame((NicPacket){ .outbound = true });
    frame.bytes[frame.ip] = 0x4f;
    send_with_checksums(nic, &frame);
    nic_expect_sent(nic, &frame);
}

static void check_segments(Nic *nic, NicPacket packet, uint32_t length,
                           unsigned mss)
{
    NicFrame frame;

    packet.id = UINT16_MAX;
    packet.sequence = UINT32_MAX - 1500;
    packet.tcp_flags = CWR | ACK | PSH | FIN;
    frame = nic_frame(packet);
    NIC_DONE(&nic->sq,
             nic_post(nic, &nic->sq, nic_large_wqe(nic, &frame, length, mss)));
    for (; packet.from < length; packet.from += mss) {
        packet.length = MIN(mss, length - packet.from);
        packet.tcp_flags = ACK | (packet.from ? 0 : CWR) |
                           (packet.from + mss < length ? 0 : PSH | FIN);
        frame = nic_frame(packet);
        nic_expect_sent(nic, &frame);
        packet.id++;
        packet.sequence += mss;
    }
    g_assert_null(sim_take_frame(nic->host));
}

static void test_segmentation(void)
{
    g_autoptr(Nic) nic = nic_new();

    for (unsigned kind = 0; kind < NUM_KINDS; kind++) {
        check_segments(nic, kind_of_packet(kind), 999, 1000);
        check_segments(nic, kind_of_packet(kind), 3003, 1001);
        check_segments(nic, kind_of_packet(kind), 3001, 1000);
    }
    check_segments(nic, kind_of_packet(3), 1 << 19, 4000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-offloads/checksums", test_checksums);
    g_test_add_func("/mlx5-offloads/udp-sum-of-zero", test_udp_sum_of_zero);
    g_test_add_func("/mlx5-offloads/further-headers", test_further_headers);
    g_test_add_func("/mlx5-offloads/impossible-checksums",
                    test_impossible_checksums);
    g_test_add_func("/mlx5-offloads/segmentation", test_segmentation);
    return g_test_run();
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Building frames, and passing them through an mlx5 card's queues. */
#include "mlx5-nic.h"

#define TCP 6
#define UDP 17
#define TCP_BYTES 32 /* with options */

static uint8_t *put_ip(uint8_t *at, NicPacket packet, size_t length)
{
    size_t skip = packet.ipv6 ? 0 : 12;
    uint8_t protocol = packet.tcp ? TCP : UDP;
    uint8_t gid[16];

    at = qhca_put_be16(at, packet.ipv6 ? 0x86dd : 0x0800);
    if (packet.ipv6) {
        at = qhca_put_be32(at, 6U << 28);
        at = qhca_put_be32(at, length << 16 | protocol << 8 | 64);
    } else {
        at = qhca_put_be32(at, 0x45000000 | (20 + length));
        at = qhca_put_be32(at, (uint32_t)packet.id << 16);
        at = qhca_put_be32(at, 64 << 24 | protocol << 16);
    }
    drv_station_gid(packet.outbound ? 1 : 2, packet.ipv6, gid);
    at = qhca_put_bytes(at, gid + skip, 16 - skip);
    drv_station_gid(packet.outbound ? 2 : 1, packet.ipv6, gid);
    return qhca_put_bytes(at, gid + skip, 16 - skip);
}

NicFrame nic_frame(NicPacket packet)
{
    size_t header_bytes = packet.tcp ? TCP_BYTES : 8;
    NicFrame frame = { 0 };
    uint8_t *at = frame.bytes + 12;

    drv_station_mac(packet.outbound ? 2 : 1, frame.bytes);
    drv_station_mac(packet.outbound ? 1 : 2, frame.bytes + 6);
    if (packet.tag_type) {
        at = qhca_put_be16(qhca_put_be16(at, packet.tag_type), packet.tci);
    }
    frame.ip = at + 2 - frame.bytes;
    at = put_ip(at, packet, header_bytes + packet.length);
    frame.transport = at - frame.bytes;
    at = qhca_put_be16(qhca_put_be16(at, packet.source_port), packet.dest_port);
    if (packet.tcp) {
        qhca_put_be32(at, packet.sequence);
        qhca_put_be16(at + 8, TCP_BYTES / 4 << 12 | packet.tcp_flags);
    } else {
        qhca_put_be16(at, header_bytes + packet.length);
    }
    frame.payload = frame.transport + header_bytes;
    frame.length = frame.payload + packet.length;
    for (uint32_t i = 0; i < packet.length; i++) {
        frame.bytes[frame.payload + i] =
            drv_pattern_byte(PATTERN, packet.from + i);
    }
    nic_seal(&frame);
    return frame;
}

void nic_seal(NicFrame *frame)
{
    uint8_t *ip = frame->bytes + frame->ip;
    bool ipv4 = ip[0] >> 4 == 4;
    bool tcp = frame->payload - frame->transport == TCP_BYTES;
    size_t length = frame->length - frame->transport;
    uint8_t *field = frame->bytes + frame->transport + (tcp ? 16 : 6);
    uint8_t summed[NIC_BUFFER_BYTES + 40];
    uint8_t *end = qhca_put_bytes(summed, ip + (ipv4 ? 12 : 8), ipv4 ? 8 : 32);

    if (ipv4) {
        qhca_put_be16(ip + 10, 0);
        qhca_put_be16(ip + 10,
                      roce_ip_checksum(ip, frame->transport - frame->ip));
    }
    qhca_put_be16(field, 0);
    end = qhca_put_be32(end, length << 16 | (tcp ? TCP : UDP));
    end = qhca_put_bytes(end, frame->bytes + frame->transport, length);
    qhca_put_be16(field, roce_ip_checksum(summed, end - summed));
}

void nic_insert(NicFrame *frame, size_t at, const void *data, size_t length)
{
    memmove(frame->bytes + at + length, frame->bytes + at, frame->length - at);
    memcpy(frame->bytes + at, data, length);
    frame->ip += at <= frame->ip ? length : 0;
    frame->transport += length;
    frame->payload += length;
    frame->length += length;
}

struct qhca_sge nic_sge(Nic *nic, const void *data, size_t length)
{
    return (struct qhca_sge){ .addr = drv_mem_dup(nic->drv, data, length),
                              .length = length,
                              .lkey = nic->drv->mlx->physical_key };
}

MlxWqe nic_wqe(unsigned opcode, const void *headers, size_t length)
{
    MlxWqe wqe = mlx_wqe(opcode, MLX5_WQE_CTRL_CQ_UPDATE, 0);
    uint8_t *eth = mlx_wqe_add(&wqe, MLX5_BYTES(wqe_eth_seg) - 2 + length);
    uint8_t *at = qhca_put_be16(MLX5_AT(wqe_eth_seg, eth, inline_hdr), length);

    memcpy(at, headers, length);
    return wqe;
}

MlxWqe nic_send_wqe(Nic *nic, const NicFrame *frame)
{
    MlxWqe wqe = nic_wqe(MLX5_OPCODE_SEND, "", 0);

    mlx_wqe_add_sge(&wqe, nic_sge(nic, frame->bytes, frame->length));
    return wqe;
}

MlxWqe nic_large_wqe(Nic *nic, const NicFrame *frame, uint32_t length,
                     unsigned mss)
{
    MlxWqe wqe = nic_wqe(MLX5_OPCODE_LSO, frame->bytes, frame->payload);
    uint8_t *data = drv_own(nic->drv, length);
    uint32_t first = length / 3;

    for (uint32_t i = 0; i < length; i++) {
        data[i] = drv_pattern_byte(PATTERN, i);
    }
    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), mss, mss);
    mlx_wqe_add_sge(&wqe, nic_sge(nic, data, first));
    mlx_wqe_add_sge(&wqe, nic_sge(nic, data + first, length - first));
    return wqe;
}

uint16_t nic_post(Nic *nic, NicQueue *sq, MlxWqe wqe)
{
    uint16_t index = sq->ring.index;

    mlx_push(&sq->ring, sq->number, wqe, 0);
    mlx_ring_sq(nic->drv, sq->cq->uar, sq->number);
    return index;
}

uint64_t nic_post_buffer(Nic *nic, NicQueue *rq)
{
    struct qhca_sge sge = {
        .addr = drv_mem_alloc(nic->drv, NIC_BUFFER_BYTES, 1),
        .length = NIC_BUFFER_BYTES,
        .lkey = nic->drv->mlx->physical_key,
    };

    mlx_push_recv(&rq->ring, 0, &sge, 1);
    return sge.addr;
}

void nic_inject(Nic *nic, const NicFrame *frame)
{
    sim_inject(nic->host, frame->bytes, frame->length);
    sim_settle(nic->sim);
}

const uint8_t *nic_check_cqe(const char *where, NicQueue *queue, uint16_t index,
                             unsigned syndrome)
{
    uint8_t *cqe = drv_own(queue->cq->drv, MLX_ENTRY_BYTES);
    unsigned got = 0;

    drv_settle(queue->cq->drv);
    if (!mlx_poll_raw(queue->cq, cqe)) {
        g_error("%s: no CQE", where);
    }
    if (MLX5_GET(cqe64, cqe, op_own) >> 4 >= MLX5_CQE_REQ_ERR) {
        got = MLX5_GET(err_cqe, cqe, syndrome);
    }
    if (got != syndrome || MLX5_GET(cqe64, cqe, wqe_counter) != index) {
        g_error("%s: syndrome 0x%x for WQE %u; expected 0x%x for %u", where,
                got, MLX5_GET(cqe64, cqe, wqe_counter), syndrome, index);
    }
    return cqe;
}

bool nic_take_cqe(NicQueue *queue)
{
    uint8_t cqe[MLX_ENTRY_BYTES];

    drv_settle(queue->cq->drv);
    return mlx_poll_raw(queue->cq, cqe);
}

void nic_expect_sent(Nic *nic, const NicFrame *frame)
{
    g_autoptr(GByteArray) sent = NULL;

    sim_settle(nic->sim);
    sent = sim_take_frame(nic->host);
    g_assert_nonnull(sent);
    g_assert_cmpmem(sent->data, sent->len, frame->bytes,
                    MAX(frame->length, 60));
}

const uint8_t *nic_receive(Nic *nic, NicQueue *rq, const NicFrame *frame)
{
    uint16_t index = rq->ring.index;
    const uint8_t *buffer =
        sim_ram(nic->host, nic_post_buffer(nic, rq), NIC_BUFFER_BYTES);
    const uint8_t *cqe;
    size_t stripped;

    nic_inject(nic, frame);
    cqe = NIC_DONE(rq, index);
    stripped =
        MLX5_GET(cqe64, cqe, l4_l3_hdr_type) & MLX5_CQE_VLAN_STRIPPED ? 4 : 0;
    g_assert_cmpmem(buffer, 12, frame->bytes, 12);
    g_assert_cmpmem(buffer + 12, MLX5_GET(cqe64, cqe, byte_cnt) - 12,
                    frame->bytes + 12 + stripped,
                    frame->length - 12 - stripped);
    g_assert_cmphex(
        MLX5_GET(cqe64, cqe, check_sum) ^ UINT16_MAX, ==,
        roce_ip_checksum(buffer + 14, frame->length - stripped - 14));
    return cqe;
}

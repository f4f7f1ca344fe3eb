/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sending frames. SQs take turns, each of one frame or one WQE that needs no
 * link. A WQE that is wrong puts its SQ in error. A frame that the port will
 * not carry is only lost, as one that was queued before the MTU fell.
 */
#include "face/mlx5/eth/queue.h"
#include "port/state.h"
#include "queue/cq.h"

#define HEADER_BYTES_IN_SEGMENT 2
#define CHECKSUM_FLAGS (MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM)

void qhca_mlx5_sq_schedule(QhcaCard *card, QhcaMlx5Sq *sq)
{
    QhcaMlx5Eth *eth = &qhca_mlx5(card)->eth;
    bool needs_link = sq->sending && sq->queue.state == MLX5_SQC_STATE_RDY;
    GQueue *line = NULL;

    if (sq->queue.state == MLX5_SQC_STATE_RST) {
        sq->sending = false;
    } else if (needs_link && qhca_port_link_blocked(card)) {
        line = &eth->blocked;
    } else if (sq->sending || sq->queue.work.posted) {
        line = &eth->ready;
    }
    if (sq->line != line) {
        qhca_unlink(sq->line, &sq->link);
        sq->line = line;
    }
    if (line) {
        qhca_enqueue(line, &sq->link, sq);
    }
}

const QhcaRing *qhca_mlx5_eth_send_ring(const QhcaCard *card, uint32_t number)
{
    const QhcaMlx5Sq *sq = qhca_mlx5_find(card, QHCA_MLX5_SQ, number);

    return sq ? sq->queue.work.ring : NULL;
}

void qhca_mlx5_eth_doorbell(QhcaCard *card, uint32_t number)
{
    QhcaMlx5Sq *sq = qhca_mlx5_find(card, QHCA_MLX5_SQ, number);

    if (sq->queue.state == MLX5_SQC_STATE_RST) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_WRONG_STATE,
                    "SQ 0x%x: a send was posted in state RST", number);
        return;
    }
    qhca_mlx5_read_producer(card, &sq->queue.work);
    qhca_mlx5_sq_schedule(card, sq);
}

static G_GNUC_PRINTF(4, 5) QhcaReason
    refuse_wqe(QhcaCard *card, const QhcaMlx5Sq *sq, QhcaReason reason,
               const char *format, ...)
{
    char fault[160];
    va_list args;

    va_start(args, format);
    g_vsnprintf(fault, sizeof(fault), format, args);
    va_end(args);
    return qhca_refuse(card, reason, "SQ 0x%x: the WQE at block %u has %s",
                       sq->queue.object.number, sq->send.raw.index, fault);
}

static QhcaBuffers buffers_of(const QhcaMlx5Sq *sq)
{
    return (QhcaBuffers){ qhca_mlx5_queue_accessor(&sq->queue), sq->send.sges,
                          sq->send.num_sge };
}

static QhcaReason parse_headers(QhcaCard *card, QhcaMlx5Sq *sq)
{
    QhcaMlx5Send *send = &sq->send;
    const uint8_t *eth =
        qhca_mlx5_wqe_next(&send->raw, MLX5_BYTES(wqe_eth_seg));
    uint32_t flags, beyond;

    if (!eth) {
        return refuse_wqe(card, sq, QHCA_REASON_WQE_MALFORMED,
                          "no Ethernet segment");
    }
    flags = MLX5_GET(wqe_eth_seg, eth, cs_flags);
    if (flags & ~CHECKSUM_FLAGS) {
        return refuse_wqe(card, sq, QHCA_REASON_WQE_MALFORMED,
                          "the checksum flags 0x%x, which the card lacks",
                          flags & ~CHECKSUM_FLAGS);
    }
    send->checksums =
        (flags & MLX5_ETH_WQE_L3_CSUM ? QHCA_CHECKSUM_IP : 0) |
        (flags & MLX5_ETH_WQE_L4_CSUM ? QHCA_CHECKSUM_TRANSPORT : 0);
    send->mss = send->raw.opcode == MLX5_OPCODE_LSO ?
                    MLX5_GET(wqe_eth_seg, eth, mss) :
                    0;
    send->headers = eth + MLX5_BYTES(wqe_eth_seg) - HEADER_BYTES_IN_SEGMENT;
    send->header_bytes = qhca_get_be16(MLX5_AT(wqe_eth_seg, eth, inline_hdr));
    beyond =
        send->header_bytes + MLX5_SEND_WQE_DS - 1 - HEADER_BYTES_IN_SEGMENT;
    if (!qhca_mlx5_wqe_next(&send->raw, beyond - beyond % MLX5_SEND_WQE_DS)) {
        return refuse_wqe(card, sq, QHCA_REASON_WQE_MALFORMED,
                          "%u bytes, too few for inline headers of %u",
                          send->raw.length, send->header_bytes);
    }
    return QHCA_OK;
}

static QhcaReason parse_buffers(QhcaCard *card, QhcaMlx5Sq *sq)
{
    QhcaMlx5Send *send = &sq->send;
    const uint8_t *segment;
    uint64_t total = 0;

    send->num_sge = 0;
    while (
        (segment = qhca_mlx5_wqe_next(&send->raw, MLX5_BYTES(wqe_data_seg)))) {
        if (MLX5_GET(wqe_data_seg, segment, byte_count) & MLX5_DATA_IS_INLINE) {
            return refuse_wqe(card, sq, QHCA_REASON_WQE_MALFORMED,
                              "inline data after its headers");
        }
        send->sges[send->num_sge] = qhca_mlx5_sge(segment);
        total += send->sges[send->num_sge++].length;
    }
    if (total > 1 << QHCA_MLX5_LOG_MAX_LSO_BYTES) {
        return refuse_wqe(card, sq, QHCA_REASON_WQE_TOO_LONG,
                          "%" PRIu64 " bytes of data, but the limit is %d",
                          total, 1 << QHCA_MLX5_LOG_MAX_LSO_BYTES);
    }
    send->payload_bytes = total;
    return QHCA_OK;
}

static QhcaReason check_large_send(QhcaCard *card, const QhcaMlx5Sq *sq)
{
    const QhcaMlx5Send *send = &sq->send;

    if (!send->mss) {
        return refuse_wqe(card, sq, QHCA_REASON_WQE_MALFORMED,
                          "the opcode LSO, but an MSS of 0");
    }
    if (!qhca_can_segment(send->headers, send->header_bytes)) {
        return refuse_wqe(
            card, sq, QHCA_REASON_WQE_MALFORMED,
            "the opcode LSO, but its %u inline bytes are not just the headers of a TCP or UDP packet",
            send->header_bytes);
    }
    return QHCA_OK;
}

/* A bad key must not show only after some segments have left. */
static QhcaReason check_keys(QhcaCard *card, const QhcaMlx5Sq *sq)
{
    QhcaBuffers buffers = buffers_of(sq);

    return sq->send.raw.opcode == MLX5_OPCODE_LSO ?
               qhca_buffers_check(card, &buffers, 0, sq->send.payload_bytes,
                                  0) :
               QHCA_OK;
}

QhcaReason qhca_mlx5_sq_parse(QhcaCard *card, QhcaMlx5Sq *sq)
{
    uint8_t opcode = sq->send.raw.opcode;
    QhcaReason reason =
        qhca_mlx5_check_wqe(card, &sq->queue.work, &sq->send.raw);

    if (reason || opcode == MLX5_OPCODE_NOP) {
        return reason;
    }
    if (!sq->tis || (opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_LSO)) {
        return refuse_wqe(card, sq, QHCA_REASON_WQE_BAD_OPCODE,
                          "the opcode 0x%x, which an SQ %s cannot run", opcode,
                          sq->tis ? "of Ethernet" : "without a TIS");
    }
    sq->send.next = (QhcaSegment){ 0 };
    reason = parse_headers(card, sq);
    if (!reason) {
        reason = parse_buffers(card, sq);
    }
    return !reason && opcode == MLX5_OPCODE_LSO ? check_large_send(card, sq) :
                                                  reason;
}

static uint8_t status_of(QhcaReason reason)
{
    switch (reason) {
    case QHCA_OK:
        return QHCA_WC_SUCCESS;
    case QHCA_REASON_WQE_FLUSHED:
        return QHCA_WC_WR_FLUSH_ERR;
    case QHCA_REASON_WQE_TOO_LONG:
        return QHCA_WC_LOC_LEN_ERR;
    case QHCA_REASON_BAD_WQE_STAMP:
    case QHCA_REASON_WQE_BAD_OPCODE:
    case QHCA_REASON_WQE_MALFORMED:
        return QHCA_WC_LOC_QP_OP_ERR;
    default:
        return QHCA_WC_LOC_PROT_ERR;
    }
}

static void complete(QhcaCard *card, QhcaMlx5Sq *sq, QhcaReason reason)
{
    const QhcaMlx5Wqe *raw = &sq->send.raw;
    QhcaCompletion completion = {
        .wr_id = raw->opcode << QHCA_MLX5_WR_ID_OPCODE_SHIFT | raw->index,
        .status = status_of(reason),
        .reason = reason,
    };

    sq->sending = false;
    if (reason) {
        sq->queue.state = MLX5_SQC_STATE_ERR;
    }
    if (reason || MLX5_GET(wqe_ctrl_seg, raw->bytes, fm_ce_se) &
                      MLX5_WQE_CTRL_CQ_UPDATE) {
        qhca_mlx5_queue_complete(card, &sq->queue, &completion);
    }
}

static QhcaReason check_length(QhcaCard *card, const QhcaMlx5Sq *sq,
                               size_t length)
{
    if (length < QHCA_ETH_HEADER_BYTES) {
        return refuse_wqe(card, sq, QHCA_REASON_FRAME_MALFORMED,
                          "a frame of %zu bytes, less than its header", length);
    }
    if (length > qhca_port_max_frame(card->port)) {
        return refuse_wqe(card, sq, QHCA_REASON_FRAME_TOO_LONG,
                          "a frame of %zu bytes, but MTU %u allows %zu", length,
                          card->port->mtu, qhca_port_max_frame(card->port));
    }
    return QHCA_OK;
}

static void transmit(QhcaCard *card, const QhcaMlx5Sq *sq, const uint8_t *frame,
                     size_t length)
{
    QhcaMlx5Frames *sent = &qhca_mlx5(card)->eth.sent;
    bool to_group = qhca_mac_is_group(frame);
    bool looped = (to_group || qhca_mac_equal(frame, card->port->mac)) &&
                  qhca_mlx5_loop_back(card, sq->tis, frame, length);

    qhca_mlx5_note_next_hop(card, frame, length);
    if ((looped && !to_group) || !qhca_port_send_frame(card, length, NULL)) {
        qhca_count_frame(sent->passed, frame, length);
    } else {
        qhca_traffic_add(&sent->lost, length);
    }
}

static void send_next_frame(QhcaCard *card, QhcaMlx5Sq *sq)
{
    QhcaMlx5Send *send = &sq->send;
    uint32_t left = send->payload_bytes - send->next.offset;
    uint32_t payload = send->mss ? MIN(left, send->mss) : left;
    size_t length = send->header_bytes + payload;
    uint8_t *frame = qhca_port_frame_buffer(card);
    QhcaBuffers buffers = buffers_of(sq);
    QhcaReason reason;

    if (check_length(card, sq, length)) {
        qhca_traffic_add(&qhca_mlx5(card)->eth.sent.lost, length);
        complete(card, sq, QHCA_OK);
        return;
    }
    memcpy(frame, send->headers, send->header_bytes);
    reason = qhca_buffers_gather(card, &buffers, send->next.offset,
                                 frame + send->header_bytes, payload);
    if (reason) {
        complete(card, sq, reason);
        return;
    }
    send->next.last = payload == left;
    if (send->mss) {
        qhca_finish_segment(frame, length, send->next);
    } else {
        qhca_fill_checksums(frame, length, send->checksums);
    }
    transmit(card, sq, frame, length);
    send->next.index++;
    send->next.offset += payload;
    if (send->next.last) {
        complete(card, sq, QHCA_OK);
    }
}

static void start_next_wqe(QhcaCard *card, QhcaMlx5Sq *sq)
{
    QhcaReason reason = QHCA_OK;

    if (qhca_mlx5_take_wqe(card, &sq->queue.work, &sq->send.raw)) {
        qhca_work_queue_forget_posted(&sq->queue.work);
        sq->queue.state = MLX5_SQC_STATE_ERR;
        return;
    }
    sq->sending = true;
    if (sq->queue.state == MLX5_SQC_STATE_RDY) {
        reason = qhca_mlx5_sq_parse(card, sq);
        if (!reason) {
            reason = check_keys(card, sq);
        }
        if (reason || sq->send.raw.opcode == MLX5_OPCODE_NOP) {
            complete(card, sq, reason);
        }
    }
}

static void take_turn(QhcaCard *card, QhcaMlx5Sq *sq)
{
    if (!sq->sending) {
        start_next_wqe(card, sq);
    }
    if (sq->sending && sq->queue.state == MLX5_SQC_STATE_ERR) {
        complete(card, sq,
                 qhca_refuse_quietly(card, QHCA_REASON_WQE_FLUSHED,
                                     sq->queue.object.number));
    } else if (sq->sending && !qhca_port_link_blocked(card)) {
        send_next_frame(card, sq);
    }
    qhca_mlx5_sq_schedule(card, sq);
}

static bool can_resume(const QhcaCard *card)
{
    return qhca_mlx5(card)->eth.blocked.head && !qhca_port_link_blocked(card);
}

bool qhca_mlx5_eth_has_work(const QhcaCard *card)
{
    return qhca_mlx5(card)->eth.ready.head || can_resume(card);
}

void qhca_mlx5_send_frames(QhcaCard *card, unsigned budget)
{
    QhcaMlx5Eth *eth = &qhca_mlx5(card)->eth;

    for (; budget && qhca_is_running(card) && qhca_mlx5_eth_has_work(card);
         budget--) {
        take_turn(card,
                  qhca_dequeue(can_resume(card) ? &eth->blocked : &eth->ready));
    }
}

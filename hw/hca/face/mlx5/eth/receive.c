/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receiving frames: from the flow tables into an RQ's buffers. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/operations.h"
#include "queue/cq.h"

#define MAX_SGES ((1 << QHCA_MLX5_MAX_LOG_RQ_STRIDE) / MLX5_SEND_WQE_DS)

typedef union Receive {
    QhcaRecvWqe wqe;
    uint8_t room[sizeof(QhcaRecvWqe) + MAX_SGES * sizeof(QhcaSge)];
} Receive;

/* Takes the next WQE if it holds @length bytes, and else leaves it. */
static QhcaReason take_buffers(QhcaCard *card, QhcaMlx5Rq *rq, size_t length,
                               QhcaRecvWqe *wqe)
{
    QhcaWorkQueue *work = &rq->queue.work;
    uint32_t number = rq->queue.object.number;
    QhcaReason reason;

    if (rq->queue.state != MLX5_SQC_STATE_RDY) {
        return qhca_refuse_quietly(card, QHCA_REASON_ETH_NOT_STARTED, number);
    }
    reason = work->posted ? QHCA_OK : qhca_mlx5_read_producer(card, work);
    if (!reason && !work->posted) {
        if (rq->counter_set) {
            rq->counter_set->counts[QHCA_TALLY_OUT_OF_BUFFER]++;
        }
        reason = qhca_refuse_quietly(card, QHCA_REASON_ETH_NO_BUFFER, number);
    }
    if (!reason) {
        reason = qhca_mlx5_fetch_receive(card, work, wqe);
    }
    if (reason) {
        return reason;
    }
    if (wqe->length < length) {
        work->posted++;
        return qhca_refuse(
            card, QHCA_REASON_RECEIVE_TOO_SMALL,
            "RQ 0x%x: a frame of %zu bytes is lost: the next WQE holds %" PRIu64,
            number, length, wqe->length);
    }
    work->fetched++;
    return QHCA_OK;
}

/* Leaves out the @stripped bytes that follow the addresses. */
static QhcaReason scatter(QhcaCard *card, const QhcaMlx5Rq *rq,
                          const QhcaRecvWqe *wqe, const QhcaFrame *frame,
                          size_t stripped)
{
    QhcaBuffers buffers = { qhca_mlx5_queue_accessor(&rq->queue), wqe->sges,
                            wqe->num_sge };
    size_t before = stripped ? QHCA_ETHERTYPE_OFFSET : 0;
    QhcaReason reason =
        qhca_buffers_scatter(card, &buffers, 0, frame->bytes, before, false);

    return reason ?
               reason :
               qhca_buffers_scatter(card, &buffers, before,
                                    frame->bytes + before + stripped,
                                    frame->length - before - stripped, false);
}

static uint8_t header_types(const QhcaFrame *frame)
{
    uint8_t types = frame->ipv4 ? MLX5_CQE_IS_IPV4 : MLX5_CQE_IS_IPV6;

    if (!frame->ip) {
        return 0;
    }
    if (!frame->transport || frame->fragment) {
        return types;
    }
    return types |
           (frame->protocol == QHCA_PROTOCOL_TCP ? MLX5_CQE_IS_TCP : 0) |
           (frame->protocol == QHCA_PROTOCOL_UDP ? MLX5_CQE_IS_UDP : 0);
}

static void describe_frame(uint8_t *cqe, const QhcaFrame *frame,
                           size_t stripped)
{
    size_t summed_from = QHCA_ETH_HEADER_BYTES + stripped;

    MLX5_SET(cqe64, cqe, byte_cnt, frame->length - stripped);
    MLX5_SET(cqe64, cqe, check_sum,
             ~qhca_checksum(frame->bytes + summed_from,
                            frame->length - summed_from));
    MLX5_SET(cqe64, cqe, hds_ip_ext,
             MLX5_CQE_L2_OK | (qhca_ip_header_ok(frame) ? MLX5_CQE_L3_OK : 0) |
                 (qhca_frame_checksum_ok(frame) ? MLX5_CQE_L4_OK : 0));
    MLX5_SET(cqe64, cqe, l4_l3_hdr_type,
             header_types(frame) | (stripped ? MLX5_CQE_VLAN_STRIPPED : 0));
    if (stripped) {
        MLX5_SET(cqe64, cqe, vlan_info,
                 qhca_get_be16(frame->bytes + QHCA_ETH_HEADER_BYTES));
    }
}

static void describe_delivery(uint8_t *cqe, const QhcaMlx5Delivery *delivery,
                              const QhcaRecvWqe *wqe)
{
    MLX5_SET(cqe64, cqe, rss_hash_result, delivery->hash);
    MLX5_SET(cqe64, cqe, rss_hash_type, delivery->hash_type);
    MLX5_SET(cqe64, cqe, srqn, delivery->rq->queue.user_index);
    MLX5_SET(cqe64, cqe, sop_drop_qpn, delivery->flow_tag);
    MLX5_SET(cqe64, cqe, wqe_counter, wqe->wr_id);
    MLX5_SET(cqe64, cqe, op_own, MLX5_CQE_RESP_SEND << 4);
}

static QhcaReason place(QhcaCard *card, const QhcaMlx5Delivery *delivery,
                        const QhcaFrame *frame)
{
    QhcaMlx5Rq *rq = delivery->rq;
    bool strips = rq->strips_vlan && frame->has_vlan &&
                  qhca_get_be16(frame->bytes + QHCA_ETHERTYPE_OFFSET) ==
                      QHCA_ETHERTYPE_VLAN;
    size_t stripped = strips ? QHCA_VLAN_TAG_BYTES : 0;
    QhcaCompletion completion = { .opcode = QHCA_CQE_RECV,
                                  .flags = QHCA_CQE_RECEIVE };
    uint8_t cqe[MLX5_BYTES(cqe64)] = { 0 };
    Receive receive = { .wqe = { 0 } };
    QhcaReason reason =
        take_buffers(card, rq, frame->length - stripped, &receive.wqe);

    if (reason) {
        return reason;
    }
    reason = scatter(card, rq, &receive.wqe, frame, stripped);
    if (reason) {
        rq->queue.state = MLX5_SQC_STATE_ERR;
        completion.status = QHCA_WC_LOC_PROT_ERR;
        completion.reason = reason;
    } else {
        describe_frame(cqe, frame, stripped);
        describe_delivery(cqe, delivery, &receive.wqe);
        completion.length = frame->length - stripped;
        completion.entry = cqe;
    }
    completion.wr_id = receive.wqe.wr_id;
    qhca_mlx5_queue_complete(card, &rq->queue, &completion);
    return reason;
}

static void deliver(QhcaCard *card, const QhcaMlx5Tir *tir, uint32_t flow_tag,
                    const QhcaFrame *frame)
{
    QhcaMlx5Frames *received = &qhca_mlx5(card)->eth.received;
    QhcaMlx5Delivery delivery = { .flow_tag = flow_tag };

    qhca_mlx5_tir_choose(tir, frame, &delivery);
    if (place(card, &delivery, frame)) {
        qhca_traffic_add(&received->lost, frame->length);
        return;
    }
    qhca_count_frame(received->passed, frame->bytes, frame->length);
    card->counters[QHCA_COUNTER_ETH_RX_PACKETS]++;
    card->counters[QHCA_COUNTER_ETH_RX_BYTES] += frame->length;
}

void qhca_mlx5_receive_frame(QhcaCard *card, const QhcaFrame *frame,
                             const QhcaRxSc *verifier)
{
    uint32_t flow_tag;
    const QhcaMlx5Tir *tir = qhca_mlx5_steer(card, frame, &flow_tag);

    if (tir) {
        deliver(card, tir, flow_tag, frame);
    } else {
        qhca_mlx5(card)->eth.filtered++;
        qhca_refuse_quietly(card, QHCA_REASON_ETH_FILTERED, 0);
    }
}

bool qhca_mlx5_loop_back(QhcaCard *card, const QhcaMlx5Tis *tis,
                         const uint8_t *bytes, size_t length)
{
    uint8_t cast = qhca_mac_is_group(bytes) ?
                       MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST :
                       MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST;
    const QhcaMlx5Tir *tir;
    uint32_t flow_tag;
    QhcaFrame frame;

    qhca_frame_dissect(&frame, bytes, length);
    tir = qhca_mlx5_steer(card, &frame, &flow_tag);
    if (!tir || (tir->domain == tis->domain && !(tir->own_frames & cast))) {
        return false;
    }
    deliver(card, tir, flow_tag, &frame);
    return true;
}

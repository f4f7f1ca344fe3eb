/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The completions of received frames. */
#include "face/mlx5/eth/queue.h"
#include "wire/hash.h"
#include "wire/offload.h"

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

static uint8_t hash_type(unsigned hashed)
{
    return (hashed & QHCA_HASH_IPV4 ? MLX5_CQE_HASHED_IPV4 : 0) |
           (hashed & QHCA_HASH_IPV6 ? MLX5_CQE_HASHED_IPV6 : 0) |
           (hashed & QHCA_HASH_TCP ? MLX5_CQE_HASHED_TCP : 0) |
           (hashed & QHCA_HASH_UDP ? MLX5_CQE_HASHED_UDP : 0) |
           (hashed & QHCA_HASH_IPSEC_SPI ? MLX5_CQE_HASHED_IPSEC : 0);
}

static void describe_frame(uint8_t *cqe, const QhcaFrame *frame, bool stripped)
{
    size_t summed_from =
        QHCA_ETH_HEADER_BYTES + (stripped ? QHCA_VLAN_TAG_BYTES : 0);

    MLX5_SET(cqe64, cqe, check_sum,
             ~qhca_checksum(frame->bytes + summed_from,
                            frame->length - summed_from));
    MLX5_SET(cqe64, cqe, hds_ip_ext,
             MLX5_CQE_L2_OK | (qhca_ip_header_ok(frame) ? MLX5_CQE_L3_OK : 0) |
                 (qhca_frame_checksum_ok(frame) ? MLX5_CQE_L4_OK : 0));
    MLX5_SET(cqe64, cqe, l4_l3_hdr_type,
             header_types(frame) | (stripped ? MLX5_CQE_VLAN_STRIPPED : 0));
}

void qhca_mlx5_encode_frame_completion(QhcaCard *card,
                                       const QhcaCompletion *completion,
                                       uint8_t *cqe)
{
    const QhcaFrameReport *report = completion->report;

    describe_frame(cqe, report->frame, completion->flags & QHCA_CQE_WITH_VLAN);
    MLX5_SET(cqe64, cqe, rss_hash_result, report->hash);
    MLX5_SET(cqe64, cqe, rss_hash_type, hash_type(report->hashed));
    MLX5_SET(cqe64, cqe, vlan_info, completion->vlan_tci);
    MLX5_SET(cqe64, cqe, srqn, completion->handle);
    MLX5_SET(cqe64, cqe, ft_metadata, report->metadata);
    MLX5_SET(cqe64, cqe, byte_cnt, completion->length);
    MLX5_SET64(cqe64, cqe, timestamp_h, qhca_now_ns(card));
    MLX5_SET(cqe64, cqe, sop_drop_qpn, report->flow_tag);
    MLX5_SET(cqe64, cqe, wqe_counter, completion->wr_id);
    MLX5_SET(cqe64, cqe, op_own, MLX5_CQE_RESP_SEND << 4);
}

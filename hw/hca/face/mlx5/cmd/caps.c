/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Capabilities. A bit is set only for what works, and also keeps the drivers
 * from commands that the card lacks: Linux logs each one that fails.
 */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/macsec/macsec.h"
#include "face/mlx5/operations.h"

#define PORT_TYPE_ETHERNET 1
#define UMR_FENCE_SMALL 1
#define LOG_BLUEFLAME_BYTES 9
#define LOG_MAX_MESSAGE_BYTES 30 /* an SGE's length has only 31 bits */
#define MAX_GIDS 256             /* a QP's context has 8 bits for the index */
#define ROCE_IPV4_AND_IPV6 0x6
#define ROCE_V2_ONLY 0x4
#define FIRST_UDP_SOURCE_PORT 0xc000
#define COMPARE_SWAP_AND_FETCH_ADD 0x3
#define ATOMIC_8_BYTES 0x8
#define CLOCK_MHZ 1000 /* the timer counts nanoseconds */
/* 4.096 us * 2^16: an answer may wait for the host to run the card. */
#define LOG_ACK_DELAY 16
/* From a window to an indirect key, and from there on. */
#define MAX_KEY_LINKS 2
/* Linux builds an implicit on-demand region from keys of at least 1 GiB. */
#define IMPLICIT_CHILD_PAGES (1 << 18)

static bool has(const QhcaCard *card, uint64_t feature)
{
    return card->features & feature;
}

static bool has_implicit_paging(const QhcaCard *card)
{
    return has(card, QHCA_FEATURE_ODP) &&
           card->config.max_list_pages >= IMPLICIT_CHILD_PAGES;
}

/* A limit that is no power of two is rounded down. */
static void fill_limits(const QhcaCard *card, uint8_t *caps)
{
    const QhcaConfig *config = &card->config;

#define SET(field, value) MLX5_SET(cmd_hca_cap, caps, field, value)
    SET(log_max_pd, qhca_log2(config->max_pds));
    SET(log_max_xrcd, qhca_log2(config->max_xrcds));
    SET(log_max_transport_domain,
        qhca_log2(qhca_mlx5_limit(card, QHCA_MLX5_TRANSPORT_DOMAIN)));
    SET(log_max_qp, qhca_log2(config->max_qps));
    SET(log_max_qp_sz, qhca_log2(config->max_wrs));
    SET(log_max_srq, qhca_log2(config->max_srqs));
    SET(log_max_rmp, qhca_log2(config->max_srqs));
    SET(log_max_srq_sz, qhca_log2(config->max_wrs));
    SET(log_max_cq, qhca_log2(config->max_cqs));
    SET(log_max_cq_sz, qhca_log2(config->max_cqes));
    SET(log_max_eq, qhca_log2(QHCA_MLX5_NUM_EQS));
    SET(max_num_eqs, QHCA_MLX5_NUM_EQS);
    SET(log_max_eq_sz, QHCA_MLX5_MAX_LOG_EQ_ENTRIES);
    SET(log_max_mkey, qhca_log2(config->max_mrs));
    SET(log_max_mrw_sz, 64);
    SET(log_max_klm_list_size, qhca_log2(config->max_fast_reg_pages));
    SET(log_max_ra_req_qp, qhca_log2(config->max_rd_atomic));
    SET(log_max_ra_res_qp, qhca_log2(config->max_rd_atomic));
    SET(log_max_msg,
        MIN(qhca_log2(config->max_message_size), LOG_MAX_MESSAGE_BYTES));
    SET(log_max_mcg, qhca_log2(config->max_mcast_groups));
    SET(max_qp_mcg, config->max_mcast_qps);
    SET(max_qp_cnt, qhca_mlx5_limit(card, QHCA_MLX5_COUNTER_SET));
    SET(max_wqe_sz_sq, QHCA_MLX5_MAX_WQE_BYTES);
    SET(max_wqe_sz_rq, 1 << QHCA_MLX5_MAX_LOG_RQ_STRIDE);
    SET(uar_sz, qhca_log2(qhca_mlx5_bar_size(config) >> 20));
    SET(log_pg_sz, QHCA_MIN_PAGE_SHIFT);
    SET(log_bf_reg_size, LOG_BLUEFLAME_BYTES);
}

static void fill_general(const QhcaCard *card, uint8_t *caps)
{
    fill_limits(card, caps);
    SET(port_type, PORT_TYPE_ETHERNET);
    SET(num_ports, 1);
    SET(roce, 1);
    SET(rc, 1);
    SET(ud, 1);
    SET(uc, has(card, QHCA_FEATURE_UC));
    SET(xrc, has(card, QHCA_FEATURE_XRC));
    SET(atomic, 1);
    SET(block_lb_mc, 1);
    SET(local_ca_ack_delay, LOG_ACK_DELAY);

    SET(cqe_version, 1);
    SET(cqe_128_always, 1);
    SET(cq_oi, has(card, QHCA_FEATURE_CQ_IGNORE_OVERRUN));
    SET(cq_resize, has(card, QHCA_FEATURE_RESIZE));
    SET(cq_moderation, has(card, QHCA_FEATURE_CQ_MODERATION));
    SET(device_frequency_mhz, CLOCK_MHZ);
    SET(device_frequency_khz, CLOCK_MHZ * 1000);

    SET(umr_extended_translation_offset, 1);
    SET(umr_fence, UMR_FENCE_SMALL);
    SET(imaicl, has(card, QHCA_FEATURE_WINDOWS));
    SET(max_indirection, MAX_KEY_LINKS);
    SET(device_memory, has(card, QHCA_FEATURE_DEVICE_MEMORY));
    SET(pg, has(card, QHCA_FEATURE_ODP));
    SET(fixed_buffer_size, has_implicit_paging(card));
    SET(null_mkey, has_implicit_paging(card));
    SET(umr_indirect_mkey_disabled, !has_implicit_paging(card));

    SET(out_of_seq_cnt, 1);
    SET(retransmission_q_counters, 1);
    SET(rts2rts_qp_counters_set_id, 1);
#undef SET
}

static void fill_roce(const QhcaCard *card, uint8_t *caps)
{
    MLX5_SET(roce_cap, caps, roce_version, ROCE_V2_ONLY);
    MLX5_SET(roce_cap, caps, l3_type, ROCE_IPV4_AND_IPV6);
    MLX5_SET(roce_cap, caps, roce_address_table_size,
             MIN(card->config.max_gids, MAX_GIDS));
    MLX5_SET(roce_cap, caps, sw_r_roce_src_udp_port, 1);
    MLX5_SET(roce_cap, caps, r_roce_dest_udp_port, QHCA_ROCE_UDP_PORT);
    MLX5_SET(roce_cap, caps, r_roce_min_src_udp_port, FIRST_UDP_SOURCE_PORT);
    MLX5_SET(roce_cap, caps, r_roce_max_src_udp_port, UINT16_MAX);
}

/*
 * In mode 1 the result of an atomic has the host's byte order. A card without
 * atomics only has no size for them. If it lacked the operations, Linux would
 * refuse the right to them, which rdma_cm gives to each QP that serves READs.
 */
static void fill_atomic(const QhcaCard *card, uint8_t *caps)
{
    MLX5_SET(atomic_caps, caps, atomic_operations, COMPARE_SWAP_AND_FETCH_ADD);
    MLX5_SET(atomic_caps, caps, atomic_size_qp,
             has(card, QHCA_FEATURE_ATOMICS) ? ATOMIC_8_BYTES : 0);
    MLX5_SET(atomic_caps, caps, supported_atomic_req_8B_endianness_mode_1, 1);
    MLX5_SET(atomic_caps, caps, atomic_req_8B_endianness_mode, 1);
}

/* Bit 0 of the modifier chooses the current or the highest: both are alike. */
static QhcaReason query_hca_cap(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *caps = MLX5_AT(query_hca_cap_out, call->out, capability);
    unsigned group = call->op_mod >> 1;

    if (MLX5_GET(query_hca_cap_in, call->in, other_function)) {
        return qhca_mlx5_lacks(card, "another function");
    }
    if (group == MLX5_CAP_GENERAL) {
        fill_general(card, caps);
    } else if (group == MLX5_CAP_ROCE) {
        fill_roce(card, caps);
    } else if (group == MLX5_CAP_ATOMIC) {
        fill_atomic(card, caps);
    } else if (group == MLX5_CAP_ODP && has(card, QHCA_FEATURE_ODP)) {
        qhca_mlx5_paging_caps(card, caps);
    } else if (group == MLX5_CAP_DEV_MEM &&
               has(card, QHCA_FEATURE_DEVICE_MEMORY)) {
        qhca_mlx5_dm_caps(card, caps);
    }
    qhca_mlx5_eth_caps(card, group, caps);
    qhca_mlx5_macsec_caps(card, group, caps);
    return QHCA_OK;
}

/* No capability can change. Only two requests would mislead if ignored. */
static QhcaReason set_hca_cap(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *caps = MLX5_AT(set_hca_cap_in, call->in, capability);
    unsigned group = call->op_mod >> 1;

    if (MLX5_GET(set_hca_cap_in, call->in, other_function)) {
        return qhca_mlx5_lacks(card, "another function");
    }
    if (group == MLX5_CAP_GENERAL &&
        MLX5_GET(cmd_hca_cap, caps, log_uar_page_sz)) {
        return qhca_mlx5_lacks(card, "UARs of more than 4 KiB");
    }
    if (group == MLX5_CAP_ATOMIC &&
        !MLX5_GET(atomic_caps, caps, atomic_req_8B_endianness_mode)) {
        return qhca_mlx5_lacks(card, "big-endian results of atomics");
    }
    return QHCA_OK;
}

const QhcaMlx5Command qhca_mlx5_caps_commands[] = {
    { MLX5_CMD_OP_QUERY_HCA_CAP, query_hca_cap, .before_init = true },
    { MLX5_CMD_OP_SET_HCA_CAP, set_hca_cap, .before_init = true },
    { 0 },
};

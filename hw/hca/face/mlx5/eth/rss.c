/* SPDX-License-Identifier: GPL-2.0-or-later */
/* TIRs and RQTs, which spread received frames over RQs. */
#include "face/mlx5/eth/queue.h"

#define IP_FIELDS (MLX5_HASH_FIELD_SEL_SRC_IP | MLX5_HASH_FIELD_SEL_DST_IP)
#define PORT_FIELDS \
    (MLX5_HASH_FIELD_SEL_L4_SPORT | MLX5_HASH_FIELD_SEL_L4_DPORT)

G_STATIC_ASSERT((int)MLX5_RX_HASH_FN_NONE == QHCA_HASH_NONE &&
                (int)MLX5_RX_HASH_FN_INVERTED_XOR8 == QHCA_HASH_XOR &&
                (int)MLX5_RX_HASH_FN_TOEPLITZ == QHCA_HASH_TOEPLITZ);
G_STATIC_ASSERT((int)MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST ==
                    QHCA_OWN_UNICAST &&
                (int)MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST ==
                    QHCA_OWN_MULTICAST);
/* So even the longest list is within the card's copy of an input. */
G_STATIC_ASSERT(MLX5_BYTES(modify_rqt_in) + QHCA_MAX_RQ_TABLE_ENTRIES * 4 <=
                QHCA_MLX5_MIN_MESSAGE_BYTES);

QhcaReason qhca_mlx5_rqt_fill(QhcaCard *card, QhcaRqTable *rqt,
                              const uint32_t *numbers, uint32_t count)
{
    QhcaQp *qps[QHCA_MAX_RQ_TABLE_ENTRIES];
    QhcaReason reason = qhca_rq_table_check_count(card, rqt->room, count);

    for (uint32_t i = 0; !reason && i < count; i++) {
        qps[i] = qhca_mlx5_lookup(card, QHCA_MLX5_RQ, numbers[i], &reason);
    }
    if (!reason) {
        qhca_rq_table_fill(rqt, qps, count);
    }
    return reason;
}

static QhcaReason fill_rqt(QhcaCard *card, QhcaRqTable *rqt,
                           const uint8_t *rqtc)
{
    uint32_t numbers[QHCA_MAX_RQ_TABLE_ENTRIES];

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        numbers[i] =
            qhca_get_be32(rqtc + MLX5_BYTES(rqtc) + i * sizeof(*numbers));
    }
    return qhca_mlx5_rqt_fill(card, rqt, numbers,
                              MLX5_GET(rqtc, rqtc, rqt_actual_size));
}

QhcaRqTable *qhca_mlx5_rqt_new(QhcaCard *card, uint32_t number, uint32_t room,
                               QhcaReason *reason)
{
    QhcaRqTable *rqt = NULL;

    *reason = qhca_rq_table_check_room(card, room);
    if (!*reason) {
        rqt = qhca_mlx5_new_at(card, QHCA_MLX5_RQT, number, sizeof(*rqt),
                               (size_t)room * QHCA_PRICE_REFERENCE, reason);
    }
    if (rqt) {
        rqt->room = room;
    }
    return rqt;
}

static void free_rqt(QhcaCard *card, QhcaRqTable *rqt)
{
    qhca_rq_table_fill(rqt, NULL, 0);
    qhca_mlx5_free(card, QHCA_MLX5_RQT, rqt);
}

static QhcaReason create_rqt(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rqtc = MLX5_AT(create_rqt_in, call->in, rqt_context);
    QhcaReason reason = QHCA_OK;
    QhcaRqTable *rqt = qhca_mlx5_rqt_new(
        card, QHCA_ANY_NUMBER, MLX5_GET(rqtc, rqtc, rqt_max_size), &reason);

    if (!rqt) {
        return reason;
    }
    reason = fill_rqt(card, rqt, rqtc);
    if (!reason) {
        reason = qhca_mlx5_check_share(card, QHCA_MLX5_RQT, rqt->qps[0]->pd);
    }
    if (reason) {
        free_rqt(card, rqt);
        return reason;
    }
    return qhca_mlx5_out_object(call, rqt, reason);
}

static QhcaReason modify_rqt(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *changes = MLX5_AT(modify_rqt_in, call->in, bitmask);
    QhcaReason reason = QHCA_OK;
    QhcaRqTable *rqt = qhca_mlx5_lookup(card, QHCA_MLX5_RQT,
                                        qhca_mlx5_in_number(call), &reason);

    return rqt && MLX5_GET(rqt_bitmask, changes, rqn_list) ?
               fill_rqt(card, rqt, MLX5_AT(modify_rqt_in, call->in, ctx)) :
               reason;
}

static QhcaReason destroy_rqt(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaRqTable *rqt = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_RQT, qhca_mlx5_in_number(call), &reason);

    if (rqt) {
        free_rqt(card, rqt);
    }
    return reason;
}

static QhcaReason check_offloads(QhcaCard *card, const uint8_t *tirc)
{
    if (MLX5_GET(tirc, tirc, packet_merge_mask)) {
        return qhca_mlx5_lacks(card, "the merging of received packets");
    }
    if (MLX5_GET(tirc, tirc, tls_en) ||
        MLX5_GET(tirc, tirc, tunneled_offload_en) ||
        MLX5_GET(tirc, tirc, rx_hash_field_selector_inner)) {
        return qhca_mlx5_lacks(card, "TLS, or a look into tunnels");
    }
    return QHCA_OK;
}

/* A TIR hashes the addresses of one version, and the ports of one protocol. */
static uint32_t decode_fields(const uint8_t *select, uint32_t selected)
{
    bool ipv4 = MLX5_GET(rx_hash_field_select, select, l3_prot_type) ==
                MLX5_L3_PROT_TYPE_IPV4;
    bool tcp = MLX5_GET(rx_hash_field_select, select, l4_prot_type) ==
               MLX5_L4_PROT_TYPE_TCP;
    uint32_t fields = 0;

    if (selected & MLX5_HASH_FIELD_SEL_SRC_IP) {
        fields |= ipv4 ? QHCA_HASH_IPV4_SOURCE : QHCA_HASH_IPV6_SOURCE;
    }
    if (selected & MLX5_HASH_FIELD_SEL_DST_IP) {
        fields |=
            ipv4 ? QHCA_HASH_IPV4_DESTINATION : QHCA_HASH_IPV6_DESTINATION;
    }
    if (selected & MLX5_HASH_FIELD_SEL_L4_SPORT) {
        fields |= tcp ? QHCA_HASH_TCP_SOURCE : QHCA_HASH_UDP_SOURCE;
    }
    if (selected & MLX5_HASH_FIELD_SEL_L4_DPORT) {
        fields |= tcp ? QHCA_HASH_TCP_DESTINATION : QHCA_HASH_UDP_DESTINATION;
    }
    return selected & MLX5_HASH_FIELD_SEL_IPSEC_SPI ?
               fields | QHCA_HASH_IPSEC_SPI :
               fields;
}

static QhcaReason decode_hash(QhcaCard *card, const uint8_t *tirc,
                              QhcaHash *hash)
{
    const uint8_t *select = MLX5_AT(tirc, tirc, rx_hash_field_selector_outer);
    uint32_t function = MLX5_GET(tirc, tirc, rx_hash_fn);
    uint32_t selected = MLX5_GET(rx_hash_field_select, select, selected_fields);

    if (function > MLX5_RX_HASH_FN_TOEPLITZ ||
        selected & ~(IP_FIELDS | PORT_FIELDS | MLX5_HASH_FIELD_SEL_IPSEC_SPI)) {
        return qhca_mlx5_lacks(card, "hash function %u over the fields 0x%x",
                               function, selected);
    }
    hash->function = function;
    hash->fields = decode_fields(select, selected);
    hash->symmetric = MLX5_GET(tirc, tirc, rx_hash_symmetric);
    memcpy(hash->key, MLX5_AT(tirc, tirc, rx_hash_toeplitz_key),
           sizeof(hash->key));
    return QHCA_OK;
}

static void free_tir(QhcaCard *card, QhcaMlx5Tir *tir)
{
    qhca_stop_using(tir->domain);
    qhca_receiver_release(&tir->shared.receiver);
    qhca_mlx5_free(card, QHCA_MLX5_TIR, tir);
}

static QhcaReason find_queues(QhcaCard *card, const uint8_t *tirc,
                              QhcaReceiver *receiver)
{
    uint32_t type = MLX5_GET(tirc, tirc, disp_type);
    QhcaReason reason = QHCA_OK;
    const QhcaQp *first;

    if (type == MLX5_TIRC_DISP_TYPE_DIRECT) {
        receiver->qp = qhca_mlx5_use(card, QHCA_MLX5_RQ,
                                     MLX5_GET(tirc, tirc, inline_rqn), &reason);
    } else if (type == MLX5_TIRC_DISP_TYPE_INDIRECT) {
        receiver->table = qhca_mlx5_use(
            card, QHCA_MLX5_RQT, MLX5_GET(tirc, tirc, indirect_table), &reason);
    } else {
        reason = qhca_mlx5_lacks(card, "a TIR of type %u", type);
    }
    first = receiver->table ? receiver->table->qps[0] : receiver->qp;
    return first ? qhca_mlx5_check_share(card, QHCA_MLX5_TIR, first->pd) :
                   reason;
}

static QhcaReason open_tir(QhcaCard *card, const uint8_t *tirc,
                           QhcaMlx5Tir *tir)
{
    QhcaReceiver *receiver = &tir->shared.receiver;
    QhcaReason reason = decode_hash(card, tirc, &receiver->hash);

    receiver->domain = MLX5_GET(tirc, tirc, transport_domain);
    receiver->own_frames = MLX5_GET(tirc, tirc, self_lb_block);
    if (!reason) {
        tir->domain = qhca_mlx5_use(card, QHCA_MLX5_TRANSPORT_DOMAIN,
                                    receiver->domain, &reason);
    }
    return reason ? reason : find_queues(card, tirc, receiver);
}

static QhcaReason create_tir(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *tirc = MLX5_AT(create_tir_in, call->in, ctx);
    QhcaReason reason = check_offloads(card, tirc);
    QhcaMlx5Tir *tir =
        reason ? NULL :
                 qhca_mlx5_new(card, QHCA_MLX5_TIR, sizeof(*tir), &reason);

    if (!tir) {
        return reason;
    }
    reason = open_tir(card, tirc, tir);
    if (reason) {
        free_tir(card, tir);
        return reason;
    }
    return qhca_mlx5_out_object(call, tir, reason);
}

static QhcaReason modify_tir(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *changes = MLX5_AT(modify_tir_in, call->in, bitmask);
    const uint8_t *tirc = MLX5_AT(modify_tir_in, call->in, ctx);
    QhcaReason reason = check_offloads(card, tirc);
    QhcaMlx5Tir *tir = reason ?
                           NULL :
                           qhca_mlx5_lookup(card, QHCA_MLX5_TIR,
                                            qhca_mlx5_in_number(call), &reason);

    if (!tir) {
        return reason;
    }
    if (MLX5_GET(modify_tir_bitmask, changes, hash)) {
        reason = decode_hash(card, tirc, &tir->shared.receiver.hash);
    }
    if (!reason && MLX5_GET(modify_tir_bitmask, changes, self_lb_en)) {
        tir->shared.receiver.own_frames = MLX5_GET(tirc, tirc, self_lb_block);
    }
    return reason;
}

static QhcaReason destroy_tir(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Tir *tir = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_TIR, qhca_mlx5_in_number(call), &reason);

    if (tir) {
        free_tir(card, tir);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_rss_commands[] = {
    { MLX5_CMD_OP_CREATE_RQT, create_rqt },
    { MLX5_CMD_OP_MODIFY_RQT, modify_rqt },
    { MLX5_CMD_OP_DESTROY_RQT, destroy_rqt },
    { MLX5_CMD_OP_CREATE_TIR, create_tir },
    { MLX5_CMD_OP_MODIFY_TIR, modify_tir },
    { MLX5_CMD_OP_DESTROY_TIR, destroy_tir },
    { 0 },
};

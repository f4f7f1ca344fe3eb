/* SPDX-License-Identifier: GPL-2.0-or-later */
/* TIRs and RQTs, which spread received frames over RQs. */
#include "face/mlx5/eth/queue.h"

#define MAX_RQT_ENTRIES (1U << QHCA_MLX5_LOG_MAX_RQT_ENTRIES)
#define HASH_FIELDS (QHCA_FLOW_ADDRESSES | QHCA_FLOW_PORTS | QHCA_FLOW_SPI)

G_STATIC_ASSERT((int)MLX5_HASH_FIELD_SEL_SRC_IP == QHCA_FLOW_SOURCE &&
                (int)MLX5_HASH_FIELD_SEL_DST_IP == QHCA_FLOW_DESTINATION &&
                (int)MLX5_HASH_FIELD_SEL_L4_SPORT == QHCA_FLOW_SOURCE_PORT &&
                (int)MLX5_HASH_FIELD_SEL_L4_DPORT ==
                    QHCA_FLOW_DESTINATION_PORT &&
                (int)MLX5_HASH_FIELD_SEL_IPSEC_SPI == QHCA_FLOW_SPI);
/* So even the longest list is within the card's copy of an input. */
G_STATIC_ASSERT(MLX5_BYTES(modify_rqt_in) + MAX_RQT_ENTRIES * 4 <=
                QHCA_MLX5_MIN_MESSAGE_BYTES);

static uint8_t hash_type(const QhcaFlow *flow, const QhcaFrame *frame)
{
    uint8_t type = 0;

    if (flow->fields & QHCA_FLOW_ADDRESSES) {
        type = frame->ipv4 ? MLX5_CQE_HASHED_IPV4 : MLX5_CQE_HASHED_IPV6;
    }
    if (flow->fields & QHCA_FLOW_PORTS) {
        type |= frame->protocol == QHCA_PROTOCOL_TCP ? MLX5_CQE_HASHED_TCP :
                                                       MLX5_CQE_HASHED_UDP;
    }
    return flow->fields & QHCA_FLOW_SPI ? type | MLX5_CQE_HASHED_IPSEC : type;
}

static uint32_t reverse_bits(uint32_t value, unsigned bits)
{
    uint32_t reversed = 0;

    for (unsigned i = 0; i < bits; i++) {
        reversed = reversed << 1 | (value >> i & 1);
    }
    return reversed;
}

void qhca_mlx5_tir_choose(const QhcaMlx5Tir *tir, const QhcaFrame *frame,
                          QhcaMlx5Delivery *delivery)
{
    const QhcaMlx5Hash *hash = &tir->hash;
    unsigned fields = hash->function ? hash->fields : 0;
    uint32_t index;
    QhcaFlow flow;

    if (frame->ipv4 != hash->ipv4) {
        fields &= ~QHCA_FLOW_ADDRESSES;
    }
    if (frame->protocol != hash->protocol) {
        fields &= ~QHCA_FLOW_PORTS;
    }
    flow = qhca_flow_of(frame, fields, hash->symmetric);
    delivery->hash_type = hash_type(&flow, frame);
    delivery->hash = hash->function == MLX5_RX_HASH_FN_TOEPLITZ ?
                         qhca_flow_toeplitz(&flow, hash->key) :
                         qhca_flow_xor(&flow);
    if (!tir->rqt) {
        delivery->rq = tir->rq;
        return;
    }
    index = delivery->hash & (tir->rqt->count - 1);
    if (hash->function == MLX5_RX_HASH_FN_INVERTED_XOR8) {
        index = reverse_bits(index, qhca_log2(tir->rqt->count));
    }
    delivery->rq = tir->rqt->rqs[index];
}

static void empty_rqt(QhcaMlx5Rqt *rqt)
{
    for (; rqt->count; rqt->count--) {
        qhca_stop_using(rqt->rqs[rqt->count - 1]);
    }
}

QhcaReason qhca_mlx5_rqt_fill(QhcaCard *card, QhcaMlx5Rqt *rqt,
                              const uint8_t *list, uint32_t count)
{
    QhcaMlx5Rq *rqs[MAX_RQT_ENTRIES];
    QhcaReason reason = QHCA_OK;

    if (!qhca_is_power_of_2(count) || count > rqt->room) {
        return QHCA_BAD_PARAMETER(
            card, "%s lists %u RQs, which is not a power of two up to %u",
            card->command.name, count, rqt->room);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = qhca_get_be32(list + i * sizeof(number));

        rqs[i] = qhca_mlx5_lookup(card, QHCA_MLX5_RQ, number, &reason);
        if (!rqs[i]) {
            return reason;
        }
    }
    empty_rqt(rqt);
    for (; rqt->count < count; rqt->count++) {
        rqt->rqs[rqt->count] = rqs[rqt->count];
        rqs[rqt->count]->queue.object.users++;
    }
    return QHCA_OK;
}

static QhcaReason fill_rqt(QhcaCard *card, QhcaMlx5Rqt *rqt,
                           const uint8_t *rqtc)
{
    return qhca_mlx5_rqt_fill(card, rqt, rqtc + MLX5_BYTES(rqtc),
                              MLX5_GET(rqtc, rqtc, rqt_actual_size));
}

QhcaMlx5Rqt *qhca_mlx5_rqt_new(QhcaCard *card, uint32_t number, uint32_t room,
                               QhcaReason *reason)
{
    QhcaMlx5Rqt *rqt = NULL;

    *reason = qhca_check_range(card, "an RQT's size", room, 1, MAX_RQT_ENTRIES);
    if (!*reason) {
        rqt = qhca_mlx5_new_at(card, QHCA_MLX5_RQT, number, sizeof(*rqt),
                               room * sizeof(void *), reason);
    }
    if (rqt) {
        rqt->room = room;
    }
    return rqt;
}

static QhcaReason create_rqt(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rqtc = MLX5_AT(create_rqt_in, call->in, rqt_context);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Rqt *rqt = qhca_mlx5_rqt_new(
        card, QHCA_ANY_NUMBER, MLX5_GET(rqtc, rqtc, rqt_max_size), &reason);

    if (!rqt) {
        return reason;
    }
    reason = fill_rqt(card, rqt, rqtc);
    if (!reason) {
        reason =
            qhca_mlx5_check_share(card, QHCA_MLX5_RQT, rqt->rqs[0]->queue.pd);
    }
    if (reason) {
        empty_rqt(rqt);
        qhca_mlx5_free(card, QHCA_MLX5_RQT, rqt);
        return reason;
    }
    return qhca_mlx5_out_object(call, rqt, reason);
}

static QhcaReason modify_rqt(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *changes = MLX5_AT(modify_rqt_in, call->in, bitmask);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Rqt *rqt = qhca_mlx5_lookup(card, QHCA_MLX5_RQT,
                                        qhca_mlx5_in_number(call), &reason);

    return rqt && MLX5_GET(rqt_bitmask, changes, rqn_list) ?
               fill_rqt(card, rqt, MLX5_AT(modify_rqt_in, call->in, ctx)) :
               reason;
}

static QhcaReason destroy_rqt(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Rqt *rqt = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_RQT, qhca_mlx5_in_number(call), &reason);

    if (rqt) {
        empty_rqt(rqt);
        qhca_mlx5_free(card, QHCA_MLX5_RQT, rqt);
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

QhcaReason qhca_mlx5_check_hash(QhcaCard *card, uint32_t function,
                                uint32_t fields)
{
    if (function > MLX5_RX_HASH_FN_TOEPLITZ || fields & ~HASH_FIELDS) {
        return qhca_mlx5_lacks(card, "hash function %u over the fields 0x%x",
                               function, fields);
    }
    return QHCA_OK;
}

static QhcaReason decode_hash(QhcaCard *card, const uint8_t *tirc,
                              QhcaMlx5Hash *hash)
{
    const uint8_t *select = MLX5_AT(tirc, tirc, rx_hash_field_selector_outer);
    uint32_t function = MLX5_GET(tirc, tirc, rx_hash_fn);
    uint32_t fields = MLX5_GET(rx_hash_field_select, select, selected_fields);
    QhcaReason reason = qhca_mlx5_check_hash(card, function, fields);

    if (reason) {
        return reason;
    }
    hash->function = function;
    hash->fields = fields;
    hash->symmetric = MLX5_GET(tirc, tirc, rx_hash_symmetric);
    hash->ipv4 = MLX5_GET(rx_hash_field_select, select, l3_prot_type) ==
                 MLX5_L3_PROT_TYPE_IPV4;
    hash->protocol = MLX5_GET(rx_hash_field_select, select, l4_prot_type) ==
                             MLX5_L4_PROT_TYPE_TCP ?
                         QHCA_PROTOCOL_TCP :
                         QHCA_PROTOCOL_UDP;
    memcpy(hash->key, MLX5_AT(tirc, tirc, rx_hash_toeplitz_key),
           sizeof(hash->key));
    return QHCA_OK;
}

static void free_tir(QhcaCard *card, QhcaMlx5Tir *tir)
{
    qhca_stop_using(tir->domain);
    qhca_stop_using(tir->rq);
    qhca_stop_using(tir->rqt);
    qhca_mlx5_free(card, QHCA_MLX5_TIR, tir);
}

static QhcaReason open_tir(QhcaCard *card, const uint8_t *tirc,
                           QhcaMlx5Tir *tir)
{
    uint32_t type = MLX5_GET(tirc, tirc, disp_type);
    QhcaReason reason = decode_hash(card, tirc, &tir->hash);

    if (!reason) {
        tir->domain =
            qhca_mlx5_use(card, QHCA_MLX5_TRANSPORT_DOMAIN,
                          MLX5_GET(tirc, tirc, transport_domain), &reason);
    }
    if (reason) {
        return reason;
    }
    tir->own_frames = MLX5_GET(tirc, tirc, self_lb_block);
    if (type == MLX5_TIRC_DISP_TYPE_DIRECT) {
        tir->rq = qhca_mlx5_use(card, QHCA_MLX5_RQ,
                                MLX5_GET(tirc, tirc, inline_rqn), &reason);
    } else if (type == MLX5_TIRC_DISP_TYPE_INDIRECT) {
        tir->rqt = qhca_mlx5_use(card, QHCA_MLX5_RQT,
                                 MLX5_GET(tirc, tirc, indirect_table), &reason);
    } else {
        reason = qhca_mlx5_lacks(card, "a TIR of type %u", type);
    }
    return reason;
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
        reason = decode_hash(card, tirc, &tir->hash);
    }
    if (!reason && MLX5_GET(modify_tir_bitmask, changes, self_lb_en)) {
        tir->own_frames = MLX5_GET(tirc, tirc, self_lb_block);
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

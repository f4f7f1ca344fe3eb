/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a flow entry can do to a frame: set a register, and MACsec. */
#include "port/flow_action.h"

#include "face/mlx5/eth/flow.h"
#include "face/mlx5/macsec/macsec.h"

#define CRYPTO_ACTIONS                         \
    (MLX5_FLOW_CONTEXT_ACTION_CRYPTO_ENCRYPT | \
     MLX5_FLOW_CONTEXT_ACTION_CRYPTO_DECRYPT)

static QhcaReason decode_sectag(QhcaCard *card, const uint8_t *context,
                                QhcaFlowReformat *reformat)
{
    const uint8_t *tag =
        MLX5_AT(packet_reformat_context_in, context, reformat_data);
    uint32_t size =
        MLX5_GET(packet_reformat_context_in, context, reformat_data_size);
    /* The SecTAG's distance from the addresses, in words. */
    uint32_t offset =
        MLX5_GET(packet_reformat_context_in, context, reformat_param_0);

    *reformat = (QhcaFlowReformat){
        .adds = true,
        .after_vlan = offset,
        .sectag = { tag[QHCA_SECTAG_TCI],
                    qhca_get_be64(tag + QHCA_SECTAG_BYTES) },
    };
    if (offset > 1) {
        return qhca_mlx5_lacks(card, "a SecTAG behind %u tags", offset);
    }
    if (qhca_get_be16(tag) != QHCA_ETHERTYPE_MACSEC ||
        size != qhca_sectag_bytes(reformat->sectag.tci)) {
        return QHCA_BAD_PARAMETER(
            card, "%u bytes with type 0x%04x and TCI 0x%02x are no SecTAG",
            size, qhca_get_be16(tag), reformat->sectag.tci);
    }
    return qhca_flow_reformat_check(card, reformat);
}

/* Gives @model, which starts with a QhcaObject, a number and a home. */
static QhcaReason publish(QhcaCard *card, const QhcaMlx5Call *call,
                          QhcaMlx5Kind kind, const void *model, size_t size)
{
    QhcaReason reason = qhca_require_features(card, QHCA_MLX5_MACSEC_FEATURES);
    QhcaObject *object =
        reason ? NULL : qhca_mlx5_new(card, kind, size, &reason);

    if (object) {
        memcpy(object + 1, (const QhcaObject *)model + 1,
               size - sizeof(*object));
    }
    return qhca_mlx5_out_object(call, object, reason);
}

/* The size of a SecTAG that is to be removed is in the frame itself. */
static QhcaReason alloc_reformat(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *context = MLX5_AT(alloc_packet_reformat_context_in, call->in,
                                     packet_reformat_context);
    uint32_t type =
        MLX5_GET(packet_reformat_context_in, context, reformat_type);
    QhcaFlowReformat model = { 0 };
    QhcaReason reason = QHCA_OK;

    if (type == MLX5_REFORMAT_TYPE_ADD_MACSEC) {
        reason = decode_sectag(card, context, &model);
    } else if (type != MLX5_REFORMAT_TYPE_DEL_MACSEC) {
        reason = qhca_mlx5_lacks(card, "a reformat of type 0x%x", type);
    }
    return reason ?
               reason :
               publish(card, call, QHCA_MLX5_REFORMAT, &model, sizeof(model));
}

static QhcaReason decode_register(QhcaCard *card, uint32_t field,
                                  uint8_t *index)
{
    static const uint16_t fields[QHCA_NUM_REGISTERS] = {
        [QHCA_REGISTER_SENDER] = MLX5_ACTION_IN_FIELD_METADATA_REG_A,
        [QHCA_REGISTER_RECEIVER] = MLX5_ACTION_IN_FIELD_METADATA_REG_B,
        [QHCA_REGISTER_SCRATCH] = MLX5_ACTION_IN_FIELD_METADATA_REG_C_5,
        [QHCA_REGISTER_SA_FAILED] = MLX5_ACTION_IN_FIELD_METADATA_REG_C_4,
    };

    for (*index = 0; *index < QHCA_NUM_REGISTERS; ++*index) {
        if (fields[*index] == field) {
            return QHCA_OK;
        }
    }
    return qhca_mlx5_lacks(card, "a change of field 0x%x", field);
}

static QhcaReason decode_assignment(QhcaCard *card, const uint8_t *action,
                                    QhcaFlowAssignment *assignment)
{
    uint32_t type = MLX5_GET(set_action_in, action, action_type);
    uint32_t field = MLX5_GET(set_action_in, action, field);
    QhcaReason reason;

    assignment->copies = type == MLX5_ACTION_TYPE_COPY;
    if (!assignment->copies && type != MLX5_ACTION_TYPE_SET) {
        return qhca_mlx5_lacks(card, "a change of type %u", type);
    }
    /* A length of 0 stands for all 32 bits. */
    if (MLX5_GET(set_action_in, action, offset) ||
        MLX5_GET(set_action_in, action, length) ||
        (assignment->copies && MLX5_GET(copy_action_in, action, dst_offset))) {
        return qhca_mlx5_lacks(card, "a change of only a part of field 0x%x",
                               field);
    }
    if (!assignment->copies) {
        assignment->value = MLX5_GET(set_action_in, action, data);
        return decode_register(card, field, &assignment->target);
    }
    reason = decode_register(card, field, &assignment->source);
    return reason ? reason :
                    decode_register(card,
                                    MLX5_GET(copy_action_in, action, dst_field),
                                    &assignment->target);
}

static QhcaReason alloc_assignment(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in = call->in;
    uint32_t count =
        MLX5_GET(alloc_modify_header_context_in, in, num_of_actions);
    QhcaFlowAssignment model = { 0 };
    QhcaFlowDomain domain;
    QhcaReason reason = qhca_mlx5_decode_domain(
        card, MLX5_GET(alloc_modify_header_context_in, in, table_type),
        &domain);

    if (!reason && count != 1) {
        reason = qhca_mlx5_lacks(card, "%u changes in one context", count);
    }
    if (!reason) {
        reason = decode_assignment(
            card, MLX5_AT(alloc_modify_header_context_in, in, actions), &model);
    }
    if (!reason) {
        reason = qhca_flow_assignment_check(card, &model);
    }
    return reason ?
               reason :
               publish(card, call, QHCA_MLX5_ASSIGNMENT, &model, sizeof(model));
}

static QhcaReason dealloc_context(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaMlx5Kind kind =
        call->opcode == MLX5_CMD_OP_DEALLOC_PACKET_REFORMAT_CONTEXT ?
            QHCA_MLX5_REFORMAT :
            QHCA_MLX5_ASSIGNMENT;
    QhcaReason reason = QHCA_OK;
    void *object =
        qhca_mlx5_lookup_unused(card, kind, qhca_mlx5_in_id(call), &reason);

    if (object) {
        qhca_mlx5_free(card, kind, object);
    }
    return reason;
}

static QhcaReason decode_sa(QhcaCard *card, const QhcaFlowTable *table,
                            const uint8_t *context, uint32_t actions,
                            QhcaFlowEntry *entry)
{
    uint32_t type = MLX5_GET(flow_context, context, encrypt_decrypt_type);
    uint32_t number = MLX5_GET(flow_context, context, encrypt_decrypt_obj_id);
    bool sends = table->domain == QHCA_FLOW_SEND;
    QhcaReason reason = QHCA_OK;

    if (type != MLX5_FLOW_CONTEXT_ENCRYPT_DECRYPT_TYPE_MACSEC ||
        actions != (sends ? MLX5_FLOW_CONTEXT_ACTION_CRYPTO_ENCRYPT :
                            MLX5_FLOW_CONTEXT_ACTION_CRYPTO_DECRYPT)) {
        return qhca_mlx5_lacks(
            card, "the actions 0x%x for protocol %u, in the domain %s", actions,
            type, qhca_flow_domain_name(table->domain));
    }
    /*
     * Linux makes no object for an SA that is added while its interface cannot
     * send, and later names number 0. It would crash on a refusal. So the entry
     * stays without an SA, and loses its frames.
     */
    if (number || !sends || !entry->reformat) {
        entry->sa =
            qhca_mlx5_lookup(card, QHCA_MLX5_MACSEC_SA, number, &reason);
    }
    return reason;
}

QhcaReason qhca_mlx5_decode_changes(QhcaCard *card, const QhcaFlowTable *table,
                                    const uint8_t *context, uint32_t actions,
                                    QhcaFlowEntry *entry)
{
    QhcaReason reason = QHCA_OK;

    if (actions & MLX5_FLOW_CONTEXT_ACTION_MOD_HDR) {
        entry->assignment = qhca_mlx5_lookup(
            card, QHCA_MLX5_ASSIGNMENT,
            MLX5_GET(flow_context, context, modify_header_id), &reason);
    }
    if (!reason && actions & MLX5_FLOW_CONTEXT_ACTION_PACKET_REFORMAT) {
        entry->reformat = qhca_mlx5_lookup(
            card, QHCA_MLX5_REFORMAT,
            MLX5_GET(flow_context, context, packet_reformat_id), &reason);
    }
    if (!reason && actions & CRYPTO_ACTIONS) {
        reason =
            decode_sa(card, table, context, actions & CRYPTO_ACTIONS, entry);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_flow_action_commands[] = {
    { MLX5_CMD_OP_ALLOC_PACKET_REFORMAT_CONTEXT, alloc_reformat },
    { MLX5_CMD_OP_DEALLOC_PACKET_REFORMAT_CONTEXT, dealloc_context },
    { MLX5_CMD_OP_ALLOC_MODIFY_HEADER_CONTEXT, alloc_assignment },
    { MLX5_CMD_OP_DEALLOC_MODIFY_HEADER_CONTEXT, dealloc_context },
    { 0 },
};

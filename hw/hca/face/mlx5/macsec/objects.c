/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for general objects: keys and SAs. No sentence may hold a key. */
#include "face/mlx5/macsec/macsec.h"
#include "inspect/rows.h"

#define MIN_WINDOW 32 /* window_size doubles it */
#define SSCI_OFFSET 4 /* with XPN, in the place of the SCI */
#define EPN_CHANGES                           \
    (MLX5_MODIFY_MACSEC_BITMASK_EPN_OVERLAP | \
     MLX5_MODIFY_MACSEC_BITMASK_EPN_MSB)

static QhcaReason create_key(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in =
        MLX5_AT(create_encryption_key_in, call->in, encryption_key_object);
    uint32_t purpose = MLX5_GET(encryption_key_obj, in, key_purpose);
    uint32_t size = MLX5_GET(encryption_key_obj, in, key_size);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5EncryptionKey *key;

    if (purpose != MLX5_GENERAL_OBJECT_TYPE_ENCRYPTION_KEY_PURPOSE_MACSEC) {
        return qhca_mlx5_lacks(card, "a key for purpose %u", purpose);
    }
    if (size > MLX5_GENERAL_OBJECT_TYPE_ENCRYPTION_KEY_KEY_SIZE_256 ||
        MLX5_GET(encryption_key_obj, in, sw_wrapped)) {
        return qhca_mlx5_lacks(card, "a key of size %u, or a wrapped one",
                               size);
    }
    key = qhca_mlx5_new(card, QHCA_MLX5_ENCRYPTION_KEY, sizeof(*key), &reason);
    if (key) {
        /* A short key has the end of a long one's place. */
        key->length = QHCA_MIN_KEY_BYTES << size;
        memcpy(key->bytes,
               MLX5_AT(encryption_key_obj, in, key) + QHCA_MAX_KEY_BYTES -
                   key->length,
               key->length);
    }
    return qhca_mlx5_out_object(call, key, reason);
}

static void wipe_key(QhcaCard *card, void *object)
{
    QhcaMlx5EncryptionKey *key = object;
    QhcaSecy *secy = qhca_secy_find(card, key->object.number);

    if (secy) {
        qhca_secy_delete(card, secy);
    }
    explicit_bzero(key->bytes, sizeof(key->bytes));
}

static QhcaReason check_sa(QhcaCard *card, const uint8_t *in)
{
    const uint8_t *aso = MLX5_AT(macsec_offload_obj, in, macsec_aso);

    if (MLX5_GET(macsec_offload_obj, in, confidentiality_offset) ||
        MLX5_GET(macsec_offload_obj, in, aso_return_reg) !=
            MLX5_MACSEC_ASO_REG_C_4_5) {
        return qhca_mlx5_lacks(
            card,
            "a confidentiality offset, or a result in another register than C4");
    }
    if (MLX5_GET(macsec_aso, aso, soft_lifetime_arm) ||
        MLX5_GET(macsec_aso, aso, hard_lifetime_arm) ||
        MLX5_GET(macsec_aso, aso, remove_flow_enable)) {
        return qhca_mlx5_lacks(card, "an SA with a lifetime");
    }
    if (!MLX5_GET(macsec_aso, aso, valid) ||
        MLX5_GET(macsec_aso, aso, mode) > MLX5_MACSEC_ASO_INC_SN) {
        return qhca_mlx5_lacks(card, "an SA that is not valid, or has mode %u",
                               MLX5_GET(macsec_aso, aso, mode));
    }
    return QHCA_OK;
}

static void decode_xpn(const uint8_t *in, QhcaSteeredSaInit *init)
{
    const uint8_t *salt = MLX5_AT(macsec_offload_obj, in, salt);
    const size_t word = sizeof(uint32_t);

    init->flags |= QHCA_SECY_XPN;
    init->next_pn |= (uint64_t)MLX5_GET(macsec_offload_obj, in, epn_msb) << 32;
    memcpy(init->secret.ssci,
           MLX5_AT(macsec_offload_obj, in, sci) + SSCI_OFFSET,
           sizeof(init->secret.ssci));
    /* The salt's words come in reverse. */
    for (size_t at = 0; at < QHCA_GCM_NONCE_BYTES; at += word) {
        memcpy(init->secret.salt + at, salt + QHCA_GCM_NONCE_BYTES - word - at,
               word);
    }
}

static QhcaReason open_sa(QhcaCard *card, const uint8_t *in,
                          const QhcaMlx5EncryptionKey *key)
{
    const uint8_t *aso = MLX5_AT(macsec_offload_obj, in, macsec_aso);
    uint32_t mode = MLX5_GET(macsec_aso, aso, mode);
    QhcaSteeredSaInit init = {
        .secy = key->object.number,
        .transmits = mode == MLX5_MACSEC_ASO_INC_SN,
        .next_pn = MLX5_GET(macsec_aso, aso, mode_parameter),
        .key_length = key->length,
    };
    QhcaReason reason;

    if (MLX5_GET(macsec_offload_obj, in, confidentiality_en)) {
        init.flags |= QHCA_SECY_ENCRYPT;
    }
    if (mode == MLX5_MACSEC_ASO_REPLAY_PROTECTION) {
        init.flags |= QHCA_SECY_REPLAY_PROTECT;
        init.replay_window = MIN_WINDOW
                             << MLX5_GET(macsec_aso, aso, window_size);
    }
    if (MLX5_GET(macsec_offload_obj, in, epn_en)) {
        decode_xpn(in, &init);
    } else {
        init.sci = MLX5_GET64(macsec_offload_obj, in, sci);
    }
    memcpy(init.secret.key, key->bytes, key->length);
    reason = qhca_steered_sa_open(card, &init);
    if (!reason) {
        qhca_secy_find(card, init.secy)->watches_pn =
            init.flags & QHCA_SECY_XPN &&
            MLX5_GET(macsec_aso, aso, epn_event_arm);
    }
    explicit_bzero(&init, sizeof(init));
    return reason;
}

void qhca_mlx5_sa_take_key(QhcaMlx5Sa *sa, QhcaMlx5EncryptionKey *key)
{
    sa->flow.secy = key->object.number;
    key->sa = sa;
    qhca_start_using(key);
}

static QhcaReason create_sa(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in = MLX5_AT(create_macsec_obj_in, call->in, macsec_object);
    QhcaReason reason = check_sa(card, in);
    QhcaMlx5EncryptionKey *key =
        reason ? NULL :
                 qhca_mlx5_lookup_unused(card, QHCA_MLX5_ENCRYPTION_KEY,
                                         MLX5_GET(macsec_offload_obj, in, dekn),
                                         &reason);
    QhcaMlx5Sa *sa =
        key ? qhca_mlx5_new(card, QHCA_MLX5_MACSEC_SA, sizeof(*sa), &reason) :
              NULL;

    if (!sa) {
        return reason;
    }
    reason = open_sa(card, in, key);
    if (reason) {
        qhca_mlx5_free(card, QHCA_MLX5_MACSEC_SA, sa);
        return reason;
    }
    qhca_mlx5_sa_take_key(sa, key);
    sa->pd = MLX5_GET(macsec_offload_obj, in, macsec_aso_access_pd);
    sa->epn_msb = MLX5_GET(macsec_offload_obj, in, epn_msb);
    sa->epn_overlap = MLX5_GET(macsec_offload_obj, in, epn_overlap);
    return qhca_mlx5_out_object(call, sa, reason);
}

static void close_sa(QhcaCard *card, const QhcaMlx5Sa *sa)
{
    QhcaMlx5EncryptionKey *key =
        qhca_mlx5_find(card, QHCA_MLX5_ENCRYPTION_KEY, sa->flow.secy);

    qhca_steered_sa_close(card, qhca_secy_find(card, sa->flow.secy));
    key->sa = NULL;
    qhca_stop_using(key);
}

static QhcaReason decode_kind(QhcaCard *card, const QhcaMlx5Call *call,
                              QhcaMlx5Kind *kind)
{
    uint32_t type = MLX5_GET(general_obj_in_cmd_hdr, call->in, obj_type);

    *kind = type == MLX5_GENERAL_OBJECT_TYPES_MACSEC ? QHCA_MLX5_MACSEC_SA :
                                                       QHCA_MLX5_ENCRYPTION_KEY;
    if (type != MLX5_GENERAL_OBJECT_TYPES_MACSEC &&
        type != MLX5_GENERAL_OBJECT_TYPES_ENCRYPTION_KEY) {
        return qhca_mlx5_lacks(card, "an object of type 0x%x", type);
    }
    if (MLX5_GET(general_obj_in_cmd_hdr, call->in, op_param)) {
        return qhca_mlx5_lacks(card, "a range of objects, or an alias");
    }
    return qhca_require_features(card, QHCA_MLX5_MACSEC_FEATURES);
}

static QhcaReason create_object(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaMlx5Kind kind;
    QhcaReason reason = decode_kind(card, call, &kind);

    if (reason) {
        return reason;
    }
    return kind == QHCA_MLX5_MACSEC_SA ? create_sa(card, call) :
                                         create_key(card, call);
}

static QhcaReason destroy_object(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaMlx5Kind kind;
    QhcaReason reason = decode_kind(card, call, &kind);
    void *object =
        reason ?
            NULL :
            qhca_mlx5_lookup_unused(card, kind, qhca_mlx5_in_id(call), &reason);

    if (!object) {
        return reason;
    }
    if (kind == QHCA_MLX5_MACSEC_SA) {
        close_sa(card, object);
    } else {
        wipe_key(card, object);
    }
    qhca_mlx5_free(card, kind, object);
    return QHCA_OK;
}

static QhcaMlx5Sa *named_sa(QhcaCard *card, const QhcaMlx5Call *call,
                            QhcaReason *reason)
{
    QhcaMlx5Kind kind;

    *reason = decode_kind(card, call, &kind);
    if (!*reason && kind != QHCA_MLX5_MACSEC_SA) {
        *reason = qhca_mlx5_lacks(card, "a key that can be read or changed");
    }
    return *reason ?
               NULL :
               qhca_mlx5_lookup(card, kind, qhca_mlx5_in_id(call), reason);
}

void qhca_mlx5_encode_aso(const QhcaCard *card, QhcaSecy *secy, uint8_t *aso)
{
    MLX5_SET(macsec_aso, aso, valid, 1);
    if (!secy->num_rx_scs) {
        MLX5_SET(macsec_aso, aso, mode, MLX5_MACSEC_ASO_INC_SN);
    } else if (secy->flags & QHCA_SECY_REPLAY_PROTECT) {
        MLX5_SET(macsec_aso, aso, mode, MLX5_MACSEC_ASO_REPLAY_PROTECTION);
        MLX5_SET(macsec_aso, aso, window_size,
                 qhca_log2(MAX(secy->replay_window / MIN_WINDOW, 1)));
    }
    MLX5_SET(macsec_aso, aso, epn_event_arm, secy->watches_pn);
    MLX5_SET(macsec_aso, aso, mode_parameter,
             qhca_steered_sa(card, secy)->next_pn);
}

static QhcaReason query_object(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *out = MLX5_AT(query_macsec_obj_out, call->out, macsec_object);
    QhcaReason reason = QHCA_OK;
    const QhcaMlx5Sa *sa = named_sa(card, call, &reason);
    QhcaSecy *secy;

    if (!sa) {
        return reason;
    }
    secy = qhca_secy_find(card, sa->flow.secy);
    MLX5_SET64(macsec_offload_obj, out, modify_field_select, EPN_CHANGES);
    MLX5_SET(macsec_offload_obj, out, confidentiality_en,
             !!(secy->flags & QHCA_SECY_ENCRYPT));
    MLX5_SET(macsec_offload_obj, out, epn_en, !!(secy->flags & QHCA_SECY_XPN));
    MLX5_SET(macsec_offload_obj, out, epn_overlap, sa->epn_overlap);
    MLX5_SET(macsec_offload_obj, out, epn_msb, sa->epn_msb);
    MLX5_SET(macsec_offload_obj, out, dekn, sa->flow.secy);
    MLX5_SET(macsec_offload_obj, out, macsec_aso_access_pd, sa->pd);
    qhca_mlx5_encode_aso(card, secy,
                         MLX5_AT(macsec_offload_obj, out, macsec_aso));
    return QHCA_OK;
}

static QhcaReason modify_object(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in = MLX5_AT(create_macsec_obj_in, call->in, macsec_object);
    uint64_t changes = MLX5_GET64(macsec_offload_obj, in, modify_field_select);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Sa *sa = named_sa(card, call, &reason);

    if (!sa) {
        return reason;
    }
    if (changes & ~(uint64_t)EPN_CHANGES) {
        return qhca_mlx5_lacks(card, "the changes 0x%" PRIx64,
                               changes & ~(uint64_t)EPN_CHANGES);
    }
    if (changes & MLX5_MODIFY_MACSEC_BITMASK_EPN_MSB) {
        sa->epn_msb = MLX5_GET(macsec_offload_obj, in, epn_msb);
    }
    if (changes & MLX5_MODIFY_MACSEC_BITMASK_EPN_OVERLAP) {
        sa->epn_overlap = MLX5_GET(macsec_offload_obj, in, epn_overlap);
    }
    return QHCA_OK;
}

uint32_t qhca_mlx5_sa_of_secy(const QhcaCard *card, uint32_t secy)
{
    const QhcaMlx5EncryptionKey *key =
        qhca_mlx5_find(card, QHCA_MLX5_ENCRYPTION_KEY, secy);

    return key && key->sa ? key->sa->flow.object.number : 0;
}

bool qhca_mlx5_macsec_clear(QhcaCard *card, int64_t *budget)
{
    return qhca_mlx5_clear(card, QHCA_MLX5_MACSEC_SA, NULL, budget) &&
           qhca_mlx5_clear(card, QHCA_MLX5_ENCRYPTION_KEY, wipe_key, budget);
}

void qhca_mlx5_macsec_inspect(QhcaRows *rows, QhcaMlx5Kind kind,
                              const void *object)
{
    const QhcaMlx5Sa *sa = object;

    if (kind == QHCA_MLX5_MACSEC_SA) {
        qhca_put_number(rows, "secy", sa->flow.secy);
        qhca_put_number(rows, "epn_msb", sa->epn_msb);
    }
}

const QhcaMlx5Command qhca_mlx5_macsec_commands[] = {
    { MLX5_CMD_OP_CREATE_GENERAL_OBJECT, create_object },
    { MLX5_CMD_OP_MODIFY_GENERAL_OBJECT, modify_object },
    { MLX5_CMD_OP_QUERY_GENERAL_OBJECT, query_object },
    { MLX5_CMD_OP_DESTROY_GENERAL_OBJECT, destroy_object },
    { 0 },
};

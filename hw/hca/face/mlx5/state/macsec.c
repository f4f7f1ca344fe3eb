/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys and SAs. The engine has loaded their SecYs, which must fit them. */
#include "face/mlx5/macsec/macsec.h"

#include "face/mlx5/state/state.h"

static void code_key(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5EncryptionKey *key = qhca_mlx5_code_object(
        c, QHCA_MLX5_ENCRYPTION_KEY, number, object, sizeof(*key));

    if (!key) {
        return;
    }
    key->length = qhca_codec_present(c, key->length == QHCA_MAX_KEY_BYTES) ?
                      QHCA_MAX_KEY_BYTES :
                      QHCA_MIN_KEY_BYTES;
    qhca_codec_bytes(c, key->bytes, key->length);
}

static void code_sa(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Sa *sa = qhca_mlx5_code_object(c, QHCA_MLX5_MACSEC_SA, number,
                                           object, sizeof(*sa));
    QhcaMlx5EncryptionKey *key;
    QhcaSecy *secy;

    if (!sa) {
        return;
    }
    qhca_codec_u16(c, &sa->flow.secy);
    key = qhca_mlx5_find(c->card, QHCA_MLX5_ENCRYPTION_KEY, sa->flow.secy);
    secy = qhca_secy_find(c->card, sa->flow.secy);
    qhca_codec_require(c, key && secy && !key->sa,
                       "its key or its SecY is missing, or another SA's");
    if (!qhca_codec_ok(c) || !key || !secy) {
        return;
    }
    if (c->loading) {
        qhca_mlx5_sa_take_key(sa, key);
    }
    qhca_codec_bool(c, &secy->watches_pn);
    qhca_codec_u32(c, &sa->pd);
    qhca_codec_u32(c, &sa->epn_msb);
    qhca_codec_bool(c, &sa->epn_overlap);
}

static void check_secy(QhcaCodec *c, QhcaSecy *secy)
{
    const QhcaMlx5EncryptionKey *key =
        qhca_mlx5_find(c->card, QHCA_MLX5_ENCRYPTION_KEY, secy->index);
    const QhcaSa *sa = qhca_steered_sa(c->card, secy);

    qhca_codec_enter(c, "SecY", secy->index);
    qhca_codec_require(c,
                       key && sa && key->length == secy->key_length &&
                           !memcmp(key->bytes, sa->secret.key, key->length),
                       "it has not just one SA, with the key of its number");
}

void qhca_mlx5_code_macsec(QhcaCodec *c)
{
    qhca_codec_enter(c, "function", 0);
    qhca_codec_bytes(c, qhca_mlx5(c->card)->released_gid, QHCA_GID_BYTES);
    qhca_mlx5_code_table(c, QHCA_MLX5_ENCRYPTION_KEY, code_key);
    for (unsigned i = 0; i < qhca_secy_limit(c->card); i++) {
        if (qhca_codec_builds(c) && qhca_secy_find(c->card, i)) {
            check_secy(c, qhca_secy_find(c->card, i));
        }
    }
    qhca_mlx5_code_table(c, QHCA_MLX5_MACSEC_SA, code_sa);
}

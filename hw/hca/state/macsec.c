/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SecYs, their channels, and their associations with the keys. */
#include "port/state.h"
#include "state/codec.h"

static void code_tx_counts(QhcaCodec *c, QhcaTxCounts *counts)
{
    qhca_codec_u64(c, &counts->protected_only);
    qhca_codec_u64(c, &counts->encrypted);
}

static void code_key(QhcaCodec *c, const QhcaSecy *secy, QhcaSa *sa)
{
    QhcaSaKey secret = sa->secret;

    qhca_codec_bytes(c, secret.key, secy->key_length);
    qhca_codec_bytes(c, secret.ssci, sizeof(secret.ssci));
    qhca_codec_bytes(c, secret.salt, sizeof(secret.salt));
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_sa_set_key(c->card, secy, sa, &secret));
    }
    explicit_bzero(&secret, sizeof(secret));
}

static void code_sas(QhcaCodec *c, const QhcaSecy *secy, QhcaSa *sas,
                     uint64_t lowest_pn)
{
    for (QhcaSa *sa = sas; sa < sas + QHCA_MACSEC_NUM_SAS; sa++) {
        if (!qhca_codec_present(c, sa->cipher)) {
            continue;
        }
        code_key(c, secy, sa);
        qhca_codec_bool(c, &sa->active);
        qhca_codec_bool(c, &sa->exhausted);
        qhca_codec_u64(c, &sa->next_pn);
        qhca_codec_require(c,
                           sa->next_pn >= lowest_pn &&
                               sa->next_pn <= qhca_secy_last_pn(secy),
                           "a packet number is impossible");
        code_tx_counts(c, &sa->out_packets);
        qhca_codec_u64(c, &sa->in_ok);
        qhca_codec_u64(c, &sa->in_not_valid);
    }
}

static void code_secy(QhcaCodec *c, QhcaSecy *secy)
{
    qhca_codec_u16(c, &secy->flags);
    qhca_codec_u32(c, &secy->replay_window);
    qhca_codec_u64(c, &secy->sci);
    qhca_codec_bytes(c, secy->mac, sizeof(secy->mac));
    qhca_codec_u8(c, &secy->key_length);
    qhca_codec_u8(c, &secy->encoding_sa);
    qhca_codec_require(c,
                       !(secy->flags & ~QHCA_SECY_FLAGS) &&
                           secy->encoding_sa < QHCA_MACSEC_NUM_SAS &&
                           (secy->key_length == QHCA_MIN_KEY_BYTES ||
                            secy->key_length == QHCA_MAX_KEY_BYTES),
                       "its settings are impossible");
    code_sas(c, secy, secy->tx_sas, 1);
    qhca_codec_events(c, &secy->events, QHCA_EVENT_PN_EXHAUSTED,
                      QHCA_EVENT_PN_EXHAUSTED);
    code_tx_counts(c, &secy->out_packets);
    code_tx_counts(c, &secy->out_octets);
    qhca_codec_u64(c, &secy->out_too_long);
    qhca_codec_u64(c, &secy->in_bad_tag);
    qhca_codec_u64(c, &secy->no_sci_at_creation);
}

static void code_rx_sc(QhcaCodec *c, QhcaRxSc *sc)
{
    uint16_t index = sc ? sc->secy : 0;
    uint64_t sci = sc ? sc->sci : 0;
    QhcaReason reason = QHCA_OK;
    QhcaSecy *secy;

    qhca_codec_u16(c, &index);
    qhca_codec_u64(c, &sci);
    secy = qhca_secy_find(c->card, index);
    qhca_codec_require(c, secy && !qhca_rx_sc_find(c->card, secy, sci),
                       "its SecY does not exist, or has it twice");
    if (qhca_codec_builds(c)) {
        sc = qhca_rx_sc_new(c->card, secy, sci, &reason);
    }
    if (!qhca_codec_accept(c, reason) || !sc || !secy) {
        return;
    }
    qhca_codec_bool(c, &sc->active);
    code_sas(c, secy, sc->sas, 0);
    qhca_codec_u64(c, &sc->ok);
    qhca_codec_u64(c, &sc->delayed);
    qhca_codec_u64(c, &sc->late);
    qhca_codec_u64(c, &sc->not_valid);
    qhca_codec_u64(c, &sc->not_using_sa);
    qhca_codec_u64(c, &sc->octets_validated);
    qhca_codec_u64(c, &sc->octets_decrypted);
}

void qhca_codec_macsec(QhcaCodec *c)
{
    QhcaCard *card = c->card;
    QhcaSecyTable *table = &card->port->secys;
    uint32_t count;

    for (unsigned i = 0; i < qhca_secy_limit(card); i++) {
        qhca_codec_enter(c, "SecY", i);
        if (qhca_codec_present(c, table->secys[i])) {
            code_secy(c, c->loading ? qhca_secy_new(card, i) : table->secys[i]);
        }
    }
    qhca_codec_u64(c, &table->no_sci);
    count = qhca_codec_count(c, table->rx_scs->len, UINT32_MAX);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        qhca_codec_enter(c, "receive channel", i);
        code_rx_sc(c, c->loading ? NULL : table->rx_scs->pdata[i]);
    }
}

/*
 * Nobody knows which packet numbers have been used since the save. To the
 * driver and to key agreement, this looks like an SA that has run out of them.
 */
static void exhaust_keys_of(QhcaCard *card, QhcaSecy *secy)
{
    bool has_keys = false;

    for (unsigned an = 0; an < QHCA_MACSEC_NUM_SAS; an++) {
        if (secy->tx_sas[an].cipher) {
            secy->tx_sas[an].exhausted = true;
            has_keys = true;
        }
    }
    if (has_keys) {
        qhca_refuse(
            card, QHCA_REASON_MACSEC_PN_EXHAUSTED,
            "SecY %u was restored from a snapshot, and needs a new transmit key",
            secy->index);
        qhca_event_raise(card, &secy->events, QHCA_EVENT_PN_EXHAUSTED);
    }
}

void qhca_codec_exhaust_keys(QhcaCard *card)
{
    for (unsigned i = 0; i < qhca_secy_limit(card); i++) {
        QhcaSecy *secy = qhca_secy_find(card, i);

        if (secy) {
            exhaust_keys_of(card, secy);
        }
    }
}

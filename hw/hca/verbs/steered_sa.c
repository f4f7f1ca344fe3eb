/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SAs for a face whose flow tables choose one for each frame. */
#include "verbs/steered_sa.h"

#include "verbs/macsec.h"
#include "wire/bytes.h"

QhcaSa *qhca_steered_sa(const QhcaCard *card, QhcaSecy *secy)
{
    QhcaRxSc *sc = qhca_rx_sc_find(card, secy, secy->sci);
    QhcaSa *sa = &(sc ? sc->sas : secy->tx_sas)[QHCA_STEERED_AN];
    unsigned count = 0;

    for (unsigned an = 0; an < QHCA_MACSEC_NUM_SAS; an++) {
        count += secy->tx_sas[an].cipher != NULL;
        count += sc && sc->sas[an].cipher;
    }
    return count == 1 && sa->cipher && secy->num_rx_scs == (sc != NULL) &&
                   secy->encoding_sa == QHCA_STEERED_AN ?
               sa :
               NULL;
}

/* With XPN the packet number covers all of the nonce but its first word. */
static bool nonces_can_meet(const QhcaSecy *secy, const QhcaSaKey *secret,
                            const QhcaSteeredSaInit *init)
{
    if ((secy->flags ^ init->flags) & QHCA_SECY_XPN) {
        return true;
    }
    if (!(secy->flags & QHCA_SECY_XPN)) {
        return secy->sci == init->sci;
    }
    return (qhca_get_be32(secret->ssci) ^ qhca_get_be32(secret->salt)) ==
           (qhca_get_be32(init->secret.ssci) ^
            qhca_get_be32(init->secret.salt));
}

/* The rule of verbs/macsec.c for one SecY, here across all of them. */
static QhcaReason check_nonces_are_new(QhcaCard *card,
                                       const QhcaSteeredSaInit *init)
{
    for (unsigned i = 0; i < qhca_secy_limit(card); i++) {
        const QhcaSecy *other = qhca_secy_find(card, i);
        const QhcaSa *sa = other ? &other->tx_sas[QHCA_STEERED_AN] : NULL;

        if (sa && sa->cipher && other->key_length == init->key_length &&
            !memcmp(sa->secret.key, init->secret.key, init->key_length) &&
            nonces_can_meet(other, &sa->secret, init)) {
            return qhca_refuse(
                card, QHCA_REASON_MACSEC_PN_REUSE,
                "SecY %u sends with this key and SCI, so SecY %u would repeat its nonces",
                i, init->secy);
        }
    }
    return QHCA_OK;
}

static QhcaReason set_secy(QhcaCard *card, const QhcaSteeredSaInit *init,
                           uint64_t sci)
{
    QhcaSecyInit secy = {
        .index = init->secy,
        .flags = init->flags | QHCA_SECY_OPERATIONAL,
        .replay_window = init->replay_window,
        .sci = sci,
        .key_length = init->key_length,
        .encoding_sa = QHCA_STEERED_AN,
    };

    return qhca_macsec_set_secy(card, &secy);
}

static QhcaReason set_sa(QhcaCard *card, const QhcaSteeredSaInit *init,
                         uint64_t sci, uint32_t flags)
{
    QhcaSaInit sa = {
        .path = { .secy = init->secy,
                  .level =
                      init->transmits ? QHCA_MACSEC_TX_SA : QHCA_MACSEC_RX_SA,
                  .an = QHCA_STEERED_AN,
                  .sci = sci },
        .flags = flags | QHCA_SA_ACTIVE,
        .next_pn = init->next_pn,
        .secret = init->secret,
    };
    QhcaReason reason = qhca_macsec_set_sa(card, &sa);

    explicit_bzero(&sa, sizeof(sa));
    return reason;
}

static QhcaReason open_first(QhcaCard *card, const QhcaSteeredSaInit *init)
{
    QhcaReason reason =
        init->transmits ? check_nonces_are_new(card, init) : QHCA_OK;

    if (!reason) {
        reason = set_secy(card, init, init->sci);
    }
    if (reason) {
        return reason;
    }
    if (!init->transmits) {
        reason = qhca_macsec_set_rx_sc(card, init->secy, init->sci, true);
    }
    if (!reason) {
        reason =
            set_sa(card, init, init->sci, QHCA_SA_SET_KEY | QHCA_SA_SET_PN);
    }
    if (reason) {
        qhca_secy_delete(card, qhca_secy_find(card, init->secy));
    }
    return reason;
}

static bool is_the_same(const QhcaCard *card, QhcaSecy *secy,
                        const QhcaSteeredSaInit *init)
{
    const QhcaSaKey *secret = &qhca_steered_sa(card, secy)->secret;

    return init->transmits == !secy->num_rx_scs &&
           !((secy->flags ^ init->flags) & QHCA_SECY_XPN) &&
           (secy->flags & QHCA_SECY_XPN || secy->sci == init->sci) &&
           !memcmp(secret->ssci, init->secret.ssci, sizeof(secret->ssci)) &&
           !memcmp(secret->salt, init->secret.salt, sizeof(secret->salt));
}

/* A driver opens a receive SA again from the number that it first gave it. */
static QhcaReason open_again(QhcaCard *card, QhcaSecy *secy,
                             const QhcaSteeredSaInit *init)
{
    QhcaReason reason;

    if (!is_the_same(card, secy, init)) {
        return QHCA_BAD_PARAMETER(
            card,
            "SecY %u: its key has served another direction, suite, SCI or salt",
            secy->index);
    }
    reason =
        set_sa(card, init, secy->sci, init->transmits ? QHCA_SA_SET_PN : 0);
    return reason ? reason : set_secy(card, init, secy->sci);
}

QhcaReason qhca_steered_sa_open(QhcaCard *card, const QhcaSteeredSaInit *init)
{
    QhcaSecy *secy = qhca_secy_find(card, init->secy);

    return secy ? open_again(card, secy, init) : open_first(card, init);
}

void qhca_steered_sa_close(QhcaCard *card, QhcaSecy *secy)
{
    qhca_steered_sa(card, secy)->active = false;
    secy->watches_pn = false;
    qhca_event_cancel(card, &secy->events);
}

void qhca_steered_sa_learn_sci(QhcaCard *card, QhcaSecy *secy, uint64_t sci)
{
    QhcaRxSc *sc = qhca_rx_sc_find(card, secy, secy->sci);

    if (!(secy->flags & QHCA_SECY_XPN)) {
        return;
    }
    if (sc) {
        qhca_rx_sc_rename(card, sc, sci);
    }
    secy->sci = sci;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for MACsec. No sentence here may hold a key. */
#include "verbs/macsec.h"

#include "port/state.h"
#include "queue/mcast.h"

#define SA_FLAGS (QHCA_SA_ACTIVE | QHCA_SA_SET_KEY | QHCA_SA_SET_PN)
#define MAX_XPN_WINDOW ((1U << 30) - 1)

#define NOT_AN_SA "SecY %u: the path's level names no SA"
#define NO_SUCH(card, ...) \
    qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT, __VA_ARGS__)

static QhcaReason check_secy(QhcaCard *card, const QhcaSecyInit *init)
{
    unsigned index = init->index;
    unsigned flags = init->flags;
    uint32_t window = init->replay_window;
    const QhcaSecy *old = qhca_secy_find(card, index);

    if (index >= qhca_secy_limit(card)) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "SecY index %u is not below max-secys=%u", index,
                           qhca_secy_limit(card));
    }
    if (qhca_check_flags(card, flags, QHCA_SECY_FLAGS) ||
        qhca_check_range(card, "a SecY's encoding SA", init->encoding_sa, 0,
                         QHCA_MACSEC_NUM_SAS - 1)) {
        return QHCA_REASON_CMD_BAD_PARAMETER;
    }
    if (init->key_length != QHCA_MIN_KEY_BYTES &&
        init->key_length != QHCA_MAX_KEY_BYTES) {
        return QHCA_BAD_PARAMETER(card,
                                  "SecY %u: keys have 16 or %u bytes, not %u",
                                  index, QHCA_MAX_KEY_BYTES, init->key_length);
    }
    if (flags & QHCA_SECY_XPN && window > MAX_XPN_WINDOW) {
        return QHCA_BAD_PARAMETER(card, "SecY %u: replay window %u is above %u",
                                  index, window, MAX_XPN_WINDOW);
    }
    if (old && (old->key_length != init->key_length ||
                (old->flags ^ flags) & QHCA_SECY_XPN)) {
        return QHCA_BAD_PARAMETER(
            card, "SecY %u cannot change its cipher suite: %s differs", index,
            old->key_length != init->key_length ? "the key length" : "XPN");
    }
    return QHCA_OK;
}

QhcaReason qhca_macsec_set_secy(QhcaCard *card, const QhcaSecyInit *init)
{
    uint16_t index = init->index;
    QhcaReason reason = check_secy(card, init);
    QhcaSecy *secy = qhca_secy_find(card, index);

    if (reason) {
        return reason;
    }
    if (!secy) {
        secy = qhca_secy_new(card, index);
    }
    secy->flags = init->flags;
    secy->replay_window = init->replay_window;
    secy->sci = init->sci;
    memcpy(secy->mac, init->mac, QHCA_MAC_BYTES);
    secy->key_length = init->key_length;
    secy->encoding_sa = init->encoding_sa;
    return QHCA_OK;
}

static QhcaSecy *get_secy(QhcaCard *card, uint32_t index, QhcaReason *reason)
{
    QhcaSecy *secy = qhca_secy_find(card, index);

    *reason = secy ? QHCA_OK : NO_SUCH(card, "there is no SecY %u", index);
    return secy;
}

static QhcaRxSc *get_rx_sc(QhcaCard *card, uint16_t index, uint64_t sci,
                           QhcaReason *reason)
{
    QhcaSecy *secy = get_secy(card, index, reason);
    QhcaRxSc *sc = secy ? qhca_rx_sc_find(card, secy, sci) : NULL;

    if (secy && !sc) {
        *reason = NO_SUCH(card, "SecY %u has no receive channel %016" PRIx64,
                          index, sci);
    }
    return sc;
}

QhcaReason qhca_macsec_delete_secy(QhcaCard *card, uint32_t index)
{
    QhcaReason reason;
    QhcaSecy *secy = get_secy(card, index, &reason);

    if (secy) {
        qhca_gids_orphan(card, secy->index);
        qhca_groups_orphan(card, secy->index);
        qhca_secy_delete(card, secy);
        /* That has visited every group, which takes time. */
        card->command.budget -= g_tree_nnodes(card->groups);
    }
    return reason;
}

QhcaReason qhca_macsec_set_rx_sc(QhcaCard *card, uint16_t index, uint64_t sci,
                                 uint8_t active)
{
    QhcaReason reason;
    QhcaSecy *secy = get_secy(card, index, &reason);
    QhcaRxSc *sc;

    if (!secy) {
        return reason;
    }
    if (active > 1) {
        return QHCA_BAD_PARAMETER(
            card, "a channel's 'active' is %u, not 0 or 1", active);
    }
    sc = qhca_rx_sc_find(card, secy, sci);
    if (!sc) {
        sc = qhca_rx_sc_new(card, secy, sci, &reason);
    }
    if (sc) {
        sc->active = active;
    }
    return reason;
}

QhcaReason qhca_macsec_delete_rx_sc(QhcaCard *card, uint16_t index,
                                    uint64_t sci)
{
    QhcaReason reason;
    QhcaRxSc *sc = get_rx_sc(card, index, sci, &reason);

    if (sc) {
        qhca_rx_sc_delete(card, sc);
    }
    return reason;
}

/* False after a refusal. An SA's place is given even if it is empty. */
static bool find_target(QhcaCard *card, const QhcaMacsecPath *path,
                        QhcaMacsecTarget *target, QhcaReason *reason)
{
    uint16_t index = path->secy;

    *target = (QhcaMacsecTarget){ .secy = get_secy(card, index, reason) };
    if (!target->secy) {
        return false;
    }
    if (qhca_check_range(card, "a MACsec path's level", path->level, 0,
                         QHCA_MACSEC_RX_SA) ||
        qhca_check_range(card, "an SA's number", path->an, 0,
                         QHCA_MACSEC_NUM_SAS - 1)) {
        *reason = QHCA_REASON_CMD_BAD_PARAMETER;
        return false;
    }
    if (path->level == QHCA_MACSEC_TX_SA) {
        target->sa = &target->secy->tx_sas[path->an];
    } else if (path->level != QHCA_MACSEC_SECY) {
        target->sc = get_rx_sc(card, index, path->sci, reason);
        if (!target->sc) {
            return false;
        }
        if (path->level == QHCA_MACSEC_RX_SA) {
            target->sa = &target->sc->sas[path->an];
        }
    }
    return true;
}

static QhcaReason refuse_missing_sa(QhcaCard *card, const QhcaMacsecPath *path)
{
    unsigned secy = path->secy;

    if (path->level == QHCA_MACSEC_TX_SA) {
        return NO_SUCH(card, "SecY %u has no transmit SA %u", secy, path->an);
    }
    if (path->level == QHCA_MACSEC_RX_SA) {
        return NO_SUCH(card,
                       "SecY %u has no receive SA %u in channel %016" PRIx64,
                       secy, path->an, path->sci);
    }
    return NO_SUCH(card, NOT_AN_SA, secy);
}

static QhcaReason check_pn(QhcaCard *card, const QhcaSaInit *init,
                           const QhcaMacsecTarget *target)
{
    const QhcaSecy *secy = target->secy;
    const QhcaSa *sa = target->sa;
    uint64_t pn = init->next_pn;
    bool same_key = sa->cipher && (!(init->flags & QHCA_SA_SET_KEY) ||
                                   !memcmp(sa->secret.key, init->secret.key,
                                           secy->key_length));

    if (pn > qhca_secy_last_pn(secy) || (pn == 0 && !target->sc)) {
        return QHCA_BAD_PARAMETER(
            card, "SecY %u: PN %" PRIu64 " is not from %u to %" PRIu64,
            secy->index, pn, !target->sc, qhca_secy_last_pn(secy));
    }
    if (!target->sc && same_key && (sa->exhausted || pn < sa->next_pn)) {
        return qhca_refuse(card, QHCA_REASON_MACSEC_PN_REUSE,
                           "SecY %u: SA %u has reached PN %" PRIu64
                           ", and needs a new key to go on from %" PRIu64,
                           secy->index, init->path.an, sa->next_pn, pn);
    }
    return QHCA_OK;
}

/* The nonce lacks the association number, so two SAs must not share a key. */
static QhcaReason check_key_is_new(QhcaCard *card, const QhcaSaInit *init,
                                   const QhcaSecy *secy)
{
    for (unsigned an = 0; an < QHCA_MACSEC_NUM_SAS; an++) {
        const QhcaSa *other = &secy->tx_sas[an];

        if (an != init->path.an && other->cipher &&
            !memcmp(other->secret.key, init->secret.key, secy->key_length)) {
            return qhca_refuse(
                card, QHCA_REASON_MACSEC_PN_REUSE,
                "SecY %u: transmit SA %u has this key, so SA %u would repeat its nonces",
                secy->index, an, init->path.an);
        }
    }
    return QHCA_OK;
}

static QhcaReason set_key(QhcaCard *card, const QhcaSaInit *init,
                          const QhcaMacsecTarget *target)
{
    QhcaSaKey secret = { 0 };
    QhcaReason reason =
        target->sc ? QHCA_OK : check_key_is_new(card, init, target->secy);

    if (reason) {
        return reason;
    }
    memcpy(secret.key, init->secret.key, target->secy->key_length);
    memcpy(secret.ssci, init->secret.ssci, sizeof(secret.ssci));
    memcpy(secret.salt, init->secret.salt, sizeof(secret.salt));
    reason = qhca_sa_set_key(card, target->secy, target->sa, &secret);
    explicit_bzero(&secret, sizeof(secret));
    return reason;
}

QhcaReason qhca_macsec_set_sa(QhcaCard *card, const QhcaSaInit *init)
{
    uint32_t flags = init->flags;
    QhcaReason reason;
    QhcaMacsecTarget target;

    if (!find_target(card, &init->path, &target, &reason)) {
        return reason;
    }
    if (!target.sa) {
        return QHCA_BAD_PARAMETER(card, NOT_AN_SA, target.secy->index);
    }
    reason = qhca_check_flags(card, flags, SA_FLAGS);
    if (reason) {
        return reason;
    }
    if (flags & QHCA_SA_SET_KEY && !(flags & QHCA_SA_SET_PN)) {
        return QHCA_BAD_PARAMETER(card, "SecY %u: SET_KEY needs SET_PN too",
                                  target.secy->index);
    }
    if (!target.sa->cipher && !(flags & QHCA_SA_SET_KEY)) {
        return refuse_missing_sa(card, &init->path);
    }
    if (flags & QHCA_SA_SET_PN) {
        reason = check_pn(card, init, &target);
    }
    if (!reason && flags & QHCA_SA_SET_KEY) {
        reason = set_key(card, init, &target);
    }
    if (reason) {
        return reason;
    }
    if (flags & QHCA_SA_SET_PN) {
        target.sa->next_pn = init->next_pn;
        target.sa->exhausted = false;
    }
    target.sa->active = flags & QHCA_SA_ACTIVE;
    return QHCA_OK;
}

QhcaReason qhca_macsec_delete_sa(QhcaCard *card, const QhcaMacsecPath *path)
{
    QhcaReason reason;
    QhcaMacsecTarget target;

    if (!find_target(card, path, &target, &reason)) {
        return reason;
    }
    if (!target.sa || !target.sa->cipher) {
        return refuse_missing_sa(card, path);
    }
    qhca_sa_wipe(target.sa);
    return QHCA_OK;
}

QhcaReason qhca_macsec_query(QhcaCard *card, const QhcaMacsecPath *path,
                             QhcaMacsecTarget *target)
{
    QhcaReason reason;

    if (!find_target(card, path, target, &reason)) {
        return reason;
    }
    return target->sa && !target->sa->cipher ? refuse_missing_sa(card, path) :
                                               QHCA_OK;
}

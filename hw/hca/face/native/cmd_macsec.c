/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for MACsec. No sentence here may hold a key. */
#include "face/native/command.h"
#include "queue/mcast.h"
#include "port/state.h"

#define SECY_FLAGS                                                      \
    (QHCA_SECY_OPERATIONAL | QHCA_SECY_ENCRYPT | QHCA_SECY_SEND_SCI |   \
     QHCA_SECY_END_STATION | QHCA_SECY_SCB | QHCA_SECY_REPLAY_PROTECT | \
     QHCA_SECY_XPN)
#define SA_FLAGS (QHCA_SA_ACTIVE | QHCA_SA_SET_KEY | QHCA_SA_SET_PN)
#define MAX_XPN_WINDOW ((1U << 30) - 1)

#define NOT_AN_SA "SecY %u: the path's level names no SA"
#define NO_SUCH(card, ...) \
    qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT, __VA_ARGS__)

/* What a struct qhca_macsec_path names; NULL below its level. */
typedef struct Target {
    QhcaSecy *secy;
    QhcaRxSc *sc;
    QhcaSa *sa; /* its place, even if it does not exist */
} Target;

static QhcaReason check_secy(QhcaCard *card,
                             const struct qhca_cmd_set_secy *cmd)
{
    unsigned index = GUINT16_FROM_LE(cmd->index);
    unsigned flags = GUINT16_FROM_LE(cmd->flags);
    uint32_t window = GUINT32_FROM_LE(cmd->replay_window);
    const QhcaSecy *old = qhca_secy_find(card, index);

    if (index >= card->config.max_secys) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "SecY index %u is not below max-secys=%u", index,
                           card->config.max_secys);
    }
    if (qhca_check_flags(card, flags, SECY_FLAGS) ||
        qhca_check_range(card, "a SecY's encoding SA", cmd->encoding_sa, 0,
                         QHCA_MACSEC_NUM_SAS - 1)) {
        return QHCA_REASON_CMD_BAD_PARAMETER;
    }
    if (cmd->key_length != 16 && cmd->key_length != QHCA_MAX_KEY_BYTES) {
        return QHCA_BAD_PARAMETER(card,
                                  "SecY %u: keys have 16 or %u bytes, not %u",
                                  index, QHCA_MAX_KEY_BYTES, cmd->key_length);
    }
    if (flags & QHCA_SECY_XPN && window > MAX_XPN_WINDOW) {
        return QHCA_BAD_PARAMETER(card, "SecY %u: replay window %u is above %u",
                                  index, window, MAX_XPN_WINDOW);
    }
    if (old && (old->key_length != cmd->key_length ||
                (old->flags ^ flags) & QHCA_SECY_XPN)) {
        return QHCA_BAD_PARAMETER(
            card, "SecY %u cannot change its cipher suite: %s differs", index,
            old->key_length != cmd->key_length ? "the key length" : "XPN");
    }
    return QHCA_OK;
}

static QhcaReason set_secy(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_secy *cmd = input;
    uint16_t index = GUINT16_FROM_LE(cmd->index);
    QhcaReason reason = check_secy(card, cmd);
    QhcaSecy *secy = qhca_secy_find(card, index);

    if (reason) {
        return reason;
    }
    if (!secy) {
        secy = qhca_secy_new(card, index);
    }
    secy->flags = GUINT16_FROM_LE(cmd->flags);
    secy->replay_window = GUINT32_FROM_LE(cmd->replay_window);
    secy->sci = qhca_get_be64(cmd->sci);
    memcpy(secy->mac, cmd->mac, QHCA_MAC_BYTES);
    secy->key_length = cmd->key_length;
    secy->encoding_sa = cmd->encoding_sa;
    return QHCA_OK;
}

static QhcaSecy *get_secy(QhcaCard *card, uint32_t index, QhcaReason *reason)
{
    QhcaSecy *secy = qhca_secy_find(card, index);

    *reason = secy ? QHCA_OK : NO_SUCH(card, "there is no SecY %u", index);
    return secy;
}

static QhcaRxSc *get_rx_sc(QhcaCard *card, uint16_t index, const uint8_t *sci,
                           QhcaReason *reason)
{
    QhcaSecy *secy = get_secy(card, index, reason);
    QhcaRxSc *sc =
        secy ? qhca_rx_sc_find(card, secy, qhca_get_be64(sci)) : NULL;

    if (secy && !sc) {
        *reason = NO_SUCH(card, "SecY %u has no receive channel %016" PRIx64,
                          index, qhca_get_be64(sci));
    }
    return sc;
}

static QhcaReason delete_secy(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason;
    QhcaSecy *secy = get_secy(card, qhca_input_number(input), &reason);

    if (secy) {
        qhca_gids_orphan(card, secy->index);
        qhca_groups_orphan(card, secy->index);
        qhca_secy_delete(card, secy);
        /* It has visited every group. */
        card->cmdq.budget -= g_tree_nnodes(card->groups);
    }
    return reason;
}

static QhcaReason set_rx_sc(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_rx_sc *cmd = input;
    uint64_t sci = qhca_get_be64(cmd->sci);
    QhcaReason reason;
    QhcaSecy *secy = get_secy(card, GUINT16_FROM_LE(cmd->secy), &reason);
    QhcaRxSc *sc;

    if (!secy) {
        return reason;
    }
    if (cmd->active > 1) {
        return QHCA_BAD_PARAMETER(
            card, "a channel's 'active' is %u, not 0 or 1", cmd->active);
    }
    sc = qhca_rx_sc_find(card, secy, sci);
    if (!sc) {
        sc = qhca_rx_sc_new(card, secy, sci, &reason);
    }
    if (sc) {
        sc->active = cmd->active;
    }
    return reason;
}

static QhcaReason delete_rx_sc(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_rx_sc *cmd = input;
    QhcaReason reason;
    QhcaRxSc *sc =
        get_rx_sc(card, GUINT16_FROM_LE(cmd->secy), cmd->sci, &reason);

    if (sc) {
        qhca_rx_sc_delete(card, sc);
    }
    return reason;
}

/* False after a refusal. */
static bool find_target(QhcaCard *card, const struct qhca_macsec_path *path,
                        Target *target, QhcaReason *reason)
{
    uint16_t index = GUINT16_FROM_LE(path->secy);

    *target = (Target){ .secy = get_secy(card, index, reason) };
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

static QhcaReason refuse_missing_sa(QhcaCard *card,
                                    const struct qhca_macsec_path *path)
{
    unsigned secy = GUINT16_FROM_LE(path->secy);

    if (path->level == QHCA_MACSEC_TX_SA) {
        return NO_SUCH(card, "SecY %u has no transmit SA %u", secy, path->an);
    }
    if (path->level == QHCA_MACSEC_RX_SA) {
        return NO_SUCH(card,
                       "SecY %u has no receive SA %u in channel %016" PRIx64,
                       secy, path->an, qhca_get_be64(path->sci));
    }
    return NO_SUCH(card, NOT_AN_SA, secy);
}

static QhcaReason check_pn(QhcaCard *card, const struct qhca_cmd_set_sa *cmd,
                           const Target *target)
{
    const QhcaSecy *secy = target->secy;
    const QhcaSa *sa = target->sa;
    uint64_t pn = GUINT64_FROM_LE(cmd->next_pn);
    bool same_key =
        sa->cipher && (!(GUINT32_FROM_LE(cmd->flags) & QHCA_SA_SET_KEY) ||
                       !memcmp(sa->secret.key, cmd->key, secy->key_length));

    if (pn > qhca_secy_last_pn(secy) || (pn == 0 && !target->sc)) {
        return QHCA_BAD_PARAMETER(
            card, "SecY %u: PN %" PRIu64 " is not from %u to %" PRIu64,
            secy->index, pn, !target->sc, qhca_secy_last_pn(secy));
    }
    if (!target->sc && same_key && (sa->exhausted || pn < sa->next_pn)) {
        return qhca_refuse(card, QHCA_REASON_MACSEC_PN_REUSE,
                           "SecY %u: SA %u has reached PN %" PRIu64
                           ", and needs a new key to go on from %" PRIu64,
                           secy->index, cmd->path.an, sa->next_pn, pn);
    }
    return QHCA_OK;
}

/* The association number is no part of the nonce. */
static QhcaReason check_key_is_new(QhcaCard *card,
                                   const struct qhca_cmd_set_sa *cmd,
                                   const QhcaSecy *secy)
{
    for (unsigned an = 0; an < QHCA_MACSEC_NUM_SAS; an++) {
        const QhcaSa *other = &secy->tx_sas[an];

        if (an != cmd->path.an && other->cipher &&
            !memcmp(other->secret.key, cmd->key, secy->key_length)) {
            return qhca_refuse(
                card, QHCA_REASON_MACSEC_PN_REUSE,
                "SecY %u: transmit SA %u has this key, so SA %u would repeat its nonces",
                secy->index, an, cmd->path.an);
        }
    }
    return QHCA_OK;
}

static QhcaReason set_key(QhcaCard *card, const struct qhca_cmd_set_sa *cmd,
                          const Target *target)
{
    QhcaSaKey secret = { 0 };
    QhcaReason reason =
        target->sc ? QHCA_OK : check_key_is_new(card, cmd, target->secy);

    if (reason) {
        return reason;
    }
    memcpy(secret.key, cmd->key, target->secy->key_length);
    memcpy(secret.ssci, cmd->ssci, sizeof(secret.ssci));
    memcpy(secret.salt, cmd->salt, sizeof(secret.salt));
    reason = qhca_sa_set_key(card, target->secy, target->sa, &secret);
    explicit_bzero(&secret, sizeof(secret));
    return reason;
}

static QhcaReason set_sa(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_sa *cmd = input;
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaReason reason;
    Target target;

    if (!find_target(card, &cmd->path, &target, &reason)) {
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
        return refuse_missing_sa(card, &cmd->path);
    }
    if (flags & QHCA_SA_SET_PN) {
        reason = check_pn(card, cmd, &target);
    }
    if (!reason && flags & QHCA_SA_SET_KEY) {
        reason = set_key(card, cmd, &target);
    }
    if (reason) {
        return reason;
    }
    if (flags & QHCA_SA_SET_PN) {
        target.sa->next_pn = GUINT64_FROM_LE(cmd->next_pn);
        target.sa->exhausted = false;
    }
    target.sa->active = flags & QHCA_SA_ACTIVE;
    return QHCA_OK;
}

static QhcaReason delete_sa(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason;
    Target target;

    if (!find_target(card, input, &target, &reason)) {
        return reason;
    }
    if (!target.sa || !target.sa->cipher) {
        return refuse_missing_sa(card, input);
    }
    qhca_sa_wipe(target.sa);
    return QHCA_OK;
}

static void report_sa(struct qhca_macsec_stats *stats, const QhcaSa *sa)
{
    stats->next_pn = GUINT64_TO_LE(sa->next_pn);
    stats->exhausted = GUINT64_TO_LE(sa->exhausted);
    stats->out_pkts_protected = GUINT64_TO_LE(sa->out_packets.protected_only);
    stats->out_pkts_encrypted = GUINT64_TO_LE(sa->out_packets.encrypted);
    stats->in_pkts_ok = GUINT64_TO_LE(sa->in_ok);
    stats->in_pkts_not_valid = GUINT64_TO_LE(sa->in_not_valid);
}

static void report_rx_sc(struct qhca_macsec_stats *stats, const QhcaRxSc *sc)
{
    stats->in_pkts_ok = GUINT64_TO_LE(sc->ok);
    stats->in_pkts_not_valid = GUINT64_TO_LE(sc->not_valid);
    stats->in_pkts_late = GUINT64_TO_LE(sc->late);
    stats->in_pkts_delayed = GUINT64_TO_LE(sc->delayed);
    stats->in_pkts_not_using_sa = GUINT64_TO_LE(sc->not_using_sa);
    stats->in_octets_validated = GUINT64_TO_LE(sc->octets_validated);
    stats->in_octets_decrypted = GUINT64_TO_LE(sc->octets_decrypted);
}

static void report_secy(struct qhca_macsec_stats *stats, const QhcaSecy *secy,
                        uint64_t no_sci)
{
    stats->out_pkts_protected = GUINT64_TO_LE(secy->out_packets.protected_only);
    stats->out_pkts_encrypted = GUINT64_TO_LE(secy->out_packets.encrypted);
    stats->out_octets_protected =
        GUINT64_TO_LE(secy->out_octets.protected_only);
    stats->out_octets_encrypted = GUINT64_TO_LE(secy->out_octets.encrypted);
    stats->out_pkts_too_long = GUINT64_TO_LE(secy->out_too_long);
    stats->in_pkts_bad_tag = GUINT64_TO_LE(secy->in_bad_tag);
    stats->in_pkts_no_sci = GUINT64_TO_LE(no_sci - secy->no_sci_at_creation);
}

static QhcaReason query_macsec(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason;
    Target target;

    if (!find_target(card, input, &target, &reason)) {
        return reason;
    }
    if (target.sa && !target.sa->cipher) {
        return refuse_missing_sa(card, input);
    }
    if (target.sa) {
        report_sa(output, target.sa);
    } else if (target.sc) {
        report_rx_sc(output, target.sc);
    } else {
        report_secy(output, target.secy, card->port->secys.no_sci);
    }
    return QHCA_OK;
}

#define MACSEC_INPUT(type) QHCA_INPUT(type), .features = QHCA_FEATURE_MACSEC

const QhcaCommand qhca_macsec_commands[] = {
    { QHCA_CMD_SET_SECY, set_secy, MACSEC_INPUT(qhca_cmd_set_secy) },
    { QHCA_CMD_DELETE_SECY, delete_secy, MACSEC_INPUT(qhca_cmd_object) },
    { QHCA_CMD_SET_RX_SC, set_rx_sc, MACSEC_INPUT(qhca_cmd_rx_sc) },
    { QHCA_CMD_DELETE_RX_SC, delete_rx_sc, MACSEC_INPUT(qhca_cmd_rx_sc) },
    { QHCA_CMD_SET_SA, set_sa, .input_size = sizeof(struct qhca_cmd_set_sa),
      .features = QHCA_FEATURE_MACSEC,
      .reserved = { QHCA_RESERVED(qhca_cmd_set_sa, path.reserved),
                    QHCA_RESERVED(qhca_cmd_set_sa, reserved) } },
    { QHCA_CMD_DELETE_SA, delete_sa, MACSEC_INPUT(qhca_macsec_path) },
    { QHCA_CMD_QUERY_MACSEC, query_macsec, MACSEC_INPUT(qhca_macsec_path),
      QHCA_OUTPUT(qhca_macsec_stats) },
    { 0 },
};

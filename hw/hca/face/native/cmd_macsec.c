/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for MACsec. */
#include "face/native/command.h"
#include "port/state.h"
#include "qhca/macsec.h"
#include "verbs/macsec.h"

static QhcaReason set_secy(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_secy *cmd = input;
    QhcaSecyInit init = {
        .index = GUINT16_FROM_LE(cmd->index),
        .flags = GUINT16_FROM_LE(cmd->flags),
        .replay_window = GUINT32_FROM_LE(cmd->replay_window),
        .sci = qhca_get_be64(cmd->sci),
        .key_length = cmd->key_length,
        .encoding_sa = cmd->encoding_sa,
    };

    memcpy(init.mac, cmd->mac, sizeof(init.mac));
    return qhca_macsec_set_secy(card, &init);
}

static QhcaReason delete_secy(QhcaCard *card, const void *input, void *output)
{
    return qhca_macsec_delete_secy(card, qhca_input_number(input));
}

static QhcaReason set_rx_sc(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_rx_sc *cmd = input;

    return qhca_macsec_set_rx_sc(card, GUINT16_FROM_LE(cmd->secy),
                                 qhca_get_be64(cmd->sci), cmd->active);
}

static QhcaReason delete_rx_sc(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_rx_sc *cmd = input;

    return qhca_macsec_delete_rx_sc(card, GUINT16_FROM_LE(cmd->secy),
                                    qhca_get_be64(cmd->sci));
}

static QhcaMacsecPath decode_path(const struct qhca_macsec_path *path)
{
    return (QhcaMacsecPath){
        .secy = GUINT16_FROM_LE(path->secy),
        .level = path->level,
        .an = path->an,
        .sci = qhca_get_be64(path->sci),
    };
}

static QhcaReason set_sa(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_sa *cmd = input;
    QhcaSaInit init = {
        .path = decode_path(&cmd->path),
        .flags = GUINT32_FROM_LE(cmd->flags),
        .next_pn = GUINT64_FROM_LE(cmd->next_pn),
    };
    QhcaReason reason;

    memcpy(init.secret.key, cmd->key, sizeof(init.secret.key));
    memcpy(init.secret.ssci, cmd->ssci, sizeof(init.secret.ssci));
    memcpy(init.secret.salt, cmd->salt, sizeof(init.secret.salt));
    reason = qhca_macsec_set_sa(card, &init);
    explicit_bzero(&init, sizeof(init));
    return reason;
}

static QhcaReason delete_sa(QhcaCard *card, const void *input, void *output)
{
    QhcaMacsecPath path = decode_path(input);

    return qhca_macsec_delete_sa(card, &path);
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
    QhcaMacsecPath path = decode_path(input);
    QhcaMacsecTarget target;
    QhcaReason reason = qhca_macsec_query(card, &path, &target);

    if (reason) {
        return reason;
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

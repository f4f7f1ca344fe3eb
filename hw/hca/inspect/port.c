/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port's tables. */
#include "inspect/tables.h"
#include "port/state.h"
#include "queue/mcast.h"

void qhca_inspect_gids(QhcaRows *rows, const QhcaCard *card)
{
    for (unsigned index = 0; index < card->config.max_gids; index++) {
        const QhcaGidEntry *entry = &card->port->gids.entries[index];

        if (!entry->serial || !qhca_row(rows)) {
            continue;
        }
        qhca_put_number(rows, "index", index);
        qhca_put_gid(rows, "gid", entry->gid);
        qhca_put_mac(rows, "mac", entry->mac);
        if (entry->has_vlan) {
            qhca_put_number(rows, "vlan", entry->vlan_id);
        }
        if (entry->secy == QHCA_STEERED_SECY) {
            qhca_put_bool(rows, "needs_macsec", true);
        } else if (entry->secy != QHCA_NO_SECY) {
            qhca_put_number(rows, "secy", entry->secy);
            qhca_put_bool(rows, "secy_deleted", entry->orphaned);
        }
        if (entry->shadow) {
            qhca_put_number(rows, "yields_to", entry->shadow->index);
        }
    }
}

static gboolean put_members(void *key, void *value, void *rows)
{
    const QhcaGroup *group = value;

    if (qhca_rows_skip(rows, group->qps->len)) {
        return false;
    }
    for (unsigned i = 0; i < group->qps->len; i++) {
        if (qhca_row(rows)) {
            qhca_put_gid(rows, "group", group->address);
            qhca_put_object(rows, "qp", group->qps->pdata[i]);
        }
    }
    return false;
}

void qhca_inspect_groups(QhcaRows *rows, const QhcaCard *card)
{
    g_tree_foreach(card->groups, put_members, rows);
}

static bool macsec_row(QhcaRows *rows, unsigned secy, const char *kind,
                       uint64_t sci, bool active)
{
    if (!qhca_row(rows)) {
        return false;
    }
    qhca_put_number(rows, "secy", secy);
    qhca_put_text(rows, "kind", kind);
    qhca_put_address(rows, "sci", sci);
    qhca_put_bool(rows, "active", active);
    return true;
}

static uint64_t total(QhcaTxCounts counts)
{
    return counts.protected_only + counts.encrypted;
}

static void put_sas(QhcaRows *rows, unsigned secy, const char *kind,
                    uint64_t sci, const QhcaSa *sas)
{
    for (unsigned an = 0; an < QHCA_MACSEC_NUM_SAS; an++) {
        const QhcaSa *sa = &sas[an];

        if (sa->cipher && macsec_row(rows, secy, kind, sci, sa->active)) {
            qhca_put_number(rows, "packets",
                            total(sa->out_packets) + sa->in_ok);
            qhca_put_number(rows, "dropped", sa->in_not_valid);
            qhca_put_number(rows, "an", an);
            qhca_put_number(rows, "next_pn", sa->next_pn);
            qhca_put_bool(rows, "exhausted", sa->exhausted);
        }
    }
}

static void put_settings(QhcaRows *rows, const QhcaSecy *secy)
{
    static const char *const flags[] = {
        [1] = "encrypt", "send-sci",       "end-station",
        "scb",           "replay-protect", "xpn",
    };

    qhca_put_number(rows, "key_bits", secy->key_length * UINT64_C(8));
    qhca_put_number(rows, "replay_window", secy->replay_window);
    qhca_put_flags(rows, "flags", secy->flags, flags, G_N_ELEMENTS(flags));
}

static void put_secy(QhcaRows *rows, const QhcaSecy *secy)
{
    if (macsec_row(rows, secy->index, "secy", secy->sci,
                   secy->flags & QHCA_SECY_OPERATIONAL)) {
        qhca_put_number(rows, "packets", total(secy->out_packets));
        qhca_put_number(rows, "dropped", secy->out_too_long + secy->in_bad_tag);
        qhca_put_number(rows, "an", secy->encoding_sa);
        put_settings(rows, secy);
    }
    put_sas(rows, secy->index, "tx-sa", secy->sci, secy->tx_sas);
}

static void put_rx_sc(QhcaRows *rows, const QhcaRxSc *sc)
{
    if (macsec_row(rows, sc->secy, "rx-sc", sc->sci, sc->active)) {
        qhca_put_number(rows, "packets", sc->ok + sc->delayed);
        qhca_put_number(rows, "dropped",
                        sc->late + sc->not_valid + sc->not_using_sa);
    }
    put_sas(rows, sc->secy, "rx-sa", sc->sci, sc->sas);
}

/* The number of its one SA is the business of the flow entries. */
static void put_steered(QhcaRows *rows, const QhcaSecy *secy)
{
    const QhcaRxSc *sc = qhca_rx_sc_find(rows->card, secy, secy->sci);
    const QhcaSa *sa = &(sc ? sc->sas : secy->tx_sas)[QHCA_STEERED_AN];

    if (macsec_row(rows, secy->index, sc ? "rx-sa" : "tx-sa", secy->sci,
                   sa->active)) {
        qhca_put_number(rows, "packets",
                        sc ? sc->ok + sc->delayed : total(sa->out_packets));
        qhca_put_number(rows, "dropped",
                        secy->out_too_long + secy->in_bad_tag +
                            (sc ? sc->late + sc->not_valid : 0));
        qhca_put_number(rows, "next_pn", sa->next_pn);
        qhca_put_bool(rows, "exhausted", sa->exhausted);
        put_settings(rows, secy);
    }
}

void qhca_inspect_macsec(QhcaRows *rows, const QhcaCard *card)
{
    const QhcaSecyTable *table = &card->port->secys;
    bool steered = card->face->steered_secys;

    for (unsigned index = 0; index < qhca_secy_limit(card); index++) {
        if (table->secys[index]) {
            (steered ? put_steered : put_secy)(rows, table->secys[index]);
        }
    }
    for (unsigned i = 0; !steered && i < table->rx_scs->len; i++) {
        put_rx_sc(rows, table->rx_scs->pdata[i]);
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec entities, their channels and their associations. */
#include "port/secy.h"

#include "port/state.h"

void qhca_secys_init(QhcaCard *card)
{
    QhcaSecyTable *table = &card->port->secys;

    table->secys = g_new0(QhcaSecy *, qhca_secy_limit(card));
    table->rx_scs = g_ptr_array_new();
}

void qhca_secys_clear(QhcaCard *card)
{
    for (unsigned i = 0; i < qhca_secy_limit(card); i++) {
        QhcaSecy *secy = qhca_secy_find(card, i);

        if (secy) {
            qhca_secy_delete(card, secy);
        }
    }
}

void qhca_secys_free(QhcaCard *card)
{
    qhca_secys_clear(card);
    g_ptr_array_unref(card->port->secys.rx_scs);
    g_free(card->port->secys.secys);
}

QhcaSecy *qhca_secy_find(const QhcaCard *card, uint32_t index)
{
    return index < qhca_secy_limit(card) ? card->port->secys.secys[index] :
                                           NULL;
}

QhcaSecy *qhca_secy_new(QhcaCard *card, uint16_t index)
{
    QhcaSecy *secy = g_new0(QhcaSecy, 1);

    secy->index = index;
    secy->events.object = index;
    secy->events.eq = QHCA_DEFAULT_EQ;
    secy->no_sci_at_creation = card->port->secys.no_sci;
    card->port->secys.secys[index] = secy;
    return secy;
}

static void wipe_sas(QhcaSa *sas)
{
    for (unsigned an = 0; an < QHCA_MACSEC_NUM_SAS; an++) {
        qhca_sa_wipe(&sas[an]);
    }
}

static void free_rx_sc(QhcaCard *card, QhcaRxSc *sc)
{
    qhca_secy_find(card, sc->secy)->num_rx_scs--;
    qhca_memory_refund(card, NULL, QHCA_PRICE_RX_SC);
    wipe_sas(sc->sas);
    g_free(sc);
}

void qhca_secy_delete(QhcaCard *card, QhcaSecy *secy)
{
    GPtrArray *rx_scs = card->port->secys.rx_scs;
    unsigned kept = 0;

    for (unsigned i = 0; i < rx_scs->len; i++) {
        QhcaRxSc *sc = rx_scs->pdata[i];

        if (sc->secy == secy->index) {
            free_rx_sc(card, sc);
        } else {
            rx_scs->pdata[kept++] = sc;
        }
    }
    g_ptr_array_set_size(rx_scs, (gint)kept);

    qhca_event_cancel(card, &secy->events);
    wipe_sas(secy->tx_sas);
    card->port->secys.secys[secy->index] = NULL;
    g_free(secy);
}

/* The position of the first channel that is not before this one. */
static unsigned lower_bound(const GPtrArray *rx_scs, uint64_t sci,
                            uint16_t secy)
{
    unsigned low = 0;
    unsigned high = rx_scs->len;

    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        const QhcaRxSc *sc = rx_scs->pdata[middle];

        if (sc->sci < sci || (sc->sci == sci && sc->secy < secy)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

QhcaRxSc *qhca_rx_sc_find(const QhcaCard *card, const QhcaSecy *secy,
                          uint64_t sci)
{
    const GPtrArray *rx_scs = card->port->secys.rx_scs;
    unsigned position = lower_bound(rx_scs, sci, secy->index);
    QhcaRxSc *sc = position < rx_scs->len ? rx_scs->pdata[position] : NULL;

    return sc && sc->sci == sci && sc->secy == secy->index ? sc : NULL;
}

QhcaRxSc *qhca_rx_sc_new(QhcaCard *card, QhcaSecy *secy, uint64_t sci,
                         QhcaReason *reason)
{
    GPtrArray *rx_scs = card->port->secys.rx_scs;
    QhcaRxSc *sc;

    if (secy->num_rx_scs >= card->config.max_rx_scs) {
        *reason =
            qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                        "SecY %u has max-rx-scs=%u receive channels already",
                        secy->index, secy->num_rx_scs);
        return NULL;
    }
    *reason = qhca_memory_charge(card, NULL, QHCA_PRICE_RX_SC);
    if (*reason) {
        return NULL;
    }
    sc = g_new0(QhcaRxSc, 1);
    sc->sci = sci;
    sc->secy = secy->index;
    secy->num_rx_scs++;
    g_ptr_array_insert(rx_scs, (gint)lower_bound(rx_scs, sci, secy->index), sc);
    return sc;
}

void qhca_rx_sc_delete(QhcaCard *card, QhcaRxSc *sc)
{
    GPtrArray *rx_scs = card->port->secys.rx_scs;

    g_ptr_array_remove_index(rx_scs, lower_bound(rx_scs, sc->sci, sc->secy));
    free_rx_sc(card, sc);
}

void qhca_rx_sc_rename(QhcaCard *card, QhcaRxSc *sc, uint64_t sci)
{
    GPtrArray *rx_scs = card->port->secys.rx_scs;

    g_ptr_array_remove_index(rx_scs, lower_bound(rx_scs, sc->sci, sc->secy));
    sc->sci = sci;
    g_ptr_array_insert(rx_scs, (gint)lower_bound(rx_scs, sci, sc->secy), sc);
}

QhcaRxSc *qhca_rx_sc_select(const QhcaCard *card, uint64_t first, uint64_t last,
                            const uint8_t *dmac)
{
    const GPtrArray *rx_scs = card->port->secys.rx_scs;
    unsigned start = lower_bound(rx_scs, first, 0);
    unsigned end = MIN(rx_scs->len, start + qhca_secy_limit(card));
    QhcaRxSc *best = NULL;
    int best_score = -1;

    for (unsigned i = start; i < end; i++) {
        QhcaRxSc *sc = rx_scs->pdata[i];
        const QhcaSecy *secy = card->port->secys.secys[sc->secy];
        int score;

        if (sc->sci > last) {
            break;
        }
        score = 2 * qhca_mac_equal(secy->mac, dmac) + sc->active;
        if (score > best_score) {
            best = sc;
            best_score = score;
        }
    }
    return best;
}

QhcaNames qhca_secy_text(uint16_t index)
{
    QhcaNames names = { "MACsec" };

    if (index != QHCA_STEERED_SECY) {
        g_snprintf(names.text, sizeof(names.text), "SecY %u", index);
    }
    return names;
}

QhcaReason qhca_sa_set_key(QhcaCard *card, const QhcaSecy *secy, QhcaSa *sa,
                           const QhcaSaKey *secret)
{
    const char *cause = NULL;
    QhcaGcm *cipher = qhca_gcm_new(secret->key, secy->key_length, &cause);

    if (!cipher) {
        return qhca_refuse(card, QHCA_REASON_MACSEC_CIPHER_FAILED,
                           "SecY %u: libgcrypt cannot set up AES-GCM: %s",
                           secy->index, cause);
    }
    qhca_sa_wipe(sa);
    sa->cipher = cipher;
    sa->secret = *secret;
    return QHCA_OK;
}

void qhca_sa_wipe(QhcaSa *sa)
{
    qhca_gcm_free(sa->cipher);
    explicit_bzero(sa, sizeof(*sa));
}

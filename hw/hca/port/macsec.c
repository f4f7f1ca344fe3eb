/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protecting and verifying frames as IEEE 802.1AE says. */
#include "port/macsec.h"

#include "port/state.h"

/* Offsets in the frame. */
#define TCI 14
#define SHORT_LENGTH 15
#define PACKET_NUMBER 16
#define SCI 20

G_STATIC_ASSERT(QHCA_GCM_TAG_BYTES == QHCA_MACSEC_ICV_LENGTH);

#define MIN_LONG_DATA 48 /* shorter data has its length in the SecTAG */
#define END_STATION_PORT 1
#define PN_HALF 0x80000000U

#define REFUSE(card, sc, id, format, ...)                                      \
    qhca_refuse(card, QHCA_REASON_MACSEC_##id,                                 \
                "SecY %u: frame from SCI %016" PRIx64 ": " format, (sc)->secy, \
                (sc)->sci, ##__VA_ARGS__)

/* The addresses and the SecTAG. */
static size_t header_bytes(uint8_t tci)
{
    return QHCA_ETHERTYPE_OFFSET + qhca_sectag_bytes(tci);
}

/* What the cipher is to do with a frame that has its SecTAG. */
static QhcaGcmText text_of(const QhcaSecy *secy, const QhcaSa *sa, uint64_t sci,
                           uint64_t pn, const uint8_t *frame, size_t data_bytes)
{
    size_t secret = frame[TCI] & QHCA_TCI_ENCRYPTED ? data_bytes : 0;
    QhcaGcmText text = {
        .clear_bytes = header_bytes(frame[TCI]) + data_bytes - secret,
        .secret_bytes = secret,
    };

    if (secy->flags & QHCA_SECY_XPN) {
        qhca_put_be64(qhca_put_bytes(text.nonce, sa->secret.ssci,
                                     sizeof(sa->secret.ssci)),
                      pn);
        for (size_t i = 0; i < sizeof(text.nonce); i++) {
            text.nonce[i] ^= sa->secret.salt[i];
        }
    } else {
        qhca_put_be32(qhca_put_be64(text.nonce, sci), (uint32_t)pn);
    }
    return text;
}

/* Moves past @pn. The last number has no successor, and ends the SA. */
static void advance_pn(QhcaCard *card, QhcaSecy *secy, QhcaSa *sa, uint64_t pn)
{
    uint64_t old_half = sa->next_pn / PN_HALF;

    sa->exhausted = pn == qhca_secy_last_pn(secy);
    sa->next_pn = sa->exhausted ? pn : pn + 1;
    if (secy->watches_pn && sa->next_pn / PN_HALF != old_half) {
        secy->watches_pn = false;
        qhca_event_raise(card, &secy->events, QHCA_EVENT_SECY);
    }
}

QhcaSecy *qhca_macsec_sender(QhcaCard *card, uint16_t index, QhcaReason *reason)
{
    QhcaSecy *secy = qhca_secy_find(card, index);

    if (!secy) {
        *reason = qhca_refuse(card, QHCA_REASON_MACSEC_NO_SECY,
                              "SecY %u cannot send: it does not exist", index);
    } else if (secy->tx_sas[secy->encoding_sa].exhausted) {
        *reason = qhca_refuse(
            card, QHCA_REASON_MACSEC_PN_EXHAUSTED,
            "SecY %u cannot send: SA %u has used up its packet numbers", index,
            secy->encoding_sa);
    } else if (!secy->tx_sas[secy->encoding_sa].active) {
        *reason = qhca_refuse(
            card, QHCA_REASON_MACSEC_NO_TX_SA,
            "SecY %u cannot send: its encoding SA %u is missing or off", index,
            secy->encoding_sa);
    } else if (!(secy->flags & QHCA_SECY_OPERATIONAL)) {
        *reason =
            qhca_refuse(card, QHCA_REASON_MACSEC_SECY_DOWN,
                        "SecY %u cannot send: its interface is down", index);
    } else {
        *reason = QHCA_OK;
    }
    return *reason ? NULL : secy;
}

QhcaSectag qhca_macsec_sectag(const QhcaSecy *secy)
{
    uint8_t tci = secy->encoding_sa;

    if (secy->flags & QHCA_SECY_SEND_SCI) {
        tci |= QHCA_TCI_HAS_SCI;
    } else {
        tci |= secy->flags & QHCA_SECY_END_STATION ? QHCA_TCI_END_STATION : 0;
        tci |= secy->flags & QHCA_SECY_SCB ? QHCA_TCI_SCB : 0;
    }
    if (secy->flags & QHCA_SECY_ENCRYPT) {
        tci |= QHCA_TCI_ENCRYPTED | QHCA_TCI_CHANGED;
    }
    return (QhcaSectag){ .tci = tci, .sci = secy->sci };
}

QhcaReason qhca_macsec_check_length(QhcaCard *card, QhcaSecy *secy,
                                    QhcaSectag sectag, size_t length,
                                    size_t limit)
{
    if (length + qhca_macsec_overhead(sectag.tci & QHCA_TCI_HAS_SCI) > limit) {
        secy->out_too_long++;
        return qhca_refuse(
            card, QHCA_REASON_FRAME_TOO_LONG,
            "Ethernet frame of %zu bytes, once MACsec is added, exceeds the %zu that MTU %u allows",
            length, limit, card->port->mtu);
    }
    return QHCA_OK;
}

static void put_sectag(uint8_t *frame, QhcaSectag sectag, uint64_t pn,
                       size_t data_bytes)
{
    qhca_put_be16(frame + QHCA_ETHERTYPE_OFFSET, QHCA_ETHERTYPE_MACSEC);
    frame[TCI] = sectag.tci;
    frame[SHORT_LENGTH] = data_bytes < MIN_LONG_DATA ? (uint8_t)data_bytes : 0;
    qhca_put_be32(frame + PACKET_NUMBER, (uint32_t)pn);
    if (frame[TCI] & QHCA_TCI_HAS_SCI) {
        qhca_put_be64(frame + SCI, sectag.sci);
    }
}

static void count_sent(const QhcaSecy *secy, QhcaTxCounts *counts,
                       size_t amount)
{
    if (secy->flags & QHCA_SECY_ENCRYPT) {
        counts->encrypted += amount;
    } else {
        counts->protected_only += amount;
    }
}

QhcaReason qhca_macsec_protect(QhcaCard *card, QhcaSecy *secy,
                               QhcaSectag sectag, uint8_t **frame,
                               size_t *length)
{
    QhcaSa *sa = &secy->tx_sas[secy->encoding_sa];
    size_t header = header_bytes(sectag.tci);
    size_t data_bytes = *length - QHCA_ETHERTYPE_OFFSET;
    uint8_t *start = *frame + QHCA_ETHERTYPE_OFFSET - header;
    uint64_t pn = sa->next_pn;
    const char *failure;
    QhcaGcmText text;

    advance_pn(card, secy, sa, pn);
    if (sa->exhausted) {
        qhca_event_raise(card, &secy->events, QHCA_EVENT_PN_EXHAUSTED);
    }
    memmove(start, *frame, QHCA_ETHERTYPE_OFFSET);
    put_sectag(start, sectag, pn, data_bytes);
    text = text_of(secy, sa, secy->sci, pn, start, data_bytes);
    failure = qhca_gcm_seal(sa->cipher, &text, start);
    if (failure) {
        return qhca_refuse(card, QHCA_REASON_MACSEC_CIPHER_FAILED,
                           "SecY %u cannot send: libgcrypt: %s", secy->index,
                           failure);
    }

    count_sent(secy, &sa->out_packets, 1);
    count_sent(secy, &secy->out_packets, 1);
    count_sent(secy, &secy->out_octets, data_bytes);
    *frame = start;
    *length = header + data_bytes + QHCA_MACSEC_ICV_LENGTH;
    return QHCA_OK;
}

static QhcaRxSc *select_channel(const QhcaCard *card, const uint8_t *frame)
{
    uint64_t sci;
    QhcaRxSc *sc;

    if (frame[TCI] & QHCA_TCI_HAS_SCI) {
        sci = qhca_get_be64(frame + SCI);
        return qhca_rx_sc_select(card, sci, sci, frame);
    }
    sci = qhca_get_be64(frame + QHCA_MAC_BYTES) >> QHCA_SCI_PORT_BITS
                                                       << QHCA_SCI_PORT_BITS;
    sc = qhca_rx_sc_select(card, sci | END_STATION_PORT, sci | END_STATION_PORT,
                           frame);
    return sc ? sc : qhca_rx_sc_select(card, sci, sci | UINT16_MAX, frame);
}

bool qhca_macsec_is_for_secy(const uint8_t *frame, size_t length)
{
    /* E without C marks a frame for the key agreement entity. */
    return length >= SCI && length >= header_bytes(frame[TCI]) &&
           qhca_get_be16(frame + QHCA_ETHERTYPE_OFFSET) ==
               QHCA_ETHERTYPE_MACSEC &&
           (frame[TCI] & (QHCA_TCI_ENCRYPTED | QHCA_TCI_CHANGED)) !=
               QHCA_TCI_ENCRYPTED;
}

QhcaRxSc *qhca_macsec_channel(QhcaCard *card, const uint8_t *frame,
                              size_t length)
{
    QhcaRxSc *sc;

    if (!qhca_macsec_is_for_secy(frame, length)) {
        return NULL;
    }
    sc = select_channel(card, frame);
    if (!sc) {
        card->port->secys.no_sci++;
    }
    return sc;
}

/* What is wrong with the SecTAG, or NULL. */
static const char *check_sectag(const QhcaSecy *secy, const uint8_t *frame,
                                size_t length, size_t *data_bytes)
{
    uint8_t tci = frame[TCI];
    size_t short_length = frame[SHORT_LENGTH];
    size_t overhead = header_bytes(tci) + QHCA_MACSEC_ICV_LENGTH;

    if (qhca_tci_flaw(tci)) {
        return qhca_tci_flaw(tci);
    }
    if (!(secy->flags & QHCA_SECY_XPN) &&
        qhca_get_be32(frame + PACKET_NUMBER) == 0) {
        return "PN 0 needs extended packet numbers";
    }
    if (short_length == 0) {
        *data_bytes = length - overhead;
        return length >= overhead + MIN_LONG_DATA ?
                   NULL :
                   "a short frame lacks its SL";
    }
    /* The data starts with an EtherType. A runt may have been padded. */
    if (short_length < sizeof(uint16_t) || short_length >= MIN_LONG_DATA ||
        length < overhead + short_length ||
        length > MAX(overhead + short_length, QHCA_MIN_FRAME_BYTES)) {
        return "its SL does not fit the frame";
    }
    *data_bytes = short_length;
    return NULL;
}

static uint64_t lowest_pn(const QhcaSecy *secy, const QhcaSa *sa)
{
    return sa->next_pn - MIN(sa->next_pn, secy->replay_window);
}

/* The SecTAG holds only the low half of an extended packet number. */
static uint64_t recover_pn(const QhcaSecy *secy, const QhcaSa *sa, uint32_t low)
{
    uint64_t lowest = lowest_pn(secy, sa);
    uint64_t high = lowest >> 32;

    if (!(secy->flags & QHCA_SECY_XPN)) {
        return low;
    }
    if (lowest & PN_HALF && !(low & PN_HALF)) {
        high++;
    }
    return high << 32 | low;
}

static bool below_window(const QhcaSecy *secy, const QhcaSa *sa, uint64_t pn)
{
    if (sa->exhausted) {
        return sa->next_pn - pn >= secy->replay_window;
    }
    return pn < lowest_pn(secy, sa);
}

/* Checks the packet number and the ICV of a frame with a valid SecTAG. */
static QhcaReason authenticate(QhcaCard *card, QhcaRxSc *sc, QhcaSa *sa,
                               const uint8_t *frame, size_t data_bytes,
                               uint8_t *clear_data)
{
    QhcaSecy *secy = qhca_secy_find(card, sc->secy);
    uint64_t pn = recover_pn(secy, sa, qhca_get_be32(frame + PACKET_NUMBER));
    QhcaGcmText text = text_of(secy, sa, sc->sci, pn, frame, data_bytes);
    bool delayed = below_window(secy, sa, pn);

    if (delayed && secy->flags & QHCA_SECY_REPLAY_PROTECT) {
        sc->late++;
        return REFUSE(card, sc, REPLAYED,
                      "PN %" PRIu64
                      " is below the window of %u before %" PRIu64,
                      pn, secy->replay_window, sa->next_pn);
    }
    if (frame[TCI] & QHCA_TCI_ENCRYPTED) {
        sc->octets_decrypted += data_bytes;
    } else {
        sc->octets_validated += data_bytes;
        memcpy(clear_data, frame + header_bytes(frame[TCI]), data_bytes);
    }
    if (!qhca_gcm_open(sa->cipher, &text, frame, clear_data)) {
        sc->not_valid++;
        sa->in_not_valid++;
        return REFUSE(
            card, sc, BAD_ICV,
            "it was altered, or SA %d has another key than the peer's",
            frame[TCI] & QHCA_TCI_AN_MASK);
    }

    if (delayed) {
        sc->delayed++;
    } else {
        sc->ok++;
        sa->in_ok++;
    }
    if (pn >= sa->next_pn) {
        advance_pn(card, secy, sa, pn);
    }
    return QHCA_OK;
}

QhcaReason qhca_macsec_verify(QhcaCard *card, QhcaRxSc *sc,
                              const uint8_t *frame, size_t *length,
                              uint8_t *clear)
{
    QhcaSecy *secy = qhca_secy_find(card, sc->secy);
    size_t data_bytes = 0;
    const char *flaw = check_sectag(secy, frame, *length, &data_bytes);
    unsigned an = card->face->steered_secys ? QHCA_STEERED_AN :
                                              frame[TCI] & QHCA_TCI_AN_MASK;

    if (!(secy->flags & QHCA_SECY_OPERATIONAL)) {
        return REFUSE(card, sc, SECY_DOWN, "the interface is down");
    }
    if (flaw) {
        secy->in_bad_tag++;
        return REFUSE(
            card, sc, BAD_TAG,
            "invalid SecTAG (TCI 0x%02x, SL %u, PN %u, %zu bytes): %s",
            frame[TCI], frame[SHORT_LENGTH],
            qhca_get_be32(frame + PACKET_NUMBER), *length, flaw);
    }
    if (!sc->active) {
        sc->not_using_sa++;
        return REFUSE(card, sc, SC_INACTIVE, "the channel is off");
    }
    if (!sc->sas[an].active) {
        sc->not_using_sa++;
        return REFUSE(card, sc, NO_RX_SA, "SA %u is missing or off", an);
    }

    memcpy(clear, frame, QHCA_ETHERTYPE_OFFSET);
    *length = QHCA_ETHERTYPE_OFFSET + data_bytes;
    return authenticate(card, sc, &sc->sas[an], frame, data_bytes,
                        clear + QHCA_ETHERTYPE_OFFSET);
}

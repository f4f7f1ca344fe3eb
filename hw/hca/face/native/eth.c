/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rings of the Ethernet function. */
#include "face/native/native.h"
#include "face/native/operations.h"
#include "fault/lies.h"
#include "port/state.h"

#define STATUS_OFFSET offsetof(struct qhca_eth_tx_desc, status)
#define TX_FLAGS (QHCA_ETH_LAST | QHCA_ETH_CHECKSUM | QHCA_ETH_MACSEC)

G_STATIC_ASSERT(STATUS_OFFSET == offsetof(struct qhca_eth_rx_desc, status));
G_STATIC_ASSERT(QHCA_ETH_DESC_BYTES == QHCA_FAULT_DESCRIPTOR_BYTES);

static uint32_t ring_pending(const QhcaEthRing *ring)
{
    return ring->producer - ring->consumer;
}

/* Of the descriptor @n places after the consumer index. */
static uint64_t desc_addr(const QhcaEthRing *ring, unsigned n)
{
    uint64_t slot = (ring->consumer + n) & (ring->entries - 1);

    return ring->addr + slot * QHCA_ETH_DESC_BYTES;
}

/* Lets faults change a receive descriptor, and the @status that it is to get.
 */
static void corrupt_descriptor(QhcaCard *card, uint64_t addr, qhca_le32 *status)
{
    struct qhca_eth_rx_desc desc;

    if (qhca_dma_read(card, addr, &desc, sizeof(desc))) {
        return;
    }
    desc.status = *status;
    if (qhca_fault_corrupt_descriptor(card, &desc)) {
        qhca_dma_write(card, addr, &desc, STATUS_OFFSET);
        *status = desc.status;
    }
}

/* Backwards: a driver that sees the first one done has the whole frame. */
static void complete(QhcaCard *card, QhcaEthRing *ring, unsigned count,
                     QhcaReason reason)
{
    for (unsigned n = count; n-- > 0;) {
        qhca_le32 status = GUINT32_TO_LE(QHCA_ETH_DONE | reason);

        if (ring == &qhca_native(card)->eth.rx &&
            qhca_fault_waits_at(card, QHCA_FAULT_AT_DESCRIPTOR)) {
            corrupt_descriptor(card, desc_addr(ring, n), &status);
        }
        qhca_dma_write(card, desc_addr(ring, n) + STATUS_OFFSET, &status,
                       sizeof(status));
    }
    ring->consumer += count;
    qhca_native(card)->eth.completed = true;
}

static void interrupt_if_due(QhcaCard *card)
{
    QhcaEth *eth = &qhca_native(card)->eth;

    if (eth->armed && eth->completed) {
        eth->armed = false;
        eth->completed = false;
        qhca_interrupt(card, QHCA_VECTOR_ETH);
    }
}

static void set_producer(QhcaCard *card, QhcaEthRing *ring, const char *name,
                         uint32_t producer)
{
    uint32_t pending = producer - ring->consumer;

    if (pending > ring->entries || pending < ring_pending(ring)) {
        qhca_refuse(card, QHCA_REASON_ETH_BAD_PRODUCER,
                    "Ethernet %s ring of %u entries: producer %u is not from "
                    "%u, its last value, to %u, where the ring is full",
                    name, ring->entries, producer, ring->producer,
                    ring->consumer + ring->entries);
        return;
    }
    if (producer == ring->producer) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_NOTHING_NEW,
            "Ethernet %s ring: its producer was written, but is still %u", name,
            producer);
    }
    ring->producer = producer;
}

void qhca_eth_write_register(QhcaCard *card, unsigned offset, uint32_t value)
{
    QhcaEth *eth = &qhca_native(card)->eth;

    if (!eth->tx.entries) {
        qhca_refuse(card, QHCA_REASON_ETH_NOT_STARTED,
                    "register 0x%x was written before START_ETH", offset);
    } else if (offset == QHCA_REG_ETH_TX_PRODUCER) {
        set_producer(card, &eth->tx, "transmit", value);
        eth->tx_incomplete = false;
    } else if (offset == QHCA_REG_ETH_RX_PRODUCER) {
        set_producer(card, &eth->rx, "receive", value);
    } else {
        eth->armed = true;
        interrupt_if_due(card);
    }
}

typedef struct TxFrame {
    struct qhca_eth_tx_desc descs[QHCA_ETH_MAX_FRAGMENTS];
    unsigned count;
    bool whole;
    uint8_t *bytes;
    size_t length;
} TxFrame;

static QhcaReason fetch_descriptors(QhcaCard *card, TxFrame *tx)
{
    const QhcaEthRing *ring = &qhca_native(card)->eth.tx;
    unsigned limit = MIN(ring_pending(ring), QHCA_ETH_MAX_FRAGMENTS);

    while (tx->count < limit && !tx->whole) {
        struct qhca_eth_tx_desc *desc = &tx->descs[tx->count];
        QhcaReason reason = qhca_dma_read(card, desc_addr(ring, tx->count++),
                                          desc, sizeof(*desc));

        if (reason) {
            return reason;
        }
        tx->whole = GUINT16_FROM_LE(desc->flags) & QHCA_ETH_LAST;
    }
    return QHCA_OK;
}

static QhcaReason gather(QhcaCard *card, TxFrame *tx)
{
    size_t room = qhca_port_max_frame(card->port);

    tx->bytes = qhca_port_frame_buffer(card);
    for (unsigned n = 0; n < tx->count; n++) {
        const struct qhca_eth_tx_desc *desc = &tx->descs[n];
        size_t length = GUINT16_FROM_LE(desc->length);
        QhcaReason reason;

        if (GUINT16_FROM_LE(desc->flags) & ~TX_FLAGS || desc->status ||
            !QHCA_IS_ZERO(desc->reserved)) {
            return qhca_refuse(card, QHCA_REASON_ETH_BAD_DESCRIPTOR,
                               "Ethernet transmit descriptor %u has %s",
                               qhca_native(card)->eth.tx.consumer + n,
                               desc->status ? "a status that is not zero" :
                               QHCA_IS_ZERO(desc->reserved) ?
                                              "unknown flags" :
                                              "reserved bits set");
        }
        if (length > room - tx->length) {
            return qhca_refuse(
                card, QHCA_REASON_FRAME_TOO_LONG,
                "Ethernet frame of %zu bytes or more exceeds the %zu that MTU %u allows",
                tx->length + length, room, card->port->mtu);
        }
        reason = qhca_dma_read(card, GUINT64_FROM_LE(desc->addr),
                               tx->bytes + tx->length, length);
        if (reason) {
            return reason;
        }
        tx->length += length;
    }
    if (tx->length < QHCA_ETH_HEADER_BYTES) {
        return qhca_refuse(
            card, QHCA_REASON_FRAME_MALFORMED,
            "Ethernet frame of %zu bytes is shorter than its header of %u",
            tx->length, QHCA_ETH_HEADER_BYTES);
    }
    return QHCA_OK;
}

static QhcaReason insert_checksum(QhcaCard *card, TxFrame *tx)
{
    size_t start = GUINT16_FROM_LE(tx->descs[0].checksum_start);
    size_t field = start + GUINT16_FROM_LE(tx->descs[0].checksum_offset);
    uint16_t checksum;

    if (!(card->features & QHCA_FEATURE_CHECKSUM)) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "Ethernet frame needs the feature checksum, but %s",
                           qhca_why_disabled(card, QHCA_FEATURE_CHECKSUM));
    }
    if (field + sizeof(checksum) > tx->length) {
        return qhca_refuse(
            card, QHCA_REASON_ETH_BAD_DESCRIPTOR,
            "a checksum at byte %zu does not fit in an Ethernet frame of %zu",
            field, tx->length);
    }
    checksum = qhca_checksum(tx->bytes + start, tx->length - start);
    /* To UDP, zero means that there is none. */
    qhca_put_be16(tx->bytes + field, checksum ? checksum : UINT16_MAX);
    return QHCA_OK;
}

static QhcaReason send_frame(QhcaCard *card, TxFrame *tx)
{
    unsigned flags = GUINT16_FROM_LE(tx->descs[0].flags);
    uint16_t secy = GUINT16_FROM_LE(tx->descs[0].secy);
    QhcaReason reason = gather(card, tx);

    if (!reason && flags & QHCA_ETH_CHECKSUM) {
        reason = insert_checksum(card, tx);
    }
    return reason ? reason :
                    qhca_port_send_frame(
                        card, tx->length,
                        &(QhcaFrameRoute){
                            .secy = flags & QHCA_ETH_MACSEC ? &secy : NULL });
}

static void transmit_one(QhcaCard *card)
{
    QhcaEth *eth = &qhca_native(card)->eth;
    TxFrame tx = { 0 };
    QhcaReason reason = fetch_descriptors(card, &tx);

    if (reason) {
        eth->tx_discarding = false;
    } else if (eth->tx_discarding) {
        eth->tx_discarding = !tx.whole;
        reason = QHCA_REASON_ETH_TOO_MANY_FRAGMENTS;
    } else if (tx.whole) {
        reason = send_frame(card, &tx);
    } else if (tx.count < MIN(eth->tx.entries, QHCA_ETH_MAX_FRAGMENTS)) {
        eth->tx_incomplete = true;
        return;
    } else {
        eth->tx_discarding = true;
        reason = qhca_refuse(
            card, QHCA_REASON_ETH_TOO_MANY_FRAGMENTS,
            "Ethernet frame does not end within the limit of %u descriptors",
            tx.count);
    }
    complete(card, &eth->tx, tx.count, reason);
}

void qhca_native_send_frames(QhcaCard *card, unsigned budget)
{
    for (; budget && qhca_eth_tx_pending(&qhca_native(card)->eth) &&
           !qhca_port_link_blocked(card);
         budget--) {
        transmit_one(card);
    }
    interrupt_if_due(card);
}

/* How many descriptors @length bytes take; 0 if the frame is dropped. */
static unsigned reserve_buffers(QhcaCard *card, struct qhca_eth_rx_desc *descs,
                                size_t length)
{
    const QhcaEthRing *ring = &qhca_native(card)->eth.rx;
    size_t capacity = 0;
    unsigned count = 0;

    for (; capacity < length; count++) {
        if (count == ring_pending(ring)) {
            qhca_refuse_quietly(card, QHCA_REASON_ETH_NO_BUFFER, 0);
            return 0;
        }
        if (count == QHCA_ETH_MAX_FRAGMENTS) {
            qhca_refuse(
                card, QHCA_REASON_ETH_TOO_MANY_FRAGMENTS,
                "the %u Ethernet buffers that a frame may take hold only %zu of its %zu bytes",
                count, capacity, length);
            return 0;
        }
        if (qhca_dma_read(card, desc_addr(ring, count), &descs[count],
                          sizeof(*descs))) {
            return 0;
        }
        capacity += GUINT16_FROM_LE(descs[count].capacity);
    }
    return count;
}

/* What every descriptor of the frame is told. */
static struct qhca_eth_rx_desc
describe(const QhcaCard *card, const QhcaFrame *frame, const QhcaRxSc *verifier)
{
    struct qhca_eth_rx_desc result = { 0 };

    if (card->features & QHCA_FEATURE_CHECKSUM &&
        qhca_frame_checksum_ok(frame)) {
        result.flags |= GUINT16_TO_LE(QHCA_ETH_CHECKSUM);
    }
    if (verifier) {
        result.flags |= GUINT16_TO_LE(QHCA_ETH_MACSEC);
        result.secy = GUINT16_TO_LE(verifier->secy);
        qhca_put_be64(result.sci, verifier->sci);
    }
    return result;
}

static QhcaReason scatter(QhcaCard *card, const QhcaFrame *frame,
                          const struct qhca_eth_rx_desc *descs, unsigned count,
                          struct qhca_eth_rx_desc result)
{
    const size_t first = offsetof(struct qhca_eth_rx_desc, length);
    QhcaReason reason = QHCA_OK;
    size_t done = 0;

    for (unsigned n = 0; n < count; n++) {
        size_t length =
            MIN(frame->length - done, GUINT16_FROM_LE(descs[n].capacity));

        if (!reason) {
            reason = qhca_dma_write(card, GUINT64_FROM_LE(descs[n].addr),
                                    frame->bytes + done, length);
        }
        done += length;
        result.length = GUINT16_TO_LE((uint16_t)length);
        if (n == count - 1) {
            result.flags |= GUINT16_TO_LE(QHCA_ETH_LAST);
        }
        if (qhca_dma_write(
                card, desc_addr(&qhca_native(card)->eth.rx, n) + first,
                (const uint8_t *)&result + first, STATUS_OFFSET - first)) {
            reason = QHCA_REASON_DMA_FAILED;
        }
    }
    return reason;
}

void qhca_native_receive_frame(QhcaCard *card, const QhcaFrame *frame,
                               const QhcaRxSc *verifier)
{
    struct qhca_eth_rx_desc descs[QHCA_ETH_MAX_FRAGMENTS];
    QhcaEthRing *ring = &qhca_native(card)->eth.rx;
    QhcaReason reason;
    unsigned count;

    if (!ring->entries) {
        qhca_refuse_quietly(card, QHCA_REASON_ETH_NOT_STARTED, 0);
        return;
    }
    count = reserve_buffers(card, descs, frame->length);
    if (!count) {
        return;
    }
    reason =
        scatter(card, frame, descs, count, describe(card, frame, verifier));
    if (!reason) {
        card->counters[QHCA_COUNTER_ETH_RX_PACKETS]++;
        card->counters[QHCA_COUNTER_ETH_RX_BYTES] += frame->length;
    }
    complete(card, ring, count, reason);
    interrupt_if_due(card);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Judging the card's DMA to rings and their records. It must copy each entry
 * from front to back, once, and only when the guest's index allows that.
 */
#include "decoder.h"

#define COUNTER_MASK 0xffff
#define NO_PAGE UINT16_MAX

#define RING_FINDING(oracle, ring, format, ...)                             \
    fuzz_finding(oracle, "%s 0x%x: " format, queue_kind_name((ring)->kind), \
                 (ring)->number, ##__VA_ARGS__)

MlxRing *mlx_find_ring(MlxDecoder *decoder, QueueKind kind, uint32_t number)
{
    FOR_EACH(ring, decoder->rings) {
        if (ring->number == number && ring->kind == kind && ring->live) {
            return ring;
        }
    }
    return NULL;
}

MlxQp *mlx_find_qp(MlxDecoder *decoder, uint32_t number)
{
    FOR_EACH(qp, decoder->qps) {
        if (qp->number == number) {
            return qp;
        }
    }
    return NULL;
}

void mlx_place_ring(MlxDecoder *decoder, MlxRing *ring, MlxBuffer *buffer)
{
    Oracle *oracle = decoder->oracle;
    uint64_t start = buffer->page_offset * (RAM_PAGE / 64) + buffer->used;
    uint64_t bytes = UINT64_C(1) << (ring->log_entries + ring->log_stride);
    uint64_t first = start / RAM_PAGE;
    uint64_t end = (start + bytes + RAM_PAGE - 1) / RAM_PAGE;

    if (buffer->log_page_size || end > MLX_MAX_RING_PAGES) {
        oracle_stand_down(oracle, "a ring has too many pages, or huge ones");
        return;
    }
    ring->offset = start % RAM_PAGE;
    memset(ring->pages, UINT8_MAX, sizeof(ring->pages));
    for (uint64_t i = first; i < end; i++) {
        uint64_t addr = qhca_get_be64(buffer->pages + i * sizeof(addr)) /
                        RAM_PAGE * RAM_PAGE;

        if (i >= buffer->claimed) {
            oracle_claim(oracle, addr, RAM_PAGE, PAGE_RING);
        }
        ring->pages[i - first] = oracle_ram(oracle, addr, 1) ?
                                     oracle_page_index(oracle, addr) :
                                     NO_PAGE;
    }
    buffer->used += bytes;
    buffer->claimed = end;
}

void mlx_add_ring(MlxDecoder *decoder, MlxRing ring, MlxBuffer *buffer)
{
    /* A QP's second ring has the record of its first. */
    if (!buffer->used) {
        oracle_claim(decoder->oracle, ring.record, sizeof(uint64_t), PAGE_RING);
    }
    ring.live = true;
    mlx_place_ring(decoder, &ring, buffer);
    *APPEND(decoder->oracle, decoder->rings) = ring;
}

void mlx_drop_ring(MlxDecoder *decoder, QueueKind kind, uint32_t number)
{
    MlxRing *ring = mlx_find_ring(decoder, kind, number);

    if (ring) {
        ring->live = false;
    }
}

static uint32_t bytes_of(const MlxRing *ring)
{
    return 1U << (ring->log_entries + ring->log_stride);
}

static uint32_t slot_of(const MlxRing *ring, uint32_t index)
{
    return (index << ring->log_stride) % bytes_of(ring);
}

static uint32_t posted_to(const MlxRing *ring)
{
    return (ring->guest_index - ring->next) & COUNTER_MASK;
}

void mlx_note_consumer(MlxRing *ring, uint32_t index)
{
    uint32_t advance = (index - ring->guest_index) & QHCA_NUMBER_MASK;

    if (advance <= ring->next - ring->guest_index) {
        ring->guest_index += advance;
    }
}

static void read_record(MlxRing *ring, uint32_t word)
{
    if (ring->kind == QUEUE_CQ) {
        mlx_note_consumer(ring, word);
    } else if (((word - ring->next) & COUNTER_MASK) <=
               1U << ring->log_entries) {
        ring->guest_index = word;
    }
}

static void begin_wqe(MlxDecoder *decoder, MlxRing *ring)
{
    if (!posted_to(ring)) {
        RING_FINDING("entitlement", ring, "WQE %u is read, but not posted",
                     ring->next & COUNTER_MASK);
    }
    decoder->entry.ring = ring;
    decoder->entry.done = 0;
    decoder->entry.length = 1U << ring->log_stride;
}

static void end_wqe(MlxDecoder *decoder, MlxEntry *wqe)
{
    MlxRing *ring = wqe->ring;

    if (ring->kind == QUEUE_SQ) {
        mlx_decode_send(decoder, wqe);
    } else {
        mlx_decode_receive(decoder, wqe);
    }
    ring->next += wqe->length >> ring->log_stride;
    wqe->ring = NULL;
}

static void read_wqe(MlxDecoder *decoder, MlxRing *ring, uint32_t offset,
                     const uint8_t *bytes, size_t length)
{
    MlxEntry *wqe = &decoder->entry;
    uint32_t slot;

    if (!wqe->ring) {
        begin_wqe(decoder, ring);
    }
    slot =
        slot_of(ring, ring->kind == QUEUE_SRQ ? ring->next_slot : ring->next);
    if (wqe->ring != ring || offset != (slot + wqe->done) % bytes_of(ring) ||
        length > wqe->length - wqe->done) {
        RING_FINDING("one fetch", ring,
                     "the %zu bytes at %u are no unread part of its next WQE",
                     length, offset);
    }
    memcpy(wqe->bytes + wqe->done, bytes, length);
    wqe->done += length;
    if (ring->kind == QUEUE_SQ && wqe->done == MLX5_SEND_WQE_BB) {
        wqe->length *=
            CLAMP(mlx_wqe_blocks(ring, wqe->bytes), 1, posted_to(ring));
    }
    if (wqe->done == wqe->length) {
        end_wqe(decoder, wqe);
    }
}

/* The last byte makes an entry valid, so it must come after the rest. */
static void write_entry(MlxDecoder *decoder, MlxRing *ring, uint32_t offset,
                        const void *written, size_t length)
{
    uint32_t end = slot_of(ring, ring->next) + (1U << ring->log_stride);
    MlxEntry *entry = &decoder->entry;

    if (!entry->ring) {
        entry->ring = ring;
        entry->done = 0;
    }
    if (entry->ring != ring || offset != end - MLX_ENTRY_BYTES + entry->done ||
        (offset + length >= end && length > 1) ||
        (!ring->ignores_overrun &&
         (ring->next - ring->guest_index) >> ring->log_entries)) {
        RING_FINDING("entitlement", ring,
                     "the %zu bytes at %u are no free place for entry %u",
                     length, offset, ring->next);
    }
    memcpy(entry->bytes + entry->done, written, length);
    entry->done += length;
    if (entry->done < MLX_ENTRY_BYTES) {
        return;
    }
    if (ring->kind == QUEUE_CQ && !decoder->oracle->completions_lie) {
        mlx_decode_completion(decoder, entry);
    }
    ring->next++;
    entry->ring = NULL;
}

/* False unless the DMA lies in the ring. It lies in one page. */
static bool locate(const MlxRing *ring, size_t page, uint32_t within,
                   size_t length, uint32_t *offset)
{
    for (uint32_t i = 0; i * RAM_PAGE < ring->offset + bytes_of(ring); i++) {
        *offset = i * RAM_PAGE + within - ring->offset;
        if (ring->pages[i] == page && *offset < bytes_of(ring) &&
            length <= bytes_of(ring) - *offset) {
            return true;
        }
    }
    return false;
}

static void touch_slot(MlxDecoder *decoder, MlxRing *ring, uint32_t offset,
                       const void *written, const uint8_t *bytes, size_t length)
{
    if ((ring->kind >= QUEUE_CQ) != (written != NULL)) {
        RING_FINDING("entitlement", ring, "a slot is %s",
                     written ? "written" : "read");
    }
    if (written) {
        write_entry(decoder, ring, offset, written, length);
    } else {
        read_wqe(decoder, ring, offset, bytes, length);
    }
}

void mlx_decode_ring_dma(MlxDecoder *decoder, uint64_t addr,
                         const void *written, size_t length)
{
    const uint8_t *bytes = oracle_ram(decoder->oracle, addr, length);
    size_t page = oracle_page_index(decoder->oracle, addr);
    uint32_t offset;

    FOR_EACH(ring, decoder->rings) {
        if (!ring->live) {
            continue;
        }
        if (addr ==
                ring->record + (ring->kind == QUEUE_SQ) * sizeof(uint32_t) &&
            length == sizeof(uint32_t) && !written) {
            read_record(ring, qhca_get_be32(bytes));
            return;
        }
        if (locate(ring, page, addr % RAM_PAGE, length, &offset)) {
            touch_slot(decoder, ring, offset, written, bytes, length);
            return;
        }
    }
    fuzz_finding("entitlement",
                 "no live ring lets it %s the %zu bytes at 0x%" PRIx64,
                 written ? "write" : "read", length, addr);
}

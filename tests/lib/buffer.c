/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scattered guest memory, and the rings in it. */
#include "driver.h"

DrvBuf *drv_buf_new(Drv *drv, uint64_t length, uint32_t offset)
{
    DrvBuf *buf = drv_own(drv, sizeof(*buf));
    uint64_t page = UINT64_C(1) << drv->page_shift;
    uint64_t base;

    buf->drv = drv;
    buf->length = length;
    buf->offset = offset;
    buf->page_shift = drv->page_shift;
    buf->count = (offset + length + page - 1) / page;
    buf->pages = drv_own(drv, buf->count * sizeof(*buf->pages));
    base = drv_mem_alloc(drv, buf->count * page, page);
    /* Backwards, so that running off a page never finds the next one. */
    for (uint32_t i = 0; i < buf->count; i++) {
        buf->pages[i] = base + (buf->count - 1 - i) * page;
    }
    return buf;
}

static uint64_t left_in_page(const DrvBuf *buf, uint64_t at)
{
    uint64_t page = UINT64_C(1) << buf->page_shift;

    return page - (buf->offset + at) % page;
}

uint64_t drv_buf_addr(const DrvBuf *buf, uint64_t at)
{
    uint64_t page = UINT64_C(1) << buf->page_shift;

    at += buf->offset;
    g_assert_cmpuint(at / page, <, buf->count);
    return buf->pages[at / page] + at % page;
}

void drv_buf_read(const DrvBuf *buf, uint64_t at, void *data, size_t length)
{
    for (size_t done = 0, part; done < length; done += part) {
        part = MIN(length - done, left_in_page(buf, at + done));
        drv_mem_read(buf->drv, drv_buf_addr(buf, at + done),
                     (uint8_t *)data + done, part);
    }
}

void drv_buf_write(const DrvBuf *buf, uint64_t at, const void *data,
                   size_t length)
{
    for (size_t done = 0, part; done < length; done += part) {
        part = MIN(length - done, left_in_page(buf, at + done));
        drv_mem_write(buf->drv, drv_buf_addr(buf, at + done),
                      (const uint8_t *)data + done, part);
    }
}

/* From the last block to the first, as each names the next. */
static uint64_t write_blocks(const DrvBuf *buf)
{
    uint32_t blocks =
        (buf->count + QHCA_PAGES_PER_BLOCK - 1) / QHCA_PAGES_PER_BLOCK;
    uint64_t next = 0;

    while (blocks--) {
        uint32_t first = blocks * QHCA_PAGES_PER_BLOCK;
        uint32_t count = MIN(buf->count - first, QHCA_PAGES_PER_BLOCK);
        uint64_t block = drv_mem_alloc(buf->drv, DRV_PAGE, DRV_PAGE);

        drv_mem_write(buf->drv, block, buf->pages + first,
                      count * sizeof(next));
        if (next) {
            drv_mem_write(buf->drv, block + QHCA_PAGES_PER_BLOCK * sizeof(next),
                          &next, sizeof(next));
        }
        next = block;
    }
    return next;
}

struct qhca_page_list drv_buf_list(DrvBuf *buf)
{
    if (!buf->list_addr) {
        buf->list_addr = write_blocks(buf);
    }
    return (struct qhca_page_list){
        .first_block = buf->list_addr,
        .count = buf->count,
        .offset = buf->offset,
        .page_shift = buf->page_shift,
    };
}

uint32_t drv_record_get(const DrvRing *ring, size_t field)
{
    uint32_t value = 0;

    drv_buf_read(ring->buf,
                 qhca_ring_record_offset(ring->log_entries, ring->log_stride) +
                     field,
                 &value, sizeof(value));
    return value;
}

void drv_record_set(const DrvRing *ring, size_t field, uint32_t value)
{
    drv_buf_write(ring->buf,
                  qhca_ring_record_offset(ring->log_entries, ring->log_stride) +
                      field,
                  &value, sizeof(value));
}

static void rewind_ring(DrvRing *ring)
{
    ring->index = ring->first_index;
    if (ring->index) {
        drv_record_set(ring, DRV_RECORD(producer), ring->index);
        drv_record_set(ring, DRV_RECORD(consumer), ring->index);
        drv_record_set(ring, DRV_RECORD(fetched), ring->index);
    }
}

DrvRing drv_ring_new(Drv *drv, unsigned log_entries, unsigned log_stride)
{
    /* The offset makes some of the larger slots straddle two pages. */
    DrvRing ring = {
        .buf = drv_buf_new(drv, qhca_ring_bytes(log_entries, log_stride), 64),
        .log_entries = log_entries,
        .log_stride = log_stride,
        .first_index = drv->first_index,
    };

    rewind_ring(&ring);
    return ring;
}

struct qhca_ring_desc drv_ring_desc(const DrvRing *ring)
{
    return (struct qhca_ring_desc){
        .pages = drv_buf_list(ring->buf),
        .first_index = ring->first_index,
        .log_entries = ring->log_entries,
        .log_stride = ring->log_stride,
    };
}

void drv_ring_reset(DrvRing *ring)
{
    drv_fill(ring->buf, 0, ring->buf->length, 0);
    rewind_ring(ring);
}

uint64_t drv_ring_slot(const DrvRing *ring, uint32_t index)
{
    return (uint64_t)(index & ((1U << ring->log_entries) - 1))
           << ring->log_stride;
}

void drv_ring_push(DrvRing *ring, const void *wqe, size_t length)
{
    uint64_t slot = drv_ring_slot(ring, ring->index);
    uint32_t stamp = qhca_stamp(ring->index);

    drv_buf_write(ring->buf, slot, wqe, MIN(length, 1U << ring->log_stride));
    drv_buf_write(ring->buf, slot, &stamp, sizeof(stamp));
    drv_record_set(ring, DRV_RECORD(producer), ++ring->index);
}

G_STATIC_ASSERT(offsetof(struct qhca_cqe, stamp) ==
                offsetof(struct qhca_event, stamp));

bool drv_ring_pop(DrvRing *ring, void *entry)
{
    uint64_t slot = drv_ring_slot(ring, ring->index);
    uint32_t stamp = 0;

    drv_buf_read(ring->buf, slot + offsetof(struct qhca_cqe, stamp), &stamp,
                 sizeof(stamp));
    if (stamp != qhca_stamp(ring->index)) {
        return false;
    }
    drv_buf_read(ring->buf, slot, entry, sizeof(struct qhca_cqe));
    ring->index++;
    return true;
}

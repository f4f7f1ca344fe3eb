/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Assertions about completions, events and memory. */
#include <inttypes.h>

#include "driver.h"

#define LONGEST_WAIT_NS (60 * DRV_SECOND)

const char *drv_reason_name(unsigned reason)
{
    static const char *const names[QHCA_REASON_LIMIT] = {
        [QHCA_OK] = "ok",
#define REASON_NAME(number, id, name, text) [number] = (name),
        QHCA_REASONS(REASON_NAME)
#undef REASON_NAME
    };

    return reason < QHCA_REASON_LIMIT && names[reason] ? names[reason] : "?";
}

void drv_check_reason(const char *where, unsigned got, unsigned wanted)
{
    if (got != wanted) {
        g_error("%s: got %s, not %s", where, drv_reason_name(got),
                drv_reason_name(wanted));
    }
}

bool drv_wait(DrvCq *cq, struct qhca_cqe *cqe)
{
    for (int64_t waited = 0, step = 0; !cq->drv->ops->poll(cq, cqe);
         waited += step) {
        if (waited > LONGEST_WAIT_NS) {
            return false;
        }
        drv_advance(cq->drv, step);
        step = DRV_MS / 100 + waited / 8;
    }
    return true;
}

struct qhca_cqe drv_check_cqe(const char *where, DrvCq *cq, uint64_t id,
                              enum qhca_cqe_status status)
{
    struct qhca_cqe cqe;

    if (!drv_wait(cq, &cqe)) {
        g_error("%s: no CQE for request %" PRIu64, where, id);
    }
    if (cqe.wr_id != id || cqe.status != status) {
        g_error("%s: request %" PRIu64
                " has status %u (%s); expected request %" PRIu64 " with %u",
                where, cqe.wr_id, cqe.status, drv_reason_name(cqe.reason), id,
                status);
    }
    if ((cqe.reason == QHCA_OK) != (status == QHCA_WC_SUCCESS)) {
        g_error("%s: status %u with reason %s", where, status,
                drv_reason_name(cqe.reason));
    }
    return cqe;
}

void drv_check_no_cqe(const char *where, DrvCq *cq)
{
    struct qhca_cqe cqe;

    drv_settle(cq->drv);
    if (cq->drv->ops->poll(cq, &cqe)) {
        g_error("%s: unexpected CQE for request %" PRIu64 ", status %u (%s)",
                where, cqe.wr_id, cqe.status, drv_reason_name(cqe.reason));
    }
}

struct qhca_event drv_check_event(const char *where, Drv *drv,
                                  enum qhca_event_type type, uint32_t object)
{
    unsigned eq =
        type == QHCA_EVENT_COMPLETION ? DRV_COMPLETION_EQ : QHCA_ASYNC_EQ;
    struct qhca_event event;

    drv_settle(drv);
    if (!drv_poll_event(drv, eq, &event)) {
        g_error("%s: no event of type %u", where, type);
    }
    if (event.type != type || event.object != object) {
        g_error("%s: event %u for 0x%x; expected %u for 0x%x", where,
                event.type, event.object, type, object);
    }
    return event;
}

void drv_check_no_event(const char *where, Drv *drv, unsigned eq)
{
    struct qhca_event event;

    drv_settle(drv);
    if (drv_poll_event(drv, eq, &event)) {
        g_error("%s: unexpected event %u for 0x%x", where, event.type,
                event.object);
    }
}

uint8_t drv_pattern_byte(unsigned seed, uint64_t at)
{
    uint32_t mixed = ((uint32_t)at + seed * 0x51ed27U) * 0x9e3779b1U;

    return seed ? 1 + (mixed ^ mixed >> 15) % 255 : 0;
}

void drv_fill(const DrvBuf *buf, uint64_t at, size_t length, unsigned seed)
{
    uint8_t *bytes = g_malloc(length);

    for (size_t i = 0; i < length; i++) {
        bytes[i] = drv_pattern_byte(seed, i);
    }
    drv_buf_write(buf, at, bytes, length);
    g_free(bytes);
}

void drv_check_bytes(const char *where, const DrvBuf *buf, uint64_t at,
                     size_t length, unsigned seed, uint64_t from)
{
    g_autofree uint8_t *bytes = g_malloc0(length);

    drv_buf_read(buf, at, bytes, length);
    for (size_t i = 0; i < length; i++) {
        uint8_t wanted = drv_pattern_byte(seed, from + i);

        if (bytes[i] != wanted) {
            g_error("%s: byte %" PRIu64 " is 0x%02x, not 0x%02x", where, at + i,
                    bytes[i], wanted);
        }
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card's trace lines, as QEMU trace events. Its refusals are also logged as
 * guest errors, for -d guest_errors.
 */
#include "qemu/osdep.h"
#include "qemu/log.h"

#include "device.h"
#include "trace.h"

/* X(kind, event) */
#define QHCA_TRACE_EVENTS(X)  \
    X(COMMAND, command)       \
    X(DOORBELL, doorbell)     \
    X(WQE, wqe)               \
    X(PACKET_TX, packet_tx)   \
    X(PACKET_RX, packet_rx)   \
    X(COMPLETION, completion) \
    X(EVENT, event)           \
    X(REFUSAL, refusal)

#define QHCA_CASE_ENABLED(kind, event) \
    case QHCA_TRACE_##kind:            \
        return trace_event_get_state_backends(TRACE_QHCA_##kind);

#define QHCA_CASE_EMIT(kind, event)                       \
    case QHCA_TRACE_##kind:                               \
        trace_qhca_##event(qhca_device_name(host), text); \
        break;

bool qhca_host_tracing(void *host, QhcaTraceKind kind)
{
    if (kind == QHCA_TRACE_REFUSAL && qemu_loglevel_mask(LOG_GUEST_ERROR)) {
        return true;
    }
    switch (kind) {
        QHCA_TRACE_EVENTS(QHCA_CASE_ENABLED)
    }
    return false;
}

void qhca_host_trace(void *host, QhcaTraceKind kind, const char *text)
{
    if (kind == QHCA_TRACE_REFUSAL) {
        qemu_log_mask(LOG_GUEST_ERROR, "%s: %s\n", qhca_device_name(host),
                      text);
    }
    switch (kind) {
        QHCA_TRACE_EVENTS(QHCA_CASE_EMIT)
    }
}

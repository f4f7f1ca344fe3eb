/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's trace lines, with the names of the events of hw/qemu. */
#include "server.h"

static const char *const event_names[] = {
    [QHCA_TRACE_COMMAND] = "qhca_command",
    [QHCA_TRACE_DOORBELL] = "qhca_doorbell",
    [QHCA_TRACE_WQE] = "qhca_wqe",
    [QHCA_TRACE_PACKET_TX] = "qhca_packet_tx",
    [QHCA_TRACE_PACKET_RX] = "qhca_packet_rx",
    [QHCA_TRACE_COMPLETION] = "qhca_completion",
    [QHCA_TRACE_EVENT] = "qhca_event",
    [QHCA_TRACE_REFUSAL] = "qhca_refusal",
};

/* As in QEMU, a '-' in front disables, and only a plain name must exist. */
void qhca_trace_enable(QhcaServer *s, const char *pattern)
{
    bool enable = *pattern != '-';
    uint32_t kinds = 0;

    for (unsigned kind = 0; kind < G_N_ELEMENTS(event_names); kind++) {
        if (g_pattern_match_simple(pattern + !enable, event_names[kind])) {
            kinds |= 1U << kind;
        }
    }
    if (!kinds && !strpbrk(pattern, "*?")) {
        qhca_report("there is no trace event '%s'", pattern + !enable);
    }
    s->traced = enable ? s->traced | kinds : s->traced & ~kinds;
}

bool qhca_trace_is_enabled(void *host, QhcaTraceKind kind)
{
    const QhcaServer *s = host;

    return s->traced & 1U << kind;
}

void qhca_trace(void *host, QhcaTraceKind kind, const char *text)
{
    const QhcaServer *s = host;
    int64_t now_us = g_get_real_time();

    fprintf(s->trace_file, "%" PRId64 ".%06" PRId64 ":%s %s\n",
            now_us / G_USEC_PER_SEC, now_us % G_USEC_PER_SEC, event_names[kind],
            text);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counting, recording and tracing what the card refuses. */
#ifndef QHCA_HCA_CORE_REASON_H
#define QHCA_HCA_CORE_REASON_H

#include "core/base.h"

#define QHCA_LOGGED_REFUSALS 256

typedef struct QhcaRefusal {
    uint64_t serial; /* from 1 */
    int64_t time_ns;
    uint64_t repeats; /* later refusals of the same words */
    uint16_t reason;
    char text[230];
} QhcaRefusal;

/* The latest refusals. They outlive a reset, which they often explain. */
typedef struct QhcaRefusalLog {
    uint64_t count; /* record n is at (n - 1) % QHCA_LOGGED_REFUSALS */
    QhcaRefusal *ring;
} QhcaRefusalLog;

/*
 * Counts, records and traces a refusal, and returns @reason. The function that
 * finds a fault calls this, once, with a sentence that holds the values; its
 * callers only pass the reason on.
 */
QhcaReason qhca_refuse(QhcaCard *card, QhcaReason reason, const char *format,
                       ...) G_GNUC_PRINTF(3, 4);

/* Counts and traces, for what comes in floods and would crowd the records. */
QhcaReason qhca_refuse_quietly(QhcaCard *card, QhcaReason reason,
                               uint32_t object);

/* Both give NULL for an unknown number. */
const char *qhca_reason_name(unsigned reason);
const char *qhca_reason_sentence(unsigned reason);

void qhca_trace_text(QhcaCard *card, QhcaTraceKind kind, const char *format,
                     ...) G_GNUC_PRINTF(3, 4);

#define QHCA_TRACE(card, kind, ...)                                  \
    do {                                                             \
        if ((card)->ops->tracing &&                                  \
            (card)->ops->tracing((card)->host, QHCA_TRACE_##kind)) { \
            qhca_trace_text(card, QHCA_TRACE_##kind, __VA_ARGS__);   \
        }                                                            \
    } while (0)

#endif

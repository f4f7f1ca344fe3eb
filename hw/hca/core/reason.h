/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counting, logging and tracing what the card refuses. */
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

/* The latest refusals. A reset keeps them, as they often explain it. */
typedef struct QhcaRefusalLog {
    uint64_t count; /* refusal n is at (n - 1) % QHCA_LOGGED_REFUSALS */
    QhcaRefusal *entries;
} QhcaRefusalLog;

/*
 * Counts, logs and traces a refusal, and returns @reason. The function that
 * finds a fault calls this, once, with a sentence that holds the values; its
 * callers only pass the reason on.
 */
QhcaReason qhca_refuse(QhcaCard *card, QhcaReason reason, const char *format,
                       ...) G_GNUC_PRINTF(3, 4);

/* Only counts and traces: for what comes in floods, and would fill the log. */
QhcaReason qhca_refuse_quietly(QhcaCard *card, QhcaReason reason,
                               uint32_t object);

#define QHCA_BAD_PARAMETER(card, ...) \
    qhca_refuse(card, QHCA_REASON_CMD_BAD_PARAMETER, __VA_ARGS__)

/* Refuses a @value outside the range, by its @name. */
QhcaReason qhca_check_range(QhcaCard *card, const char *name, uint64_t value,
                            uint64_t min, uint64_t max);
/* Refuses flags beyond @known, in the name of the running command. */
QhcaReason qhca_check_flags(QhcaCard *card, uint32_t flags, uint32_t known);
/* Refuses unless the driver has enabled all of @features. */
QhcaReason qhca_require_features(QhcaCard *card, uint64_t features);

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

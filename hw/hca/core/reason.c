/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counting, logging and tracing what the card refuses. */
#include "core/card.h"

static const struct {
    const char *name;
    const char *sentence;
} reasons[QHCA_REASON_LIMIT] = {
#define REASON(number, id, name, sentence) [number] = { name, sentence },
    QHCA_REASONS(REASON)
#undef REASON
};

const char *qhca_reason_name(unsigned reason)
{
    return reason < QHCA_REASON_LIMIT ? reasons[reason].name : NULL;
}

const char *qhca_reason_sentence(unsigned reason)
{
    return reason < QHCA_REASON_LIMIT ? reasons[reason].sentence : NULL;
}

static void log_refusal(QhcaCard *card, const QhcaRefusal *refusal)
{
    QhcaRefusalLog *log = &card->refusals;
    QhcaRefusal *slot;

    if (log->count) {
        slot = &log->entries[(log->count - 1) % QHCA_LOGGED_REFUSALS];
        if (slot->reason == refusal->reason &&
            strcmp(slot->text, refusal->text) == 0) {
            slot->repeats++;
            return;
        }
    }
    if (!log->entries) {
        log->entries = g_new(QhcaRefusal, QHCA_LOGGED_REFUSALS);
    }
    slot = &log->entries[log->count++ % QHCA_LOGGED_REFUSALS];
    *slot = *refusal;
    slot->serial = log->count;
    slot->time_ns = qhca_now_ns(card);
}

QhcaReason qhca_refuse(QhcaCard *card, QhcaReason reason, const char *format,
                       ...)
{
    QhcaRefusal refusal = { .reason = reason };
    va_list args;

    va_start(args, format);
    g_vsnprintf(refusal.text, sizeof(refusal.text), format, args);
    va_end(args);

    card->reasons[reason]++;
    log_refusal(card, &refusal);
    QHCA_TRACE(card, REFUSAL, "%s: %s", reasons[reason].name, refusal.text);
    return reason;
}

QhcaReason qhca_refuse_quietly(QhcaCard *card, QhcaReason reason,
                               uint32_t object)
{
    card->reasons[reason]++;
    QHCA_TRACE(card, REFUSAL, "%s: 0x%x: %s", reasons[reason].name, object,
               reasons[reason].sentence);
    return reason;
}

void qhca_trace_text(QhcaCard *card, QhcaTraceKind kind, const char *format,
                     ...)
{
    char text[320];
    va_list args;

    va_start(args, format);
    g_vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    card->ops->trace(card->host, kind, text);
}

uint64_t qhca_reason_count(const QhcaCard *card, unsigned reason)
{
    return reason < QHCA_REASON_LIMIT ? card->reasons[reason] : 0;
}

uint64_t qhca_counter_value(const QhcaCard *card, unsigned counter)
{
    return counter < QHCA_NUM_COUNTERS ? card->counters[counter] : 0;
}

QhcaReason qhca_check_range(QhcaCard *card, const char *name, uint64_t value,
                            uint64_t min, uint64_t max)
{
    if (value < min || value > max) {
        return QHCA_BAD_PARAMETER(
            card, "%s is %" PRIu64 ", but must be from %" PRIu64 " to %" PRIu64,
            name, value, min, max);
    }
    return QHCA_OK;
}

QhcaReason qhca_check_flags(QhcaCard *card, uint32_t flags, uint32_t known)
{
    if (flags & ~known) {
        return QHCA_BAD_PARAMETER(card, "%s has the unknown flags 0x%x",
                                  card->command.name, flags & ~known);
    }
    return QHCA_OK;
}

QhcaReason qhca_require_features(QhcaCard *card, uint64_t features)
{
    uint64_t missing = features & ~card->features;

    if (missing) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "this needs the feature %s, but %s",
                           qhca_feature_text(missing).text,
                           qhca_why_disabled(card, missing));
    }
    return QHCA_OK;
}

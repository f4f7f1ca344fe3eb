/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counting, recording and tracing what the card refuses. */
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

static void keep_record(QhcaCard *card, const QhcaRefusal *record)
{
    QhcaRefusalLog *records = &card->refusals;
    QhcaRefusal *slot;

    if (records->count) {
        slot = &records->ring[(records->count - 1) % QHCA_LOGGED_REFUSALS];
        if (slot->reason == record->reason &&
            strcmp(slot->text, record->text) == 0) {
            slot->repeats++;
            return;
        }
    }
    if (!records->ring) {
        records->ring = g_new(QhcaRefusal, QHCA_LOGGED_REFUSALS);
    }
    slot = &records->ring[records->count++ % QHCA_LOGGED_REFUSALS];
    *slot = *record;
    slot->serial = records->count;
    slot->time_ns = qhca_now_ns(card);
}

QhcaReason qhca_refuse(QhcaCard *card, QhcaReason reason, const char *format,
                       ...)
{
    QhcaRefusal record = { .reason = reason };
    va_list args;

    va_start(args, format);
    g_vsnprintf(record.text, sizeof(record.text), format, args);
    va_end(args);

    card->reasons[reason]++;
    keep_record(card, &record);
    QHCA_TRACE(card, REFUSAL, "%s: %s", reasons[reason].name, record.text);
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

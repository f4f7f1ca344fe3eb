/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values of the stream, all little-endian. */
#include "state/codec.h"

#define MAX_DURATION_NS (INT64_C(1) << 58)

void qhca_codec_enter(QhcaCodec *c, const char *part, uint32_t number)
{
    c->part = part;
    c->number = number;
}

bool qhca_codec_require(QhcaCodec *c, bool condition, const char *complaint)
{
    if (!condition && qhca_codec_builds(c)) {
        g_set_error(&c->error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "the saved state is invalid at byte %zu: %s 0x%x: %s",
                    c->position, c->part, c->number, complaint);
    }
    return qhca_codec_ok(c);
}

bool qhca_codec_at_most(QhcaCodec *c, const char *name, uint64_t value,
                        uint64_t limit)
{
    g_autofree char *complaint = NULL;

    if (value <= limit) {
        return qhca_codec_ok(c);
    }
    complaint = g_strdup_printf(
        "%s, %" PRIu64 ", exceeds its limit of %" PRIu64, name, value, limit);
    return qhca_codec_require(c, false, complaint);
}

bool qhca_codec_accept(QhcaCodec *c, QhcaReason reason)
{
    const QhcaRefusalLog *log = &c->card->refusals;

    if (!reason) {
        return qhca_codec_ok(c);
    }
    return qhca_codec_require(
        c, false,
        log->count ?
            log->entries[(log->count - 1) % QHCA_LOGGED_REFUSALS].text :
            qhca_reason_sentence(reason));
}

bool qhca_codec_holds(QhcaCodec *c, uint64_t bytes)
{
    return qhca_codec_require(c, bytes <= c->length - c->position,
                              "the stream ends too early");
}

void qhca_codec_bytes(QhcaCodec *c, void *data, size_t length)
{
    if (!length) {
        return;
    }
    if (!qhca_codec_holds(c, length)) {
        memset(data, 0, length);
        return;
    }
    if (c->loading) {
        memcpy(data, c->input + c->position, length);
    } else if (c->output) {
        memcpy(c->output + c->position, data, length);
    }
    c->position += length;
}

void qhca_codec_u8(QhcaCodec *c, uint8_t *value)
{
    qhca_codec_bytes(c, value, sizeof(*value));
}

void qhca_codec_u16(QhcaCodec *c, uint16_t *value)
{
    uint16_t word = GUINT16_TO_LE(*value);

    qhca_codec_bytes(c, &word, sizeof(word));
    *value = GUINT16_FROM_LE(word);
}

void qhca_codec_u32(QhcaCodec *c, uint32_t *value)
{
    uint32_t word = GUINT32_TO_LE(*value);

    qhca_codec_bytes(c, &word, sizeof(word));
    *value = GUINT32_FROM_LE(word);
}

void qhca_codec_u64(QhcaCodec *c, uint64_t *value)
{
    uint64_t word = GUINT64_TO_LE(*value);

    qhca_codec_bytes(c, &word, sizeof(word));
    *value = GUINT64_FROM_LE(word);
}

void qhca_codec_u64s(QhcaCodec *c, uint64_t *values, size_t count)
{
    if (G_BYTE_ORDER == G_LITTLE_ENDIAN) {
        qhca_codec_bytes(c, values, count * sizeof(*values));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        qhca_codec_u64(c, &values[i]);
    }
}

void qhca_codec_bool(QhcaCodec *c, bool *value)
{
    uint8_t byte = *value;

    qhca_codec_u8(c, &byte);
    *value =
        qhca_codec_require(c, byte <= 1, "a flag is neither 0 nor 1") && byte;
}

bool qhca_codec_present(QhcaCodec *c, bool present)
{
    qhca_codec_bool(c, &present);
    return present;
}

uint32_t qhca_codec_count(QhcaCodec *c, uint32_t count, uint32_t limit)
{
    qhca_codec_u32(c, &count);
    return qhca_codec_at_most(c, "a count", count, limit) ? count : 0;
}

void qhca_codec_duration(QhcaCodec *c, int64_t *duration_ns)
{
    uint64_t word = *duration_ns;

    qhca_codec_u64(c, &word);
    if (c->loading) {
        *duration_ns = CLAMP((int64_t)word, -MAX_DURATION_NS, MAX_DURATION_NS);
    }
}

/* 0 stands for "never", on any clock. */
void qhca_codec_time(QhcaCodec *c, int64_t *time_ns)
{
    int64_t ahead_ns = *time_ns - c->now_ns;

    if (qhca_codec_present(c, *time_ns != 0)) {
        qhca_codec_duration(c, &ahead_ns);
        *time_ns = c->now_ns + ahead_ns;
    } else {
        *time_ns = 0;
    }
}

void qhca_codec_text(QhcaCodec *c, char *text, size_t size)
{
    uint32_t length =
        qhca_codec_count(c, c->loading ? 0 : strlen(text), size - 1);

    qhca_codec_bytes(c, text, length);
    if (c->loading) {
        text[length] = '\0';
        for (uint32_t i = 0; i < length; i++) {
            text[i] = g_ascii_isprint(text[i]) ? text[i] : '?';
        }
    }
}

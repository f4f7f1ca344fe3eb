/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Big-endian fields at any alignment. */
#ifndef QHCA_HCA_WIRE_BYTES_H
#define QHCA_HCA_WIRE_BYTES_H

#include "core/base.h"

static inline uint16_t qhca_get_be16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t qhca_get_be32(const uint8_t *at)
{
    uint32_t value;

    memcpy(&value, at, sizeof(value));
    return GUINT32_FROM_BE(value);
}

static inline uint64_t qhca_get_be64(const uint8_t *at)
{
    return (uint64_t)qhca_get_be32(at) << 32 | qhca_get_be32(at + 4);
}

/* These return the position after the field. */
static inline uint8_t *qhca_put_bytes(uint8_t *at, const void *data,
                                      size_t length)
{
    memcpy(at, data, length);
    return at + length;
}

static inline uint8_t *qhca_put_be16(uint8_t *at, uint16_t value)
{
    value = GUINT16_TO_BE(value);
    return qhca_put_bytes(at, &value, sizeof(value));
}

static inline uint8_t *qhca_put_be32(uint8_t *at, uint32_t value)
{
    value = GUINT32_TO_BE(value);
    return qhca_put_bytes(at, &value, sizeof(value));
}

static inline uint8_t *qhca_put_be64(uint8_t *at, uint64_t value)
{
    value = GUINT64_TO_BE(value);
    return qhca_put_bytes(at, &value, sizeof(value));
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The fields of the mlx5 interface, all big-endian. The headers of this folder
 * list those that the card uses, under the names that Linux gives them; a test
 * compares each line, and each MLX5_ constant that Linux has too, with Linux's
 * own headers.
 */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_FIELD_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_FIELD_H

#include "wire/bytes.h"

/* A struct of mlx5_ifc.h, and a field of one. All numbers count bits. */
#define MLX5_LAYOUT(layout, bits)          \
    enum {                                 \
        MLX5_##layout##_BYTES = (bits) / 8 \
    }
#define MLX5_FIELD(layout, field, at, bits)     \
    enum {                                      \
        MLX5_##layout##_##field##_AT = (at),    \
        MLX5_##layout##_##field##_BITS = (bits) \
    }

/* A plain C struct of Linux's, and a member of one. All numbers count bytes. */
#define MLX5_STRUCT(layout, bytes) MLX5_LAYOUT(layout, 8 * (bytes))
#define MLX5_MEMBER(layout, field, at, bytes) \
    MLX5_FIELD(layout, field, 8 * (at), 8 * (bytes))

#define MLX5_BYTES(layout) MLX5_##layout##_BYTES
#define MLX5_OFFSET(layout, field) (MLX5_##layout##_##field##_AT / 8)
/* Where a field starts; @base points to bytes. */
#define MLX5_AT(layout, base, field) ((base) + MLX5_OFFSET(layout, field))

/* For a field that lies within one 32-bit word. Setting drops the high bits. */
#define MLX5_GET(layout, base, field)                 \
    qhca_mlx5_get(base, MLX5_##layout##_##field##_AT, \
                  MLX5_##layout##_##field##_BITS)
#define MLX5_SET(layout, base, field, value)          \
    qhca_mlx5_set(base, MLX5_##layout##_##field##_AT, \
                  MLX5_##layout##_##field##_BITS, value)

#define MLX5_GET64(layout, base, field) \
    qhca_get_be64(MLX5_AT(layout, base, field))
#define MLX5_SET64(layout, base, field, value) \
    qhca_put_be64(MLX5_AT(layout, base, field), value)

static inline uint32_t qhca_mlx5_get(const uint8_t *base, unsigned at,
                                     unsigned bits)
{
    return qhca_get_be32(base + at / 32 * 4) << at % 32 >> (32 - bits);
}

static inline void qhca_mlx5_set(uint8_t *base, unsigned at, unsigned bits,
                                 uint32_t value)
{
    uint8_t *word = base + at / 32 * 4;
    unsigned shift = 32 - bits - at % 32;
    uint32_t mask = UINT32_MAX >> (32 - bits) << shift;

    qhca_put_be32(word,
                  (qhca_get_be32(word) & ~mask) | (value << shift & mask));
}

#endif

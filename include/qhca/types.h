/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Integer types of the hardware interface, for each environment. */
#ifndef QHCA_TYPES_H
#define QHCA_TYPES_H

#ifdef __KERNEL__
#include <linux/types.h>
typedef __le16 qhca_le16;
typedef __le32 qhca_le32;
typedef __le64 qhca_le64;
typedef __be32 qhca_be32;
#else
#include <stdint.h>
typedef uint16_t qhca_le16;
typedef uint32_t qhca_le32;
typedef uint64_t qhca_le64;
typedef uint32_t qhca_be32;
#endif

#define QHCA_ASSERT_SIZE(name, size) \
    _Static_assert(sizeof(struct name) == (size), "size of " #name)

#endif

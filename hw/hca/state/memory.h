/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What memory.c and changeable.c share. */
#ifndef QHCA_HCA_STATE_MEMORY_H
#define QHCA_HCA_STATE_MEMORY_H

#include "memory/indirect.h"
#include "state/codec.h"

/*
 * @flags are the low bits that an address may have. A face that decodes its own
 * lists aligns them only to the smallest page.
 */
void qhca_codec_addresses(QhcaCodec *c, uint64_t *addrs, uint32_t count,
                          unsigned shift, uint64_t flags);

/* Any values are safe: each access checks the key that a link leads to. */
void qhca_codec_link(QhcaCodec *c, QhcaKeyLink *link);
/* All but its list and whether it is valid, which come last in the stream. */
void qhca_codec_changeable(QhcaCodec *c, QhcaMpt *mpt, uint8_t kind);

#endif

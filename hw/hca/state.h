/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saving and loading a card. docs/migration.md describes the stream. */
#ifndef QHCA_HCA_STATE_H
#define QHCA_HCA_STATE_H

#include "hca.h"

/* What this version writes. It reads every earlier one too. */
#define QHCA_STATE_VERSION 3

typedef enum QhcaLoadMode {
    /*
     * The saved card may have sent on, or the stream may be loaded again. No
     * MACsec key in it sends another frame.
     */
    QHCA_LOAD_SNAPSHOT,
    /* The saved card has stopped for good, and no other load will follow. */
    QHCA_LOAD_HANDOVER,
} QhcaLoadMode;

/* No card with these properties saves or loads a longer stream. */
size_t qhca_state_max_length(const QhcaCard *card);

/*
 * Changes nothing that a guest can see. The stream holds keys, and is wiped
 * when it is freed.
 */
GBytes *qhca_state_save(QhcaCard *card, GError **error);

/*
 * Replaces the state of a paused card, with no DMA, interrupt or frame. Any
 * bytes are safe. If they are no stream for a card with these properties, the
 * card stays as it is; after any other error, it has been reset.
 */
bool qhca_state_load(QhcaCard *card, const void *stream, size_t length,
                     QhcaLoadMode mode, GError **error);

#endif

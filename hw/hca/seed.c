/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The seed of a card's keys, object numbers and random faults. */
#include "seed.h"

void qhca_seed_next(QhcaSeedSource *source, const QhcaConfig *config,
                    uint8_t seed[QHCA_SEED_BYTES])
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    gsize length = QHCA_SEED_BYTES;
    uint64_t number;

    if (source->given) {
        /*
         * Two cards with one seed must still get different keys. Otherwise a
         * program that sends its own key in place of its peer's would work.
         */
        g_checksum_update(hash, config->mac, sizeof(config->mac));
        number = source->value;
    } else {
        g_checksum_update(hash, source->entropy, sizeof(source->entropy));
        number = source->uses++;
    }
    number = GUINT64_TO_LE(number);
    g_checksum_update(hash, (const uint8_t *)&number, sizeof(number));
    g_checksum_get_digest(hash, seed, &length);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a host answers QhcaHostOps.get_seed. Part of the public interface. */
#ifndef QHCA_HCA_SEED_H
#define QHCA_HCA_SEED_H

#include "hca.h"

/* Where the seeds of one card come from. It starts out zeroed. */
typedef struct QhcaSeedSource {
    bool given; /* the user has set the property "seed" to @value */
    uint64_t value;
    /* Random bytes, which the host draws once, before it creates the card. */
    uint8_t entropy[QHCA_SEED_BYTES];
    uint64_t uses; /* seeds derived from @entropy so far */
} QhcaSeedSource;

/*
 * With a given value, the seed depends only on that and on the MAC address in
 * @config: it is the same in every host, and after every reset. Otherwise each
 * call gives a new seed.
 */
void qhca_seed_next(QhcaSeedSource *source, const QhcaConfig *config,
                    uint8_t seed[QHCA_SEED_BYTES]);

#endif

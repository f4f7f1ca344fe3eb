/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A neighbour that knows all of another user's numbers, and uses them. */
#ifndef PROGRAMS_MISUSE_H
#define PROGRAMS_MISUSE_H

#include "raw.h"

#define VICTIM_QUEUES 8

struct victim_facts {
    uint32_t queues[VICTIM_QUEUES]; /* of QPs, CQs and SRQs */
    uint32_t ah;
    struct target secret;               /* a region with every right */
    struct target window;               /* bound, of type 2 */
    struct target in_use;               /* where the transfer puts its bytes */
    struct qp_address own_end, far_end; /* of the transfer's connection */
};

struct neighbour {
    struct victim_facts victim;
    struct raw rc, ud;
    uint64_t seed;
    uint64_t doorbells, wqes;
};

struct neighbour neighbour_new(void);

/* Each of these checks that the card refuses what it must. */
void misuse_mappings(struct neighbour *self);
void misuse_doorbells(struct neighbour *self);
void misuse_keys(struct neighbour *self);
void misuse_connection(struct neighbour *self);
void misuse_own_ring(struct neighbour *self);

#endif

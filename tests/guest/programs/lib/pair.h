/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two QPs in one process, joined through the card's loopback. */
#ifndef PROGRAMS_PAIR_H
#define PROGRAMS_PAIR_H

#include "rdma.h"

#define END_BYTES (64 * KiB)
#define UNTOUCHED 0xa5

/* How long to watch for something that must not happen. */
#define QUIET_TIME (50 * MILLISECOND)

struct end {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr; /* END_BYTES with every right */
};

/* The requester's memory is seeded; the responder's is all UNTOUCHED. */
struct pair {
    struct nic nic;
    struct end requester, responder;
};

struct end end_new(const struct nic *nic, struct qp_shape shape);
struct pair pair_on(const struct nic *nic, struct qp_shape shape,
                    const struct path *path);
/* RC with all defaults, in a new context. */
struct pair pair_new(void);
/* Takes both QPs through RESET, from any state. */
void pair_reconnect(const struct pair *pair, const struct path *path);

/* Posts a receive, and a send for it. */
void pair_post_message(const struct pair *pair, uint64_t id);
/* A checked SEND gets through, into the last bytes of the responder's. */
void pair_check_works(const struct pair *pair);

void expect_quiet(struct ibv_cq *cq);
void expect_no_event(const struct nic *nic);
bool cq_event_within(struct ibv_cq *cq, uint64_t duration);

/* Where pair_post_message() puts its bytes. */
#define MESSAGE_BYTES 100
#define MESSAGE_OFFSET (END_BYTES - MESSAGE_BYTES)

#endif

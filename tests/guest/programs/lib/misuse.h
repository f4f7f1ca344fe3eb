/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A neighbour that knows all of another user's numbers, and uses them. */
#ifndef PROGRAMS_MISUSE_H
#define PROGRAMS_MISUSE_H

#include "pair.h"
#include "qhca/reasons.h"
#include "uar.h"

#define MAX_KNOWN_QUEUES 64

struct victim_facts {
    uint32_t queues[MAX_KNOWN_QUEUES]; /* of QPs and CQs, also the kernel's */
    size_t num_queues;
    uint32_t pd;                        /* the card's number, on mlx5 */
    uint32_t ah;                        /* the same, on the native face */
    struct target secret;               /* a region with every right */
    struct target window;               /* bound, of type 2; or no key */
    struct target in_use;               /* where the transfer puts its bytes */
    struct target physical;             /* the kernel's key; or no key */
    struct qp_address own_end, far_end; /* of the transfer's connection */
};

struct misuse_counts {
    uint64_t doorbells;
    uint64_t wqes;
    uint64_t refused;      /* those WQEs whose error completion was checked */
    uint64_t refused_umrs; /* among them */
};

struct neighbour {
    const struct face *face;
    struct victim_facts victim;
    struct pair pair; /* for what verbs can say */
    struct uar uar;
    uint64_t seed;
    struct misuse_counts counts;
};

/* What depends on the layout of rings and doorbell pages. */
struct face {
    struct doorbell send, arm;
    /* The number in the bytes of one of those two. */
    uint32_t (*queue_in)(struct doorbell doorbell, uint64_t bytes);
    /* In the victim: adds the numbers that verbs does not tell. */
    void (*learn)(const struct nic *nic, struct victim_facts *facts);

    /* In the neighbour. Each checks that the card refuses what it must. */
    void (*set_up)(struct neighbour *self);
    void (*misuse_mappings)(struct neighbour *self);
    void (*ring_every_way)(struct neighbour *self, uint32_t number);
    void (*misuse_keys)(struct neighbour *self);
    void (*misuse_own_ring)(struct neighbour *self);
};

extern const struct face native_face, mlx5_face;

const struct face *face_of(const struct nic *nic);
void facts_add_queue(struct victim_facts *facts, uint32_t number);

struct neighbour neighbour_new(void);
uint64_t draw(struct neighbour *self);
/* Changes a few of the bytes. */
void mangle(struct neighbour *self, void *bytes, size_t length);
bool can_map(const struct uar *uar, uint64_t offset, size_t length);
/* The next completion is an error. Gives the card's reason for it. */
enum qhca_reason take_refusal(struct neighbour *self, struct ibv_cq *cq);

/* As those of the face. */
void misuse_doorbells(struct neighbour *self);
void misuse_keys(struct neighbour *self);
void misuse_connection(struct neighbour *self);

#endif

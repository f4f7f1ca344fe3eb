/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The side channel of a two-sided program. */
#ifndef PROGRAMS_PEER_H
#define PROGRAMS_PEER_H

#include "rdma.h"

#define PEER_DEFAULT_PORT 18600

struct peer {
    int socket;
    bool leads; /* true on exactly one side */
    pid_t child;
};

/* $QHCA_RANK */
unsigned int own_rank(void);

/* Over TCP, between two ranks of $QHCA_ADDRS. The leader connects. */
struct peer peer_meet(unsigned int leader, unsigned int follower,
                      uint16_t port);

/* Within one guest. The parent leads. */
struct peer peer_fork(void);

void peer_send(const struct peer *peer, const void *data, size_t length);
void peer_receive(const struct peer *peer, void *data, size_t length);

/* Replaces the data with the other side's. */
void peer_swap(const struct peer *peer, void *data, size_t length);
void peer_sync(const struct peer *peer);

/* Connects the QP to the one that the other side passes. */
struct qp_address peer_connect(const struct peer *peer, const struct nic *nic,
                               struct ibv_qp *qp, const struct path *path);

/* Fails unless the other side also gets this far. */
void peer_finish(const struct peer *peer);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet frames, and the queues and flows of verbs that carry them. */
#ifndef PROGRAMS_FRAMES_H
#define PROGRAMS_FRAMES_H

#include <net/ethernet.h>
#include <netinet/in.h>

#include "rdma.h"

#define FRAME_ROOM (2 * KiB)
#define QUEUE_DEPTH 64
#define HASH_KEY_BYTES 40

/*
 * A TCP or UDP packet with seeded data, between addresses that no guest has.
 * A field that is 0 takes a default.
 */
struct packet {
    uint8_t to[ETH_ALEN];
    bool ipv6;
    bool tcp;
    bool lacks_checksums;
    uint8_t source; /* the last byte of that address */
    uint16_t vlan;
    uint16_t source_port;
    uint16_t port;
    uint16_t length; /* of the frame */
};

#define PACKET(...) ((struct packet){ __VA_ARGS__ })

/* Of $QHCA_NETDEV. */
void read_own_mac(uint8_t mac[ETH_ALEN]);
/* Returns the frame's length. */
size_t frame_build(uint8_t *bytes, struct packet packet);
/* The Toeplitz hash of its addresses, and if @with_ports then of its ports. */
uint32_t packet_hash(struct packet packet, bool with_ports,
                     const uint8_t key[HASH_KEY_BYTES]);

/* A raw packet QP in RTS, or a work queue that is ready, with receives. */
struct queue {
    struct ibv_qp *qp;
    struct ibv_wq *wq;
    struct ibv_cq *send_cq;
    struct ibv_cq_ex *recv_cq;
    struct ibv_mr *sends; /* room for one frame */
    struct ibv_mr *receives;
};

struct queue raw_qp_new(const struct nic *nic);
struct queue work_queue_new(const struct nic *nic);
void queue_post_receive(const struct queue *queue, uint64_t slot);
void queue_post_receives(const struct queue *queue);
void wq_move(struct ibv_wq *wq, enum ibv_wq_state state);

/* NULL if the device refuses. */
struct ibv_qp *rss_qp_try_new(const struct nic *nic,
                              struct ibv_rwq_ind_table *table, uint64_t fields,
                              uint8_t key[HASH_KEY_BYTES]);

struct arrival {
    unsigned int flags; /* IBV_WC_* */
    uint32_t tag;
};

void queue_send(const struct queue *queue, struct packet packet,
                unsigned int flags);
/* The queue's next frame is this one, in each byte. Posts its buffer again. */
struct arrival queue_expect(const struct queue *queue, struct packet packet);

/* What a flow matches, and what it does. A field that is 0 matches all. */
struct rule {
    enum ibv_flow_attr_type type;
    uint16_t priority;
    uint32_t flags;
    uint16_t ethertype;
    uint16_t vlan;
    uint8_t ipv4_source; /* these two, as in a packet */
    uint8_t ipv6_source;
    uint16_t udp_port;
    uint16_t tcp_port;
    uint32_t tag;
    bool drops;
};

#define RULE(...) ((struct rule){ __VA_ARGS__ })

struct ibv_flow *flow_try_new(struct ibv_qp *qp, struct rule rule);
struct ibv_flow *flow_new(struct ibv_qp *qp, struct rule rule);

#endif

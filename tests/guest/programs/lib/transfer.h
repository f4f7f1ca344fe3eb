/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A checked transfer between an initiator and a target.
 *
 * Both sides fill a pool from one seed. Message n is a slice of it whose place
 * and length follow from n, so whoever gets the bytes can check them. Messages
 * go in rounds, each with one batch for every QP. Over a control QP, the
 * initiator says when a round has completed, and the target when it has checked
 * it; then its slots are free for a later round.
 */
#ifndef PROGRAMS_TRANSFER_H
#define PROGRAMS_TRANSFER_H

#include "peer.h"

#define MAX_BATCH 256
#define MAX_SGES 30
#define MAX_ROUNDS_IN_FLIGHT 4

/* Where the bytes of a message end up. */
enum landing {
    IN_RECEIVE_BUFFER,
    IN_TARGET_SLOT,
    IN_INITIATOR_SLOT,
    IN_COUNTER,
};

struct operation {
    const char *name;
    enum ibv_wr_opcode opcode;
    uint64_t send_ops;
    enum landing landing;
    bool immediate;
    bool one_word;
};

const struct operation *operation_named(const char *name);

struct transfer;

struct transfer_options {
    const struct operation *operation;
    enum ibv_qp_type transport;
    struct path path;
    uint32_t min_size, max_size;
    uint32_t qps, batch, sges;
    uint64_t count; /* messages, unless there is a duration */
    uint64_t duration;
    uint64_t seed;
    uint64_t patience;
    bool wr_api, inline_data, srq, events, one_at_a_time, lossy, unchecked;
    void (*on_connected)(const struct transfer *transfer); /* optional */
};

struct transfer_result {
    uint64_t messages, bytes, elapsed;
    uint64_t received; /* by the target, if the operation takes receives */
    uint64_t median_latency; /* with one_at_a_time */
};

/* Runs the side that peer->leads says. Only the initiator's result counts. */
struct transfer_result transfer_run(const struct nic *nic,
                                    const struct peer *peer,
                                    const struct transfer_options *options);

/* The rest is shared by the two sides' files. */

struct transfer {
    struct transfer_options options;
    uint32_t rounds_in_flight;
    uint32_t round_messages;
    size_t slot_bytes;
    struct ibv_cq *cq;
    struct ibv_qp *control;
    struct ibv_qp **qps;
    struct ibv_mr *pool, *slots, *counters;
    struct ibv_ah *ah;
    uint32_t *peer_qpns;
    struct {
        union ibv_gid gid;
        struct target pool, slots, counters;
    } remote;
};

struct message {
    size_t pool_offset;
    uint32_t length;
};

#define CONTROL_ID UINT64_MAX
#define CONTROL_ROUND 0
#define CONTROL_END 1
#define POLL_BATCH 32

struct message transfer_message(const struct transfer *transfer, uint64_t n);
size_t transfer_slot(const struct transfer *transfer, uint64_t n);
bool transfer_takes_receives(const struct transfer *transfer);
bool transfer_needs_credits(const struct transfer *transfer);
/* What a QP's counter holds after this many atomics. */
uint64_t transfer_counter(const struct transfer *transfer, uint64_t steps);
bool transfer_matches(const struct transfer *transfer, uint64_t n,
                      const uint8_t *bytes);
void transfer_check(const struct transfer *transfer, uint64_t n,
                    const uint8_t *bytes);
void transfer_tell(const struct transfer *transfer, uint32_t word);
/* The word of a control completion; false if it only ends transfer_tell(). */
bool transfer_hear(const struct transfer *transfer, const struct ibv_wc *wc,
                   uint32_t *word);
/* Waits for up to POLL_BATCH completions, all of them successful. */
int transfer_poll(const struct transfer *transfer, struct ibv_wc *wc);
/* The same, without waiting. */
int transfer_poll_once(const struct transfer *transfer, struct ibv_wc *wc);

void transfer_initiate(const struct transfer *transfer,
                       struct transfer_result *result);
void transfer_post_receives(const struct transfer *transfer);
uint64_t transfer_serve(const struct transfer *transfer);

#endif

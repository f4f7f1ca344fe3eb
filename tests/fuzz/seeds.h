/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing the inputs of the starting corpus. */
#ifndef QHCA_FUZZ_SEEDS_H
#define QHCA_FUZZ_SEEDS_H

#include "face.h"

#define NEWEST 255

#define STEP(KIND, name, ...)                      \
    ((Step){ STEP_##KIND, .name = { __VA_ARGS__ }, \
             .later_kind = LATER_KIND(STEP_##KIND) })
#define SEND(qp, OPCODE, ...) \
    STEP(SEND, send, qp, QHCA_WQE_##OPCODE - 1, ##__VA_ARGS__)
#define PACKET(qp, operation, ...) \
    STEP(PACKET, packet, qp,       \
         ((operation)-ROCE_SEND_ONLY) & ROCE_OPERATION_MASK, ##__VA_ARGS__)
#define FRAME(ACTION, ...) STEP(FRAME, frame, FRAME_##ACTION, ##__VA_ARGS__)
#define WAIT STEP(WAIT, wait, 0, 8)
#define POLL STEP(POLL, poll, 0)
#define MIGRATE STEP(MIGRATE, migrate, 0)
#define SEED(...)                             \
    seed_add(target, (Step[]){ __VA_ARGS__ }, \
             sizeof((Step[]){ __VA_ARGS__ }) / sizeof(Step))

Step on_peer(Step step);
/* A target gets the seeds that it can run whole. */
void seed_add(const FuzzTarget *target, const Step *steps, size_t count);
/* Each fault and each act of the host, amid work and this command. */
void seed_host(const FuzzTarget *target, Step command);

#endif

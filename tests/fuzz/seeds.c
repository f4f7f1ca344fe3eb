/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The starting corpus: work of each kind, and no attack on a protection. */
#include "seeds.h"

#define NUM_LINK_ACTIONS 7
#define NUM_FAULT_KINDS 17
#define NUM_LIES 11

#define LOSE_FRAME(n) STEP(LINK, link, 0, n)

Step on_peer(Step step)
{
    step.card = 1;
    return step;
}

void seed_add(const FuzzTarget *target, const Step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!(target->step_kinds & 1U << step_kind(&steps[i]))) {
            return;
        }
    }
    if (count <= target->max_steps) {
        fuzz_add_seed(steps, count * sizeof(*steps));
    }
}

static void seed_work(const FuzzTarget *target)
{
    for (int qp = 0; qp < QP_BYSTANDER; qp++) {
        SEED(SEND(qp, SEND));
        SEED(on_peer(STEP(RECEIVE, receive, qp)), SEND(qp, SEND_IMM), POLL);
        SEED(SEND(qp, WRITE, .no_doorbell = 1),
             STEP(DOORBELL, doorbell, 0, qp));
    }
    for (int opcode = 0; opcode < QHCA_WQE_READ_INV; opcode++) {
        SEED(STEP(SEND, send, QP_RC, opcode));
        SEED(STEP(SEND, send, QP_KERNEL, opcode, .local.key = KEY_FAST,
                  .remote.key = KEY_FAST));
    }
    SEED(SEND(QP_RC, SEND, .flags = QHCA_WQE_INLINE));
    SEED(SEND(QP_RC, WRITE, .sges = 3, .local.length = BYTES_2500));
    SEED(SEND(QP_RC, READ, .local.length = BYTES_2500));
    SEED(SEND(QP_LOOPBACK, WRITE, .local.length = BYTES_WHOLE_REGION,
              .copies = 7));
    SEED(SEND(QP_LOOPBACK, SEND, .local.length = BYTES_WHOLE_REGION,
              .copies = 7));
    SEED(SEND(QP_GSI, SEND, .local.length = BYTES_256));
    SEED(SEND(QP_UD, SEND, .remote.key = 1, .choice = 3));
    SEED(SEND(QP_UD, SEND, .choice = 1));
    for (int bell = 0; bell < 4; bell++) {
        SEED(STEP(POLL, poll, 0, QHCA_ARM_ANY), SEND(QP_RC, SEND),
             STEP(DOORBELL, doorbell, bell));
    }
    SEED(SEND(QP_RC, SEND, .no_doorbell = 1),
         STEP(SCRIBBLE, scribble, 0, 0, 8));
    SEED(STEP(RACE, race, 0, 8), SEND(QP_RC, WRITE));
}

static void seed_keys(const FuzzTarget *target)
{
    for (int key = KEY_WINDOW_1; key <= KEY_DEVICE; key++) {
        SEED(SEND(QP_RC, WRITE, .remote.key = key));
    }
    for (int key = KEY_WINDOW_1; key <= KEY_FREE_WINDOW; key += 2) {
        SEED(SEND(QP_RC, BIND_MW, .remote = { key, 1 }),
             on_peer(SEND(QP_RC, READ, .remote = { key, 1, 6 })));
    }
    /* Over the bytes that it had, where steps and probes look for it. */
    SEED(SEND(QP_RC, BIND_MW, .local.place = WINDOW_OFFSET / 8,
              .remote = { KEY_WINDOW_1, 1 }));
    SEED(SEND(QP_RC, LOCAL_INV, .remote.key = KEY_WINDOW_2),
         on_peer(SEND(QP_RC, WRITE)));
    SEED(SEND(QP_RC, SEND_INV, .remote.key = KEY_WINDOW_2));
    SEED(SEND(QP_KERNEL, SEND, .local.key = KEY_PHYSICAL));
    SEED(SEND(QP_KERNEL, REG_MR, .remote = { KEY_FREE_FAST, 1 }),
         SEND(QP_KERNEL, SEND, .local = { KEY_FREE_FAST, 1 }));
    SEED(SEND(QP_RC, SEND, .local = { KEY_ON_DEMAND, 0, 1 }), POLL);
    SEED(SEND(QP_RC, READ, .remote = { KEY_ON_DEMAND, 0, 1 }), on_peer(POLL));
}

static void seed_wire(const FuzzTarget *target)
{
    for (int operation = 0; operation <= ROCE_ATOMIC_WRITE; operation++) {
        SEED(PACKET(QP_RC, operation, .remote.length = BYTES_8));
    }
    for (int qp = 1; qp < QP_BYSTANDER; qp++) {
        SEED(PACKET(qp, ROCE_SEND_ONLY, .remote.length = BYTES_256));
    }
    SEED(PACKET(QP_MACSEC, ROCE_WRITE_ONLY));
    SEED(PACKET(QP_UC, ROCE_SEND_FIRST), PACKET(QP_UC, ROCE_SEND_LAST));
    SEED(PACKET(QP_UD, ROCE_SEND_ONLY, .path = 10));
    SEED(LOSE_FRAME(0), SEND(QP_RC, SEND), PACKET(QP_RC, ROCE_ACK));
    SEED(LOSE_FRAME(0), SEND(QP_RC, READ), PACKET(QP_RC, ROCE_READ_ONLY));
    SEED(LOSE_FRAME(0), SEND(QP_RC, FETCH_ADD), PACKET(QP_RC, ROCE_ATOMIC_ACK));
    SEED(SEND(QP_MACSEC, SEND, .copies = 3), WAIT);
    for (int action = 0; action < NUM_LINK_ACTIONS; action++) {
        SEED(STEP(LINK, link, action, 1),
             SEND(QP_RC, WRITE, .local.length = BYTES_2500), WAIT);
        SEED(on_peer(STEP(LINK, link, action, 1)),
             SEND(QP_RC, READ, .local.length = BYTES_2500), WAIT);
    }
}

static void seed_congestion(const FuzzTarget *target)
{
    const Patch mark = { 1, 15, { 3 } }; /* CE, in IPv4's second byte */
    Step cnp = PACKET(QP_RC, ROCE_CNP);

    cnp.packet.operation |= ROCE_CNP & ROCE_TRANSPORT_MASK;
    SEED(PACKET(QP_RC, ROCE_WRITE_ONLY, .patch = { mark }), WAIT);
    SEED(PACKET(QP_UD, ROCE_SEND_ONLY, .patch = { mark }), WAIT);
    SEED(cnp,
         SEND(QP_RC, WRITE, .local.length = BYTES_WHOLE_REGION, .copies = 3),
         WAIT, cnp, WAIT);
}

/* Headers that one edit in thousands would make. */
static void seed_rare_headers(const FuzzTarget *target)
{
    static const struct {
        uint8_t qp; /* the UC QP uses IPv6 */
        uint8_t at;
        uint8_t value;
    } headers[] = {
        { QP_UC, 20, 0 },    /* hop-by-hop options */
        { QP_UC, 20, 44 },   /* a fragment */
        { QP_UC, 22, 0xff }, /* a group as the source */
        { QP_RC, 14, 0x55 }, /* IP version 5 */
        { QP_RC, 20, 0x20 }, /* a fragment */
        { QP_RC, 43, 1 },    /* transport version 1 */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        SEED(PACKET(headers[i].qp, ROCE_SEND_ONLY,
                    .patch = { { 1, headers[i].at, { headers[i].value } } }));
    }
}

void seed_host(const FuzzTarget *target, Step command)
{
    for (int spec = 0; spec < NUM_FAULT_KINDS; spec++) {
        SEED(STEP(FAULT, fault, spec), SEND(QP_RC, SEND, .copies = 1), command,
             WAIT);
    }
    for (int spec = 0; spec < NUM_LIES; spec++) {
        SEED(STEP(LIE, lie, spec), STEP(POLL, poll, 0, .arm = QHCA_ARM_ANY),
             SEND(QP_RC, SEND, .copies = 1), command, MIGRATE, WAIT, POLL);
    }
    for (int action = 0; action < 6; action++) {
        SEED(STEP(HOST, host, action), SEND(QP_RC, READ), STEP(HOST, host, 1));
    }
}

static void seed_frames(const FuzzTarget *target)
{
    Step stall = STEP(LINK, link, 4);

    for (int content = 0; content <= FRAME_SERVICE_TAG; content++) {
        SEED(FRAME(SEND, RAW_KERNEL, content, .flags = 3));
        SEED(FRAME(ARRIVE, 0, content, content));
    }
    for (int to = FRAME_TO_SELF; to <= (FRAME_TO_SELF | FRAME_TO_GROUP);
         to += FRAME_TO_SELF) {
        SEED(FRAME(SEND, RAW_USER, FRAME_IPV6 | to));
    }
    for (int content = 0; content <= (FRAME_IPV6 | FRAME_TCP); content++) {
        SEED(FRAME(SEGMENT, RAW_KERNEL, content, .buffer.length = BYTES_2500,
                   .sges = 2));
    }
    SEED(FRAME(SEND, RAW_KERNEL, .buffer.key = KEY_PHYSICAL));
    SEED(FRAME(POST_BUFFERS, RAW_USER), FRAME(ARRIVE, .port = 1));
    SEED(FRAME(SEND, RAW_USER, .sges = 140));
    SEED(FRAME(NOP, RAW_OTHER));
    SEED(FRAME(SEND, RAW_USER, .copies = 200),
         STEP(DOORBELL, doorbell, 1, RAW_USER));
    SEED(stall, STEP(LINK, link, 3),
         FRAME(SEGMENT, RAW_KERNEL, FRAME_TCP, .buffer.length = BYTES_2500,
               .copies = 1),
         MIGRATE, STEP(LINK, link, 3));
}

static void seed_migration(const FuzzTarget *target)
{
    SEED(MIGRATE, SEND(QP_RC, SEND));
    SEED(LOSE_FRAME(1),
         SEND(QP_RC, WRITE, .local.length = BYTES_2500, .copies = 1),
         SEND(QP_RC, BIND_MW, .flags = QHCA_WQE_FENCE,
              .remote = { KEY_FREE_WINDOW, 1 }),
         MIGRATE, on_peer(MIGRATE), WAIT);
}

void steps_make_seeds(const FuzzTarget *target)
{
    seed_work(target);
    seed_keys(target);
    seed_wire(target);
    seed_congestion(target);
    seed_rare_headers(target);
    seed_frames(target);
    seed_migration(target);
    target->face->make_seeds(target);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The starting corpus: work of each kind, and no attack on a protection. */
#include "native.h"

#define NEWEST 255
#define NUM_LINK_ACTIONS 7
#define NUM_FAULT_KINDS 17
#define NUM_ADDRESSES_BEYOND_RAM 7

#define STEP(KIND, name, ...) ((Step){ STEP_##KIND, .name = { __VA_ARGS__ } })
#define SEND(qp, OPCODE, ...) \
    STEP(SEND, send, qp, QHCA_WQE_##OPCODE - 1, ##__VA_ARGS__)
#define PACKET(qp, operation, ...) \
    STEP(PACKET, packet, qp,       \
         ((operation)-ROCE_SEND_ONLY) & ROCE_OPERATION_MASK, ##__VA_ARGS__)
#define COMMAND(NAME, ...) \
    STEP(COMMAND, command, command_choice(QHCA_CMD_##NAME), ##__VA_ARGS__)
#define WAIT STEP(WAIT, wait, 0, 8)
#define POLL STEP(POLL, poll, 0)
#define LOSE_FRAME(n) STEP(LINK, link, 0, n)
#define SEED(...)                        \
    add(target, (Step[]){ __VA_ARGS__ }, \
        sizeof((Step[]){ __VA_ARGS__ }) / sizeof(Step))

/* Choices of choose_length(). */
enum {
    BYTES_8 = 3,
    BYTES_256 = 5,
    BYTES_2500 = 10,
    BYTES_WHOLE_REGION = 13, /* enough for several middle packets */
};

static uint8_t command_choice(unsigned opcode)
{
    uint8_t choice = 0;

    while (command_of_choice(choice) != opcode) {
        choice++;
    }
    return choice;
}

static Step on_peer(Step step)
{
    step.card = 1;
    return step;
}

/* A target gets the seeds that it can run whole. */
static void add(const FuzzTarget *target, const Step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!(target->step_kinds & 1U << steps[i].kind)) {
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
    for (int content = 0; content < 4; content++) {
        SEED(on_peer(STEP(ETHERNET, ethernet, 1)),
             STEP(ETHERNET, ethernet, 0, content, .flags = 2 * content));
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

static void seed_commands(const FuzzTarget *target)
{
    for (size_t choice = 0; choice < NUM_COMMAND_CHOICES; choice++) {
        SEED(STEP(COMMAND, command, choice));
    }
    for (int type = 0; type < 6; type++) {
        SEED(COMMAND(CREATE_QP, 0, { type }),
             COMMAND(MODIFY_QP, NEWEST, { QHCA_QPS_INIT }),
             COMMAND(MODIFY_QP, NEWEST, { QHCA_QPS_RTR, 0, 0, 8 }),
             COMMAND(MODIFY_QP, NEWEST, { QHCA_QPS_RTS }), SEND(NEWEST, WRITE),
             COMMAND(DESTROY_QP, NEWEST));
    }
    for (int kind = 0; kind < 5; kind++) {
        SEED(COMMAND(CREATE_MR, 0, { kind }),
             SEND(QP_RC, SEND, .local.key = NEWEST),
             COMMAND(DESTROY_MR, NEWEST));
    }
    SEED(COMMAND(MODIFY_QP, QP_RC, { QHCA_QPS_SQD, 2 }), SEND(QP_RC, SEND),
         COMMAND(MODIFY_QP, QP_RC, { 8 + QHCA_QPS_RTS }));
    SEED(COMMAND(ARM_SRQ, 0), SEND(QP_LOOPBACK, SEND));
    SEED(COMMAND(SET_GID, GID_MACSEC), SEND(QP_MACSEC, SEND));
    SEED(COMMAND(SET_SA, 0, { 0, 0, 1 }), COMMAND(SET_SECY, 0, { 0, 0, 1 }),
         SEND(QP_MACSEC, SEND));
    SEED(COMMAND(STOP_ETH, 0), COMMAND(START_ETH, 0),
         STEP(ETHERNET, ethernet, 0));
    SEED(STEP(RESET, reset, 2), COMMAND(ENABLE, 0), COMMAND(ALLOC_UAR, 0));
    SEED(STEP(RESET, reset, 0), STEP(ACCESS, access, 0, 0, 0, 1));
}

static void seed_variants(const FuzzTarget *target)
{
    Step long_list = COMMAND(CREATE_MR, 0, .variant = VARIANT_LONG_LIST);
    Step moderate = STEP(COMMAND, command, .variant = VARIANT_MODERATE_CQ);
    Step arm = STEP(POLL, poll, 0, QHCA_ARM_ANY);

    SEED(moderate, SEND(QP_RC, SEND));
    SEED(moderate, arm, SEND(QP_RC, WRITE), WAIT, arm,
         SEND(QP_RC, WRITE, .copies = 3), POLL);
    SEED(COMMAND(CREATE_CQ, 1, { [3] = 5 }, .variant = VARIANT_IGNORE_OVERRUN),
         COMMAND(CREATE_QP, PD_USER, { 0, NEWEST, 0, 3 }),
         COMMAND(MODIFY_QP, NEWEST, { QHCA_QPS_ERR }),
         SEND(NEWEST, SEND, .copies = 7));
    SEED(
        COMMAND(CREATE_MR, 0, { 0, PD_KERNEL }, .variant = VARIANT_GLOBAL_RKEY),
        on_peer(SEND(QP_KERNEL, WRITE, .remote.key = NEWEST)));
    long_list.hurry = 1;
    SEED(long_list, COMMAND(QUERY_PORT, 0),
         STEP(ACCESS, access, 1,
              (QHCA_REG_CMDQ_ARM - QHCA_REG_CMDQ_ADDR_LO) / 4));
    SEED(long_list, STEP(RESET, reset, 0));
}

static void seed_host(const FuzzTarget *target)
{
    for (int spec = 0; spec < NUM_FAULT_KINDS; spec++) {
        SEED(STEP(FAULT, fault, spec), SEND(QP_RC, SEND, .copies = 1),
             COMMAND(QUERY_PORT, 0), WAIT);
    }
    for (int action = 0; action < 6; action++) {
        SEED(STEP(HOST, host, action), SEND(QP_RC, READ), STEP(HOST, host, 1));
    }
}

void steps_make_seeds(const FuzzTarget *target)
{
    seed_work(target);
    seed_keys(target);
    seed_wire(target);
    seed_congestion(target);
    seed_rare_headers(target);
    seed_commands(target);
    seed_variants(target);
    seed_host(target);
}

void steps_make_device_seeds(const FuzzTarget *target)
{
    for (int address = 1; address <= NUM_ADDRESSES_BEYOND_RAM; address++) {
        SEED(SEND(QP_KERNEL, READ, .local = { KEY_PHYSICAL, 0, address }),
             on_peer(SEND(QP_GSI, SEND, .local = { KEY_PHYSICAL, 0, address })),
             STEP(ETHERNET, ethernet, 1, .address = address),
             on_peer(STEP(ETHERNET, ethernet, 0)),
             COMMAND(CREATE_MR, 0, { [4] = address }),
             SEND(QP_RC, READ, .local.key = NEWEST));
        SEED(COMMAND(RESIZE_CQ, 0, { [4] = address }), SEND(QP_RC, SEND),
             COMMAND(CREATE_QP, PD_KERNEL, { 0, 1, [4] = address }),
             COMMAND(MODIFY_QP, NEWEST, { QHCA_QPS_ERR }), SEND(NEWEST, SEND),
             COMMAND(STOP_ETH, 0), COMMAND(START_ETH, 0, { address, address }),
             STEP(ETHERNET, ethernet, 0));
    }
    SEED(SEND(QP_MACSEC, WRITE), PACKET(QP_RC, ROCE_WRITE_ONLY), POLL);
    seed_host(target);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The seeds for the native face's own steps. */
#include "../seeds.h"
#include "native.h"

#define NUM_ADDRESSES_BEYOND_RAM 7

#define COMMAND(NAME, ...) \
    STEP(COMMAND, command, command_choice(QHCA_CMD_##NAME), ##__VA_ARGS__)

static uint8_t command_choice(unsigned opcode)
{
    uint8_t choice = 0;

    while (command_of_choice(choice) != opcode) {
        choice++;
    }
    return choice;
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
    SEED(COMMAND(MODIFY_QP, QP_RC,
                 { 8 + QHCA_QPS_RTS, 1, [4] = QHCA_ACCESS_REMOTE_READ }),
         on_peer(SEND(QP_RC, WRITE)));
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

static void seed_raw_commands(const FuzzTarget *target)
{
#define RAW(NAME, ...) STEP(COMMAND, command, 0, __VA_ARGS__, .raw = RAW_##NAME)
    SEED(RAW(CREATE_QP, PD_USER), RAW(MODIFY_QP, NEWEST, { QHCA_QPS_INIT }),
         RAW(MODIFY_QP, NEWEST, { QHCA_QPS_RTR }), FRAME(POST_BUFFERS, NEWEST),
         RAW(CREATE_FLOW, NEWEST - RAW_USER, { 1 }), FRAME(ARRIVE, .port = 1),
         RAW(DESTROY_FLOW, NEWEST), RAW(DESTROY_QP, NEWEST));
    SEED(RAW(CREATE_RQ_TABLE, 0), RAW(CREATE_FLOW, NEWEST),
         FRAME(ARRIVE, 0, FRAME_TCP), RAW(DESTROY_FLOW, NEWEST),
         RAW(DESTROY_RQ_TABLE, NEWEST));
    SEED(RAW(MODIFY_QP, RAW_USER, { QHCA_QPS_ERR }), FRAME(SEND, RAW_USER));
#undef RAW
}

void native_make_seeds(const FuzzTarget *target)
{
    for (int content = 0; content < 4; content++) {
        SEED(on_peer(STEP(ETHERNET, ethernet, 1)),
             STEP(ETHERNET, ethernet, 0, content, .flags = 2 * content));
    }
    seed_commands(target);
    seed_variants(target);
    seed_raw_commands(target);
    seed_host(target, COMMAND(QUERY_PORT, 0));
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
    seed_host(target, COMMAND(QUERY_PORT, 0));
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The seeds for the mlx5 face's own steps. */
#include "../seeds.h"
#include "side.h"

#define COMMAND(NAME, ...)                                            \
    STEP(MAILBOX, mailbox, mlx_command_choice(MLX5_CMD_OP_##NAME, 0), \
         ##__VA_ARGS__)
#define UMR(FORM, ...) STEP(UMR, umr, UMR_##FORM, ##__VA_ARGS__)
#define RECEIVE(qp, ...) STEP(RECEIVE, receive, qp, ##__VA_ARGS__)

#define NUM_KINDS_OF_KEY 7
#define NUM_TYPES_OF_QP 7
#define NUM_REGISTERS 12
#define PORT_COUNTERS 4 /* among those */
#define AT_END 1        /* a choice of Span.place */
#define WRITTEN_BY_PEER(key) on_peer(SEND(QP_RC, WRITE, .remote = { key }))

static void seed_umr(const FuzzTarget *target)
{
    SEED(UMR(REGISTER), SEND(QP_RC, READ, .local.key = KEY_CACHED));
    SEED(UMR(REVOKE), UMR(REGISTER, .key.key = NUM_MLX_KEYS - KEY_CACHED),
         SEND(QP_RC, SEND));
    SEED(UMR(REVOKE, .key.key = KEY_READ_ONLY), WRITTEN_BY_PEER(KEY_WINDOW_1));
    SEED(UMR(RIGHTS, .access = QHCA_ACCESS_REMOTE_READ),
         WRITTEN_BY_PEER(KEY_MAIN));
    SEED(UMR(PAGES), SEND(QP_RC, READ, .local = { KEY_ON_DEMAND, 0, AT_END }));
    SEED(UMR(PAGES, .entry.tag = QHCA_PAGE_WRITABLE),
         SEND(QP_RC, WRITE, .local.key = KEY_ON_DEMAND));
    SEED(UMR(LIST, .count = 2),
         SEND(QP_KERNEL, SEND, .local.key = KEY_FREE_LIST));
    SEED(UMR(SLOT), SEND(QP_RC, SEND, .local = { KEY_IMPLICIT, 0, AT_END }));
    SEED(SEND(QP_RC, READ, .remote = { KEY_IMPLICIT, 0, AT_END }),
         on_peer(POLL));
    SEED(SEND(QP_RC, WRITE, .local = { KEY_IMPLICIT, .length = BYTES_2500 }),
         POLL);
    SEED(SEND(QP_KERNEL, WRITE,
              .local = { KEY_LIST, .length = BYTES_WHOLE_REGION },
              .remote.key = KEY_LIST));
    SEED(SEND(QP_KERNEL, LOCAL_INV, .remote.key = KEY_FAST),
         SEND(QP_KERNEL, REG_MR, .remote = { KEY_FAST, 1 }),
         on_peer(SEND(QP_KERNEL, READ, .remote = { KEY_FAST, 1 })));
    SEED(SEND(QP_KERNEL, SEND_INV, .remote.key = KEY_FAST));
    SEED(RECEIVE(QP_LOOPBACK, .copies = 3),
         SEND(QP_LOOPBACK, SEND, .copies = 1));
    SEED(RECEIVE(QP_ERROR), WAIT);
    SEED(UMR(LIST, .count = 3), UMR(SLOT), MIGRATE);
    SEED(SEND(QP_RC, READ, .local = { KEY_ON_DEMAND, 0, AT_END }), MIGRATE,
         POLL);
}

static void seed_objects(const FuzzTarget *target)
{
    for (int type = 0; type < NUM_TYPES_OF_QP; type++) {
        SEED(COMMAND(CREATE_QP, type == 6 ? PD_KERNEL : PD_USER,
                     .choice = { type }),
             COMMAND(RST2INIT_QP, NEWEST),
             COMMAND(INIT2RTR_QP, NEWEST, .choice[3] = 8),
             COMMAND(RTR2RTS_QP, NEWEST), SEND(NEWEST, WRITE),
             COMMAND(DESTROY_QP, NEWEST));
    }
    for (int kind = 0; kind < NUM_KINDS_OF_KEY; kind++) {
        SEED(COMMAND(CREATE_MKEY, PD_USER, .choice = { kind }),
             SEND(QP_RC, SEND, .local.key = NEWEST),
             COMMAND(DESTROY_MKEY, NEWEST));
    }
    SEED(COMMAND(RTS2RTS_QP, QP_RC, .choice = { QHCA_ACCESS_REMOTE_READ }),
         WRITTEN_BY_PEER(KEY_MAIN));
    SEED(COMMAND(2RST_QP, QP_UD), COMMAND(RST2INIT_QP, QP_UD),
         COMMAND(INIT2RTR_QP, QP_UD), COMMAND(RTR2RTS_QP, QP_UD),
         SEND(QP_UD, SEND));
    SEED(FRAME(SEND), COMMAND(INIT2RTR_QP, QP_INIT, .choice[3] = 16));
    SEED(COMMAND(MODIFY_RMP, 0), SEND(QP_LOOPBACK, SEND));
    SEED(SEND(QP_RC, SEND), COMMAND(MODIFY_CQ, 0), SEND(QP_RC, SEND));
    SEED(COMMAND(CREATE_CQ, PD_USER, .choice = { 7, 1, 1 }),
         COMMAND(CREATE_QP, PD_USER, .choice = { 14, NEWEST }),
         COMMAND(2ERR_QP, NEWEST), SEND(NEWEST, SEND, .copies = 3));
    SEED(COMMAND(ALLOC_PD, 0), COMMAND(DEALLOC_PD, NEWEST));
    SEED(COMMAND(ALLOC_MEMIC, 0), COMMAND(DEALLOC_MEMIC, .choice[1] = 1));
    SEED(COMMAND(DESTROY_EQ, 1), COMMAND(CREATE_EQ, .choice = { 3 }));
}

static void seed_ethernet(const FuzzTarget *target)
{
    SEED(COMMAND(CREATE_TIS, 0),
         COMMAND(CREATE_SQ, PD_USER, .choice[2] = NEWEST),
         COMMAND(MODIFY_SQ, NEWEST, .choice = { 1 }), FRAME(SEND, NEWEST),
         COMMAND(DESTROY_SQ, NEWEST), COMMAND(DESTROY_TIS, NEWEST));
    SEED(COMMAND(CREATE_RQ, PD_USER),
         COMMAND(MODIFY_RQ, NEWEST, .choice = { 1 }),
         FRAME(POST_BUFFERS, NEWEST), COMMAND(CREATE_TIR, .choice[1] = NEWEST),
         COMMAND(SET_FLOW_TABLE_ENTRY, 0, .choice[2] = NEWEST), FRAME(ARRIVE));
    SEED(COMMAND(CREATE_RQT, 0),
         COMMAND(CREATE_TIR, .choice = { 0, NEWEST, 1 }),
         COMMAND(DESTROY_TIR, NEWEST), COMMAND(DESTROY_RQT, NEWEST));
    SEED(COMMAND(CREATE_RQ, PD_KERNEL), COMMAND(DESTROY_RQ, NEWEST));
    for (int list = 1; list < 4; list++) {
        SEED(COMMAND(SET_FLOW_TABLE_ENTRY, 0, .choice[1] = 2 * list),
             FRAME(ARRIVE));
    }
    SEED(COMMAND(ALLOC_FLOW_COUNTER, 0), COMMAND(DEALLOC_FLOW_COUNTER, NEWEST));
    SEED(COMMAND(CREATE_FLOW_TABLE, 0), COMMAND(CREATE_FLOW_GROUP, NEWEST),
         COMMAND(SET_FLOW_TABLE_ENTRY, NEWEST, .choice = { GROUP_ENTRIES, 1 }),
         COMMAND(SET_FLOW_TABLE_ROOT, NEWEST), FRAME(ARRIVE),
         COMMAND(DELETE_FLOW_TABLE_ENTRY, NEWEST, .choice = { GROUP_ENTRIES }),
         COMMAND(DESTROY_FLOW_GROUP, NEWEST, .choice = { 1 }),
         COMMAND(DESTROY_FLOW_TABLE, NEWEST));
    SEED(COMMAND(MODIFY_SQ, RAW_USER, .choice = { 2 }), FRAME(SEND, RAW_USER),
         COMMAND(MODIFY_SQ, RAW_USER, .choice = { 3 }));
}

#define MACSEC(ACTION, ...) STEP(MACSEC, macsec, MACSEC_##ACTION, ##__VA_ARGS__)
#define MACSEC_COMMAND(NAME, ...) \
    STEP(MACSEC_MAILBOX, macsec_mailbox, MACSEC_##NAME, ##__VA_ARGS__)
#define WITH_MACSEC(...) SEED(MACSEC(SET_UP), __VA_ARGS__)

static void seed_macsec(const FuzzTarget *target)
{
    for (int xpn = 0; xpn < 2; xpn++) {
        SEED(MACSEC(SET_UP, .choice = xpn), SEND(QP_MACSEC, WRITE),
             MACSEC(SEND), MACSEC(ARM_SA, .choice = xpn));
    }
    WITH_MACSEC(MACSEC(READ_SA), MACSEC(SEND, .choice = 3));
    WITH_MACSEC(PACKET(QP_MACSEC, ROCE_WRITE_ONLY));
    WITH_MACSEC(SEND(QP_MACSEC, READ), MIGRATE, MACSEC(SEND));
    for (int command = 0; command < NUM_MACSEC_COMMANDS; command++) {
        WITH_MACSEC(STEP(MACSEC_MAILBOX, macsec_mailbox, command),
                    SEND(QP_MACSEC, WRITE), MACSEC(SEND));
    }
    WITH_MACSEC(MACSEC_COMMAND(CREATE_KEY, .choice[1] = 1),
                MACSEC_COMMAND(CREATE_SA, .choice[1] = NUM_SAS),
                MACSEC_COMMAND(SET_SA_ENTRY, .choice[1] = NUM_SAS),
                MACSEC(SEND), MACSEC_COMMAND(DESTROY_OBJECT, 0),
                MACSEC_COMMAND(DESTROY_OBJECT, .choice[1] = 1));
    WITH_MACSEC(MACSEC_COMMAND(DESTROY_OBJECT, .choice = { SA_SENDING_XPN }),
                MACSEC_COMMAND(CREATE_SA, .choice = { SA_SENDING_XPN,
                                                      SA_SENDING_XPN, 3 }));
}

/* What Linux asks at its probe, and for `ethtool -S`. */
static void seed_queries(const FuzzTarget *target)
{
    static const uint8_t caps[] = { MLX5_CAP_ETHERNET_OFFLOADS,
                                    MLX5_CAP_ODP,
                                    MLX5_CAP_ATOMIC,
                                    MLX5_CAP_ROCE,
                                    MLX5_CAP_FLOW_TABLE,
                                    MLX5_CAP_DEV_MEM };
    static const uint8_t counters[] = { MLX5_RFC_2863_COUNTERS_GROUP,
                                        MLX5_RFC_2819_COUNTERS_GROUP,
                                        MLX5_PER_PRIORITY_COUNTERS_GROUP,
                                        MLX5_PHYSICAL_LAYER_COUNTERS_GROUP,
                                        MLX5_INFINIBAND_PORT_COUNTERS_GROUP };

    for (size_t i = 0; i < G_N_ELEMENTS(caps); i++) {
        SEED(COMMAND(QUERY_HCA_CAP, .choice = { caps[i] }));
    }
    for (int reg = 1; reg < NUM_REGISTERS; reg++) {
        SEED(COMMAND(ACCESS_REG, .choice = { reg }));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        SEED(COMMAND(ACCESS_REG, .choice = { PORT_COUNTERS, 0, counters[i] }));
    }
    /* The health counter. */
    SEED(STEP(ACCESS, access, 3, 4, .read = 1));
}

static void seed_card(const FuzzTarget *target)
{
    for (int choice = 0; choice < NUM_MAILBOX_CHOICES; choice++) {
        SEED(STEP(MAILBOX, mailbox, choice));
    }
    SEED(COMMAND(CREATE_MKEY, PD_USER, .chain = CHAIN_LONG_INPUT));
    SEED(COMMAND(MODIFY_NIC_VPORT_CONTEXT,
                 .choice = { MLX5_NVPRT_LIST_TYPE_MC }),
         COMMAND(QUERY_NIC_VPORT_CONTEXT,
                 .choice = { MLX5_NVPRT_LIST_TYPE_MC }));
    SEED(COMMAND(NOP, .slot = 33), COMMAND(QUERY_ISSI, 0));
    SEED(COMMAND(TEARDOWN_HCA, 0), COMMAND(DISABLE_HCA, 0),
         COMMAND(ENABLE_HCA, 0), COMMAND(INIT_HCA, 0));
    SEED(STEP(RESET, reset, 2), COMMAND(ENABLE_HCA, 0), COMMAND(INIT_HCA, 0),
         COMMAND(TEARDOWN_HCA, 0));
    SEED(STEP(RESET, reset, 0), STEP(ACCESS, access, 0, 0, 0, 1));
}

void mlx_make_seeds(const FuzzTarget *target)
{
    seed_umr(target);
    seed_objects(target);
    seed_ethernet(target);
    seed_macsec(target);
    seed_queries(target);
    seed_card(target);
    seed_host(target, COMMAND(NOP, 0));
}

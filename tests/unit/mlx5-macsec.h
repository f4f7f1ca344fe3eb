/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec on an mlx5 card, in the tables that Linux makes for it. */
#ifndef QHCA_TEST_MLX5_MACSEC_H
#define QHCA_TEST_MLX5_MACSEC_H

#include "face/mlx5/layout/macsec.h"
#include "mlx5-nic.h"
#include "wire.h"

/* In a WQE for the one interface, and in the CQE of a verified frame. */
#define SEC_SENT_MARK (MLX5_ETH_WQE_FT_META_MACSEC | 1 << 2)
#define SEC_RECEIVED_MARK (1U << 30 | 1)
#define SEC_WINDOW 32

/* Each has groups of SEC_GROUP_ENTRIES from 0, and one for all else after. */
typedef enum SecTable {
    SEC_TX_CHECK,
    SEC_TX_CRYPTO,
    SEC_RDMA_TX,
    SEC_RDMA_CHECK,
    SEC_RDMA_RX,
    SEC_RX_ROCE,
    SEC_RX_CHECK,
    SEC_RX_CRYPTO,
    SEC_NUM_TABLES,
} SecTable;

#define SEC_GROUP_ENTRIES 8

typedef enum SecCounter {
    SEC_SENT,
    SEC_NOT_SENT,
    SEC_RECEIVED,
    SEC_NOT_RECEIVED,
    SEC_NUM_COUNTERS,
} SecCounter;

typedef struct Sec {
    Nic *nic;
    uint32_t tables[SEC_NUM_TABLES];
    uint32_t counters[SEC_NUM_COUNTERS];
    uint32_t mark_sent; /* these two are modify-header contexts */
    uint32_t mark_received;
    uint32_t remove_sectag;
} Sec;

typedef struct SecSa {
    Association values;
    bool transmits;
    uint32_t key;
    uint32_t number;
    uint32_t sectag; /* if it transmits, a reformat context */
} SecSa;

/* Makes the tables. What is not RoCE goes on to the table @rest. */
void sec_open(Sec *sec, Nic *nic, uint32_t rest);
/* Makes the SA, but no entry for it. */
SecSa sec_sa_new(const Sec *sec, Association values, bool transmits);
/* Adds the entries that lead an SA's frames to it, or deletes them. */
void sec_use(const Sec *sec, const SecSa *sa, bool used);
/* The same for the RoCE of an IPv4 or an IPv6 address, one of each. */
void sec_protect(const Sec *sec, const uint8_t gid[16], bool protect);
uint64_t sec_frames(const Sec *sec, SecCounter counter);

MlxCmd *sec_object_cmd(Drv *drv, unsigned opcode, unsigned type,
                       uint32_t number);
#define SEC_OBJECT_CMD(drv, VERB, TYPE, number)              \
    sec_object_cmd(drv, MLX5_CMD_OP_##VERB##_GENERAL_OBJECT, \
                   MLX5_GENERAL_OBJECT_TYPES_##TYPE, number)
/* Where a key or an SA is in its command, and an SA in the answer. */
#define SEC_OBJECT(bytes) MLX5_AT(create_macsec_obj_in, bytes, macsec_object)
#define SEC_ASO(bytes) \
    MLX5_AT(macsec_offload_obj, SEC_OBJECT(bytes), macsec_aso)
MlxCmd *sec_key_cmd(Drv *drv, const Association *values);
MlxCmd *sec_sa_cmd(const Sec *sec, const SecSa *sa);

/* Without @values, one that removes the SecTAG. */
MlxCmd *sec_reformat_cmd(Drv *drv, const Association *values);
#define SEC_REFORMAT(cmd)                                \
    MLX5_AT(alloc_packet_reformat_context_in, (cmd)->in, \
            packet_reformat_context)
MlxCmd *sec_assignment_cmd(Drv *drv, unsigned field, uint32_t value);
#define SEC_ACTION(cmd) \
    MLX5_AT(alloc_modify_header_context_in, (cmd)->in, actions)
/* Has the entry carry out that modify-header context too. */
void sec_assign(MlxCmd *entry, uint32_t context);

/* Gives the command, which names a table, that table's type. */
MlxCmd *sec_typed(MlxCmd *cmd, SecTable table);
MlxCmd *sec_delete_cmd(const Sec *sec, SecTable table, uint32_t index);
/* An entry that leads on to the next table of MACsec, and does nothing else. */
MlxCmd *sec_entry_cmd(const Sec *sec, SecTable table, uint32_t index);
/* For a receive SA, @with_sci chooses among its two entries. */
MlxCmd *sec_sa_entry_cmd(const Sec *sec, const SecSa *sa, bool with_sci);
/* @table is SEC_RDMA_TX or SEC_RDMA_RX. */
MlxCmd *sec_address_cmd(const Sec *sec, SecTable table, const uint8_t gid[16]);

/* Reads an SA to @sge, and then @arms its event or not. */
MlxWqe sec_aso_wqe(uint32_t sa, struct qhca_sge sge, bool arms);
#define SEC_ASO_SEGMENT(wqe) ((wqe).bytes + MLX5_BYTES(wqe_ctrl_seg))
/* A SEND of the MACsec interface, with the whole frame inline. */
MlxWqe sec_send_wqe(const void *frame, size_t length);

#endif

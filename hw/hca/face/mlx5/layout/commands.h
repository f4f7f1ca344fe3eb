/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue, and the opcodes and statuses of commands. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_COMMANDS_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_COMMANDS_H

#include "face/mlx5/layout/field.h"

/* X(NAME, opcode). The card carries out only some; the rest it refuses by name.
 */
#define MLX5_COMMANDS(X)                      \
    X(QUERY_HCA_CAP, 0x100)                   \
    X(QUERY_ADAPTER, 0x101)                   \
    X(INIT_HCA, 0x102)                        \
    X(TEARDOWN_HCA, 0x103)                    \
    X(ENABLE_HCA, 0x104)                      \
    X(DISABLE_HCA, 0x105)                     \
    X(QUERY_PAGES, 0x107)                     \
    X(MANAGE_PAGES, 0x108)                    \
    X(SET_HCA_CAP, 0x109)                     \
    X(QUERY_ISSI, 0x10a)                      \
    X(SET_ISSI, 0x10b)                        \
    X(SET_DRIVER_VERSION, 0x10d)              \
    X(CREATE_MKEY, 0x200)                     \
    X(QUERY_MKEY, 0x201)                      \
    X(DESTROY_MKEY, 0x202)                    \
    X(QUERY_SPECIAL_CONTEXTS, 0x203)          \
    X(PAGE_FAULT_RESUME, 0x204)               \
    X(ALLOC_MEMIC, 0x205)                     \
    X(DEALLOC_MEMIC, 0x206)                   \
    X(CREATE_EQ, 0x301)                       \
    X(DESTROY_EQ, 0x302)                      \
    X(QUERY_EQ, 0x303)                        \
    X(GEN_EQE, 0x304)                         \
    X(CREATE_CQ, 0x400)                       \
    X(DESTROY_CQ, 0x401)                      \
    X(QUERY_CQ, 0x402)                        \
    X(MODIFY_CQ, 0x403)                       \
    X(CREATE_QP, 0x500)                       \
    X(DESTROY_QP, 0x501)                      \
    X(RST2INIT_QP, 0x502)                     \
    X(INIT2RTR_QP, 0x503)                     \
    X(RTR2RTS_QP, 0x504)                      \
    X(RTS2RTS_QP, 0x505)                      \
    X(SQERR2RTS_QP, 0x506)                    \
    X(2ERR_QP, 0x507)                         \
    X(2RST_QP, 0x50a)                         \
    X(QUERY_QP, 0x50b)                        \
    X(SQD_RTS_QP, 0x50c)                      \
    X(INIT2INIT_QP, 0x50e)                    \
    X(CREATE_PSV, 0x600)                      \
    X(DESTROY_PSV, 0x601)                     \
    X(CREATE_SRQ, 0x700)                      \
    X(DESTROY_SRQ, 0x701)                     \
    X(QUERY_SRQ, 0x702)                       \
    X(ARM_RQ, 0x703)                          \
    X(CREATE_XRC_SRQ, 0x705)                  \
    X(DESTROY_XRC_SRQ, 0x706)                 \
    X(QUERY_XRC_SRQ, 0x707)                   \
    X(ARM_XRC_SRQ, 0x708)                     \
    X(CREATE_DCT, 0x710)                      \
    X(DESTROY_DCT, 0x711)                     \
    X(DRAIN_DCT, 0x712)                       \
    X(QUERY_DCT, 0x713)                       \
    X(CREATE_XRQ, 0x717)                      \
    X(DESTROY_XRQ, 0x718)                     \
    X(QUERY_XRQ, 0x719)                       \
    X(ARM_XRQ, 0x71a)                         \
    X(QUERY_VPORT_STATE, 0x750)               \
    X(MODIFY_VPORT_STATE, 0x751)              \
    X(QUERY_NIC_VPORT_CONTEXT, 0x754)         \
    X(MODIFY_NIC_VPORT_CONTEXT, 0x755)        \
    X(QUERY_ROCE_ADDRESS, 0x760)              \
    X(SET_ROCE_ADDRESS, 0x761)                \
    X(QUERY_HCA_VPORT_CONTEXT, 0x762)         \
    X(MODIFY_HCA_VPORT_CONTEXT, 0x763)        \
    X(QUERY_HCA_VPORT_GID, 0x764)             \
    X(QUERY_HCA_VPORT_PKEY, 0x765)            \
    X(QUERY_VNIC_ENV, 0x76f)                  \
    X(QUERY_VPORT_COUNTER, 0x770)             \
    X(ALLOC_Q_COUNTER, 0x771)                 \
    X(DEALLOC_Q_COUNTER, 0x772)               \
    X(QUERY_Q_COUNTER, 0x773)                 \
    X(ALLOC_PD, 0x800)                        \
    X(DEALLOC_PD, 0x801)                      \
    X(ALLOC_UAR, 0x802)                       \
    X(DEALLOC_UAR, 0x803)                     \
    X(ACCESS_REG, 0x805)                      \
    X(ATTACH_TO_MCG, 0x806)                   \
    X(DETACH_FROM_MCG, 0x807)                 \
    X(MAD_IFC, 0x50d)                         \
    X(NOP, 0x80d)                             \
    X(ALLOC_XRCD, 0x80e)                      \
    X(DEALLOC_XRCD, 0x80f)                    \
    X(ALLOC_TRANSPORT_DOMAIN, 0x816)          \
    X(DEALLOC_TRANSPORT_DOMAIN, 0x817)        \
    X(QUERY_CONG_STATUS, 0x822)               \
    X(MODIFY_CONG_STATUS, 0x823)              \
    X(QUERY_CONG_PARAMS, 0x824)               \
    X(MODIFY_CONG_PARAMS, 0x825)              \
    X(QUERY_CONG_STATISTICS, 0x826)           \
    X(ADD_VXLAN_UDP_DPORT, 0x827)             \
    X(DELETE_VXLAN_UDP_DPORT, 0x828)          \
    X(SET_L2_TABLE_ENTRY, 0x829)              \
    X(QUERY_L2_TABLE_ENTRY, 0x82a)            \
    X(DELETE_L2_TABLE_ENTRY, 0x82b)           \
    X(CREATE_TIR, 0x900)                      \
    X(MODIFY_TIR, 0x901)                      \
    X(DESTROY_TIR, 0x902)                     \
    X(QUERY_TIR, 0x903)                       \
    X(CREATE_SQ, 0x904)                       \
    X(MODIFY_SQ, 0x905)                       \
    X(DESTROY_SQ, 0x906)                      \
    X(QUERY_SQ, 0x907)                        \
    X(CREATE_RQ, 0x908)                       \
    X(MODIFY_RQ, 0x909)                       \
    X(DESTROY_RQ, 0x90a)                      \
    X(QUERY_RQ, 0x90b)                        \
    X(CREATE_RMP, 0x90c)                      \
    X(MODIFY_RMP, 0x90d)                      \
    X(DESTROY_RMP, 0x90e)                     \
    X(QUERY_RMP, 0x90f)                       \
    X(CREATE_TIS, 0x912)                      \
    X(MODIFY_TIS, 0x913)                      \
    X(DESTROY_TIS, 0x914)                     \
    X(QUERY_TIS, 0x915)                       \
    X(CREATE_RQT, 0x916)                      \
    X(MODIFY_RQT, 0x917)                      \
    X(DESTROY_RQT, 0x918)                     \
    X(QUERY_RQT, 0x919)                       \
    X(SET_FLOW_TABLE_ROOT, 0x92f)             \
    X(CREATE_FLOW_TABLE, 0x930)               \
    X(DESTROY_FLOW_TABLE, 0x931)              \
    X(QUERY_FLOW_TABLE, 0x932)                \
    X(CREATE_FLOW_GROUP, 0x933)               \
    X(DESTROY_FLOW_GROUP, 0x934)              \
    X(QUERY_FLOW_GROUP, 0x935)                \
    X(SET_FLOW_TABLE_ENTRY, 0x936)            \
    X(QUERY_FLOW_TABLE_ENTRY, 0x937)          \
    X(DELETE_FLOW_TABLE_ENTRY, 0x938)         \
    X(ALLOC_FLOW_COUNTER, 0x939)              \
    X(DEALLOC_FLOW_COUNTER, 0x93a)            \
    X(QUERY_FLOW_COUNTER, 0x93b)              \
    X(MODIFY_FLOW_TABLE, 0x93c)               \
    X(ALLOC_PACKET_REFORMAT_CONTEXT, 0x93d)   \
    X(DEALLOC_PACKET_REFORMAT_CONTEXT, 0x93e) \
    X(QUERY_PACKET_REFORMAT_CONTEXT, 0x93f)   \
    X(ALLOC_MODIFY_HEADER_CONTEXT, 0x940)     \
    X(DEALLOC_MODIFY_HEADER_CONTEXT, 0x941)   \
    X(QUERY_MODIFY_HEADER_CONTEXT, 0x942)     \
    X(CREATE_GENERAL_OBJECT, 0xa00)           \
    X(MODIFY_GENERAL_OBJECT, 0xa01)           \
    X(QUERY_GENERAL_OBJECT, 0xa02)            \
    X(DESTROY_GENERAL_OBJECT, 0xa03)          \
    X(CREATE_UCTX, 0xa04)                     \
    X(DESTROY_UCTX, 0xa06)                    \
    X(CREATE_UMEM, 0xa08)                     \
    X(DESTROY_UMEM, 0xa0a)

enum {
#define MLX5_COMMAND_ENUM(name, opcode) MLX5_CMD_OP_##name = (opcode),
    MLX5_COMMANDS(MLX5_COMMAND_ENUM)
#undef MLX5_COMMAND_ENUM
};

enum {
    MLX5_CMD_STAT_OK = 0x0,
    MLX5_CMD_STAT_INT_ERR = 0x1,
    MLX5_CMD_STAT_BAD_OP_ERR = 0x2,
    MLX5_CMD_STAT_BAD_PARAM_ERR = 0x3,
    MLX5_CMD_STAT_BAD_SYS_STATE_ERR = 0x4,
    MLX5_CMD_STAT_BAD_RES_ERR = 0x5,
    MLX5_CMD_STAT_RES_BUSY = 0x6,
    MLX5_CMD_STAT_LIM_ERR = 0x8,
    MLX5_CMD_STAT_BAD_RES_STATE_ERR = 0x9,
    MLX5_CMD_STAT_BAD_INP_LEN_ERR = 0x50,
};

/* A slot of the command queue, and a block of a longer input or output. */
MLX5_STRUCT(cmd_layout, 64);
MLX5_MEMBER(cmd_layout, type, 0, 1);
MLX5_MEMBER(cmd_layout, inlen, 4, 4);
MLX5_MEMBER(cmd_layout, in_ptr, 8, 8);
MLX5_MEMBER(cmd_layout, in, 16, 16);
MLX5_MEMBER(cmd_layout, out, 32, 16);
MLX5_MEMBER(cmd_layout, out_ptr, 48, 8);
MLX5_MEMBER(cmd_layout, outlen, 56, 4);
MLX5_MEMBER(cmd_layout, status_own, 63, 1);

MLX5_STRUCT(cmd_prot_block, 576);
MLX5_MEMBER(cmd_prot_block, data, 0, 512);
MLX5_MEMBER(cmd_prot_block, next, 560, 8);
MLX5_MEMBER(cmd_prot_block, block_num, 568, 4);

enum {
    MLX5_PCI_CMD_XPORT = 7, /* the type of a slot */
    MLX5_CMD_DATA_BLOCK_SIZE = 512,
};

/* Every command starts as NOP does. */
MLX5_LAYOUT(nop_in, 0x80);
MLX5_FIELD(nop_in, opcode, 0x0, 16);
MLX5_FIELD(nop_in, op_mod, 0x30, 16);

MLX5_LAYOUT(nop_out, 0x80);
MLX5_FIELD(nop_out, status, 0x0, 8);
MLX5_FIELD(nop_out, syndrome, 0x20, 32);

#endif

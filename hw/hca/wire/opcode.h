/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The opcodes of the base transport header, as data. */
#ifndef QHCA_HCA_WIRE_OPCODE_H
#define QHCA_HCA_WIRE_OPCODE_H

#include "core/base.h"

/* An opcode is one of these, plus an operation. */
typedef enum QhcaService {
    QHCA_SERVICE_RC = 0x00,
    QHCA_SERVICE_UC = 0x20,
    QHCA_SERVICE_UD = 0x60,
    QHCA_SERVICE_XRC = 0xa0,
} QhcaService;

#define QHCA_SERVICE_MASK 0xe0
#define QHCA_OPERATION_MASK 0x1f

typedef enum QhcaOperation {
    QHCA_OP_SEND_FIRST = 0x00,
    QHCA_OP_SEND_MIDDLE = 0x01,
    QHCA_OP_SEND_LAST = 0x02,
    QHCA_OP_SEND_LAST_IMM = 0x03,
    QHCA_OP_SEND_ONLY = 0x04,
    QHCA_OP_SEND_ONLY_IMM = 0x05,
    QHCA_OP_WRITE_FIRST = 0x06,
    QHCA_OP_WRITE_MIDDLE = 0x07,
    QHCA_OP_WRITE_LAST = 0x08,
    QHCA_OP_WRITE_LAST_IMM = 0x09,
    QHCA_OP_WRITE_ONLY = 0x0a,
    QHCA_OP_WRITE_ONLY_IMM = 0x0b,
    QHCA_OP_READ_REQUEST = 0x0c,
    QHCA_OP_READ_RESPONSE_FIRST = 0x0d,
    QHCA_OP_READ_RESPONSE_MIDDLE = 0x0e,
    QHCA_OP_READ_RESPONSE_LAST = 0x0f,
    QHCA_OP_READ_RESPONSE_ONLY = 0x10,
    QHCA_OP_ACK = 0x11,
    QHCA_OP_ATOMIC_ACK = 0x12,
    QHCA_OP_COMPARE_SWAP = 0x13,
    QHCA_OP_FETCH_ADD = 0x14,
    QHCA_OP_SEND_LAST_INV = 0x16,
    QHCA_OP_SEND_ONLY_INV = 0x17,
    QHCA_OP_FLUSH = 0x1c,
    QHCA_OP_ATOMIC_WRITE = 0x1d,
} QhcaOperation;

/* RoCEv2's congestion notification packet, which belongs to no service. */
#define QHCA_OPCODE_CNP 0x81

/* The opcode's operation; for a CNP, a number that no operation has. */
static inline unsigned qhca_operation_index(uint8_t opcode)
{
    return opcode == QHCA_OPCODE_CNP ? QHCA_OPERATION_MASK + 1 :
                                       opcode & QHCA_OPERATION_MASK;
}

typedef enum QhcaOpcodeFlag {
    /* What follows the BTH, in this order. */
    QHCA_HAS_DETH = 1 << 0,
    QHCA_HAS_XRCETH = 1 << 1,
    QHCA_HAS_FETH = 1 << 2,
    QHCA_HAS_RETH = 1 << 3,
    QHCA_HAS_ATOMICETH = 1 << 4,
    QHCA_HAS_AETH = 1 << 5,
    QHCA_HAS_ATOMICACKETH = 1 << 6,
    QHCA_HAS_IMMDT = 1 << 7,
    QHCA_HAS_IETH = 1 << 8,
    QHCA_HAS_PAYLOAD = 1 << 9,
    /* Its place in a message. */
    QHCA_IS_FIRST = 1 << 10,
    QHCA_IS_LAST = 1 << 11,
    /* What it is. */
    QHCA_IS_SEND = 1 << 12,
    QHCA_IS_WRITE = 1 << 13,
    QHCA_IS_RESPONSE = 1 << 14,
    QHCA_IS_CNP = 1 << 15,
} QhcaOpcodeFlag;

/* 0 for an opcode that does not exist. */
uint32_t qhca_opcode_flags(uint8_t opcode);
/* Without its service, as in "WRITE_FIRST"; NULL if there is none. */
const char *qhca_operation_name(uint8_t opcode);
const char *qhca_service_name(uint8_t opcode);

#endif

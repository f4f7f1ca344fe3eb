/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The opcodes of the base transport header, as data. */
#include "wire/opcode.h"

#define ONLY (QHCA_IS_FIRST | QHCA_IS_LAST)
#define SEND (QHCA_IS_SEND | QHCA_HAS_PAYLOAD)
#define WRITE (QHCA_IS_WRITE | QHCA_HAS_PAYLOAD)
#define DATA (QHCA_IS_RESPONSE | QHCA_HAS_PAYLOAD)
#define ACK (QHCA_IS_RESPONSE | QHCA_HAS_AETH | ONLY)

#define OPERATION(id, flags) [QHCA_OP_##id] = { #id, flags }

static const struct {
    const char *name;
    uint32_t flags;
} operations[QHCA_OPERATION_MASK + 2] = {
    OPERATION(SEND_FIRST, SEND | QHCA_IS_FIRST),
    OPERATION(SEND_MIDDLE, SEND),
    OPERATION(SEND_LAST, SEND | QHCA_IS_LAST),
    OPERATION(SEND_LAST_IMM, SEND | QHCA_IS_LAST | QHCA_HAS_IMMDT),
    OPERATION(SEND_LAST_INV, SEND | QHCA_IS_LAST | QHCA_HAS_IETH),
    OPERATION(SEND_ONLY, SEND | ONLY),
    OPERATION(SEND_ONLY_IMM, SEND | ONLY | QHCA_HAS_IMMDT),
    OPERATION(SEND_ONLY_INV, SEND | ONLY | QHCA_HAS_IETH),
    OPERATION(WRITE_FIRST, WRITE | QHCA_IS_FIRST | QHCA_HAS_RETH),
    OPERATION(WRITE_MIDDLE, WRITE),
    OPERATION(WRITE_LAST, WRITE | QHCA_IS_LAST),
    OPERATION(WRITE_LAST_IMM, WRITE | QHCA_IS_LAST | QHCA_HAS_IMMDT),
    OPERATION(WRITE_ONLY, WRITE | ONLY | QHCA_HAS_RETH),
    OPERATION(WRITE_ONLY_IMM, WRITE | ONLY | QHCA_HAS_RETH | QHCA_HAS_IMMDT),
    OPERATION(READ_REQUEST, ONLY | QHCA_HAS_RETH),
    OPERATION(READ_RESPONSE_FIRST, DATA | QHCA_IS_FIRST | QHCA_HAS_AETH),
    OPERATION(READ_RESPONSE_MIDDLE, DATA),
    OPERATION(READ_RESPONSE_LAST, DATA | QHCA_IS_LAST | QHCA_HAS_AETH),
    OPERATION(READ_RESPONSE_ONLY, DATA | ONLY | QHCA_HAS_AETH),
    OPERATION(ACK, ACK),
    OPERATION(ATOMIC_ACK, ACK | QHCA_HAS_ATOMICACKETH),
    OPERATION(COMPARE_SWAP, ONLY | QHCA_HAS_ATOMICETH),
    OPERATION(FETCH_ADD, ONLY | QHCA_HAS_ATOMICETH),
    OPERATION(FLUSH, ONLY | QHCA_HAS_FETH | QHCA_HAS_RETH),
    OPERATION(ATOMIC_WRITE, ONLY | QHCA_HAS_RETH | QHCA_HAS_PAYLOAD),
    [QHCA_OPERATION_MASK + 1] = { "CNP", QHCA_IS_CNP },
};

uint32_t qhca_opcode_flags(uint8_t opcode)
{
    unsigned operation = qhca_operation_index(opcode);
    uint32_t flags = operations[operation].flags;

    switch (opcode & QHCA_SERVICE_MASK) {
    case QHCA_SERVICE_RC:
        return flags;
    case QHCA_SERVICE_XRC:
        return flags && !(flags & QHCA_IS_RESPONSE) ? flags | QHCA_HAS_XRCETH :
                                                      flags;
    case QHCA_SERVICE_UC:
        return operation <= QHCA_OP_WRITE_ONLY_IMM ? flags : 0;
    case QHCA_SERVICE_UD:
        return operation == QHCA_OP_SEND_ONLY ||
                       operation == QHCA_OP_SEND_ONLY_IMM ?
                   flags | QHCA_HAS_DETH :
                   0;
    default:
        return flags & QHCA_IS_CNP;
    }
}

const char *qhca_operation_name(uint8_t opcode)
{
    return operations[qhca_operation_index(opcode)].name;
}

const char *qhca_service_name(uint8_t opcode)
{
    switch (opcode & QHCA_SERVICE_MASK) {
    case QHCA_SERVICE_UC:
        return "UC";
    case QHCA_SERVICE_UD:
        return "UD";
    case QHCA_SERVICE_XRC:
        return "XRC";
    default:
        return "RC";
    }
}

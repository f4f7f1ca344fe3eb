/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making a command's input from the choices of a step. */
#ifndef QHCA_FUZZ_NATIVE_DRAFT_H
#define QHCA_FUZZ_NATIVE_DRAFT_H

#include "native.h"

typedef struct Draft {
    Side *side;
    unsigned opcode;
    uint8_t object;
    const uint8_t *choice;
    CommandVariant variant;
    uint8_t input[sizeof(struct qhca_cmd_create_rq_table)];
    size_t length;
    /* If the command makes an object, @made joins the pool of @kind. */
    bool makes;
    unsigned kind;
    Object made;
    /* If it resizes a queue, @ring takes the place of *@resized. */
    DrvRing *resized;
    DrvRing ring;
} Draft;

void draft_makes(Draft *draft, unsigned kind, Object made);
void draft_input(Draft *draft, const void *input, size_t length);
#define DRAFT(draft, name, ...)                              \
    draft_input(draft, &(struct qhca_##name){ __VA_ARGS__ }, \
                sizeof(struct qhca_##name))

/* False if the opcode is one for draft_port_command(). */
bool draft_object_command(Draft *draft);
void draft_port_command(Draft *draft);
/* 0 if it is none. */
unsigned raw_command_opcode(RawCommand command);
void draft_raw_command(Draft *draft);

#endif

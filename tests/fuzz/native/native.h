/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the steps that drive the native face share. */
#ifndef QHCA_FUZZ_NATIVE_H
#define QHCA_FUZZ_NATIVE_H

#include "../world.h"

/* live_state.c */

struct qhca_cmd_set_gid world_gid_entry(unsigned station, unsigned index);
struct qhca_av world_av(unsigned to_station, unsigned gid_index);

/* step_work.c */

/* False if there is no such ring, or if it is the bystander's. */
bool can_fill(const Object *owner, const DrvRing *ring);
/* The QP's own ring, or else an SRQ's. */
DrvRing *receive_ring(Side *side, const Object *qp);

/* step_command.c */

struct qhca_cmd_desc side_descriptor(Side *side, unsigned opcode,
                                     size_t in_length);
/* Runs a command that is allowed to fail. True if it has succeeded. */
bool side_command(Side *side, struct qhca_cmd_desc desc, const void *input,
                  uint32_t *made);

#endif

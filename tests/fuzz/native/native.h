/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the steps that drive the native face share. */
#ifndef QHCA_FUZZ_NATIVE_H
#define QHCA_FUZZ_NATIVE_H

#include "../face.h"

/* UARs count from 0 here. */
#define BYSTANDER_UAR OWNER_BYSTANDER

/* live_state.c */

struct qhca_cmd_set_gid world_gid_entry(unsigned station, unsigned index);
void native_add_objects(Side *side);
void native_finish_side(Side *side);

/* raw.c */

#define NUM_RAW_QPS 3
void native_add_raw_queues(Side *side);
void native_post_frames(Side *side, const Object *sq,
                        const struct NicFrame *frame, const FrameStep *step);

/* seeds.c */

void native_make_seeds(const FuzzTarget *target);

/* step_*.c */

void native_post_send(Side *side, const Object *qp, const DrvWr *wr,
                      const SendStep *step);
void native_post_receive(Side *side, const Object *qp, const SgeList *buffers,
                         const ReceiveStep *step);
void native_doorbell(Side *side, const DoorbellStep *step);
void native_scribble(Side *side, const ScribbleStep *step);
void native_poll(Side *side, const PollStep *step);
void native_command(Side *side, const CommandStep *step);
void native_access(Side *side, const AccessStep *step);
void native_ethernet(Side *side, const EthernetStep *step);
void native_reset(Side *side, const SimpleStep *step);
void native_reset_card(Side *side);

struct qhca_cmd_desc side_descriptor(Side *side, unsigned opcode,
                                     size_t in_length);
/* Runs a command that is allowed to fail. True if it has succeeded. */
bool side_command(Side *side, struct qhca_cmd_desc desc, const void *input,
                  uint32_t *made);

#endif

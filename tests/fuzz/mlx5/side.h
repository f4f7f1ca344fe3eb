/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the steps that drive the mlx5 face share. */
#ifndef QHCA_FUZZ_MLX5_SIDE_H
#define QHCA_FUZZ_MLX5_SIDE_H

#include "../../unit/mlx5-macsec.h"
#include "../face.h"

enum {
    QP_UMR = NUM_QPS,
};

/* Two of the shared places hold other keys here, and more follow them. */
enum {
    KEY_FILLED = KEY_USER_PHYSICAL, /* by its command, and so closed to UMR */
    KEY_CACHED = KEY_DESTROYED,     /* revoked, and kept for reuse */
    KEY_LIST = NUM_KEYS,            /* of the kernel's three kinds of key */
    KEY_FREE_LIST,
    KEY_IMPLICIT, /* a directory, whose first slot has the next key */
    KEY_CHILD,
    KEY_FREE_CHILD,
    NUM_MLX_KEYS,
};

/* The pools of what only this face has. */
enum {
    POOL_EQ = FIRST_POOL_OF_FACE, /* of MlxEq */
    POOL_COUNTER_SET,
    POOL_DOMAIN,
    POOL_TIS,
    POOL_RQT,
    POOL_TIR,
    POOL_TABLE,
    POOL_FLOW_COUNTER,
    NUM_POOLS,
};

G_STATIC_ASSERT(NUM_POOLS <= MAX_POOLS);

#define MLX_RIGHTS DRV_ACCESS_ALL
#define LOG_SLOT_BYTES 15 /* of KEY_IMPLICIT; Linux's slots have 1 GiB */
#define SLOT_PAGES ((1 << LOG_SLOT_BYTES) / DRV_PAGE)
#define DM_ADDRESS 0x4000 /* in BAR 0 */
/* Each flow table has one group, of this many entries from 0. */
#define GROUP_ENTRIES 8

/* The SAs that a step can set up. */
enum {
    SA_SENDING,
    SA_SENDING_XPN, /* its low half is about to wrap */
    SA_RECEIVING,
    SA_RECEIVING_XPN,
    SA_RECEIVING_NEXT,
    NUM_SAS,
};

typedef struct MlxSide {
    Nic nic;
    Sec sec;
    SecSa sas[NUM_SAS];
    MlxEq *paging;
    uint32_t staged_slots; /* commands that wait for a doorbell */
} MlxSide;

/* live_state.c */

void mlx_add_objects(Side *side);
void mlx_finish_side(Side *side);
MlxCmd *mlx_world_gid_cmd(Drv *drv, unsigned index);
MlxCmd *mlx_group_cmd(Drv *drv, unsigned opcode, uint32_t qpn, unsigned group);
/* Brings the 16-bit index of an SQ to three blocks before it wraps. */
void mlx_wind_up(DrvQp *qp, DrvCq *cq);

/* live_ethernet.c */

void mlx_add_ethernet(Side *side, DrvPd *user);
/* Puts it into the pool as a QP, and its CQ into that of CQs. */
DrvQp *mlx_add_raw_queue(Side *side, unsigned pool, NicQueue queue);
/* @kind chooses among the hashes that Linux asks for. */
void mlx_set_hash(uint8_t *tirc, unsigned kind);
/* Sets the mask that the group of the pool's table number @table has. */
void mlx_set_mask(uint8_t *match, unsigned table);
/* Adds a flow counter after the destinations of a SET_FLOW_TABLE_ENTRY. */
void mlx_count_entry(MlxCmd *cmd, uint32_t counter);

/* seeds.c */

void mlx_make_seeds(const FuzzTarget *target);

/* step_work.c */

/* Posts @copies of the WQE, each edited after it has got its stamp. */
void mlx_post_edited(DrvRing *sq, uint32_t number, const MlxWqe *wqe,
                     const Patch *patch, unsigned copies);
void mlx_post_send(Side *side, const Object *qp, const DrvWr *wr,
                   const SendStep *step);
void mlx_post_receive(Side *side, const Object *qp, const SgeList *buffers,
                      const ReceiveStep *step);
void mlx_post_frames(Side *side, const Object *sq, const NicFrame *frame,
                     const FrameStep *step);

/* step_umr.c */

void mlx_step_umr(Side *side, const UmrStep *step);
/* Does what Linux would, or for other @answers less than that. */
void mlx_serve_fault(Side *side, const MlxPageFault *fault, uint8_t answer);

/* step_command.c */

/* Runs a command that is allowed to fail. True if it has succeeded. */
bool mlx_try(Side *side, MlxCmd *cmd);
void mlx_step_mailbox(Side *side, const MailboxStep *step);
/* The MailboxStep.command for an opcode, and for its @nth form. */
uint8_t mlx_command_choice(unsigned opcode, unsigned nth);
#define NUM_MAILBOX_CHOICES 128
void mlx_step_macsec_mailbox(Side *side, const MailboxStep *step);
/* Its MailboxStep.command, which is a place in mlx_macsec_forms. */
typedef enum MacsecCommand {
    MACSEC_CREATE_KEY,
    MACSEC_CREATE_SA,
    MACSEC_MODIFY_SA,
    MACSEC_QUERY_SA,
    MACSEC_DESTROY_OBJECT,
    MACSEC_ALLOC_REFORMAT,
    MACSEC_DEALLOC_REFORMAT,
    MACSEC_ALLOC_ASSIGNMENT,
    MACSEC_DEALLOC_ASSIGNMENT,
    MACSEC_SET_SA_ENTRY,
    MACSEC_SET_ADDRESS_ENTRY,
    MACSEC_SET_PLAIN_ENTRY,
    MACSEC_DELETE_ENTRY,
    MACSEC_SET_ROOT,
    MACSEC_MODIFY_TABLE,
    NUM_MACSEC_COMMANDS
} MacsecCommand;

/* step_macsec.c */

/* Chooses the SAs' values, and leaves the card alone. */
void mlx_plan_macsec(Side *side);
void mlx_step_macsec(Side *side, const MacsecStep *step);

/* step_rings.c and step_registers.c */

void mlx_step_doorbell(Side *side, const DoorbellStep *step);
void mlx_step_scribble(Side *side, const ScribbleStep *step);
void mlx_step_poll(Side *side, const PollStep *step);
void mlx_step_access(Side *side, const AccessStep *step);
void mlx_step_reset(Side *side, const SimpleStep *step);
void mlx_reset_card(Side *side);

#endif

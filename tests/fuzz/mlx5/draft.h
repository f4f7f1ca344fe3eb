/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making an mlx5 command from the choices of a step. */
#ifndef QHCA_FUZZ_MLX5_DRAFT_H
#define QHCA_FUZZ_MLX5_DRAFT_H

#include "side.h"

/* A field of a command's input that the card reads, or its last 32 bits. */
typedef struct MlxField {
    const char *name; /* NULL ends a list */
    uint16_t at;
    uint8_t bits;
} MlxField;

#define FIELD_AT(bytes, layout, field)                       \
    {                                                        \
#layout "." #field,                                  \
            8 * (bytes) + MLX5_##layout##_##field##_AT +     \
                MAX(MLX5_##layout##_##field##_BITS - 32, 0), \
            (uint8_t)MIN(MLX5_##layout##_##field##_BITS, 32) \
    }
#define FIELD(layout, field) FIELD_AT(0, layout, field)
#define OP_MOD FIELD(nop_in, op_mod)
#define FIELDS(...) ((const MlxField[]){ __VA_ARGS__, { NULL } })

/* CREATE_RMP, CREATE_SQ and CREATE_RQ describe their rings alike. */
#define WQ(field) \
    FIELD_AT(MLX5_OFFSET(create_sq_in, ctx) + MLX5_OFFSET(sqc, wq), wq, field)
#define WQ_FIELDS                                                         \
    WQ(wq_type), WQ(wq_signature), WQ(page_offset), WQ(pd), WQ(uar_page), \
        WQ(dbr_addr), WQ(log_wq_stride), WQ(log_wq_pg_sz), WQ(log_wq_sz)

#define FLOW_OFFSET MLX5_OFFSET(set_fte_in, flow_context)
#define FLOW(field) FIELD_AT(FLOW_OFFSET, flow_context, field)
#define DESTINATION(field)                                         \
    FIELD_AT(FLOW_OFFSET + MLX5_OFFSET(flow_context, destination), \
             dest_format_struct, field)
#define NAMED_TABLE                               \
    FIELD(destroy_flow_table_in, other_vport),    \
        FIELD(destroy_flow_table_in, table_type), \
        FIELD(destroy_flow_table_in, table_id), OP_MOD

typedef struct MlxDraft {
    Side *side;
    Drv *drv;
    Nic *nic;
    unsigned opcode;
    const Object *object; /* of the form's pool, or NULL */
    const uint8_t *choice;
    Object made; /* joins its pool, with its number, if the command succeeds */
    /* Then @ring also takes the place of *@resized. */
    DrvRing *resized;
    DrvRing ring;
} MlxDraft;

/* Pools count from 1 in a form, so that 0 is none. */
#define OF(pool) (1 + (pool))
#define OF_KIND(KIND) OF(QHCA_OBJECT_##KIND)

typedef struct MlxForm {
    uint16_t opcode; /* 0 ends a list */
    uint8_t takes;   /* the pool of MlxDraft.object */
    /* NULL: the command has nothing but that object's number. */
    MlxCmd *(*draft)(MlxDraft *draft);
    const MlxField *fields;
    uint8_t makes;
} MlxForm;

/* A step chooses a form by its place, so add new ones last; each has room
 * for 32. */
extern const MlxForm mlx_card_forms[], mlx_queue_forms[], mlx_qp_forms[],
    mlx_ethernet_forms[];
/* These have a kind of step to themselves, and the same room. */
extern const MlxForm mlx_macsec_forms[NUM_MACSEC_COMMANDS];

#define CHOSEN(draft, pool, n) \
    side_pick((draft)->side, pool, (draft)->choice[n])

/* A command of this length that names the draft's object, if it has one. */
MlxCmd *mlx_draft_cmd(const MlxDraft *draft, size_t in_length,
                      size_t out_length);
void mlx_lengthen(MlxCmd *cmd, size_t zeroes);
/* The card may be told of another page than the driver uses, at @in_offset. */
void mlx_misplace(const MlxDraft *draft, MlxCmd *cmd, size_t in_offset,
                  uint8_t choice);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the handlers of commands share. Each decodes its input, calls a verb,
 * and encodes the answer.
 */
#ifndef QHCA_HCA_FACE_MLX5_CMD_COMMAND_H
#define QHCA_HCA_FACE_MLX5_CMD_COMMAND_H

#include "face/mlx5/layout/commands.h"
#include "face/mlx5/layout/function.h"
#include "face/mlx5/layout/macsec.h"
#include "face/mlx5/mlx5.h"
#include "face/mlx5/ring.h"
#include "verbs/object.h"

/* Holds the fixed part of any input or output. */
#define QHCA_MLX5_MIN_MESSAGE_BYTES MLX5_BYTES(query_hca_cap_out)

/*
 * The card's own copy of an input, and a zeroed output. Both are filled with
 * zeroes up to QHCA_MLX5_MIN_MESSAGE_BYTES, so only lists need a check of
 * length.
 */
typedef struct QhcaMlx5Call {
    uint16_t opcode;
    uint16_t op_mod;
    uint8_t *in;
    uint32_t in_length;
    uint8_t *out;
    uint32_t out_length;
    uint64_t *out_blocks; /* their addresses */
} QhcaMlx5Call;

/* A handler changes nothing unless it succeeds. Unknown fields are ignored. */
typedef struct QhcaMlx5Command {
    uint16_t opcode; /* 0 ends a table */
    QhcaReason (*handler)(QhcaCard *card, const QhcaMlx5Call *call);
    bool before_init; /* it may come before INIT_HCA */
} QhcaMlx5Command;

/* Nearly every command has an object's number where those of PDs have it. */
static inline uint32_t qhca_mlx5_in_number(const QhcaMlx5Call *call)
{
    return MLX5_GET(dealloc_pd_in, call->in, pd);
}

/* Answers with the number of a new @object, which is NULL after a refusal. */
static inline QhcaReason qhca_mlx5_out_object(const QhcaMlx5Call *call,
                                              const void *object,
                                              QhcaReason reason)
{
    if (!object) {
        return reason;
    }
    MLX5_SET(alloc_pd_out, call->out, pd, ((const QhcaObject *)object)->number);
    return QHCA_OK;
}

/* Later kinds of object have a whole word for their number. */
static inline uint32_t qhca_mlx5_in_id(const QhcaMlx5Call *call)
{
    return MLX5_GET(general_obj_in_cmd_hdr, call->in, obj_id);
}

/* How many 8-byte entries the input has from @list to its end. */
static inline uint32_t qhca_mlx5_list_length(const QhcaMlx5Call *call,
                                             const uint8_t *list)
{
    return (call->in_length - MIN(list - call->in, call->in_length)) /
           sizeof(uint64_t);
}

/* Refuses a command that asks for @what, which the card does not have. */
QhcaReason qhca_mlx5_lacks(QhcaCard *card, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* The ring that a wq context of the input describes; its page list follows. */
QhcaMlx5RingInit qhca_mlx5_wq_ring(const QhcaMlx5Call *call, const uint8_t *wq);

extern const QhcaMlx5Command qhca_mlx5_function_commands[];
extern const QhcaMlx5Command qhca_mlx5_caps_commands[];
extern const QhcaMlx5Command qhca_mlx5_domain_commands[];
extern const QhcaMlx5Command qhca_mlx5_counter_commands[];
extern const QhcaMlx5Command qhca_mlx5_eq_commands[];
extern const QhcaMlx5Command qhca_mlx5_cq_commands[];
extern const QhcaMlx5Command qhca_mlx5_key_commands[];
extern const QhcaMlx5Command qhca_mlx5_dm_commands[];
extern const QhcaMlx5Command qhca_mlx5_paging_commands[];
extern const QhcaMlx5Command qhca_mlx5_srq_commands[];
extern const QhcaMlx5Command qhca_mlx5_qp_commands[];
extern const QhcaMlx5Command qhca_mlx5_qp_state_commands[];
extern const QhcaMlx5Command qhca_mlx5_address_commands[];

/* In eth/. */
extern const QhcaMlx5Command qhca_mlx5_vport_commands[];
extern const QhcaMlx5Command qhca_mlx5_vport_counter_commands[];
extern const QhcaMlx5Command qhca_mlx5_register_commands[];
extern const QhcaMlx5Command qhca_mlx5_eth_queue_commands[];
extern const QhcaMlx5Command qhca_mlx5_rss_commands[];
extern const QhcaMlx5Command qhca_mlx5_flow_table_commands[];
extern const QhcaMlx5Command qhca_mlx5_flow_entry_commands[];
extern const QhcaMlx5Command qhca_mlx5_flow_counter_commands[];
extern const QhcaMlx5Command qhca_mlx5_flow_action_commands[];

/* In macsec/. */
extern const QhcaMlx5Command qhca_mlx5_macsec_commands[];

/* dm.c and paging.c: each fills its group of capabilities. */
void qhca_mlx5_dm_caps(const QhcaCard *card, uint8_t *caps);
void qhca_mlx5_paging_caps(const QhcaCard *card, uint8_t *caps);
/* The block that holds this address of BAR 0; NULL after a refusal. */
QhcaDm *qhca_mlx5_dm_at(QhcaCard *card, uint64_t address, QhcaReason *reason);

/* dispatch.c */
QhcaReason qhca_mlx5_dispatch(QhcaCard *card, const QhcaMlx5Call *call);

/* mailbox.c: a command's messages, in its slot and in chains of blocks */

/* Copies the input, and finds the blocks of the output. */
QhcaReason qhca_mlx5_call_load(QhcaCard *card, const uint8_t *slot,
                               QhcaMlx5Call *call);
/* Writes the output's blocks. The caller writes what belongs in the slot. */
QhcaReason qhca_mlx5_call_store(QhcaCard *card, const QhcaMlx5Call *call);
void qhca_mlx5_call_clear(QhcaMlx5Call *call);

#endif

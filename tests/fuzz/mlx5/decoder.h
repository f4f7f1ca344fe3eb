/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mlx5 face's decoder. It watches one card's DMA and doorbells, and reports
 * to the oracles what the commands, WQEs and CQEs mean. It judges by itself
 * what depends on their layout: the card's use of mailboxes and rings.
 */
#ifndef QHCA_FUZZ_MLX5_DECODER_H
#define QHCA_FUZZ_MLX5_DECODER_H

#include "../face.h"
#include "face/mlx5/layout/ethernet.h"
#include "mlx5.h"

#define EQ_ARM_DOORBELL 0x40
#define EQ_UPDATE_DOORBELL 0x48

#define MLX_MAX_RING_PAGES 16
#define MLX_MAX_INPUT_BYTES 1024 /* that the decoder keeps */
#define MLX_MAX_WQE_BYTES 1024

typedef struct MlxRing {
    QueueKind kind;
    uint32_t number; /* of its object */
    bool live;
    bool raw;             /* of Ethernet */
    bool ignores_overrun; /* of a CQ */
    bool holds_receive;   /* a raw RQ has read a WQE, and not completed it */
    uint8_t service;      /* of a QP's SQ: an MLX5_QP_ST_* */
    uint8_t log_entries;
    uint8_t log_stride;
    uint16_t offset;                    /* in its first page */
    uint16_t pages[MLX_MAX_RING_PAGES]; /* by oracle_page_index() */
    uint16_t next_slot;                 /* of an SRQ, as the last link said */
    uint64_t record;
    uint32_t uar;
    uint32_t cqn; /* where its work completes; 0 for an SRQ without XRC */
    uint32_t user_index;
    /* The entries that the card has fetched or written; of an SQ, blocks. */
    uint32_t next;
    /* The guest's producer or consumer index, as far as the card can know. */
    uint32_t guest_index;
} MlxRing;

/* The memory of one ring, or of a QP's two, as a command lists it. */
typedef struct MlxBuffer {
    const uint8_t *pages;
    unsigned log_page_size;
    unsigned page_offset;
    uint64_t used;    /* by the rings so far */
    uint64_t claimed; /* pages */
} MlxBuffer;

/* What a QP's transitions and CQEs need. It may have no ring. */
typedef struct MlxQp {
    uint32_t number;
    uint8_t service;
    uint32_t srqn;
    uint32_t recv_cq;
} MlxQp;

/* The blocks of a command's input or output. */
typedef struct MlxChain {
    uint64_t next; /* the address of the next to read */
    uint32_t left;
    uint32_t count; /* of those read */
} MlxChain;

/* The command that the card is running. */
typedef struct MlxCommand {
    uint64_t slot; /* its address; 0 between commands */
    uint32_t in_length;
    MlxChain input;
    MlxChain output;
    LIST_OF(uint64_t, 16) out_blocks;
    uint8_t out[MLX5_BYTES(nop_out)];
    uint8_t in[MLX_MAX_INPUT_BYTES];
} MlxCommand;

/* The WQE or CQE of which the card has read or written only a part. */
typedef struct MlxEntry {
    MlxRing *ring; /* NULL: none */
    uint32_t done;
    uint32_t length;
    uint8_t bytes[MLX_MAX_WQE_BYTES];
} MlxEntry;

typedef struct MlxDecoder {
    Oracle *oracle;
    uint32_t cmdq_high;
    uint64_t cmdq_addr;
    uint32_t rung_slots;
    bool disabled; /* its EQs go once DISABLE_HCA has had its event */
    MlxCommand command;
    MlxEntry entry;
    LIST_OF(MlxQp, 32) qps;
    LIST_OF(MlxRing, 72) rings;
} MlxDecoder;

extern const DecoderOps mlx_decoder;

/* decode_commands.c */

/* False if the DMA is no part of the command queue or of a mailbox. */
bool mlx_decode_command_dma(MlxDecoder *decoder, uint64_t addr,
                            const void *written, size_t length);
/* Stands down if the running command names an object of the bystander. */
void mlx_excuse_command(MlxDecoder *decoder);

/* decode_objects.c */

/* The card has read all of the command's input. */
void mlx_foresee_command(MlxDecoder *decoder, const MlxCommand *command);
void mlx_forget_foreseen(MlxDecoder *decoder);
/* The command has succeeded. */
void mlx_apply_command(MlxDecoder *decoder, const MlxCommand *command);
void mlx_forget_objects(MlxDecoder *decoder, bool with_eqs);

/* decode_keys.c */

void mlx_decode_new_key(Oracle *oracle, const MlxCommand *command,
                        uint32_t index);
/* Reports a UMR WQE of @length bytes. */
void mlx_decode_umr(Oracle *oracle, SendWork send, const uint8_t *wqe,
                    uint32_t length);

/* decode_rings.c */

/* These two give NULL if there is no such object now. */
MlxRing *mlx_find_ring(MlxDecoder *decoder, QueueKind kind, uint32_t number);
MlxQp *mlx_find_qp(MlxDecoder *decoder, uint32_t number);
/* Gives the ring the next part of the buffer. */
void mlx_place_ring(MlxDecoder *decoder, MlxRing *ring, MlxBuffer *buffer);
void mlx_add_ring(MlxDecoder *decoder, MlxRing ring, MlxBuffer *buffer);
void mlx_drop_ring(MlxDecoder *decoder, QueueKind kind, uint32_t number);
/* The DMA lies in a page with the role PAGE_RING. */
void mlx_decode_ring_dma(MlxDecoder *decoder, uint64_t addr,
                         const void *written, size_t length);
/* The guest tells the card that it has read a CQ or EQ up to @index. */
void mlx_note_consumer(MlxRing *ring, uint32_t index);

/* decode_work.c */

Sge mlx_decode_sge(const uint8_t *segment);
/* The blocks that the WQE at the head of an SQ takes, by its first. */
uint32_t mlx_wqe_blocks(const MlxRing *sq, const uint8_t *wqe);
/* Each of these reports an entry that is whole, before its ring moves on. */
void mlx_decode_send(MlxDecoder *decoder, const MlxEntry *wqe);
void mlx_decode_receive(MlxDecoder *decoder, const MlxEntry *wqe);
void mlx_decode_completion(MlxDecoder *decoder, const MlxEntry *entry);

#endif

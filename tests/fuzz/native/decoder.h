/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The native face's decoder. It watches one card's DMA, and reports to the
 * oracles what the commands, WQEs and CQEs in it mean. It judges by itself what
 * depends on their layout: the card's use of the command queue and the rings.
 */
#ifndef QHCA_FUZZ_NATIVE_DECODER_H
#define QHCA_FUZZ_NATIVE_DECODER_H

#include "../face.h"

#define MAX_RING_PAGES 16
#define NOTHING_FETCHED UINT32_MAX

typedef struct Ring {
    QueueKind kind;
    uint32_t number; /* of its object */
    bool live;
    struct qhca_ring_desc desc;
    uint32_t next; /* the index that the card is to fetch, or to write */
    /* Of a CQ. */
    bool ignores_overrun;
    uint32_t consumer; /* as far as the card can know */
    /* Of a work queue. */
    bool stamp_due;  /* of a CQ's last entry */
    bool stamp_seen; /* the card has read a valid stamp in the slot of next */
    /* How far it has read the WQE before next, or NOTHING_FETCHED. */
    uint32_t read_to;
} Ring;

/* Where a page with the role PAGE_RING belongs. */
typedef struct RingPage {
    uint8_t ring;     /* in Decoder.rings */
    uint8_t position; /* among the ring's pages */
} RingPage;

/* The command that the card is running. */
typedef struct Command {
    uint64_t addr; /* of its descriptor; 0 between commands */
    struct qhca_cmd_desc desc;
    bool input_read;
    union {
        struct qhca_cmd_object object;
        struct qhca_cmd_alloc_uar uar;
        struct qhca_cmd_create_eq eq;
        struct qhca_cmd_create_mr mr;
        struct qhca_cmd_alloc_mw mw;
        struct qhca_cmd_map_pages map;
        struct qhca_cmd_unmap_pages unmap;
        struct qhca_cmd_create_cq cq;
        struct qhca_cmd_resize resize;
        struct qhca_cmd_create_srq srq;
        struct qhca_cmd_create_qp qp;
        struct qhca_qp_attr attr;
        struct qhca_cmd_set_gid gid;
        struct qhca_cmd_start_eth eth;
        uint32_t words[32];
    } in;
} Command;

typedef struct Decoder {
    Oracle *oracle;
    const Drv *drv;
    uint32_t commands_done; /* since the last reset */
    Command command;
    struct qhca_cmd_start_eth eth;
    uint64_t kernel_uars; /* a bit for each */
    LIST_OF(Ring, 64) rings;
    RingPage ring_pages[RAM_PAGES];
} Decoder;

extern const DecoderOps native_decoder;

/* decode_rings.c */

/* An OracleListEntry. What lies outside RAM reads as 0. */
uint64_t decoder_list_entry(const Oracle *oracle, uint64_t list,
                            uint64_t index);
/* The DMA starts in a page with the role PAGE_RING. */
void decoder_ring_dma(Decoder *decoder, uint64_t addr, const void *written,
                      size_t length);

/* decode_commands.c */

/* The DMA lies in a page with the role PAGE_COMMANDS. */
void decoder_command_dma(Decoder *decoder, uint64_t addr, const void *written,
                         size_t length);
/* Stands down if the running command names an object of the bystander. */
void decoder_excuse_command(Decoder *decoder);

/* decode_objects.c */

/* The command has succeeded; @made is the number in its output. */
void decoder_apply(Decoder *decoder, const Command *command, uint32_t made);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzzers need of each face of the card. */
#ifndef QHCA_FUZZ_FACE_H
#define QHCA_FUZZ_FACE_H

#include "oracle/oracle.h"
#include "world.h"

/* A decoder watches one card, and tells the oracles what its DMA means. */
typedef struct DecoderOps {
    /* The decoder lives as long as @drv. */
    void *(*create)(Oracle *oracle, Drv *drv);
    /* Comes before each DMA that will succeed; @written is NULL for a read. */
    void (*dma)(void *decoder, uint64_t addr, const void *written,
                size_t length);
    /* Comes before each write to a BAR. True if that will reset the card. */
    bool (*bar_write)(void *decoder, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size);
    /* Comes after such a write, and tells the oracles too. */
    void (*reset)(void *decoder);
    /* The rest may be NULL. */
    void (*dma_failed)(void *decoder);
    void (*migrated)(void *decoder);
    OracleListEntry *list_entry;
} DecoderOps;

/* NULL for a kind of step that the face lacks. */
typedef struct StepOps {
#define STEP_OP(id, name, type) void (*name)(Side * side, const type *step);
    STEP_KINDS(STEP_OP)
#undef STEP_OP
} StepOps;

#define SHARED_STEPS                                                   \
    .send = step_send, .receive = step_receive, .packet = step_packet, \
    .wait = step_wait, .link = step_link, .race = step_race,           \
    .fault = step_fault, .host = step_host, .migrate = step_migrate,   \
    .frame = step_frame, .lie = step_lie

struct FuzzFace {
    QhcaFaceKind kind;
    const char *prefix; /* of its targets, in the names of programs */
    bool has_macsec;
    /* Its driver would put a ring's record and a mailbox into one page. */
    bool needs_whole_pages;
    /* Raises the limits that its live state needs higher. */
    void (*configure)(QhcaConfig *config);

    /* world_build() calls these three in turn. */
    void (*add_objects)(Side *side);
    void (*init_qp)(DrvQp *qp, struct qhca_qp_attr attr);
    void (*finish_side)(Side *side);
    void (*reset_card)(Side *side);

    /* These three encode, edit and post what a step has chosen. */
    void (*post_send)(Side *side, const Object *qp, const DrvWr *wr,
                      const SendStep *step);
    void (*post_receive)(Side *side, const Object *qp, const SgeList *buffers,
                         const ReceiveStep *step);
    void (*post_frames)(Side *side, const Object *sq,
                        const struct NicFrame *frame, const FrameStep *step);
    StepOps steps;
    void (*make_seeds)(const FuzzTarget *target);
    const DecoderOps *decoder;
};

extern const FuzzFace fuzz_native, fuzz_mlx5;

/* steps.c */
uint32_t face_step_kinds(const FuzzFace *face);

#endif

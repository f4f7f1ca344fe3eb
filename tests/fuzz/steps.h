/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An input is a list of steps of 32 bytes. Their fields are choices, not
 * values: each picks from the live objects or from a table, modulo its size. So
 * any bytes are a step, and zeroes ask for ordinary work that succeeds.
 */
#ifndef QHCA_FUZZ_STEPS_H
#define QHCA_FUZZ_STEPS_H

#include "fuzz.h"

/* X(NAME, name, type of its fields) */
#define STEP_KINDS(X)                   \
    X(SEND, send, SendStep)             \
    X(RECEIVE, receive, ReceiveStep)    \
    X(DOORBELL, doorbell, DoorbellStep) \
    X(SCRIBBLE, scribble, ScribbleStep) \
    X(POLL, poll, PollStep)             \
    X(COMMAND, command, CommandStep)    \
    X(ACCESS, access, AccessStep)       \
    X(PACKET, packet, PacketStep)       \
    X(ETHERNET, ethernet, EthernetStep) \
    X(WAIT, wait, SimpleStep)           \
    X(LINK, link, SimpleStep)           \
    X(RACE, race, SimpleStep)           \
    X(FAULT, fault, FaultStep)          \
    X(RESET, reset, SimpleStep)         \
    X(HOST, host, SimpleStep)           \
    X(MIGRATE, migrate, SimpleStep)     \
    X(FRAME, frame, FrameStep)          \
    X(UMR, umr, UmrStep)                \
    X(MAILBOX, mailbox, MailboxStep)    \
    X(LIE, lie, LieStep)                \
    X(MACSEC, macsec, MacsecStep)       \
    X(MACSEC_MAILBOX, macsec_mailbox, MailboxStep)

typedef enum StepKind {
#define STEP_ENUM(id, name, type) STEP_##id,
    STEP_KINDS(STEP_ENUM)
#undef STEP_ENUM
    NUM_STEP_KINDS
} StepKind;

/* Step.kind chooses among these. Any other is named by Step.later_kind. */
#define NUM_FIRST_KINDS (STEP_HOST + 1)
#define LATER_KIND(kind) ((kind) < NUM_FIRST_KINDS ? 0 : (kind))

#define KIND(id) (1U << STEP_##id)

/* An edit of the finished bytes, which reaches what no choice does. */
typedef struct Patch {
    uint8_t how; /* modulo 8; 0: none */
    uint8_t at;
    uint8_t value[4];
} Patch;

/* Bytes in or near a region or window. */
typedef struct Span {
    uint8_t key;
    uint8_t tag; /* added to the key's low byte, modulo 4 */
    uint8_t place;
    uint8_t length;
} Span;

typedef struct SendStep {
    uint8_t qp;
    uint8_t opcode;
    uint8_t flags; /* QHCA_WQE_*, with SIGNALED inverted */
    uint8_t sges;
    Span local;
    Span remote;    /* or the window or fast region that is changed */
    uint8_t choice; /* destination, rights or flush type, as the opcode needs */
    uint8_t copies;
    uint8_t no_doorbell;
    Patch patch;
} SendStep;

typedef struct ReceiveStep {
    uint8_t qp;
    uint8_t sges;
    uint8_t copies;
    Span local;
    Patch patch;
} ReceiveStep;

typedef struct DoorbellStep {
    uint8_t bell;
    uint8_t queue;
    uint8_t page;
    uint8_t distortion;
} DoorbellStep;

typedef struct ScribbleStep {
    uint8_t field;
    uint8_t queue;
    uint8_t value;
    uint8_t no_doorbell;
} ScribbleStep;

typedef struct PollStep {
    uint8_t cq;
    uint8_t arm;
    uint8_t page_fault_answer;
} PollStep;

typedef struct CommandStep {
    uint8_t command;
    uint8_t object;
    uint8_t choice[5];
    Patch input[2];
    Patch descriptor;
    uint8_t unused;  /* stored inputs have bytes of other steps here */
    uint8_t variant; /* a CommandVariant, modulo their number */
    uint8_t raw;     /* a RawCommand, in place of the chosen one */
} CommandStep;

/* The commands for raw packet QPs. A higher value means none, as 0 does. */
typedef enum RawCommand {
    RAW_CREATE_QP = 1,
    RAW_MODIFY_QP,
    RAW_DESTROY_QP,
    RAW_CREATE_RQ_TABLE,
    RAW_DESTROY_RQ_TABLE,
    RAW_CREATE_FLOW,
    RAW_DESTROY_FLOW,
    RAW_COMMANDS_END
} RawCommand;

/*
 * What version 1.1 of the native face added. It has a field of its own, so that
 * the other choices keep their meaning.
 */
typedef enum CommandVariant {
    VARIANT_NONE,
    VARIANT_MODERATE_CQ, /* in place of the chosen command */
    VARIANT_IGNORE_OVERRUN,
    VARIANT_GLOBAL_RKEY,
    VARIANT_LONG_LIST,
    NUM_VARIANTS
} CommandVariant;

/* The commands that CommandStep.command picks from. */
#define NUM_COMMAND_CHOICES 49
unsigned command_of_choice(uint8_t choice);

typedef struct AccessStep {
    uint8_t target;
    uint8_t offset;
    uint8_t size;
    uint8_t read;
    uint8_t value[4];
} AccessStep;

typedef struct PacketStep {
    uint8_t qp;
    uint8_t operation;
    uint8_t psn;
    uint8_t payload;
    uint8_t syndrome;
    uint8_t flags;
    uint8_t path;
    uint8_t protection;
    uint8_t damage;
    uint8_t copies;
    Span remote;
    Patch patch[2];
} PacketStep;

typedef struct EthernetStep {
    uint8_t action;
    uint8_t content;
    uint8_t length;
    uint8_t fragments;
    uint8_t flags;
    uint8_t address;
    Patch patch;
} EthernetStep;

/* Work for a raw Ethernet queue, or a frame that arrives for one. */
typedef struct FrameStep {
    uint8_t action; /* a FrameAction, modulo their number */
    uint8_t queue;
    uint8_t content; /* FRAME_* bits */
    uint8_t port;
    Span buffer;
    uint8_t sges;
    uint8_t flags;   /* two for checksums, FRAME_UNSIGNALED, and then the MSS */
    uint8_t headers; /* how much of the frame is inline */
    uint8_t copies;  /* from FRAME_NO_DOORBELL up, with none */
    Patch wqe;
    Patch frame;
} FrameStep;

#define FRAME_UNSIGNALED 0x4
#define FRAME_NO_DOORBELL 192

typedef enum FrameAction {
    FRAME_SEND,
    FRAME_SEGMENT,
    FRAME_ARRIVE,
    FRAME_POST_BUFFERS,
    FRAME_NOP,
    NUM_FRAME_ACTIONS
} FrameAction;

enum {
    FRAME_IPV6 = 0x01,
    FRAME_TCP = 0x02,
    FRAME_TAGGED = 0x04,
    FRAME_SERVICE_TAG = 0x08,
    FRAME_TO_SELF = 0x10,
    FRAME_TO_GROUP = 0x20, /* with the one before: to all */
};

/* mlx5's WQE that changes a key. Choices count from its form's usual ones. */
typedef struct UmrStep {
    uint8_t form; /* an UmrForm, modulo their number */
    uint8_t qp;
    Span key;
    uint8_t pd;
    uint8_t access;
    uint8_t field; /* the one to add to its mask, or to leave out */
    uint8_t flags;
    uint8_t first;
    uint8_t count;
    uint8_t address; /* of its first page */
    uint8_t page_shift;
    Span entry; /* where its list leads, or whose pages it has */
    uint8_t copies;
    Patch patch;
} UmrStep;

typedef enum UmrForm {
    UMR_REGISTER,
    UMR_REVOKE,
    UMR_RIGHTS,
    UMR_PAGES,
    UMR_LIST,
    UMR_SLOT,
    NUM_UMR_FORMS
} UmrForm;

/* A change of one of the fields that the card reads in a command. */
typedef struct FieldEdit {
    uint8_t field; /* counts from 1; 0: none */
    uint8_t how;
    uint8_t value[2];
} FieldEdit;

/* What is wrong with a command's slot and blocks. */
typedef enum Chain {
    CHAIN_EDIT_SLOT,
    CHAIN_EDIT_INPUT, /* the link and number of its first block */
    CHAIN_EDIT_OUTPUT,
    CHAIN_STRAY_INPUT,
    CHAIN_STRAY_OUTPUT,
    CHAIN_INPUT_LENGTH,
    CHAIN_OUTPUT_LENGTH,
    CHAIN_LOOP,
    CHAIN_LONG_INPUT,
    NUM_CHAINS
} Chain;

/* A command of the mlx5 face. */
typedef struct MailboxStep {
    uint8_t command;
    uint8_t object;
    uint8_t choice[4];
    FieldEdit edit[2];
    uint8_t slot;
    uint8_t chain; /* a Chain, modulo their number */
    Patch damage;  /* serves that */
    Patch input;
} MailboxStep;

/* MACsec on the mlx5 face, whose live state has none. */
typedef struct MacsecStep {
    uint8_t action; /* a MacsecAction, modulo their number */
    uint8_t queue;
    uint8_t choice;
    Span buffer;
    Patch wqe;
} MacsecStep;

typedef enum MacsecAction {
    MACSEC_SET_UP, /* on both cards; only as the first step */
    MACSEC_SEND,
    MACSEC_READ_SA,
    MACSEC_ARM_SA,
    NUM_MACSEC_ACTIONS
} MacsecAction;

typedef struct FaultStep {
    uint8_t spec;
    uint8_t option[2];
    Patch patch;
} FaultStep;

/* Adds a fault that makes the card lie. */
typedef struct LieStep {
    uint8_t spec;
    uint8_t choice;
    uint8_t place; /* for a corruption; modulo 4, 0 is any bit */
    uint8_t offset;
    uint8_t value;
} LieStep;

typedef struct SimpleStep {
    uint8_t what;
    uint8_t amount;
    uint8_t value;
} SimpleStep;

typedef struct Step {
    uint8_t kind;
    uint8_t card;
    uint8_t hurry; /* odd: the next step comes before the cards have run */
    union {
#define STEP_MEMBER(id, name, type) type name;
        STEP_KINDS(STEP_MEMBER)
#undef STEP_MEMBER
        uint8_t fields[28];
    };
    uint8_t later_kind;
} Step;

G_STATIC_ASSERT(sizeof(Step) == 32);

/* NUM_STEP_KINDS if it is of a kind that this release lacks. */
static inline StepKind step_kind(const Step *step)
{
    return step->later_kind ? MIN(step->later_kind, NUM_STEP_KINDS) :
                              step->kind % NUM_FIRST_KINDS;
}

#define PICK(table, choice) ((table)[(choice) % G_N_ELEMENTS(table)])

void patch_apply(const Patch *patch, void *bytes, size_t length);

size_t steps_mutate(const FuzzTarget *target, uint8_t *data, size_t size,
                    size_t max_size, unsigned seed);
void steps_make_seeds(const FuzzTarget *target);
/* The few seeds of the slow QEMU target: DMA outside RAM, and host steps. */
void steps_make_device_seeds(const FuzzTarget *target);

#endif

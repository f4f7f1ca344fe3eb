/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Command handlers. */
#ifndef QHCA_HCA_FACE_NATIVE_COMMAND_H
#define QHCA_HCA_FACE_NATIVE_COMMAND_H

#include "core/card.h"
#include "qhca/cmd.h"

struct QhcaQpAttr;

typedef struct QhcaByteRange {
    uint16_t offset;
    uint16_t length;
} QhcaByteRange;

/*
 * Commands run in slices, so that the host is never held up for long. A slice
 * ends when it has filled or freed this many 4 KiB pages of card memory. Each
 * command counts as one more, and so does each step of the QPs that it runs.
 */
#define QHCA_SLICE_PAGES 128

/*
 * The dispatcher checks lengths, features and the reserved fields listed here.
 * A handler gets the card's own copy of the input, and a zeroed output. It
 * changes nothing unless it succeeds, and refuses through qhca_refuse().
 * After QHCA_UNFINISHED it is called again, before any other command.
 */
typedef struct QhcaCommand {
    uint16_t opcode; /* 0 ends a table */
    QhcaReason (*handler)(QhcaCard *card, const void *input, void *output);
    uint16_t input_size;
    uint16_t shortest_input; /* if an earlier version had a shorter one */
    uint16_t output_size;
    /* In place of output_size, where that depends on the input. */
    size_t (*output_size_for)(const void *input);
    uint64_t features;
    QhcaByteRange reserved[2];
} QhcaCommand;

#define QHCA_RESERVED(type, field)                                         \
    {                                                                      \
        offsetof(struct type, field), sizeof(((struct type *)NULL)->field) \
    }

/* For an input whose only reserved field has that name. */
#define QHCA_INPUT(type)               \
    .input_size = sizeof(struct type), \
    .reserved = { QHCA_RESERVED(type, reserved) }
#define QHCA_OUTPUT(type) .output_size = sizeof(struct type)

/* The number in a struct qhca_cmd_object. */
static inline uint32_t qhca_input_number(const void *input)
{
    return GUINT32_FROM_LE(((const struct qhca_cmd_object *)input)->number);
}

static inline QhcaReason qhca_output_number(void *output, uint32_t number)
{
    ((struct qhca_cmd_object *)output)->number = GUINT32_TO_LE(number);
    return QHCA_OK;
}

#define QHCA_BAD_PARAMETER(card, ...) \
    qhca_refuse(card, QHCA_REASON_CMD_BAD_PARAMETER, __VA_ARGS__)

QhcaReason qhca_require_features(QhcaCard *card, uint64_t features);
/* Destroys an object that nothing depends on. */
QhcaReason qhca_command_destroy(QhcaCard *card, QhcaKind kind, uint32_t number);
/* Refuses a @value outside the range, by its @name. */
QhcaReason qhca_check_range(QhcaCard *card, const char *name, uint64_t value,
                            uint64_t min, uint64_t max);
/* Refuses flags beyond @known. */
QhcaReason qhca_check_flags(QhcaCard *card, uint32_t flags, uint32_t known);
/* Finds an object as qhca_table_get() does, and counts one more user of it. */
void *qhca_command_use(QhcaCard *card, QhcaKind kind, uint32_t number,
                       const QhcaContext *context, QhcaReason *reason);
/* Answers with a new object's number, or after a refusal destroys it. */
QhcaReason qhca_command_created(QhcaCard *card, QhcaKind kind, void *object,
                                QhcaReason reason, void *output);
/* Replaces a ring by one that has room for its @occupied entries. */
QhcaReason qhca_command_resize(QhcaCard *card, QhcaContext *context, QhcaRing *ring,
                               const struct qhca_ring_desc *desc,
                               const QhcaRingLimits *limits, uint32_t occupied);
/* Lets the QPs do some of the work that is due. */
void qhca_command_run_queues(QhcaCard *card);
/* NULL for an unknown opcode. */
const char *qhca_command_name(unsigned opcode);

/* The rings that the card takes. */
QhcaRingLimits qhca_eq_limits(void);
QhcaRingLimits qhca_cq_limits(const QhcaCard *card);
QhcaRingLimits qhca_sq_limits(const QhcaCard *card);
QhcaRingLimits qhca_rq_limits(const QhcaCard *card);

/* What a QP of this type needs to be enabled. */
uint64_t qhca_qp_type_features(unsigned type);
/* Refuses attributes that are out of range. The path is not looked at. */
QhcaReason qhca_qp_check_attrs(QhcaCard *card, const struct QhcaQpAttr *attr,
                               bool has_mtu);

extern const QhcaCommand qhca_card_commands[];
extern const QhcaCommand qhca_domain_commands[];
extern const QhcaCommand qhca_memory_commands[];
extern const QhcaCommand qhca_cq_commands[];
extern const QhcaCommand qhca_srq_commands[];
extern const QhcaCommand qhca_qp_commands[];
extern const QhcaCommand qhca_qp_state_commands[];
extern const QhcaCommand qhca_port_commands[]; /* port, GIDs and Ethernet */
extern const QhcaCommand qhca_macsec_commands[];

/* dispatch.c: one command */

/* Checks a command, and copies its input. NULL after a refusal. */
QhcaCall *qhca_call_new(QhcaCard *card, const struct qhca_cmd_desc *desc,
                        QhcaReason *reason);
/* Runs one slice. Writes the output after the last. */
QhcaReason qhca_call_run(QhcaCard *card, QhcaCall *call);
void qhca_call_free(QhcaCall *call);

/* queue.c: the command queue */

bool qhca_cmdq_is_possible(uint64_t addr, uint32_t entries);
void qhca_cmdq_start(QhcaCard *card, uint32_t entries);
void qhca_cmdq_set_producer(QhcaCard *card, uint32_t producer);
void qhca_cmdq_arm(QhcaCard *card);
bool qhca_cmdq_has_work(const QhcaCard *card);
/* Runs one slice. */
void qhca_cmdq_run(QhcaCard *card);
/* Abandons the command in progress. Its objects must still exist. */
void qhca_cmdq_reset(QhcaCard *card);

#endif

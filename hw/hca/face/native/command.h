/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the handlers of commands share. Each decodes its input, calls a verb,
 * and encodes the answer.
 */
#ifndef QHCA_HCA_FACE_NATIVE_COMMAND_H
#define QHCA_HCA_FACE_NATIVE_COMMAND_H

#include "face/native/native.h"
#include "verbs/object.h"

typedef struct QhcaByteRange {
    uint16_t offset;
    uint16_t length;
} QhcaByteRange;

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
    QhcaByteRange reserved[3];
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

/* Answers with the number of a new @object, which is NULL after a refusal. */
static inline QhcaReason qhca_output_object(void *output, const void *object,
                                            QhcaReason reason)
{
    return object ? qhca_output_number(output,
                                       ((const QhcaObject *)object)->number) :
                    reason;
}

extern const QhcaCommand qhca_card_commands[];
extern const QhcaCommand qhca_domain_commands[];
extern const QhcaCommand qhca_memory_commands[];
extern const QhcaCommand qhca_cq_commands[];
extern const QhcaCommand qhca_srq_commands[];
extern const QhcaCommand qhca_qp_commands[];

extern const QhcaCommand qhca_port_commands[]; /* port, GIDs and Ethernet */
extern const QhcaCommand qhca_macsec_commands[];
extern const QhcaCommand qhca_flow_commands[];

/* dispatch.c: one command */

/* Checks a command, and copies its input. NULL after a refusal. */
QhcaCall *qhca_call_new(QhcaCard *card, const struct qhca_cmd_desc *desc,
                        QhcaReason *reason);
/* Runs one slice. Writes the output after the last. */
QhcaReason qhca_call_run(QhcaCard *card, QhcaCall *call);
void qhca_call_free(QhcaCall *call);

/* To a fault, a reply is this, and then the output of a command that succeeded.
 */
typedef struct QhcaReplyHead {
    qhca_le32 status;
    qhca_le32 reason;
} QhcaReplyHead;

/* Lets faults change @head, and the output of @call, which may be NULL. */
void qhca_call_corrupt_reply(QhcaCard *card, uint16_t opcode,
                             QhcaReplyHead *head, QhcaCall *call);

#endif

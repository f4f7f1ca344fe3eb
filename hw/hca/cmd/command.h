/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Command handlers. */
#ifndef QHCA_HCA_CMD_COMMAND_H
#define QHCA_HCA_CMD_COMMAND_H

#include "card.h"
#include "qhca/cmd.h"

typedef struct QhcaByteRange {
    uint16_t offset;
    uint16_t length;
} QhcaByteRange;

/*
 * The dispatcher checks lengths, features and the reserved fields listed here.
 * A handler gets the card's own copy of the input, and a zeroed output. It
 * changes nothing unless it succeeds, and refuses through qhca_refuse().
 */
typedef struct QhcaCommand {
    uint16_t opcode; /* 0 ends a table */
    QhcaReason (*handler)(QhcaCard *card, const void *input, void *output);
    uint16_t input_size;
    uint16_t output_size;
    uint64_t features;
    QhcaByteRange reserved[2];
} QhcaCommand;

#define QHCA_RESERVED(type, field) \
    { offsetof(struct type, field), sizeof(((struct type *)NULL)->field) }

/* For an input whose only reserved field has that name. */
#define QHCA_INPUT(type)                \
    .input_size = sizeof(struct type),  \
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
/* NULL for an unknown opcode. */
const char *qhca_command_name(unsigned opcode);

extern const QhcaCommand qhca_card_commands[];
extern const QhcaCommand qhca_domain_commands[];
extern const QhcaCommand qhca_memory_commands[];
extern const QhcaCommand qhca_cq_commands[];
extern const QhcaCommand qhca_srq_commands[];
extern const QhcaCommand qhca_qp_commands[];
extern const QhcaCommand qhca_qp_state_commands[];
extern const QhcaCommand qhca_port_commands[]; /* port, GIDs and Ethernet */
extern const QhcaCommand qhca_macsec_commands[];

void qhca_cmdq_start(QhcaCard *card, uint32_t entries);
void qhca_cmdq_set_producer(QhcaCard *card, uint32_t producer);
bool qhca_cmdq_has_work(const QhcaCard *card);
void qhca_cmdq_run(QhcaCard *card);

#endif

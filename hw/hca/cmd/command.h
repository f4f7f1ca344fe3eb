/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Command handlers. */
#ifndef QHCA_HCA_CMD_COMMAND_H
#define QHCA_HCA_CMD_COMMAND_H

#include "card.h"
#include "qhca/cmd.h"

struct QhcaQpAttr;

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
/* Refuses flags beyond @known. */
QhcaReason qhca_check_flags(QhcaCard *card, uint32_t flags, uint32_t known);
/* Finds an object as qhca_table_get() does, and counts one more user of it. */
void *qhca_command_use(QhcaCard *card, QhcaKind kind, uint32_t number,
                       const QhcaUar *owner, QhcaReason *reason);
/* Answers with a new object's number, or after a refusal destroys it. */
QhcaReason qhca_command_created(QhcaCard *card, QhcaKind kind, void *object,
                                QhcaReason reason, void *output);
/* Replaces a ring by one that has room for its @occupied entries. */
QhcaReason qhca_command_resize(QhcaCard *card, QhcaUar *owner, QhcaRing *ring,
                               const struct qhca_ring_desc *desc,
                               const QhcaRingLimits *limits, uint32_t occupied);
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

bool qhca_cmdq_is_possible(uint64_t addr, uint32_t entries);
void qhca_cmdq_start(QhcaCard *card, uint32_t entries);
void qhca_cmdq_set_producer(QhcaCard *card, uint32_t producer);
bool qhca_cmdq_has_work(const QhcaCard *card);
void qhca_cmdq_run(QhcaCard *card);

#endif

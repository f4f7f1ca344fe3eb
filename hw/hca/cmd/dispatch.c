/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue, and what its handlers share. */
#include "cmd/command.h"
#include "fault_points.h"

static const QhcaCommand *const command_tables[] = {
    qhca_card_commands,     qhca_domain_commands, qhca_memory_commands,
    qhca_cq_commands,       qhca_srq_commands,    qhca_qp_commands,
    qhca_qp_state_commands, qhca_port_commands,   qhca_macsec_commands,
};

const char *qhca_command_name(unsigned opcode)
{
    switch (opcode) {
#define COMMAND_NAME(number, id) \
    case number:                 \
        return #id;
        QHCA_COMMANDS(COMMAND_NAME)
#undef COMMAND_NAME
    default:
        return NULL;
    }
}

QhcaReason qhca_require_features(QhcaCard *card, uint64_t features)
{
    if (features & ~card->features) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "features 0x%" PRIx64 " are not enabled",
                           features & ~card->features);
    }
    return QHCA_OK;
}

QhcaReason qhca_check_flags(QhcaCard *card, uint32_t flags, uint32_t known)
{
    if (flags & ~known) {
        return QHCA_BAD_PARAMETER(card, "unknown flags 0x%x", flags & ~known);
    }
    return QHCA_OK;
}

void *qhca_command_use(QhcaCard *card, QhcaKind kind, uint32_t number,
                       const QhcaUar *owner, QhcaReason *reason)
{
    QhcaObject *object = qhca_table_get(card, kind, number, owner, reason);

    if (object) {
        object->users++;
    }
    return object;
}

QhcaReason qhca_command_created(QhcaCard *card, QhcaKind kind, void *object,
                                QhcaReason reason, void *output)
{
    if (reason) {
        qhca_object_destroy(card, kind, object);
        return reason;
    }
    return qhca_output_number(output, ((QhcaObject *)object)->number);
}

QhcaReason qhca_command_destroy(QhcaCard *card, QhcaKind kind, uint32_t number)
{
    QhcaReason reason = QHCA_OK;
    QhcaObject *object = qhca_table_get(card, kind, number, NULL, &reason);

    if (!object) {
        return reason;
    }
    if (object->users) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "%s 0x%x still has %u users", qhca_kind_name(kind),
                           number, object->users);
    }
    qhca_object_destroy(card, kind, object);
    return QHCA_OK;
}

QhcaReason qhca_command_resize(QhcaCard *card, QhcaUar *owner, QhcaRing *ring,
                               const struct qhca_ring_desc *desc,
                               const QhcaRingLimits *limits, uint32_t occupied)
{
    QhcaRing resized = { 0 };
    QhcaReason reason = qhca_ring_load(card, owner, desc, limits, &resized);

    if (reason) {
        return reason;
    }
    if (qhca_ring_entries(&resized) < occupied) {
        qhca_pages_free(card, owner, &resized.pages);
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_RING,
                           "a ring of %u entries cannot take over %u",
                           qhca_ring_entries(&resized), occupied);
    }
    resized.first_index = ring->first_index;
    qhca_pages_free(card, owner, &ring->pages);
    *ring = resized;
    return QHCA_OK;
}

static const QhcaCommand *find_command(uint16_t opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(command_tables); i++) {
        for (const QhcaCommand *entry = command_tables[i]; entry->opcode;
             entry++) {
            if (entry->opcode == opcode) {
                return entry;
            }
        }
    }
    return NULL;
}

static enum qhca_cmd_status status_of(QhcaReason reason)
{
    switch (reason) {
    case QHCA_OK:
        return QHCA_CMD_OK;
    case QHCA_REASON_CMD_UNKNOWN_OPCODE:
        return QHCA_CMD_UNKNOWN_OPCODE;
    case QHCA_REASON_CMD_OBJECT_LIMIT:
    case QHCA_REASON_CONTEXT_MEMORY_LIMIT:
    case QHCA_REASON_CARD_MEMORY_LIMIT:
        return QHCA_CMD_NO_RESOURCES;
    case QHCA_REASON_CMD_OBJECT_BUSY:
    case QHCA_REASON_KEY_HAS_WINDOWS:
        return QHCA_CMD_BUSY;
    case QHCA_REASON_FEATURE_DISABLED:
    case QHCA_REASON_CMD_BAD_VERSION:
        return QHCA_CMD_UNSUPPORTED;
    case QHCA_REASON_DMA_FAILED:
        return QHCA_CMD_DMA_FAILED;
    case QHCA_REASON_CMD_CONNECTION_IN_USE:
        return QHCA_CMD_IN_USE;
    case QHCA_REASON_INJECTED_FAULT:
    case QHCA_REASON_MACSEC_CIPHER_FAILED:
        return QHCA_CMD_INTERNAL;
    default:
        return QHCA_CMD_INVALID;
    }
}

static QhcaReason check_descriptor(QhcaCard *card, const QhcaCommand *command,
                                   const struct qhca_cmd_desc *desc)
{
    const char *name = qhca_command_name(command->opcode);
    uint32_t in_length = GUINT32_FROM_LE(desc->in_length);

    if (!QHCA_IS_ZERO(desc->reserved0) || !QHCA_IS_ZERO(desc->reserved1)) {
        return qhca_refuse(card, QHCA_REASON_CMD_RESERVED_BITS,
                           "%s: the descriptor has reserved bits set", name);
    }
    if (desc->port != QHCA_PORT_NUMBER) {
        return QHCA_BAD_PARAMETER(card, "%s: there is no port %u", name,
                                  desc->port);
    }
    if (in_length < command->input_size || in_length > QHCA_CMD_MAX_LENGTH) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_LENGTH,
                           "%s takes %u bytes of input, not %u", name,
                           command->input_size, in_length);
    }
    if (!card->enabled && command->opcode != QHCA_CMD_QUERY_CAPS &&
        command->opcode != QHCA_CMD_ENABLE) {
        return qhca_refuse(card, QHCA_REASON_CMD_NOT_ENABLED,
                           "%s came before ENABLE", name);
    }
    return qhca_require_features(card, command->features);
}

static QhcaReason check_input(QhcaCard *card, const QhcaCommand *command,
                              const uint8_t *input, uint32_t length)
{
    bool clean =
        qhca_is_zero(input + command->input_size, length - command->input_size);

    for (size_t i = 0; i < G_N_ELEMENTS(command->reserved); i++) {
        const QhcaByteRange *range = &command->reserved[i];

        clean = clean && qhca_is_zero(input + range->offset, range->length);
    }
    if (!clean) {
        return qhca_refuse(card, QHCA_REASON_CMD_RESERVED_BITS,
                           "%s: the input has reserved bits set",
                           qhca_command_name(command->opcode));
    }
    return QHCA_OK;
}

static QhcaReason call_handler(QhcaCard *card, const QhcaCommand *command,
                               const struct qhca_cmd_desc *desc,
                               const void *input)
{
    uint64_t addr = GUINT64_FROM_LE(desc->out_addr);
    uint32_t room = GUINT32_FROM_LE(desc->out_length);
    size_t size = command->output_size_for ? command->output_size_for(input) :
                                             command->output_size;
    QhcaReason reason = QHCA_OK;
    void *output;

    if (size > room || room > QHCA_CMD_MAX_LENGTH) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_LENGTH,
                           "%s gives %zu bytes of output, and has room for %u",
                           qhca_command_name(command->opcode), size, room);
    }
    output = g_malloc0(size);
    /* Try the address first, so that no object is made that nobody hears of. */
    if (size) {
        reason = qhca_dma_write(card, addr, output, size);
    }
    if (!reason) {
        reason = command->handler(card, input, output);
    }
    if (!reason && size && qhca_is_running(card)) {
        reason = qhca_dma_write(card, addr, output, size);
    }
    g_free(output);
    return reason;
}

static QhcaReason execute(QhcaCard *card, const struct qhca_cmd_desc *desc)
{
    uint16_t opcode = GUINT16_FROM_LE(desc->opcode);
    uint32_t length = GUINT32_FROM_LE(desc->in_length);
    const QhcaCommand *command = find_command(opcode);
    g_autofree uint8_t *input = NULL;
    QhcaReason reason;

    if (!command) {
        return qhca_refuse(card, QHCA_REASON_CMD_UNKNOWN_OPCODE,
                           "there is no command 0x%x", opcode);
    }
    reason = check_descriptor(card, command, desc);
    if (reason) {
        return reason;
    }
    input = g_malloc0(MAX(length, 1));
    if (length) {
        reason =
            qhca_dma_read(card, GUINT64_FROM_LE(desc->in_addr), input, length);
    }
    if (!reason) {
        reason = check_input(card, command, input, length);
    }
    if (!reason) {
        reason = call_handler(card, command, desc, input);
    }
    explicit_bzero(input, length); /* it may hold a key */
    return reason;
}

static void complete(QhcaCard *card, uint64_t desc_addr, QhcaReason reason)
{
    qhca_le32 reason_word = GUINT32_TO_LE(reason);
    qhca_le32 status_word = GUINT32_TO_LE(QHCA_CMD_DONE | status_of(reason));

    if (qhca_dma_write(card, desc_addr + offsetof(struct qhca_cmd_desc, reason),
                       &reason_word, sizeof(reason_word)) ||
        qhca_dma_write(card, desc_addr + offsetof(struct qhca_cmd_desc, status),
                       &status_word, sizeof(status_word))) {
        qhca_fail(card, "the command queue cannot be written");
    }
}

static void run_next(QhcaCard *card)
{
    QhcaCommandQueue *cmdq = &card->cmdq;
    struct qhca_cmd_desc desc;
    uint64_t addr =
        cmdq->addr + (cmdq->consumer & (cmdq->entries - 1)) * sizeof(desc);
    QhcaCommandFault fault;
    QhcaReason reason;
    uint16_t opcode;

    if (qhca_dma_read(card, addr, &desc, sizeof(desc))) {
        qhca_fail(card, "the command queue cannot be read");
        return;
    }
    opcode = GUINT16_FROM_LE(desc.opcode);
    fault = qhca_fault_command(card, opcode);
    if (fault == QHCA_COMMAND_HANGS) {
        cmdq->hung = true;
        return;
    }
    reason = fault == QHCA_COMMAND_FAILS ? QHCA_REASON_INJECTED_FAULT :
                                           execute(card, &desc);
    cmdq->consumer++;
    card->counters[QHCA_COUNTER_COMMANDS]++;
    QHCA_TRACE(card, COMMAND, "%s (0x%x): %s",
               qhca_command_name(opcode) ? qhca_command_name(opcode) :
                                           "unknown",
               opcode, reason ? qhca_reason_name(reason) : "ok");
    if (qhca_is_running(card)) {
        complete(card, addr, reason);
    }
}

bool qhca_cmdq_is_possible(uint64_t addr, uint32_t entries)
{
    return qhca_is_power_of_2(entries) && entries <= QHCA_CMDQ_MAX_ENTRIES &&
           addr % sizeof(struct qhca_cmd_desc) == 0;
}

void qhca_cmdq_start(QhcaCard *card, uint32_t entries)
{
    QhcaCommandQueue *cmdq = &card->cmdq;

    if (cmdq->entries) {
        qhca_refuse(card, QHCA_REASON_CMDQ_BAD_SETUP,
                    "the command queue already runs");
    } else if (!qhca_cmdq_is_possible(cmdq->addr, entries)) {
        qhca_refuse(card, QHCA_REASON_CMDQ_BAD_SETUP,
                    "a command queue cannot have %u entries at 0x%" PRIx64,
                    entries, cmdq->addr);
    } else {
        cmdq->entries = entries;
    }
}

void qhca_cmdq_set_producer(QhcaCard *card, uint32_t producer)
{
    QhcaCommandQueue *cmdq = &card->cmdq;
    uint32_t pending = producer - cmdq->consumer;

    if (!cmdq->entries) {
        qhca_refuse(card, QHCA_REASON_CMDQ_NOT_READY,
                    "a command came before its queue was started");
    } else if (pending > cmdq->entries ||
               pending < cmdq->producer - cmdq->consumer) {
        qhca_refuse(
            card, QHCA_REASON_CMDQ_BAD_PRODUCER,
            "command producer %u after %u, with consumer %u and %u entries",
            producer, cmdq->producer, cmdq->consumer, cmdq->entries);
    } else {
        cmdq->producer = producer;
        qhca_cmdq_run(card);
    }
}

bool qhca_cmdq_has_work(const QhcaCard *card)
{
    return card->cmdq.producer != card->cmdq.consumer && !card->cmdq.hung;
}

void qhca_cmdq_run(QhcaCard *card)
{
    while (qhca_is_running(card) && qhca_cmdq_has_work(card)) {
        run_next(card);
    }
}

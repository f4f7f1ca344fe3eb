/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One command, from its descriptor to its handler and back. */
#include "face/native/command.h"
#include "fault/lies.h"

struct QhcaCall {
    const QhcaCommand *command;
    uint8_t *input;
    size_t input_size;
    void *output;
    size_t output_size;
    uint64_t output_addr;
};

static const QhcaCommand *const command_tables[] = {
    qhca_card_commands, qhca_domain_commands, qhca_memory_commands,
    qhca_cq_commands,   qhca_srq_commands,    qhca_qp_commands,
    qhca_port_commands, qhca_macsec_commands, qhca_flow_commands,
};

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

static QhcaReason check_descriptor(QhcaCard *card, const QhcaCommand *command,
                                   const struct qhca_cmd_desc *desc)
{
    const char *name = card->command.name;
    uint32_t in_length = GUINT32_FROM_LE(desc->in_length);
    unsigned shortest =
        command->shortest_input ? command->shortest_input : command->input_size;

    if (!QHCA_IS_ZERO(desc->reserved0) || !QHCA_IS_ZERO(desc->reserved1)) {
        return qhca_refuse(card, QHCA_REASON_CMD_RESERVED_BITS,
                           "%s: the descriptor has reserved bits set", name);
    }
    if (desc->port != QHCA_PORT_NUMBER) {
        return QHCA_BAD_PARAMETER(card,
                                  "%s names port %u, but the only port is %u",
                                  name, desc->port, QHCA_PORT_NUMBER);
    }
    if (in_length < shortest || in_length > QHCA_CMD_MAX_LENGTH) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_LENGTH,
                           "%s takes %u to %u bytes of input, not %u", name,
                           shortest, QHCA_CMD_MAX_LENGTH, in_length);
    }
    if (!card->enabled && command->opcode != QHCA_CMD_QUERY_CAPS &&
        command->opcode != QHCA_CMD_ENABLE) {
        return qhca_refuse(card, QHCA_REASON_CMD_NOT_ENABLED,
                           "%s came before ENABLE", name);
    }
    return qhca_require_features(card, command->features);
}

static QhcaReason check_input(QhcaCard *card, const QhcaCall *call)
{
    const QhcaCommand *command = call->command;
    const QhcaByteRange ranges[] = {
        command->reserved[0],
        command->reserved[1],
        command->reserved[2],
        { command->input_size, call->input_size - command->input_size },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        if (!qhca_is_zero(call->input + ranges[i].offset, ranges[i].length)) {
            return qhca_refuse(
                card, QHCA_REASON_CMD_RESERVED_BITS,
                "%s: bytes %u to %u of the input are reserved, and not zero",
                card->command.name, ranges[i].offset,
                ranges[i].offset + ranges[i].length - 1);
        }
    }
    return QHCA_OK;
}

/* Fields that a shorter input lacks are zero. */
static QhcaReason copy_input(QhcaCard *card, QhcaCall *call,
                             const struct qhca_cmd_desc *desc)
{
    uint32_t length = GUINT32_FROM_LE(desc->in_length);
    QhcaReason reason = QHCA_OK;

    call->input_size = MAX(length, call->command->input_size);
    call->input = g_malloc0(MAX(call->input_size, 1));
    if (length) {
        reason = qhca_dma_read(card, GUINT64_FROM_LE(desc->in_addr),
                               call->input, length);
    }
    return reason ? reason : check_input(card, call);
}

static QhcaReason write_output(QhcaCard *card, const QhcaCall *call)
{
    return call->output_size ? qhca_dma_write(card, call->output_addr,
                                              call->output, call->output_size) :
                               QHCA_OK;
}

static QhcaReason prepare_output(QhcaCard *card, QhcaCall *call,
                                 const struct qhca_cmd_desc *desc)
{
    const QhcaCommand *command = call->command;
    const char *name = card->command.name;
    uint32_t room = GUINT32_FROM_LE(desc->out_length);
    size_t size = command->output_size_for ?
                      command->output_size_for(call->input) :
                      command->output_size;

    if (room > QHCA_CMD_MAX_LENGTH) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_LENGTH,
                           "%s: out_length is %u, and at most %u", name, room,
                           QHCA_CMD_MAX_LENGTH);
    }
    if (size > room) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_LENGTH,
                           "%s gives %zu bytes of output, and has room for %u",
                           name, size, room);
    }
    call->output = g_malloc0(size);
    call->output_size = size;
    call->output_addr = GUINT64_FROM_LE(desc->out_addr);
    /* Try the address first, so that no object is made that nobody hears of. */
    return write_output(card, call);
}

QhcaCall *qhca_call_new(QhcaCard *card, const struct qhca_cmd_desc *desc,
                        QhcaReason *reason)
{
    uint16_t opcode = GUINT16_FROM_LE(desc->opcode);
    const QhcaCommand *command = find_command(opcode);
    QhcaCall *call;

    *reason = command ? check_descriptor(card, command, desc) :
                        qhca_refuse(card, QHCA_REASON_CMD_UNKNOWN_OPCODE,
                                    "there is no command 0x%x", opcode);
    if (!command || *reason) {
        return NULL;
    }
    call = g_new0(QhcaCall, 1);
    call->command = command;
    *reason = copy_input(card, call, desc);
    if (!*reason) {
        *reason = prepare_output(card, call, desc);
    }
    if (*reason) {
        g_clear_pointer(&call, qhca_call_free);
    }
    return call;
}

QhcaReason qhca_call_run(QhcaCard *card, QhcaCall *call)
{
    QhcaReason reason = call->command->handler(card, call->input, call->output);

    return reason || !qhca_is_running(card) ? reason : write_output(card, call);
}

void qhca_call_corrupt_reply(QhcaCard *card, uint16_t opcode,
                             QhcaReplyHead *head, QhcaCall *call)
{
    size_t size = call ? call->output_size : 0;
    g_autofree uint8_t *reply = g_malloc(sizeof(*head) + size);

    memcpy(reply, head, sizeof(*head));
    if (size) {
        memcpy(reply + sizeof(*head), call->output, size);
    }
    if (!qhca_fault_corrupt_reply(card, opcode, reply, sizeof(*head) + size)) {
        return;
    }
    memcpy(head, reply, sizeof(*head));
    if (size) {
        memcpy(call->output, reply + sizeof(*head), size);
        write_output(card, call);
    }
}

void qhca_call_free(QhcaCall *call)
{
    explicit_bzero(call->input, call->input_size); /* it may hold a key */
    g_free(call->input);
    g_free(call->output);
    g_free(call);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values that a fault's parameters take. */
#include "fault/words.h"

#include "fault/spec.h"
#include "wire/opcode.h"

#define OPERATION(id) (UINT64_C(1) << QHCA_OP_##id)

QhcaMenu qhca_menu_open(const char *word)
{
    return (QhcaMenu){ .word = word, .choices = g_string_new(NULL) };
}

void qhca_menu_offer(QhcaMenu *menu, const char *name, uint64_t value)
{
    g_autofree char *choice = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');

    if (strcmp(choice, menu->word) == 0) {
        menu->found = true;
        menu->value = value;
    }
    g_string_append_printf(menu->choices, "%s%s",
                           menu->choices->len ? ", " : "", choice);
}

bool qhca_menu_close(QhcaMenu *menu, const char *what, uint64_t *value,
                     GError **error)
{
    if (menu->found) {
        *value = menu->value;
    } else {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "unknown %s '%s'; choose from: %s", what, menu->word,
                    menu->choices->str);
    }
    g_string_free(menu->choices, TRUE);
    return menu->found;
}

void qhca_offer_directions(QhcaMenu *menu)
{
    const uint64_t tx = QHCA_FAULT_POINT(QHCA_FAULT_TX);
    const uint64_t rx = QHCA_FAULT_POINT(QHCA_FAULT_RX);

    qhca_menu_offer(menu, "tx", tx);
    qhca_menu_offer(menu, "rx", rx);
    qhca_menu_offer(menu, "both", tx | rx);
}

/* Those whose flags, under @mask, are @flags. */
static uint64_t operations_with(uint32_t mask, uint32_t flags)
{
    uint64_t operations = 0;

    for (uint8_t operation = 0; operation <= QHCA_OPERATION_MASK; operation++) {
        if ((qhca_opcode_flags(operation) & mask) == flags) {
            operations |= UINT64_C(1) << operation;
        }
    }
    return operations;
}

void qhca_offer_operations(QhcaMenu *menu)
{
    const uint32_t data = QHCA_IS_RESPONSE | QHCA_HAS_PAYLOAD;

    qhca_menu_offer(menu, "request", operations_with(QHCA_IS_RESPONSE, 0));
    qhca_menu_offer(menu, "response",
                    operations_with(QHCA_IS_RESPONSE, QHCA_IS_RESPONSE));
    qhca_menu_offer(menu, "send", operations_with(QHCA_IS_SEND, QHCA_IS_SEND));
    qhca_menu_offer(menu, "write",
                    operations_with(QHCA_IS_WRITE, QHCA_IS_WRITE));
    qhca_menu_offer(menu, "read-response", operations_with(data, data));
    qhca_menu_offer(menu, "atomic",
                    OPERATION(COMPARE_SWAP) | OPERATION(FETCH_ADD));
    qhca_menu_offer(menu, "cnp",
                    UINT64_C(1) << qhca_operation_index(QHCA_OPCODE_CNP));
    for (uint8_t operation = 0; operation <= QHCA_OPERATION_MASK; operation++) {
        if (qhca_operation_name(operation)) {
            qhca_menu_offer(menu, qhca_operation_name(operation),
                            UINT64_C(1) << operation);
        }
    }
}

void qhca_offer_commands(QhcaMenu *menu, const QhcaFace *face)
{
    for (const QhcaCommandName *command = face->commands; command->name;
         command++) {
        qhca_menu_offer(menu, command->name, command->opcode);
    }
}

void qhca_offer_statuses(QhcaMenu *menu)
{
#define OFFER_STATUS(id) qhca_menu_offer(menu, #id, QHCA_WC_##id)
    OFFER_STATUS(LOC_LEN_ERR);
    OFFER_STATUS(LOC_QP_OP_ERR);
    OFFER_STATUS(LOC_PROT_ERR);
    OFFER_STATUS(WR_FLUSH_ERR);
    OFFER_STATUS(MW_BIND_ERR);
    OFFER_STATUS(BAD_RESP_ERR);
    OFFER_STATUS(LOC_ACCESS_ERR);
    OFFER_STATUS(REM_INV_REQ_ERR);
    OFFER_STATUS(REM_ACCESS_ERR);
    OFFER_STATUS(REM_OP_ERR);
    OFFER_STATUS(RETRY_EXC_ERR);
    OFFER_STATUS(RNR_RETRY_EXC_ERR);
    OFFER_STATUS(FATAL_ERR);
    OFFER_STATUS(GENERAL_ERR);
#undef OFFER_STATUS
}

static const char *const event_names[] = {
#define NAME(id) [QHCA_EVENT_##id] = #id
    NAME(COMPLETION),
    NAME(CQ_ERROR),
    NAME(QP_FATAL),
    NAME(QP_REQUEST_ERROR),
    NAME(QP_ACCESS_ERROR),
    NAME(COMM_ESTABLISHED),
    NAME(SQ_DRAINED),
    NAME(LAST_WQE_REACHED),
    NAME(REQUESTER_PAGE_FAULT),
    NAME(RESPONDER_PAGE_FAULT),
    NAME(SRQ_LIMIT),
    NAME(SRQ_ERROR),
    NAME(PORT_CHANGE),
    NAME(PN_EXHAUSTED),
    NAME(COMMAND),
#undef NAME
};

const char *qhca_event_name(unsigned type)
{
    return event_names[type];
}

void qhca_offer_events(QhcaMenu *menu)
{
    for (unsigned type = QHCA_EVENT_COMPLETION;
         type < G_N_ELEMENTS(event_names); type++) {
        qhca_menu_offer(menu, event_names[type], type);
    }
}

bool qhca_parse_number(const char *name, const char *word, uint64_t min,
                       uint64_t max, uint64_t *value, GError **error)
{
    bool hex = g_str_has_prefix(word, "0x");
    guint64 number;

    if (!g_ascii_string_to_unsigned(word + (hex ? 2 : 0), hex ? 16 : 10, min,
                                    max, &number, NULL)) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "invalid %s '%s'; give a number from %" PRIu64
                    " to %" PRIu64,
                    name, word, min, max);
        return false;
    }
    *value = number;
    return true;
}

bool qhca_parse_probability(const char *word, uint64_t *ppm, GError **error)
{
    char *unit;
    double number = g_ascii_strtod(word, &unit);

    if (strcmp(unit, "%") == 0) {
        number *= QHCA_PPM / 100.0;
    } else if (!*unit) {
        number *= QHCA_PPM;
    } else if (strcmp(unit, "ppm") != 0) {
        number = 0;
    }
    number += 0.5;
    if (!(number >= 1 && number < QHCA_PPM + 1)) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "invalid probability '%s'; give one from 1ppm to 100%%, "
                    "such as 0.01, 1%% or 10000ppm",
                    word);
        return false;
    }
    *ppm = (uint64_t)number;
    return true;
}

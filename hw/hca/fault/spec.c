/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The grammar of a fault: KIND[,PARAMETER=VALUE]... */
#include "fault/spec.h"

#include "fault/words.h"

#define MAX_HOLD_MS 60000
#define MAX_WAIT_MS 86400000
#define MAX_MBPS 1000000
#define DEFAULT_REORDER_MS 2
#define DEFAULT_FLAP_MS 1000
#define MAX_REPLY_BYTES 65536

#define INVALID(error, ...) \
    g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID, __VA_ARGS__)

typedef enum Parameter {
    PARAM_DIR,
    PARAM_QP,
    PARAM_CQ,
    PARAM_VECTOR,
    PARAM_COMMAND,
    PARAM_OPCODE,
    PARAM_EVENT,
    PARAM_NTH,
    PARAM_EVERY,
    PARAM_COUNT,
    PARAM_PROBABILITY,
    PARAM_SEED,
    PARAM_MS,
    PARAM_AFTER_MS,
    PARAM_EVERY_MS,
    PARAM_MBPS,
    PARAM_STATUS,
    PARAM_OFFSET,
    PARAM_BYTES,
    PARAM_MASK,
    PARAM_VALUE,
    NUM_PARAMETERS
} Parameter;

#define P(id) (1U << PARAM_##id)
#define FIELD(field) offsetof(QhcaFaultSpec, field)

static const struct {
    const char *name;
    size_t field;          /* a uint64_t */
    QhcaMenuFiller *offer; /* else a number, but see parse_value() */
    uint64_t min;
    uint64_t max;
} parameters[NUM_PARAMETERS] = {
    [PARAM_DIR] = { "dir", FIELD(points), qhca_offer_directions, 0, 0 },
    [PARAM_QP] = { "qp", FIELD(object), NULL, 1, QHCA_NUMBER_MASK },
    [PARAM_CQ] = { "cq", FIELD(cq), NULL, 1, QHCA_NUMBER_MASK },
    [PARAM_VECTOR] = { "vector", FIELD(object), NULL, 0, 0 },
    [PARAM_COMMAND] = { "command", FIELD(object), NULL, 0, 0 },
    [PARAM_OPCODE] = { "opcode", FIELD(operations), qhca_offer_operations, 0,
                       0 },
    [PARAM_EVENT] = { "event", FIELD(event), qhca_offer_events, 0, 0 },
    [PARAM_NTH] = { "nth", FIELD(nth), NULL, 1, UINT32_MAX },
    [PARAM_EVERY] = { "every", FIELD(every), NULL, 1, UINT32_MAX },
    [PARAM_COUNT] = { "count", FIELD(count), NULL, 1, UINT32_MAX },
    [PARAM_PROBABILITY] = { "probability", FIELD(probability_ppm), NULL, 0, 0 },
    [PARAM_SEED] = { "seed", FIELD(seed), NULL, 0, UINT64_MAX },
    [PARAM_MS] = { "ms", FIELD(ms), NULL, 1, MAX_HOLD_MS },
    [PARAM_AFTER_MS] = { "after-ms", FIELD(after_ms), NULL, 0, MAX_WAIT_MS },
    [PARAM_EVERY_MS] = { "every-ms", FIELD(every_ms), NULL, 1, MAX_WAIT_MS },
    [PARAM_MBPS] = { "mbps", FIELD(mbps), NULL, 1, MAX_MBPS },
    [PARAM_STATUS] = { "status", FIELD(status), qhca_offer_statuses, 0, 0 },
    [PARAM_OFFSET] = { "offset", FIELD(offset), NULL, 0, 0 },
    [PARAM_BYTES] = { "bytes", FIELD(bytes), NULL, 1, sizeof(uint64_t) },
    [PARAM_MASK] = { "mask", FIELD(mask), NULL, 1, UINT64_MAX },
    [PARAM_VALUE] = { "value", FIELD(value), NULL, 0, UINT64_MAX },
};

#define OBJECT (P(QP) | P(VECTOR) | P(COMMAND))
#define CHOICE (P(NTH) | P(EVERY) | P(COUNT) | P(PROBABILITY) | P(SEED))
#define PACKET (P(DIR) | P(QP) | P(OPCODE) | CHOICE)
#define CLOCK (P(AFTER_MS) | P(EVERY_MS))
#define CQE (P(QP) | P(CQ) | CHOICE)
#define EVENT (P(EVENT) | CQE)
#define PLACE (P(OFFSET) | P(BYTES) | P(MASK) | P(VALUE))
#define AT(point) QHCA_FAULT_POINT(QHCA_FAULT_AT_##point)
#define ON_TX QHCA_FAULT_POINT(QHCA_FAULT_TX)

static const struct {
    const char *name;
    uint32_t points;
    uint32_t allowed;
    uint32_t required;
    uint32_t victim_bytes; /* the most that it can corrupt */
} kinds[QHCA_NUM_FAULT_KINDS] = {
    [QHCA_FAULT_DROP] = { "drop", ON_TX, PACKET, 0 },
    [QHCA_FAULT_DUPLICATE] = { "duplicate", ON_TX, PACKET, 0 },
    [QHCA_FAULT_REORDER] = { "reorder", ON_TX, PACKET | P(MS), 0 },
    [QHCA_FAULT_DELAY] = { "delay", ON_TX, PACKET | P(MS), P(MS) },
    [QHCA_FAULT_CORRUPT] = { "corrupt", ON_TX, PACKET, 0 },
    [QHCA_FAULT_MARK] = { "mark", ON_TX, PACKET, 0 },
    [QHCA_FAULT_RATE] = { "rate", 0, P(MBPS), P(MBPS) },
    [QHCA_FAULT_FAIL_COMMAND] = { "fail-command", AT(COMMAND),
                                  P(COMMAND) | CHOICE, 0 },
    [QHCA_FAULT_HANG_COMMAND] = { "hang-command", AT(COMMAND),
                                  P(COMMAND) | CHOICE, 0 },
    [QHCA_FAULT_FAIL_WQE] = { "fail-wqe", AT(WQE), P(QP) | P(STATUS) | CHOICE,
                              0 },
    [QHCA_FAULT_RNR] = { "rnr", AT(RECEIVE), P(QP) | CHOICE, 0 },
    [QHCA_FAULT_CQ_OVERRUN] = { "cq-overrun", AT(COMPLETION), P(CQ) | CHOICE,
                                0 },
    [QHCA_FAULT_LOSE_INTERRUPT] = { "lose-interrupt", AT(INTERRUPT),
                                    P(VECTOR) | CHOICE, 0 },
    [QHCA_FAULT_FLAP] = { "flap", 0, PACKET | CLOCK | P(MS), 0 },
    [QHCA_FAULT_FATAL] = { "fatal", 0, PACKET | CLOCK, 0 },
    [QHCA_FAULT_CORRUPT_CQE] = { "corrupt-cqe", AT(CQE_WRITTEN), CQE | PLACE, 0,
                                 QHCA_ENTRY_BYTES },
    [QHCA_FAULT_REPEAT_CQE] = { "repeat-cqe", AT(CQE_MADE), CQE | P(MS), 0 },
    [QHCA_FAULT_DELAY_CQE] = { "delay-cqe", AT(CQE_MADE), CQE | P(MS), P(MS) },
    [QHCA_FAULT_REORDER_CQE] = { "reorder-cqe", AT(CQE_MADE), CQE | P(MS), 0 },
    [QHCA_FAULT_CORRUPT_EVENT] = { "corrupt-event", AT(EVENT_WRITTEN),
                                   EVENT | PLACE, 0, QHCA_ENTRY_BYTES },
    [QHCA_FAULT_REPEAT_EVENT] = { "repeat-event", AT(EVENT_MADE), EVENT | P(MS),
                                  0 },
    [QHCA_FAULT_DELAY_EVENT] = { "delay-event", AT(EVENT_MADE), EVENT | P(MS),
                                 P(MS) },
    [QHCA_FAULT_CORRUPT_REPLY] = { "corrupt-reply", AT(REPLY),
                                   P(COMMAND) | CHOICE | PLACE, 0,
                                   MAX_REPLY_BYTES },
    [QHCA_FAULT_CORRUPT_DESCRIPTOR] = { "corrupt-descriptor", AT(DESCRIPTOR),
                                        CHOICE | PLACE, 0,
                                        QHCA_FAULT_DESCRIPTOR_BYTES },
};

static bool parse_kind(const char *word, QhcaFaultSpec *spec, GError **error)
{
    QhcaMenu menu = qhca_menu_open(word);
    uint64_t kind = 0;

    for (unsigned i = 0; i < QHCA_NUM_FAULT_KINDS; i++) {
        qhca_menu_offer(&menu, kinds[i].name, i);
    }
    if (!qhca_menu_close(&menu, "fault", &kind, error)) {
        return false;
    }
    *spec = (QhcaFaultSpec){ .kind = (QhcaFaultKind)kind,
                             .points = kinds[kind].points };
    return true;
}

static bool parse_value(const QhcaFace *face, Parameter parameter,
                        const char *word, QhcaFaultSpec *spec, GError **error)
{
    const char *name = parameters[parameter].name;
    uint64_t *value = G_STRUCT_MEMBER_P(spec, parameters[parameter].field);

    if (parameter == PARAM_PROBABILITY) {
        return qhca_parse_probability(word, value, error);
    }
    if (parameter == PARAM_VECTOR) {
        return qhca_parse_number(name, word, 0, face->num_vectors - 1, value,
                                 error);
    }
    if (parameter == PARAM_OFFSET) {
        return qhca_parse_number(
            name, word, 0, kinds[spec->kind].victim_bytes - 1, value, error);
    }
    if (parameter == PARAM_COMMAND) {
        QhcaMenu menu = qhca_menu_open(word);

        qhca_offer_commands(&menu, face);
        return qhca_menu_close(&menu, name, value, error);
    }
    if (parameters[parameter].offer) {
        QhcaMenu menu = qhca_menu_open(word);

        parameters[parameter].offer(&menu);
        return qhca_menu_close(&menu, name, value, error);
    }
    return qhca_parse_number(name, word, parameters[parameter].min,
                             parameters[parameter].max, value, error);
}

static bool parse_parameter(const QhcaFace *face, char *word,
                            QhcaFaultSpec *spec, GError **error)
{
    g_autofree char *what =
        g_strconcat(kinds[spec->kind].name, " parameter", NULL);
    char *equals = strchr(word, '=');
    uint64_t parameter = 0;
    QhcaMenu menu;

    if (equals) {
        *equals = '\0';
    }
    menu = qhca_menu_open(word);
    for (unsigned i = 0; i < NUM_PARAMETERS; i++) {
        if (kinds[spec->kind].allowed & 1U << i) {
            qhca_menu_offer(&menu, parameters[i].name, i);
        }
    }
    if (!qhca_menu_close(&menu, what, &parameter, error)) {
        return false;
    }
    if (spec->given & 1U << parameter) {
        INVALID(error, "'%s' is given twice", word);
        return false;
    }
    spec->given |= 1U << parameter;
    return parse_value(face, (Parameter)parameter, equals ? equals + 1 : "",
                       spec, error);
}

static void fill_defaults(QhcaFaultSpec *spec)
{
    uint32_t given = spec->given;

    spec->has_object = given & OBJECT;
    spec->has_seed = given & P(SEED);
    if (!spec->points && given & PACKET & ~P(COUNT)) {
        spec->points = ON_TX;
    }
    if (!spec->count && !(given & (P(EVERY) | P(PROBABILITY) | P(EVERY_MS))) &&
        (given & P(NTH) || kinds[spec->kind].allowed & CLOCK)) {
        spec->count = 1;
    }
    spec->has_value = given & P(VALUE);
    if (!spec->bytes && given & P(OFFSET)) {
        spec->bytes = 1;
    }
    if (!spec->ms && spec->kind != QHCA_FAULT_REPEAT_CQE &&
        spec->kind != QHCA_FAULT_REPEAT_EVENT) {
        spec->ms = spec->kind == QHCA_FAULT_FLAP ? DEFAULT_FLAP_MS :
                                                   DEFAULT_REORDER_MS;
    }
    if (!(given & P(STATUS))) {
        spec->status = QHCA_WC_GENERAL_ERR;
    }
}

static bool check_combination(const QhcaFaultSpec *spec, GError **error)
{
    uint32_t missing = kinds[spec->kind].required & ~spec->given;

    for (unsigned i = 0; i < NUM_PARAMETERS; i++) {
        if (missing & 1U << i) {
            INVALID(error, "'%s' needs the parameter '%s'",
                    kinds[spec->kind].name, parameters[i].name);
            return false;
        }
    }
    if (spec->every_ms && spec->points) {
        INVALID(error, "'every-ms' goes by the clock, so it takes no choice of "
                       "packets; use 'every' for that");
        return false;
    }
    if (spec->every_ms && spec->kind == QHCA_FAULT_FLAP &&
        spec->every_ms <= spec->ms) {
        INVALID(error, "'every-ms' must be above 'ms', which is %" PRIu64,
                spec->ms);
        return false;
    }
    return true;
}

static bool check_place(const QhcaFaultSpec *spec, GError **error)
{
    uint32_t room = kinds[spec->kind].victim_bytes;
    uint64_t number = spec->mask | spec->value;

    if (!(spec->given & PLACE)) {
        return true;
    }
    if (!(spec->given & P(OFFSET))) {
        INVALID(error, "'bytes', 'mask' and 'value' need an 'offset'");
    } else if (spec->mask && spec->has_value) {
        INVALID(error, "give either 'mask', the bits to flip, or 'value'");
    } else if (spec->offset + spec->bytes > room) {
        INVALID(error,
                "%" PRIu64 " bytes at offset %" PRIu64
                " end past the %u that '%s' can reach",
                spec->bytes, spec->offset, room, kinds[spec->kind].name);
    } else if (spec->bytes < sizeof(number) && number >> 8 * spec->bytes) {
        INVALID(error,
                "the %s 0x%" PRIx64 " does not fit, since 'bytes' is %" PRIu64,
                spec->mask ? "mask" : "value", number, spec->bytes);
    } else {
        return true;
    }
    return false;
}

/* Refuses a lie that nothing could match. */
static bool check_victim(const QhcaFace *face, const QhcaFaultSpec *spec,
                         GError **error)
{
    bool of_events = kinds[spec->kind].allowed & P(EVENT);
    unsigned event = (unsigned)spec->event;

    if (of_events && spec->has_object && spec->cq) {
        INVALID(error, "an event has one object, so give either 'qp' or 'cq'");
    } else if (event && ((spec->has_object && !qhca_event_is_of_qp(event)) ||
                         (spec->cq && !qhca_event_is_of_cq(event)))) {
        INVALID(error, "the event %s is not about a %s", qhca_event_name(event),
                spec->cq ? "CQ" : "QP");
    } else if (spec->kind == QHCA_FAULT_CORRUPT_DESCRIPTOR &&
               face->interface_has_qps) {
        INVALID(error, "this face reports Ethernet frames by CQEs, so use "
                       "'corrupt-cqe' with their 'cq'");
    } else {
        return true;
    }
    return false;
}

bool qhca_fault_parse(const QhcaFace *face, const char *text,
                      QhcaFaultSpec *spec, GError **error)
{
    g_auto(GStrv) words = NULL;

    if (strnlen(text, QHCA_MAX_FAULT_SPEC + 1) > QHCA_MAX_FAULT_SPEC) {
        INVALID(error, "a fault takes at most %d characters",
                QHCA_MAX_FAULT_SPEC);
        return false;
    }
    words = g_strsplit(text, ",", -1);
    if (!parse_kind(words[0] ? words[0] : "", spec, error)) {
        return false;
    }
    for (unsigned i = 1; words[i]; i++) {
        if (!parse_parameter(face, words[i], spec, error)) {
            return false;
        }
    }
    fill_defaults(spec);
    return check_combination(spec, error) && check_place(spec, error) &&
           check_victim(face, spec, error);
}

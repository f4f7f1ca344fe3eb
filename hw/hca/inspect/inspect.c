/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The list of tables, and those that describe the card as a whole. */
#include "inspect/inspect.h"

#include "fault.h"
#include "inspect/tables.h"
#include "memory/mpt.h"
#include "port/link.h"
#include "port/state.h"

static const char *state_of(const QhcaCard *card)
{
    if (card->fatal) {
        return "fatal";
    }
    if (card->face->is_hung(card)) {
        return "hung";
    }
    return card->enabled ? "enabled" : "reset";
}

static void put_card(QhcaRows *rows, const QhcaCard *card)
{
#define FEATURE_NAME(bit, id, name) [bit] = (name),
    static const char *const features[] = { QHCA_FEATURES(FEATURE_NAME) };
#undef FEATURE_NAME

    if (qhca_row(rows)) {
        qhca_put_text(rows, "state", state_of(card));
        qhca_put_bool(rows, "link_up", qhca_link_is_up(card));
        qhca_put_bool(rows, "link_full", !qhca_link_has_room(card));
        qhca_put_mac(rows, "mac", card->port->mac);
        qhca_put_number(rows, "mtu", card->port->mtu);
        qhca_put_number(rows, "memory_bytes", card->memory_used);
        qhca_put_flags(rows, "features", card->features, features,
                       G_N_ELEMENTS(features));
    }
}

static void put_eqs(QhcaRows *rows, const QhcaCard *card)
{
    for (unsigned index = 0; index < card->face->num_eqs; index++) {
        const QhcaEq *eq = &card->eqs[index];

        if (eq->ring && qhca_row(rows)) {
            qhca_put_number(rows, "index", index);
            qhca_put_number(rows, "entries", eq->ring->entries);
            qhca_put_number(rows, "producer", eq->producer);
            qhca_put_number(rows, "consumer", eq->consumer);
            qhca_put_number(rows, "waiting", eq->waiting.length);
            qhca_put_bool(rows, "armed", eq->armed);
        }
    }
}

static void put_counter(QhcaRows *rows, const char *name, uint64_t value)
{
    if (name && qhca_row(rows)) {
        qhca_put_text(rows, "name", name);
        qhca_put_number(rows, "value", value);
    }
}

static void put_counters(QhcaRows *rows, const QhcaCard *card)
{
#define COUNTER_NAME(number, id, name) [number] = (name),
    static const char *const names[] = { QHCA_COUNTERS(COUNTER_NAME) };
#undef COUNTER_NAME

    for (unsigned counter = 0; counter < QHCA_NUM_COUNTERS; counter++) {
        put_counter(rows, names[counter], card->counters[counter]);
    }
    for (unsigned reason = 0; reason < QHCA_REASON_LIMIT; reason++) {
        put_counter(rows, qhca_reason_name(reason), card->reasons[reason]);
    }
}

static void put_refusals(QhcaRows *rows, const QhcaCard *card)
{
    const QhcaRefusalLog *log = &card->refusals;
    uint64_t kept = MIN(log->count, QHCA_LOGGED_REFUSALS);

    for (uint64_t i = log->count - kept; i < log->count; i++) {
        const QhcaRefusal *refusal = &log->entries[i % QHCA_LOGGED_REFUSALS];

        if (qhca_row(rows)) {
            qhca_put_number(rows, "serial", refusal->serial);
            qhca_put_number(rows, "time_ns", refusal->time_ns);
            qhca_put_number(rows, "count", refusal->repeats + 1);
            qhca_put_number(rows, "code", refusal->reason);
            qhca_put_text(rows, "reason", qhca_reason_name(refusal->reason));
            qhca_put_text(rows, "text", refusal->text);
        }
    }
}

static void put_faults(QhcaRows *rows, const QhcaCard *card)
{
    QhcaFaultInfo fault;

    for (unsigned i = 0; qhca_fault_get(card, i, &fault); i++) {
        if (qhca_row(rows)) {
            qhca_put_number(rows, "id", fault.id);
            qhca_put_number(rows, "matches", fault.matches);
            qhca_put_number(rows, "hits", fault.hits);
            qhca_put_bool(rows, "spent", fault.spent);
            qhca_put_text(rows, "spec", fault.spec);
        }
    }
}

static void put_face(QhcaRows *rows, const QhcaCard *card)
{
    if (card->face->inspect) {
        card->face->inspect(rows, card);
    }
}

typedef struct Table {
    const char *name;
    QhcaTableRows *rows;
    /* Without rows, it is a table of objects. */
    const char *number; /* its first column; NULL: the face names it */
    QhcaKind kind;
    QhcaObjectFields *fields;
} Table;

static const Table tables[] = {
    { "card", put_card },
    /* The contexts. Hosts list the tables before there is a card, or a face. */
    { "uar", NULL, NULL, QHCA_OBJECT_CONTEXT, qhca_inspect_context },
    { "pd", NULL, "pd", QHCA_OBJECT_PD, NULL },
    { "xrcd", NULL, "xrcd", QHCA_OBJECT_XRCD, NULL },
    { "qp", NULL, "qpn", QHCA_OBJECT_QP, qhca_inspect_qp },
    { "cq", NULL, "cqn", QHCA_OBJECT_CQ, qhca_inspect_cq },
    { "srq", NULL, "srqn", QHCA_OBJECT_SRQ, qhca_inspect_srq },
    { "eq", put_eqs },
    { "mr", NULL, "key", QHCA_OBJECT_MR, qhca_inspect_mr },
    { "mw", NULL, "key", QHCA_OBJECT_MW, qhca_inspect_mw },
    { "ah", NULL, "ah", QHCA_OBJECT_AH, qhca_inspect_ah },
    { "dm", NULL, "offset", QHCA_OBJECT_DM, qhca_inspect_dm },
    { "gid", qhca_inspect_gids },
    { "mcast", qhca_inspect_groups },
    { "macsec", qhca_inspect_macsec },
    { "counters", put_counters },
    { "refusals", put_refusals },
    { "faults", put_faults },
    { "face", put_face },
    { "rq_table", NULL, "rq_table", QHCA_OBJECT_RQ_TABLE,
      qhca_inspect_rq_table },
    { "flow", NULL, "flow", QHCA_OBJECT_FLOW, qhca_inspect_flow },
};

static void put_objects(QhcaRows *rows, const QhcaCard *card,
                        const Table *table)
{
    uint32_t count = qhca_table_count(card, table->kind);
    uint32_t first = MIN(rows->offset, count);
    g_autoptr(GPtrArray) objects =
        qhca_table_slice(card, table->kind, first, QHCA_INSPECT_MAX_ROWS);
    bool keyed = table->kind == QHCA_OBJECT_MR || table->kind == QHCA_OBJECT_MW;

    qhca_rows_skip(rows, first);
    for (unsigned i = 0; i < objects->len && qhca_row(rows); i++) {
        const QhcaObject *object = objects->pdata[i];

        qhca_put_number(
            rows, table->number ? table->number : card->face->context_column,
            keyed ? qhca_mpt_key(objects->pdata[i]) : object->number);
        if (object->context) {
            qhca_put_object(rows, card->face->context_column, object->context);
        }
        if (table->fields) {
            table->fields(rows, object);
        }
    }
    qhca_rows_skip(rows, count - rows->total);
}

const char *qhca_inspect_name(unsigned table)
{
    return table < G_N_ELEMENTS(tables) ? tables[table].name : NULL;
}

char *qhca_inspect(const QhcaCard *card, unsigned table, uint32_t offset)
{
    QhcaRows rows;

    g_assert(table < G_N_ELEMENTS(tables));
    qhca_rows_begin(&rows, offset);
    rows.card = card;
    if (tables[table].rows) {
        tables[table].rows(&rows, card);
    } else {
        put_objects(&rows, card, &tables[table]);
    }
    return qhca_rows_end(&rows);
}

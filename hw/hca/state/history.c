/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What outlives a reset: faults, counters and the log of refusals. */
#include "fault/match.h"
#include "port/state.h"
#include "state/codec.h"

static QhcaFault *add_fault(QhcaCodec *c, const char *text)
{
    const GPtrArray *list = c->card->faults->list;
    g_autoptr(GError) error = NULL;

    if (!qhca_codec_ok(c) || !qhca_fault_add(c->card, text, &error)) {
        qhca_codec_require(c, false, error ? error->message : "");
        return NULL;
    }
    return list->pdata[list->len - 1];
}

static void code_fault(QhcaCodec *c, QhcaFault *fault)
{
    char loaded[sizeof(fault->text)] = "";

    qhca_codec_text(c, fault ? fault->text : loaded, sizeof(loaded));
    fault = fault ? fault : add_fault(c, loaded);
    if (!fault) {
        return;
    }
    qhca_codec_u32(c, &fault->id);
    qhca_codec_u64(c, &fault->matches);
    qhca_codec_u64(c, &fault->hits);
    qhca_codec_timer(c, &fault->trigger);
    c->card->port->link.flapped |= qhca_codec_timer(c, &fault->link_back);
}

/* The frames that a fault holds are lost, like those on the wire. */
void qhca_codec_faults(QhcaCodec *c)
{
    QhcaFaults *faults = c->card->faults;
    uint32_t last_id = faults->last_id;
    uint32_t count;

    qhca_codec_enter(c, "fault", 0);
    qhca_codec_u32(c, &last_id);
    count = qhca_codec_count(c, faults->list->len, QHCA_MAX_FAULTS);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        qhca_codec_enter(c, "fault", i);
        code_fault(c, c->loading ? NULL : faults->list->pdata[i]);
    }
    qhca_codec_time(c, &c->card->port->impairments.link_free_ns);
    qhca_codec_timer(c, &c->card->port->impairments.throttle);
    if (qhca_codec_ok(c)) {
        faults->last_id = last_id;
    }
}

/* Only those that are not 0, by number: a later version has more of them. */
static void code_counters(QhcaCodec *c, uint64_t *counters, uint32_t size)
{
    uint32_t count = 0;
    uint32_t index = 0;

    if (qhca_codec_builds(c)) {
        memset(counters, 0, size * sizeof(*counters));
    }
    for (uint32_t i = 0; i < size; i++) {
        count += counters[i] != 0;
    }
    count = qhca_codec_count(c, count, size);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++, index++) {
        while (!c->loading && !counters[index]) {
            index++;
        }
        index = qhca_codec_count(c, index, size - 1);
        qhca_codec_u64(c, &counters[index]);
    }
}

static void code_refusal(QhcaCodec *c, QhcaRefusal *refusal)
{
    uint64_t time_ns = refusal->time_ns;

    qhca_codec_u64(c, &time_ns);
    refusal->time_ns = (int64_t)time_ns;
    qhca_codec_u64(c, &refusal->repeats);
    qhca_codec_reason(c, &refusal->reason);
    qhca_codec_require(c, refusal->reason, "a refusal has no reason");
    qhca_codec_text(c, refusal->text, sizeof(refusal->text));
}

/* The reset after a failed load keeps the log, so load all or nothing. */
static void code_log(QhcaCodec *c)
{
    QhcaRefusalLog log =
        c->loading ?
            (QhcaRefusalLog){ .entries =
                                  g_new0(QhcaRefusal, QHCA_LOGGED_REFUSALS) } :
            c->card->refusals;
    uint64_t kept;

    qhca_codec_u64(c, &log.count);
    qhca_codec_require(c, log.count <= INT64_MAX, "too many were recorded");
    kept = MIN(log.count, QHCA_LOGGED_REFUSALS);
    for (uint64_t n = log.count - kept; n < log.count; n++) {
        QhcaRefusal *refusal = &log.entries[n % QHCA_LOGGED_REFUSALS];

        refusal->serial = n + 1;
        code_refusal(c, refusal);
    }
    if (qhca_codec_builds(c)) {
        g_free(c->card->refusals.entries);
        c->card->refusals = log;
    } else if (c->loading) {
        g_free(log.entries);
    }
}

void qhca_codec_history(QhcaCodec *c)
{
    qhca_codec_enter(c, "counter group", 0);
    code_counters(c, c->card->counters, QHCA_NUM_COUNTERS);
    qhca_codec_enter(c, "counter group", 1);
    code_counters(c, c->card->reasons, QHCA_REASON_LIMIT);
    qhca_codec_enter(c, "records", 0);
    code_log(c);
}

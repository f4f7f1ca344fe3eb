/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The faults that are set, and which occasions they hit. */
#include "fault/rules.h"

#include "face/native/command.h"
#include "port/impair.h"
#include "fault/points.h"
#include "port/link.h"

/* Later hits of a fault are only counted, to leave room for their effects. */
#define RECORDED_HITS 8

static bool is_spent(const QhcaRule *rule)
{
    return rule->spec.count && rule->hits >= rule->spec.count;
}

static void update_summary(QhcaFaults *faults)
{
    faults->points = 0;
    faults->slowest = NULL;
    for (unsigned i = 0; i < faults->rules->len; i++) {
        QhcaRule *rule = faults->rules->pdata[i];

        if (!is_spent(rule)) {
            faults->points |= (uint32_t)rule->spec.points;
        }
        if (rule->spec.kind == QHCA_FAULT_RATE &&
            (!faults->slowest ||
             rule->spec.mbps < faults->slowest->spec.mbps)) {
            faults->slowest = rule;
        }
    }
}

uint64_t qhca_rule_draw(const QhcaCard *card, const QhcaRule *rule)
{
    uint32_t name = g_str_hash(rule->text);
    uint64_t mixed;

    if (!rule->spec.has_seed) {
        return qhca_random(&card->random, QHCA_STREAM_FAULTS | name,
                           rule->matches);
    }
    /* SplitMix64 */
    mixed = (rule->spec.seed ^ (uint64_t)name << 32) +
            rule->matches * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static bool matches(const QhcaFaultSpec *spec, const QhcaFaultQuery *query)
{
    const QhcaPacket *packet = query->packet;

    return spec->points & QHCA_FAULT_POINT(query->point) &&
           (!spec->has_object || spec->object == query->object) &&
           (!spec->operations || !packet ||
            spec->operations >> qhca_operation_index(packet->opcode) & 1);
}

static bool is_chosen(const QhcaCard *card, const QhcaRule *rule)
{
    const QhcaFaultSpec *spec = &rule->spec;
    uint64_t first = spec->nth ? spec->nth : spec->every;

    return rule->matches >= first &&
           (!spec->every || (rule->matches - first) % spec->every == 0) &&
           (!spec->probability_ppm ||
            qhca_rule_draw(card, rule) % QHCA_PPM < spec->probability_ppm);
}

static char *describe_victim(const QhcaFaultQuery *query)
{
    const QhcaPacket *packet = query->packet;
    const char *name;

    if (packet) {
        return g_strdup_printf(
            "the %s with PSN 0x%x that QP 0x%x %s",
            qhca_operation_name(packet->opcode), packet->psn, query->object,
            query->point == QHCA_FAULT_TX ? "sent" : "received");
    }
    switch (query->point) {
    case QHCA_FAULT_AT_COMMAND:
        name = qhca_command_name(query->object);
        return g_strdup_printf("command %s", name ? name : "(unknown)");
    case QHCA_FAULT_AT_COMPLETION:
        return g_strdup_printf("CQ 0x%x", query->object);
    case QHCA_FAULT_AT_INTERRUPT:
        return g_strdup_printf("vector %u", query->object);
    default:
        return g_strdup_printf("QP 0x%x", query->object);
    }
}

/* Without @query, the clock has struck. */
static void count_hit(QhcaCard *card, QhcaRule *rule,
                      const QhcaFaultQuery *query)
{
    if (++rule->hits <= RECORDED_HITS) {
        g_autofree char *victim = query ? describe_victim(query) : NULL;

        qhca_refuse(card, QHCA_REASON_INJECTED_FAULT, "fault %u (%s) hit %s",
                    rule->id, rule->text, victim ? victim : "the card");
    } else {
        qhca_refuse_quietly(card, QHCA_REASON_INJECTED_FAULT,
                            query ? query->object : 0);
    }
    if (is_spent(rule)) {
        update_summary(card->faults);
    }
}

bool qhca_rule_hits(QhcaCard *card, QhcaRule *rule,
                    const QhcaFaultQuery *query)
{
    if (is_spent(rule) || !matches(&rule->spec, query)) {
        return false;
    }
    rule->matches++;
    if (!is_chosen(card, rule)) {
        return false;
    }
    count_hit(card, rule, query);
    return true;
}

static void start_timer(QhcaCard *card, QhcaTimer *timer, uint64_t ms)
{
    qhca_timer_start(card, timer,
                     qhca_now_ns(card) + (int64_t)ms * QHCA_NS_PER_MS);
}

static void update_flap(QhcaCard *card)
{
    const GPtrArray *rules = card->faults->rules;
    bool flapped = false;

    for (unsigned i = 0; i < rules->len; i++) {
        const QhcaRule *rule = rules->pdata[i];

        flapped |= qhca_timer_running(&rule->link_back);
    }
    qhca_link_set_flapped(card, flapped);
}

static void link_back(QhcaCard *card, QhcaTimer *timer)
{
    update_flap(card);
}

static void trigger(QhcaCard *card, QhcaTimer *timer)
{
    QhcaRule *rule = QHCA_CONTAINER_OF(timer, QhcaRule, trigger);

    if (!rule->spec.points) {
        rule->matches++;
        count_hit(card, rule, NULL);
        if (rule->spec.every_ms && !is_spent(rule)) {
            start_timer(card, timer, rule->spec.every_ms);
        }
    }
    if (rule->spec.kind == QHCA_FAULT_FLAP) {
        start_timer(card, &rule->link_back, rule->spec.ms);
        update_flap(card);
    } else {
        qhca_fail(card, "a fault was injected");
    }
}

void qhca_rule_arm(QhcaCard *card, QhcaRule *rule)
{
    if (!qhca_timer_running(&rule->trigger)) {
        start_timer(card, &rule->trigger, rule->spec.after_ms);
    }
}

static QhcaRule *add_rule(QhcaCard *card, const char *text, GError **error)
{
    QhcaFaults *faults = card->faults;
    QhcaFaultSpec spec;
    QhcaRule *rule;

    if (!qhca_fault_parse(text, &spec, error)) {
        return NULL;
    }
    if (faults->rules->len == QHCA_MAX_FAULTS) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "the card has its %d faults already; clear some first",
                    QHCA_MAX_FAULTS);
        return NULL;
    }
    rule = g_new0(QhcaRule, 1);
    rule->id = ++faults->last_id;
    g_strlcpy(rule->text, text, sizeof(rule->text));
    rule->spec = spec;
    rule->trigger.expired = trigger;
    rule->link_back.expired = link_back;
    g_ptr_array_add(faults->rules, rule);
    update_summary(faults);
    return rule;
}

uint32_t qhca_fault_add(QhcaCard *card, const char *spec, GError **error)
{
    QhcaRule *rule = add_rule(card, spec, error);

    if (!rule) {
        return 0;
    }
    if (!rule->spec.points && rule->spec.kind != QHCA_FAULT_RATE) {
        qhca_rule_arm(card, rule);
        qhca_reschedule(card);
    }
    return rule->id;
}

static void remove_rule(QhcaCard *card, unsigned position)
{
    QhcaRule *rule = g_ptr_array_steal_index(card->faults->rules, position);

    qhca_timer_stop(card, &rule->trigger);
    qhca_timer_stop(card, &rule->link_back);
    g_free(rule);
}

static void remove_all_rules(QhcaCard *card)
{
    while (card->faults->rules->len) {
        remove_rule(card, 0);
    }
}

static void finish_removal(QhcaCard *card)
{
    update_summary(card->faults);
    update_flap(card);
    qhca_fault_relax(card);
    qhca_reschedule(card);
}

bool qhca_fault_remove(QhcaCard *card, uint32_t id, GError **error)
{
    QhcaFaultInfo info;

    for (unsigned i = 0; qhca_fault_get(card, i, &info); i++) {
        if (info.id == id) {
            remove_rule(card, i);
            finish_removal(card);
            return true;
        }
    }
    g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID, "there is no fault %u",
                id);
    return false;
}

void qhca_fault_clear(QhcaCard *card)
{
    remove_all_rules(card);
    finish_removal(card);
}

bool qhca_fault_get(const QhcaCard *card, unsigned position,
                    QhcaFaultInfo *info)
{
    const QhcaRule *rule;

    if (position >= card->faults->rules->len) {
        return false;
    }
    rule = card->faults->rules->pdata[position];
    *info = (QhcaFaultInfo){ .id = rule->id,
                             .spec = rule->text,
                             .matches = rule->matches,
                             .hits = rule->hits,
                             .spent = is_spent(rule) };
    return true;
}

static void add_property(QhcaCard *card, const char *kind, uint32_t ppm)
{
    if (ppm) {
        g_autofree char *spec =
            g_strdup_printf("%s,probability=%uppm", kind, ppm);

        add_rule(card, spec, NULL);
    }
}

void qhca_faults_new(QhcaCard *card)
{
    card->faults = g_new0(QhcaFaults, 1);
    card->faults->rules = g_ptr_array_new();
    qhca_fault_init_frames(card);
    add_property(card, "drop", card->config.loss_ppm);
    add_property(card, "duplicate", card->config.duplicate_ppm);
    add_property(card, "reorder", card->config.reorder_ppm);
}

void qhca_faults_free(QhcaCard *card)
{
    remove_all_rules(card);
    qhca_fault_discard_frames(card);
    g_ptr_array_unref(card->faults->rules);
    g_clear_pointer(&card->faults, g_free);
}

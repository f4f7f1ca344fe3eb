/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding and removing faults, and those that the clock sets off. */
#include "control/control.h"
#include "fault/rules.h"
#include "port/impair.h"
#include "port/link.h"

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
        qhca_rule_count_hit(card, rule, NULL);
        if (rule->spec.every_ms && !qhca_rule_is_spent(rule)) {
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

static QhcaRule *add_rule(QhcaCard *card, const char *text, GError **error)
{
    QhcaFaults *faults = card->faults;
    QhcaFaultSpec spec;
    QhcaRule *rule;

    if (!qhca_fault_parse(card->face, text, &spec, error)) {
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
    qhca_faults_summarize(faults);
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
    qhca_faults_summarize(card->faults);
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
                             .spent = qhca_rule_is_spent(rule) };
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

    add_property(card, "drop", card->config.loss_ppm);
    add_property(card, "duplicate", card->config.duplicate_ppm);
    add_property(card, "reorder", card->config.reorder_ppm);
}

void qhca_faults_free(QhcaCard *card)
{
    remove_all_rules(card);

    g_ptr_array_unref(card->faults->rules);
    g_clear_pointer(&card->faults, g_free);
}

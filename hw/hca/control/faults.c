/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding and removing faults, and those that the clock sets off. */
#include "control/control.h"
#include "fault/held.h"
#include "fault/match.h"
#include "port/impair.h"
#include "port/link.h"

static void update_flap(QhcaCard *card)
{
    const GPtrArray *list = card->faults->list;
    bool flapped = false;

    for (unsigned i = 0; i < list->len; i++) {
        const QhcaFault *fault = list->pdata[i];

        flapped |= qhca_timer_running(&fault->link_back);
    }
    qhca_link_set_flapped(card, flapped);
}

static void link_back(QhcaCard *card, QhcaTimer *timer)
{
    update_flap(card);
}

static void trigger(QhcaCard *card, QhcaTimer *timer)
{
    QhcaFault *fault = QHCA_CONTAINER_OF(timer, QhcaFault, trigger);

    if (!fault->spec.points) {
        fault->matches++;
        qhca_fault_count_hit(card, fault, NULL);
        if (fault->spec.every_ms && !qhca_fault_is_spent(fault)) {
            qhca_timer_start_in(card, timer,
                                (int64_t)fault->spec.every_ms * QHCA_NS_PER_MS);
        }
    }
    if (fault->spec.kind == QHCA_FAULT_FLAP) {
        qhca_timer_start_in(card, &fault->link_back,
                            (int64_t)fault->spec.ms * QHCA_NS_PER_MS);
        update_flap(card);
    } else {
        qhca_fail(card, "a fault was injected");
    }
}

static QhcaFault *add_fault(QhcaCard *card, const char *text, GError **error)
{
    QhcaFaults *faults = card->faults;
    QhcaFaultSpec spec;
    QhcaFault *fault;

    if (!qhca_fault_parse(card->face, text, &spec, error)) {
        return NULL;
    }
    if (faults->list->len == QHCA_MAX_FAULTS) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "the card has its %d faults already; clear some first",
                    QHCA_MAX_FAULTS);
        return NULL;
    }
    fault = g_new0(QhcaFault, 1);
    fault->id = ++faults->last_id;
    g_strlcpy(fault->text, text, sizeof(fault->text));
    fault->spec = spec;
    fault->trigger.expired = trigger;
    fault->link_back.expired = link_back;
    g_ptr_array_add(faults->list, fault);
    qhca_faults_summarize(faults);
    return fault;
}

uint32_t qhca_fault_add(QhcaCard *card, const char *spec, GError **error)
{
    QhcaFault *fault = add_fault(card, spec, error);

    if (!fault) {
        return 0;
    }
    if (!fault->spec.points && fault->spec.kind != QHCA_FAULT_RATE) {
        qhca_fault_arm(card, fault);
        qhca_reschedule(card);
    }
    return fault->id;
}

static void remove_fault(QhcaCard *card, unsigned position)
{
    QhcaFault *fault = g_ptr_array_steal_index(card->faults->list, position);

    qhca_timer_stop(card, &fault->trigger);
    qhca_timer_stop(card, &fault->link_back);
    g_free(fault);
}

static void remove_all_faults(QhcaCard *card)
{
    while (card->faults->list->len) {
        remove_fault(card, 0);
    }
}

static void finish_removal(QhcaCard *card)
{
    qhca_faults_summarize(card->faults);
    update_flap(card);
    qhca_fault_relax(card);
    qhca_held_relax(card);
    qhca_reschedule(card);
}

bool qhca_fault_remove(QhcaCard *card, uint32_t id, GError **error)
{
    QhcaFaultInfo info;

    for (unsigned i = 0; qhca_fault_get(card, i, &info); i++) {
        if (info.id == id) {
            remove_fault(card, i);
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
    remove_all_faults(card);
    finish_removal(card);
}

bool qhca_fault_get(const QhcaCard *card, unsigned position,
                    QhcaFaultInfo *info)
{
    const QhcaFault *fault;

    if (position >= card->faults->list->len) {
        return false;
    }
    fault = card->faults->list->pdata[position];
    *info = (QhcaFaultInfo){ .id = fault->id,
                             .spec = fault->text,
                             .matches = fault->matches,
                             .hits = fault->hits,
                             .spent = qhca_fault_is_spent(fault) };
    return true;
}

static void add_property(QhcaCard *card, const char *kind, uint32_t ppm)
{
    if (ppm) {
        g_autofree char *spec =
            g_strdup_printf("%s,probability=%uppm", kind, ppm);

        add_fault(card, spec, NULL);
    }
}

void qhca_faults_new(QhcaCard *card)
{
    card->faults = g_new0(QhcaFaults, 1);
    card->faults->list = g_ptr_array_new();

    add_property(card, "drop", card->config.loss_ppm);
    add_property(card, "duplicate", card->config.duplicate_ppm);
    add_property(card, "reorder", card->config.reorder_ppm);
}

void qhca_faults_free(QhcaCard *card)
{
    remove_all_faults(card);

    g_ptr_array_unref(card->faults->list);
    g_clear_pointer(&card->faults, g_free);
}

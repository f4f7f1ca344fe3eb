/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that look into a running card, and that break it. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/cutils.h"
#include "qemu/error-report.h"
#include "qobject/qjson.h"
#include "qobject/qobject.h"

#include "device.h"
#include "fault.h"
#include "inspect/inspect.h"

static bool qhca_monitor_has_card(QhcaDevice *s, Error **errp)
{
    if (!s->card) {
        error_setg(errp, "the device is not realized");
    }
    return s->card;
}

static void qhca_monitor_get_table(Object *obj, Visitor *v, const char *name,
                                   void *opaque, Error **errp)
{
    QhcaDevice *s = QHCA(obj);
    g_autofree char *json = NULL;
    QObject *table;

    if (!qhca_monitor_has_card(s, errp)) {
        return;
    }
    json = qhca_inspect(s->card, GPOINTER_TO_UINT(opaque), s->inspect_offset);
    s->inspect_offset = 0;
    table = qobject_from_json(json, errp);
    if (table) {
        visit_type_any(v, name, &table, errp);
        qobject_unref(table);
    }
}

static void qhca_monitor_set_offset(Object *obj, Visitor *v, const char *name,
                                    void *opaque, Error **errp)
{
    visit_type_uint32(v, name, &QHCA(obj)->inspect_offset, errp);
}

static unsigned qhca_monitor_count_faults(QhcaDevice *s)
{
    QhcaFaultInfo info;
    unsigned count = 0;

    while (s->card && qhca_fault_get(s->card, count, &info)) {
        count++;
    }
    return count;
}

static bool qhca_monitor_check_faults(QhcaDevice *s, GStrv specs, Error **errp)
{
    g_autoptr(GError) error = NULL;

    if (qhca_monitor_count_faults(s) + g_strv_length(specs) > QHCA_MAX_FAULTS) {
        error_setg(errp, "fault: a card holds at most %d", QHCA_MAX_FAULTS);
        return false;
    }
    for (GStrv spec = specs; *spec; spec++) {
        if (!qhca_fault_check(*spec, &error)) {
            error_setg(errp, "fault: %s", error->message);
            return false;
        }
    }
    return true;
}

/* Until the VM runs they wait, because loading a VM moves its clock. */
static void qhca_monitor_set_fault(Object *obj, const char *value, Error **errp)
{
    QhcaDevice *s = QHCA(obj);
    g_autofree char *all = s->waiting_faults ?
                               g_strjoin(";", s->waiting_faults, value, NULL) :
                               g_strdup(value);
    g_auto(GStrv) specs = g_strsplit(all, ";", -1);

    if (!*value) {
        error_setg(errp, "fault: the spec is empty");
        return;
    }
    if (!qhca_monitor_check_faults(s, specs, errp)) {
        return;
    }
    g_free(s->waiting_faults);
    s->waiting_faults = g_steal_pointer(&all);
    if (s->card && runstate_is_running()) {
        qhca_host_enter(s);
        qhca_monitor_start_faults(s);
        qhca_host_leave(s);
    }
}

void qhca_monitor_start_faults(QhcaDevice *s)
{
    g_autofree char *all = g_steal_pointer(&s->waiting_faults);
    g_auto(GStrv) specs = g_strsplit(all ? all : "", ";", -1);

    for (GStrv spec = specs; *spec; spec++) {
        g_autoptr(GError) error = NULL;

        if (!qhca_fault_add(s->card, *spec, &error)) {
            warn_report("%s: fault: %s", qhca_device_name(s), error->message);
        }
    }
}

static void qhca_monitor_clear_fault(Object *obj, const char *value,
                                     Error **errp)
{
    QhcaDevice *s = QHCA(obj);
    g_autoptr(GError) error = NULL;
    bool all = g_str_equal(value, "all");
    unsigned id = 0;

    if (!all && qemu_strtoui(value, NULL, 10, &id) < 0) {
        error_setg(errp, "clear-fault takes an id or 'all', not '%s'", value);
        return;
    }
    if (!qhca_monitor_has_card(s, errp)) {
        return;
    }
    qhca_host_enter(s);
    if (all) {
        g_clear_pointer(&s->waiting_faults, g_free);
        qhca_fault_clear(s->card);
    } else if (!qhca_fault_remove(s->card, id, &error)) {
        error_setg(errp, "%s", error->message);
    }
    qhca_host_leave(s);
}

void qhca_monitor_class_init(ObjectClass *oc)
{
    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        g_autofree char *name =
            g_strconcat("inspect-", qhca_inspect_name(table), NULL);

        object_class_property_add(oc, name, "any", qhca_monitor_get_table, NULL,
                                  NULL, GUINT_TO_POINTER(table));
    }
    object_class_property_add(oc, "inspect-offset", "uint32", NULL,
                              qhca_monitor_set_offset, NULL, NULL);
    object_class_property_set_description(
        oc, "inspect-offset", "Rows that the next read of a table skips");
    object_class_property_add_str(oc, "fault", NULL, qhca_monitor_set_fault);
    object_class_property_set_description(oc, "fault",
                                          "Faults to add, separated by ';'");
    object_class_property_add_str(oc, "clear-fault", NULL,
                                  qhca_monitor_clear_fault);
    object_class_property_set_description(oc, "clear-fault",
                                          "The fault to remove, or 'all'");
}

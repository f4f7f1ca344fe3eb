/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that inspect a running card, and that inject faults. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/error-report.h"
#include "qobject/qjson.h"
#include "qobject/qobject.h"

#include "device.h"
#include "fault_list.h"
#include "inspect/inspect.h"
#include "properties.h"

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

/*
 * Faults wait until the VM runs. Their times count from when they are added,
 * and loading a VM moves its clock.
 */
static void qhca_monitor_set_fault(Object *obj, const char *value, Error **errp)
{
    QhcaDevice *s = QHCA(obj);
    g_autoptr(GError) error = NULL;

    if (!qhca_fault_list_append(&s->waiting_faults, value, &s->config, s->card,
                                &error)) {
        error_setg(errp, "%s", error->message);
        return;
    }
    if (s->card && runstate_is_running()) {
        qhca_host_enter(s);
        qhca_monitor_start_faults(s);
        qhca_host_leave(s);
    }
}

void qhca_monitor_start_faults(QhcaDevice *s)
{
    g_autofree char *all = g_steal_pointer(&s->waiting_faults);
    g_auto(GStrv) specs = qhca_fault_list_split(all);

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

    if (!qhca_monitor_has_card(s, errp)) {
        return;
    }
    if (g_str_equal(value, QHCA_ALL_FAULTS)) {
        g_clear_pointer(&s->waiting_faults, g_free);
    }
    qhca_host_enter(s);
    if (!qhca_fault_list_remove(s->card, value, &error)) {
        error_setg(errp, "%s", error->message);
    }
    qhca_host_leave(s);
}

void qhca_monitor_class_init(ObjectClass *oc)
{
    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        g_autofree char *name = g_strconcat(QHCA_MONITOR_TABLE_PREFIX,
                                            qhca_inspect_name(table), NULL);

        object_class_property_add(oc, name, "any", qhca_monitor_get_table, NULL,
                                  NULL, GUINT_TO_POINTER(table));
    }
    object_class_property_add(oc, QHCA_MONITOR_TABLE_OFFSET, "uint32", NULL,
                              qhca_monitor_set_offset, NULL, NULL);
    object_class_property_set_description(
        oc, QHCA_MONITOR_TABLE_OFFSET,
        "Rows that the next read of a table skips");
    object_class_property_add_str(oc, QHCA_MONITOR_ADD_FAULTS, NULL,
                                  qhca_monitor_set_fault);
    object_class_property_set_description(
        oc, QHCA_MONITOR_ADD_FAULTS,
        qhca_property_find(QHCA_MONITOR_ADD_FAULTS)->help);
    object_class_property_add_str(oc, QHCA_MONITOR_REMOVE_FAULTS, NULL,
                                  qhca_monitor_clear_fault);
    object_class_property_set_description(oc, QHCA_MONITOR_REMOVE_FAULTS,
                                          "The fault to remove, or 'all'");
}

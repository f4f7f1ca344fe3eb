/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that configure a card. qhca_config_check() checks them. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"

#include "device.h"
#include "properties.h"

static void qhca_prop_get_percent(Object *obj, Visitor *v, const char *name,
                                  void *opaque, Error **errp)
{
    const uint32_t *ppm = object_field_prop_ptr(obj, opaque);
    g_autofree char *text = qhca_percent_format(*ppm);

    visit_type_str(v, name, &text, errp);
}

static void qhca_prop_set_percent(Object *obj, Visitor *v, const char *name,
                                  void *opaque, Error **errp)
{
    uint32_t *ppm = object_field_prop_ptr(obj, opaque);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;

    if (visit_type_str(v, name, &text, errp) &&
        !qhca_percent_parse(text, ppm, &error)) {
        error_setg(errp, "%s %s", name, error->message);
    }
}

static const PropertyInfo qhca_prop_percent = {
    .type = "str",
    .get = qhca_prop_get_percent,
    .set = qhca_prop_set_percent,
};

static void qhca_prop_get_seed(Object *obj, Visitor *v, const char *name,
                               void *opaque, Error **errp)
{
    QhcaSeedSource *seed = object_field_prop_ptr(obj, opaque);

    if (!seed->given) {
        error_setg(errp, "%s is not set", name);
        return;
    }
    visit_type_uint64(v, name, &seed->value, errp);
}

static void qhca_prop_set_seed(Object *obj, Visitor *v, const char *name,
                               void *opaque, Error **errp)
{
    QhcaSeedSource *seed = object_field_prop_ptr(obj, opaque);

    seed->given = visit_type_uint64(v, name, &seed->value, errp);
}

static const PropertyInfo qhca_prop_seed = {
    .type = "uint64",
    .get = qhca_prop_get_seed,
    .set = qhca_prop_set_seed,
};

/* Those that only this host has. The others are in hw/hca/properties.c. */
static const Property qhca_host_properties[] = {
    DEFINE_NIC_PROPERTIES(QhcaDevice, net.conf),
    DEFINE_PROP_ON_OFF_AUTO("keep-macsec-keys", QhcaDevice, keep_macsec_keys,
                            ON_OFF_AUTO_AUTO),
    DEFINE_PROP_UINT16("batch-us", QhcaDevice, batching.hold_us, 100),
    DEFINE_PROP_UINT16("poll-us", QhcaDevice, polling.wait_us, 100),
};

/* Gives qdev's form of one of the card's properties, if it needs one. */
static bool qhca_prop_convert(ObjectClass *oc, const QhcaProperty *from,
                              Property *to)
{
    QhcaConfig defaults;

    if (!qhca_property_applies(from, QHCA_CLASS(oc)->face)) {
        return false;
    }
    *to = (Property){
        .name = from->name,
        .offset = offsetof(QhcaDevice, config) + from->offset,
    };
    switch (from->kind) {
    case QHCA_PROPERTY_MAC:    /* DEFINE_NIC_PROPERTIES() has it */
    case QHCA_PROPERTY_FAULTS: /* monitor.c has it, for a running card too */
        return false;
    case QHCA_PROPERTY_SEED:
        to->info = &qhca_prop_seed;
        to->offset = offsetof(QhcaDevice, seed);
        return true;
    case QHCA_PROPERTY_PERCENT:
        to->info = &qhca_prop_percent;
        return true;
    case QHCA_PROPERTY_NUMBER:
        to->info = &qdev_prop_uint32;
        break;
    case QHCA_PROPERTY_SWITCH:
        to->info = &qdev_prop_bool;
        break;
    case QHCA_PROPERTY_FEATURE:
        to->info = &qdev_prop_bit64;
        to->bitnr = from->bit;
        break;
    }
    qhca_config_init(&defaults);
    to->set_default = true;
    to->defval.u = qhca_property_get(from, &defaults);
    return true;
}

void qhca_props_class_init(DeviceClass *dc)
{
    ObjectClass *oc = OBJECT_CLASS(dc);
    GArray *all = g_array_new(false, false, sizeof(Property));
    Property converted;
    size_t count;

    g_array_append_vals(all, qhca_host_properties,
                        ARRAY_SIZE(qhca_host_properties));
    for (unsigned i = 0; qhca_property_at(i); i++) {
        if (qhca_prop_convert(oc, qhca_property_at(i), &converted)) {
            g_array_append_val(all, converted);
        }
    }
    /* The class keeps the array. */
    count = all->len;
    device_class_set_props_n(dc, (void *)g_array_free(all, false), count);

    for (unsigned i = 0; qhca_property_at(i); i++) {
        const QhcaProperty *property = qhca_property_at(i);

        if (qhca_prop_convert(oc, property, &converted)) {
            object_class_property_set_description(oc, property->name,
                                                  property->help);
        }
    }
    object_class_property_set_description(
        oc, "keep-macsec-keys",
        "Send on with the keys of an incoming migration (on/off/auto)");
    object_class_property_set_description(
        oc, "batch-us",
        "How long a fast stream of sends may be held; 0 for never");
    object_class_property_set_description(
        oc, "poll-us",
        "How long a vCPU may wait for a shared-memory link; 0 for never");
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that configure a card. qhca_config_check() judges them. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/cutils.h"

#include "compat.h"
#include "device.h"

#define QHCA_PPM_PER_PERCENT (QHCA_PPM / 100.0)

static void qhca_prop_get_percent(Object *obj, Visitor *v, const char *name,
                                  void *opaque, Error **errp)
{
    const uint32_t *ppm = object_field_prop_ptr(obj, opaque);
    g_autofree char *text =
        g_strdup_printf("%g%%", *ppm / QHCA_PPM_PER_PERCENT);

    visit_type_str(v, name, &text, errp);
}

static void qhca_prop_set_percent(Object *obj, Visitor *v, const char *name,
                                  void *opaque, Error **errp)
{
    uint32_t *ppm = object_field_prop_ptr(obj, opaque);
    g_autofree char *text = NULL;
    const char *end;
    double percent;

    if (!visit_type_str(v, name, &text, errp)) {
        return;
    }
    if (qemu_strtod_finite(text, &end, &percent) < 0 ||
        (*end && strcmp(end, "%") != 0) ||
        (percent != 0 && (percent < 0.0001 || percent > 100))) {
        error_setg(errp,
                   "%s must be 0 or a percentage from 0.0001 to 100, not '%s'",
                   name, text);
        return;
    }
    *ppm = (uint32_t)(percent * 2 * QHCA_PPM_PER_PERCENT + 1) / 2;
}

static const PropertyInfo qhca_prop_percent = {
    .type = "str",
    .get = qhca_prop_get_percent,
    .set = qhca_prop_set_percent,
};

static void qhca_prop_get_seed(Object *obj, Visitor *v, const char *name,
                               void *opaque, Error **errp)
{
    QhcaSeed *seed = object_field_prop_ptr(obj, opaque);

    if (!seed->given) {
        error_setg(errp, "%s is not set", name);
        return;
    }
    visit_type_uint64(v, name, &seed->value, errp);
}

static void qhca_prop_set_seed(Object *obj, Visitor *v, const char *name,
                               void *opaque, Error **errp)
{
    QhcaSeed *seed = object_field_prop_ptr(obj, opaque);

    seed->given = visit_type_uint64(v, name, &seed->value, errp);
}

static const PropertyInfo qhca_prop_seed = {
    .type = "uint64",
    .get = qhca_prop_get_seed,
    .set = qhca_prop_set_seed,
};

#define QHCA_NUMBER_PROP(field, property, value, min, max, text) \
    DEFINE_PROP_UINT32(property, QhcaDevice, config.field, (value)),
#define QHCA_FEATURE_PROP(bit, id, property) \
    DEFINE_PROP_BIT64(property, QhcaDevice, config.features, bit, true),
#define QHCA_PERCENT_PROP(property, field) \
    DEFINE_PROP(property, QhcaDevice, config.field, qhca_prop_percent, uint32_t)

static const Property qhca_properties[] = {
    DEFINE_NIC_PROPERTIES(QhcaDevice, net.conf),
    DEFINE_PROP("seed", QhcaDevice, seed, qhca_prop_seed, QhcaSeed),
    DEFINE_PROP_BOOL("gid-twins", QhcaDevice, config.gid_twins, false),
    DEFINE_PROP_ON_OFF_AUTO("keep-macsec-keys", QhcaDevice, keep_macsec_keys,
                            ON_OFF_AUTO_AUTO),
    DEFINE_PROP_UINT16("batch-us", QhcaDevice, batching.hold_us, 100),
    QHCA_PERCENT_PROP("loss", loss_ppm),
    QHCA_PERCENT_PROP("duplicate", duplicate_ppm),
    QHCA_PERCENT_PROP("reorder", reorder_ppm),
    QHCA_CONFIG_NUMBERS(QHCA_NUMBER_PROP) QHCA_FEATURES(QHCA_FEATURE_PROP)
};

#define QHCA_NUMBER_HELP(field, property, value, min, max, text) \
    { property, text },
#define QHCA_FEATURE_HELP(bit, id, property) \
    { property, "Offer this feature (on/off)" },

static const struct {
    const char *name;
    const char *text;
} qhca_property_help[] = {
    { "seed", "Makes keys, object numbers and random faults reproducible" },
    { "gid-twins", "Keep a plain GID usable beside a MACsec one (on/off)" },
    { "keep-macsec-keys",
      "Send on with the keys of an incoming migration (on/off/auto)" },
    { "batch-us", "How long a fast stream of sends may be held; 0 for never" },
    { "loss", "Percent of the sent RoCE frames to lose" },
    { "duplicate", "Percent of the sent RoCE frames to send twice" },
    { "reorder", "Percent of the sent RoCE frames to send late" },
    QHCA_CONFIG_NUMBERS(QHCA_NUMBER_HELP) QHCA_FEATURES(QHCA_FEATURE_HELP)
};

void qhca_props_class_init(DeviceClass *dc)
{
    device_class_set_props(dc, qhca_properties);
    for (size_t i = 0; i < ARRAY_SIZE(qhca_property_help); i++) {
        object_class_property_set_description(OBJECT_CLASS(dc),
                                              qhca_property_help[i].name,
                                              qhca_property_help[i].text);
    }
}

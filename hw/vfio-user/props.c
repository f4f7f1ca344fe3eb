/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --device-opt: the card's properties. qhca_config_check() judges them. */
#include "server.h"

typedef struct QhcaProperty QhcaProperty;

struct QhcaProperty {
    const char *name;
    void (*set)(QhcaServer *s, const QhcaProperty *property, const char *value);
    size_t place; /* an offset in QhcaConfig, or a feature's bit */
    const char *help;
};

static void set_number(QhcaServer *s, const QhcaProperty *property,
                       const char *value)
{
    G_STRUCT_MEMBER(uint32_t, &s->config, property->place) =
        qhca_keyval_number(property->name, value, UINT32_MAX);
}

static void set_feature(QhcaServer *s, const QhcaProperty *property,
                        const char *value)
{
    uint64_t on = qhca_keyval_bool(property->name, value);

    s->config.features &= ~(UINT64_C(1) << property->place);
    s->config.features |= on << property->place;
}

static void set_percent(QhcaServer *s, const QhcaProperty *property,
                        const char *value)
{
    char *unit;
    double percent = g_ascii_strtod(value, &unit);
    double half_ppms = percent * (QHCA_PPM / 50.0);

    if (unit == value || (*unit && !g_str_equal(unit, "%")) ||
        !(percent == 0 || (percent >= 0.0001 && percent <= 100))) {
        qhca_die("'%s' must be 0 or a percentage from 0.0001 to 100, not '%s'",
                 property->name, value);
    }
    G_STRUCT_MEMBER(uint32_t, &s->config, property->place) =
        ((uint32_t)half_ppms + 1) / 2;
}

static void set_mac(QhcaServer *s, const QhcaProperty *property,
                    const char *value)
{
    if (!g_regex_match_simple("^([[:xdigit:]]{2}[:-]){5}[[:xdigit:]]{2}\\z",
                              value, G_REGEX_RAW, 0)) {
        qhca_die("'mac' must be like 52:54:00:12:34:56, not '%s'", value);
    }
    for (size_t i = 0; i < sizeof(s->config.mac); i++) {
        s->config.mac[i] = strtoul(value + 3 * i, NULL, 16);
    }
}

static void set_seed(QhcaServer *s, const QhcaProperty *property,
                     const char *value)
{
    s->seed = qhca_keyval_number(property->name, value, UINT64_MAX);
    s->has_seed = true;
}

static void set_gid_twins(QhcaServer *s, const QhcaProperty *property,
                          const char *value)
{
    s->config.gid_twins = qhca_keyval_bool(property->name, value);
}

static void set_fault(QhcaServer *s, const QhcaProperty *property,
                      const char *value)
{
    g_ptr_array_add(s->first_faults, g_strdup(value));
}

#define PERCENT(name, what)                                   \
    {                                                         \
#name, set_percent, offsetof(QhcaConfig, name##_ppm), \
            "Percent of the sent RoCE frames to " what        \
    }
#define NUMBER(field, name, value, min, max, text) \
    { name, set_number, offsetof(QhcaConfig, field), text },
#define FEATURE(bit, id, name) \
    { name, set_feature, bit, "Offer this feature (on/off)" },

static const QhcaProperty properties[] = {
    { "mac", set_mac, 0, "The port's address; give each card its own" },
    { "seed", set_seed, 0, "Makes keys, numbers and faults reproducible" },
    { "fault", set_fault, 0, "Faults to start with, separated by ';'" },
    { "gid-twins", set_gid_twins, 0, "Allow a plain GID beside a MACsec one" },
    PERCENT(loss, "lose"),
    PERCENT(duplicate, "send twice"),
    PERCENT(reorder, "send late"),
    QHCA_CONFIG_NUMBERS(NUMBER) QHCA_FEATURES(FEATURE)
};

void qhca_props_set(QhcaServer *s, const char *setting)
{
    g_auto(GStrv) parts = g_strsplit(setting, "=", 2);

    if (g_strv_length(parts) != 2) {
        qhca_die("--device-opt: '%s' is no KEY=VALUE", setting);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        if (g_str_equal(parts[0], properties[i].name)) {
            properties[i].set(s, &properties[i], parts[1]);
            return;
        }
    }
    qhca_die("the card has no property '%s'; see --device-opt help", parts[0]);
}

void qhca_props_print_help(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        printf("%-20s%s\n", properties[i].name, properties[i].help);
    }
}

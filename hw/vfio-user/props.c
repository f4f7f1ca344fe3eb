/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --device-opt: the card's properties. qhca_config_check() checks them. */
#include "properties.h"
#include "server.h"

static uint32_t parse_percent(const char *name, const char *text)
{
    g_autoptr(GError) error = NULL;
    uint32_t ppm;

    if (!qhca_percent_parse(text, &ppm, &error)) {
        qhca_die("'%s' %s", name, error->message);
    }
    return ppm;
}

static void set_mac(QhcaConfig *config, const char *text)
{
    if (!g_regex_match_simple("^([[:xdigit:]]{2}[:-]){5}[[:xdigit:]]{2}\\z",
                              text, G_REGEX_RAW, 0)) {
        qhca_die("'mac' must be like 52:54:00:12:34:56, not '%s'", text);
    }
    for (size_t i = 0; i < sizeof(config->mac); i++) {
        config->mac[i] = strtoul(text + 3 * i, NULL, 16);
    }
}

static void set_property(QhcaServer *s, const QhcaProperty *property,
                         const char *text)
{
    const char *name = property->name;

    switch (property->kind) {
    case QHCA_PROPERTY_MAC:
        set_mac(&s->config, text);
        break;
    case QHCA_PROPERTY_NUMBER:
        qhca_property_set(property, &s->config,
                          qhca_keyval_number(name, text, UINT32_MAX));
        break;
    case QHCA_PROPERTY_PERCENT:
        qhca_property_set(property, &s->config, parse_percent(name, text));
        break;
    case QHCA_PROPERTY_SWITCH:
    case QHCA_PROPERTY_FEATURE:
        qhca_property_set(property, &s->config, qhca_keyval_bool(name, text));
        break;
    case QHCA_PROPERTY_SEED:
        s->seed.value = qhca_keyval_number(name, text, UINT64_MAX);
        s->seed.given = true;
        break;
    case QHCA_PROPERTY_FAULTS:
        g_ptr_array_add(s->first_faults, g_strdup(text));
        break;
    }
}

void qhca_props_set(QhcaServer *s, const char *setting)
{
    g_auto(GStrv) parts = g_strsplit(setting, "=", 2);
    const QhcaProperty *property;

    if (g_strv_length(parts) != 2) {
        qhca_die("--device-opt: '%s' is no KEY=VALUE", setting);
    }
    property = qhca_property_find(parts[0]);
    if (!property) {
        qhca_die("the card has no property '%s'; see --device-opt help",
                 parts[0]);
    }
    set_property(s, property, parts[1]);
}

void qhca_props_print_help(void)
{
    for (unsigned i = 0; qhca_property_at(i); i++) {
        const QhcaProperty *property = qhca_property_at(i);

        printf("%-20s%s\n", property->name, property->help);
    }
}

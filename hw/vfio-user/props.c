/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --face and --device-opt. qhca_config_check() checks the properties. */
#include "properties.h"
#include "server.h"

static const char *const face_names[] = {
    [QHCA_FACE_NATIVE] = "native",
    [QHCA_FACE_MLX5] = "mlx5",
};

void qhca_props_set_face(QhcaServer *s, const char *name)
{
    for (size_t face = 0; face < G_N_ELEMENTS(face_names); face++) {
        if (g_str_equal(name, face_names[face])) {
            s->config.face = face;
            return;
        }
    }
    qhca_die("--face must be native or mlx5, not '%s'", name);
}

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
    if (!qhca_property_applies(property, s->config.face)) {
        qhca_die("the card has no property '%s' with --face %s; see "
                 "--device-opt help",
                 parts[0], face_names[s->config.face]);
    }
    set_property(s, property, parts[1]);
}

void qhca_props_print_help(const QhcaServer *s)
{
    for (unsigned i = 0; qhca_property_at(i); i++) {
        const QhcaProperty *property = qhca_property_at(i);

        if (qhca_property_applies(property, s->config.face)) {
            printf("%-20s%s\n", property->name, property->help);
        }
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of properties, with their help, and percentages as text. */
#include <errno.h>

#include "properties.h"

#define PPM_PER_PERCENT (QHCA_PPM / 100.0)

#define FIELD(name, kind, field, help)                                \
    {                                                                 \
        name, QHCA_PROPERTY_##kind, help, offsetof(QhcaConfig, field) \
    }
#define NUMBER(field, name, initial, min, max, help) \
    FIELD(name, NUMBER, field, help),
#define FEATURE(bit, id, name)                                    \
    { name, QHCA_PROPERTY_FEATURE, "Offer this feature (on/off)", \
      offsetof(QhcaConfig, features), bit },

static const QhcaProperty properties[] = {
    FIELD("mac", MAC, mac, "The port's address; give each card its own"),
    { "seed", QHCA_PROPERTY_SEED,
      "Makes keys, object numbers and random faults reproducible" },
    { QHCA_MONITOR_ADD_FAULTS, QHCA_PROPERTY_FAULTS,
      "Faults to add, separated by ';'" },
    FIELD("gid-twins", SWITCH, gid_twins,
          "Keep a plain GID usable beside a MACsec one (on/off)"),
    FIELD("loss", PERCENT, loss_ppm, "Percent of the sent RoCE frames to lose"),
    FIELD("duplicate", PERCENT, duplicate_ppm,
          "Percent of the sent RoCE frames to send twice"),
    FIELD("reorder", PERCENT, reorder_ppm,
          "Percent of the sent RoCE frames to send late"),
    QHCA_CONFIG_NUMBERS(NUMBER) QHCA_FEATURES(FEATURE)
};

const QhcaProperty *qhca_property_at(unsigned index)
{
    return index < G_N_ELEMENTS(properties) ? &properties[index] : NULL;
}

const QhcaProperty *qhca_property_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        if (g_str_equal(name, properties[i].name)) {
            return &properties[i];
        }
    }
    return NULL;
}

uint32_t qhca_property_get(const QhcaProperty *property,
                           const QhcaConfig *config)
{
    switch (property->kind) {
    case QHCA_PROPERTY_NUMBER:
    case QHCA_PROPERTY_PERCENT:
        return G_STRUCT_MEMBER(uint32_t, config, property->offset);
    case QHCA_PROPERTY_SWITCH:
        return G_STRUCT_MEMBER(bool, config, property->offset);
    case QHCA_PROPERTY_FEATURE:
        return config->features >> property->bit & 1;
    default:
        g_assert_not_reached();
    }
}

void qhca_property_set(const QhcaProperty *property, QhcaConfig *config,
                       uint32_t value)
{
    switch (property->kind) {
    case QHCA_PROPERTY_NUMBER:
    case QHCA_PROPERTY_PERCENT:
        G_STRUCT_MEMBER(uint32_t, config, property->offset) = value;
        break;
    case QHCA_PROPERTY_SWITCH:
        G_STRUCT_MEMBER(bool, config, property->offset) = value;
        break;
    case QHCA_PROPERTY_FEATURE:
        config->features &= ~(UINT64_C(1) << property->bit);
        config->features |= (uint64_t)(value != 0) << property->bit;
        break;
    default:
        g_assert_not_reached();
    }
}

bool qhca_percent_parse(const char *text, uint32_t *ppm, GError **error)
{
    char *unit;
    double percent = g_ascii_strtod(text, &unit); /* which resets errno */

    if (errno || unit == text || (*unit && !g_str_equal(unit, "%")) ||
        !(percent == 0 || (percent >= 0.0001 && percent <= 100))) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "must be 0 or a percentage from 0.0001 to 100, not '%s'",
                    text);
        return false;
    }
    *ppm = ((uint32_t)(percent * 2 * PPM_PER_PERCENT) + 1) / 2;
    return true;
}

char *qhca_percent_format(uint32_t ppm)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    g_ascii_formatd(number, sizeof(number), "%g", ppm / PPM_PER_PERCENT);
    return g_strconcat(number, "%", NULL);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The properties, by name: a later version can have more of them, and still
 * read this stream.
 */
#include "state/codec.h"
#include "wire/bytes.h"

#define MAX_PROPERTIES 256

typedef enum Notation {
    NUMBER,
    SWITCH,
    PERCENT,
    ADDRESS,
} Notation;

typedef struct Property {
    char name[32];
    uint64_t value;
    Notation notation;
} Property;

static GArray *list_properties(const QhcaConfig *config)
{
    GArray *list = g_array_new(false, false, sizeof(Property));
    const Property properties[] = {
#define NUMBER_PROPERTY(field, name, value, min, max, text) \
    { name, config->field, NUMBER },
#define FEATURE_PROPERTY(bit, id, name) \
    { name, config->features >> (bit)&1, SWITCH },
        { "mac",
          (uint64_t)qhca_get_be16(config->mac) << 32 |
              qhca_get_be32(config->mac + 2),
          ADDRESS },
        { "gid-twins", config->gid_twins, SWITCH },
        { "loss", config->loss_ppm, PERCENT },
        { "duplicate", config->duplicate_ppm, PERCENT },
        { "reorder", config->reorder_ppm, PERCENT },
        QHCA_CONFIG_NUMBERS(NUMBER_PROPERTY) QHCA_FEATURES(FEATURE_PROPERTY)
    };

    return g_array_append_vals(list, properties, G_N_ELEMENTS(properties));
}

static char *describe(Notation notation, uint64_t value)
{
    uint8_t bytes[sizeof(value)];

    switch (notation) {
    case SWITCH:
        return g_strdup(value ? "on" : "off");
    case PERCENT:
        return g_strdup_printf("%g", 100.0 * (double)value / QHCA_PPM);
    case ADDRESS:
        qhca_put_be64(bytes, value);
        return g_strdup_printf("%02x:%02x:%02x:%02x:%02x:%02x", bytes[2],
                               bytes[3], bytes[4], bytes[5], bytes[6],
                               bytes[7]);
    default:
        return g_strdup_printf("%" PRIu64, value);
    }
}

static void compare(QhcaCodec *c, const GArray *ours, const Property *saved)
{
    for (unsigned i = 0; i < ours->len; i++) {
        const Property *own = &g_array_index(ours, Property, i);

        if (!g_str_equal(own->name, saved->name)) {
            continue;
        }
        if (own->value != saved->value) {
            g_autofree char *there = describe(own->notation, saved->value);
            g_autofree char *here = describe(own->notation, own->value);

            g_set_error(
                &c->error, QHCA_ERROR, QHCA_ERROR_INVALID,
                "the state was saved by a card with %s=%s, but this one has %s=%s",
                own->name, there, own->name, here);
        }
        return;
    }
    g_set_error(
        &c->error, QHCA_ERROR, QHCA_ERROR_INVALID,
        "the state was saved by a card with the property '%s', which this one lacks",
        saved->name);
}

void qhca_codec_properties(QhcaCodec *c)
{
    g_autoptr(GArray) ours = list_properties(&c->card->config);
    uint32_t count = qhca_codec_count(c, ours->len, MAX_PROPERTIES);

    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        Property saved =
            c->loading ? (Property){ 0 } : g_array_index(ours, Property, i);

        qhca_codec_text(c, saved.name, sizeof(saved.name));
        qhca_codec_u64(c, &saved.value);
        if (qhca_codec_builds(c)) {
            compare(c, ours, &saved);
        }
    }
}

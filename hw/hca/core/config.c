/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties of a card. */
#include "core/base.h"

G_DEFINE_QUARK(qhca_error, qhca_error)

static const struct {
    const char *property;
    size_t offset;
    uint32_t initial;
    uint32_t min;
    uint32_t max;
} numbers[] = {
#define NUMBER(field, property, initial, min, max, text) \
    { property, offsetof(QhcaConfig, field), initial, min, max },
    QHCA_CONFIG_NUMBERS(NUMBER)
#undef NUMBER
};

void qhca_config_init(QhcaConfig *config)
{
    static const uint8_t mac[] = { 0x52, 0x54, 0x00, 0x12, 0x34, 0x56 };

    memset(config, 0, sizeof(*config));
    memcpy(config->mac, mac, sizeof(mac));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        G_STRUCT_MEMBER(uint32_t, config, numbers[i].offset) =
            numbers[i].initial;
    }
#define FEATURE(bit, id, name) config->features |= QHCA_FEATURE_##id;
    QHCA_FEATURES(FEATURE)
#undef FEATURE
}

static bool check_power_of_2(const char *property, uint32_t value,
                             GError **error)
{
    if (!qhca_is_power_of_2(value)) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "property '%s' must be a power of two, not %u", property,
                    value);
        return false;
    }
    return true;
}

static bool check_share(const char *property, uint32_t ppm, GError **error)
{
    if (ppm > QHCA_PPM) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "property '%s' must be at most 100%%", property);
        return false;
    }
    return true;
}

bool qhca_config_check(const QhcaConfig *config, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        uint32_t value = G_STRUCT_MEMBER(uint32_t, config, numbers[i].offset);

        if (value < numbers[i].min || value > numbers[i].max) {
            g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                        "property '%s' must be from %u to %u, not %u",
                        numbers[i].property, numbers[i].min, numbers[i].max,
                        value);
            return false;
        }
    }
    if ((config->mac[0] & 1) || QHCA_IS_ZERO(config->mac)) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "property 'mac' must be a unicast address");
        return false;
    }
    if ((config->features & QHCA_FEATURE_XRC) &&
        !(config->features & QHCA_FEATURE_SRQ)) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "property 'srq' can be off only when 'xrc' is off too");
        return false;
    }
    return check_power_of_2("max-wrs", config->max_wrs, error) &&
           check_power_of_2("max-cqes", config->max_cqes, error) &&
           check_power_of_2("dm-kib", config->dm_kib, error) &&
           check_share("loss", config->loss_ppm, error) &&
           check_share("duplicate", config->duplicate_ppm, error) &&
           check_share("reorder", config->reorder_ppm, error);
}

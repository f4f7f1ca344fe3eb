/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names of constants and masks, for the sentences of refusals. */
#include "core/names.h"

typedef struct Flag {
    uint64_t mask;
    const char *name;
} Flag;

static void append(QhcaNames *names, const char *name)
{
    if (names->text[0]) {
        g_strlcat(names->text, ", ", sizeof(names->text));
    }
    g_strlcat(names->text, name, sizeof(names->text));
}

static QhcaNames list(uint64_t mask, const Flag *flags, size_t count)
{
    QhcaNames names = { "" };
    char rest[24];

    for (size_t i = 0; i < count; i++) {
        if (mask & flags[i].mask) {
            append(&names, flags[i].name);
            mask &= ~flags[i].mask;
        }
    }
    if (mask || !names.text[0]) {
        g_snprintf(rest, sizeof(rest), "0x%" PRIx64, mask);
        append(&names, mask ? rest : "none");
    }
    return names;
}

QhcaNames qhca_access_text(uint32_t access)
{
#define RIGHT(name)               \
    {                             \
        QHCA_ACCESS_##name, #name \
    }
    static const Flag rights[] = {
        RIGHT(LOCAL_WRITE),   RIGHT(REMOTE_WRITE),     RIGHT(REMOTE_READ),
        RIGHT(REMOTE_ATOMIC), RIGHT(MW_BIND),          RIGHT(ZERO_BASED),
        RIGHT(FLUSH_GLOBAL),  RIGHT(FLUSH_PERSISTENT),
    };
#undef RIGHT

    return list(access, rights, G_N_ELEMENTS(rights));
}

QhcaNames qhca_feature_text(uint64_t features)
{
#define FEATURE(bit, id, name) { QHCA_FEATURE_##id, name },
    static const Flag all[] = { QHCA_FEATURES(FEATURE) };
#undef FEATURE

    return list(features, all, G_N_ELEMENTS(all));
}

QhcaNames qhca_qp_attr_text(uint32_t mask)
{
#define ATTR(name)                 \
    {                              \
        QHCA_QP_ATTR_##name, #name \
    }
    static const Flag attrs[] = {
        ATTR(STATE),
        ATTR(NOTIFY_DRAINED),
        ATTR(ACCESS),
        ATTR(QKEY),
        ATTR(AV),
        ATTR(PATH_MTU),
        ATTR(DEST_QPN),
        ATTR(RQ_PSN),
        ATTR(SQ_PSN),
        ATTR(TIMEOUT),
        ATTR(RETRY_COUNT),
        ATTR(RNR_RETRY),
        ATTR(MIN_RNR_TIMER),
        ATTR(MAX_RD_ATOMIC),
        ATTR(MAX_DEST_RD_ATOMIC),
    };
#undef ATTR

    return list(mask, attrs, G_N_ELEMENTS(attrs));
}

const char *qhca_qp_type_name(unsigned type)
{
    static const char *const names[] = {
        "?",       "RC",      "UC",   "UD",         "GSI",
        "XRC_INI", "XRC_TGT", "KEYS", "RAW_PACKET",
    };

    return type < G_N_ELEMENTS(names) ? names[type] : "?";
}

const char *qhca_qp_state_name(unsigned state)
{
    static const char *const names[] = { "RESET", "INIT", "RTR", "RTS",
                                         "SQD",   "SQE",  "ERR" };

    return state < G_N_ELEMENTS(names) ? names[state] : "?";
}

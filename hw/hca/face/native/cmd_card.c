/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the card as a whole. */
#include "face/native/command.h"

static QhcaReason query_caps(QhcaCard *card, const void *input, void *output)
{
    const QhcaConfig *config = &card->config;
    struct qhca_caps *caps = output;

#define REPORT(field) caps->field = GUINT32_TO_LE(config->field)
    REPORT(max_uars);
    REPORT(max_pds);
    REPORT(max_xrcds);
    REPORT(max_qps);
    REPORT(max_cqs);
    REPORT(max_srqs);
    REPORT(max_mrs);
    REPORT(max_mws);
    REPORT(max_ahs);
    REPORT(max_wrs);
    REPORT(max_cqes);
    REPORT(max_sges);
    REPORT(max_inline);
    REPORT(max_rd_atomic);
    REPORT(max_message_size);
    REPORT(max_list_pages);
    REPORT(max_fast_reg_pages);
    REPORT(max_gids);
    REPORT(max_mcast_groups);
    REPORT(max_mcast_qps);
    REPORT(max_secys);
    REPORT(max_rx_scs);
#undef REPORT
    caps->features = GUINT64_TO_LE(config->features);
    caps->max_mr_size =
        GUINT64_TO_LE((uint64_t)config->max_list_pages << QHCA_MAX_PAGE_SHIFT);
    caps->dm_size = GUINT32_TO_LE(qhca_dm_size(&card->config));
    caps->max_mtu = GUINT32_TO_LE(QHCA_ETH_MAX_MTU);
    return QHCA_OK;
}

static QhcaReason enable(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_enable *cmd = input;
    uint64_t features = GUINT64_FROM_LE(cmd->features);
    uint32_t major = GUINT32_FROM_LE(cmd->version) >> 16;

    if (card->enabled) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "the card is already enabled");
    }
    if (major != QHCA_HW_VERSION_MAJOR) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_VERSION,
                           "the driver speaks version %u, and the card %u",
                           major, QHCA_HW_VERSION_MAJOR);
    }
    if (features & ~card->config.features) {
        return qhca_refuse(
            card, QHCA_REASON_FEATURE_DISABLED,
            "ENABLE asks for features that the card lacks: %s",
            qhca_feature_text(features & ~card->config.features).text);
    }
    card->features = features;
    card->enabled = true;
    return QHCA_OK;
}

static uint64_t counter_value(const QhcaCard *card, unsigned group,
                              unsigned index)
{
    switch (group) {
    case QHCA_COUNTERS_TRAFFIC:
        return index < QHCA_NUM_COUNTERS ? card->counters[index] : 0;
    case QHCA_COUNTERS_REASONS:
        return index < QHCA_REASON_LIMIT ? card->reasons[index] : 0;
    default:
        return index < QHCA_NUM_OBJECT_KINDS ? qhca_table_count(card, index) :
                                               0;
    }
}

static size_t counters_size(const void *input)
{
    const struct qhca_cmd_query_counters *cmd = input;

    return GUINT16_FROM_LE(cmd->count) * sizeof(qhca_le64);
}

static QhcaReason query_counters(QhcaCard *card, const void *input,
                                 void *output)
{
    const struct qhca_cmd_query_counters *cmd = input;
    unsigned group = GUINT16_FROM_LE(cmd->group);
    unsigned first = GUINT16_FROM_LE(cmd->first);
    unsigned count = GUINT16_FROM_LE(cmd->count);
    QhcaReason reason = qhca_check_range(card, "the counter group", group, 0,
                                         QHCA_COUNTERS_OBJECTS);
    qhca_le64 *values = output;

    for (unsigned i = 0; !reason && i < count; i++) {
        values[i] = GUINT64_TO_LE(counter_value(card, group, first + i));
    }
    return reason;
}

static QhcaReason create_eq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_eq *cmd = input;
    uint32_t index = GUINT32_FROM_LE(cmd->index);
    /* EQ n raises vector n. */
    QhcaEqInit init = { .index = index, .vector = index, .ring = &cmd->ring };

    return qhca_eq_create(card, &init);
}

const QhcaCommand qhca_card_commands[] = {
    { QHCA_CMD_QUERY_CAPS, query_caps, QHCA_OUTPUT(qhca_caps) },
    { QHCA_CMD_ENABLE, enable, QHCA_INPUT(qhca_cmd_enable) },
    { QHCA_CMD_QUERY_COUNTERS, query_counters,
      QHCA_INPUT(qhca_cmd_query_counters), .output_size_for = counters_size },
    { QHCA_CMD_CREATE_EQ, create_eq, QHCA_INPUT(qhca_cmd_create_eq) },
    { 0 },
};

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands that start and stop the function. */
#include "face/mlx5/cmd/command.h"

#define IEEE_VENDOR_ID 0x02c9 /* rdma-core knows an mlx5 device by this */
#define PCI_VENDOR_ID 0x15b3
#define BOARD_ID "QHCA"

static QhcaReason check_own_function(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t function = MLX5_GET(enable_hca_in, call->in, function_id);

    return function ? qhca_mlx5_lacks(card, "function %u", function) : QHCA_OK;
}

static QhcaReason enable_hca(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = check_own_function(card, call);

    if (!reason) {
        card->enabled = true;
        card->features = qhca_mlx5_features(card);
    }
    return reason;
}

static void note_left(GString *left, const char *kind, uint32_t count)
{
    if (count) {
        g_string_append_printf(left, "%s%u %s", left->len ? ", " : "", count,
                               kind);
    }
}

/* It succeeds, as on hardware. But what the driver has leaked is named. */
static QhcaReason disable_hca(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = check_own_function(card, call);
    g_autoptr(GString) left = g_string_new(NULL);
    uint32_t eqs = 0;

    if (reason) {
        return reason;
    }
    for (unsigned i = 0; i < QHCA_MLX5_NUM_EQS; i++) {
        eqs += card->eqs[i].ring != NULL;
    }
    note_left(left, "EQ", eqs);
    for (QhcaKind kind = QHCA_OBJECT_PD; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        note_left(left, qhca_kind_name(card, kind),
                  qhca_table_count(card, kind));
    }
    for (QhcaMlx5Kind kind = 0; kind < QHCA_MLX5_NUM_KINDS; kind++) {
        note_left(left, qhca_mlx5_kind_name(kind), qhca_mlx5_count(card, kind));
    }
    if (left->len) {
        qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                    "DISABLE_HCA destroys what the driver has left: %s",
                    left->str);
    }
    qhca_mlx5(card)->cmdq.restarts = true;
    return QHCA_OK;
}

static QhcaReason init_hca(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;

    if (qhca_mlx5(card)->common) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "INIT_HCA came twice");
    }
    qhca_mlx5(card)->common = qhca_context_create(card, true, &reason);
    if (!reason) {
        qhca_mlx5_eth_init(card);
    }
    return reason;
}

/* A context that still has objects goes with them, at DISABLE_HCA. */
static QhcaReason teardown_hca(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaContext *common = qhca_mlx5(card)->common;

    if (call->op_mod) {
        return qhca_mlx5_lacks(card, "modifier %u", call->op_mod);
    }
    if (!common->object.users) {
        qhca_object_destroy(card, QHCA_OBJECT_CONTEXT, common);
    }
    qhca_mlx5(card)->common = NULL;
    return QHCA_OK;
}

static QhcaReason query_issi(QhcaCard *card, const QhcaMlx5Call *call)
{
    MLX5_SET(query_issi_out, call->out, current_issi, qhca_mlx5(card)->issi);
    MLX5_SET(query_issi_out, call->out, supported_issi_dw0,
             1 << QHCA_MLX5_ISSI);
    return QHCA_OK;
}

static QhcaReason set_issi(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t issi = MLX5_GET(set_issi_in, call->in, current_issi);

    if (issi != QHCA_MLX5_ISSI) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_VERSION,
                           "SET_ISSI asks for %u, but the card has only %d",
                           issi, QHCA_MLX5_ISSI);
    }
    qhca_mlx5(card)->issi = issi;
    return QHCA_OK;
}

/* The card keeps its objects in its own memory, so it asks for no pages. */
static QhcaReason answer_with_zeroes(QhcaCard *card, const QhcaMlx5Call *call)
{
    return QHCA_OK;
}

static QhcaReason manage_pages(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t pages = MLX5_GET(manage_pages_in, call->in, input_num_entries);

    return pages ?
               QHCA_BAD_PARAMETER(
                   card,
                   "MANAGE_PAGES names %u pages, but the card neither takes nor holds any",
                   pages) :
               QHCA_OK;
}

static QhcaReason query_adapter(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *adapter =
        MLX5_AT(query_adapter_out, call->out, query_adapter_struct);

    MLX5_SET(query_adapter_param_block, adapter, ieee_vendor_id,
             IEEE_VENDOR_ID);
    MLX5_SET(query_adapter_param_block, adapter, vsd_vendor_id, PCI_VENDOR_ID);
    memcpy(MLX5_AT(query_adapter_param_block, adapter, vsd_contd_psid),
           BOARD_ID, sizeof(BOARD_ID));
    return QHCA_OK;
}

const QhcaMlx5Command qhca_mlx5_function_commands[] = {
    { MLX5_CMD_OP_ENABLE_HCA, enable_hca, .before_init = true },
    { MLX5_CMD_OP_DISABLE_HCA, disable_hca, .before_init = true },
    { MLX5_CMD_OP_INIT_HCA, init_hca, .before_init = true },
    { MLX5_CMD_OP_TEARDOWN_HCA, teardown_hca },
    { MLX5_CMD_OP_QUERY_ISSI, query_issi, .before_init = true },
    { MLX5_CMD_OP_SET_ISSI, set_issi, .before_init = true },
    { MLX5_CMD_OP_QUERY_PAGES, answer_with_zeroes, .before_init = true },
    { MLX5_CMD_OP_MANAGE_PAGES, manage_pages, .before_init = true },
    { MLX5_CMD_OP_QUERY_ADAPTER, query_adapter, .before_init = true },
    { MLX5_CMD_OP_NOP, answer_with_zeroes, .before_init = true },
    { 0 },
};

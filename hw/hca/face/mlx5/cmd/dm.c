/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for device memory. The driver chooses its pages of BAR 0. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/memory.h"

#define LOG_UNIT_BYTES 6 /* of lengths and alignments */
#define MAX_LOG_ALIGNMENT (QHCA_MIN_PAGE_SHIFT - LOG_UNIT_BYTES)

static uint32_t visible_bytes(const QhcaCard *card)
{
    return MIN(qhca_dm_size(&card->config), QHCA_MLX5_MAX_DM_BYTES);
}

void qhca_mlx5_dm_caps(const QhcaCard *card, uint8_t *caps)
{
    MLX5_SET(device_mem_cap, caps, memic, 1);
    MLX5_SET(device_mem_cap, caps, log_min_memic_alloc_size, LOG_UNIT_BYTES);
    MLX5_SET(device_mem_cap, caps, log_max_memic_addr_alignment,
             MAX_LOG_ALIGNMENT);
    MLX5_SET64(device_mem_cap, caps, memic_bar_start_addr, QHCA_MLX5_DM_OFFSET);
    MLX5_SET(device_mem_cap, caps, memic_bar_size, visible_bytes(card));
    MLX5_SET(device_mem_cap, caps, max_memic_size, visible_bytes(card));
}

QhcaDm *qhca_mlx5_dm_at(QhcaCard *card, uint64_t address, QhcaReason *reason)
{
    QhcaDm *dm = qhca_dm_at(card, address - QHCA_MLX5_DM_OFFSET);

    if (!dm) {
        *reason =
            qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                        "no block of device memory is at 0x%" PRIx64, address);
    }
    return dm;
}

/* A block takes the whole range, so that no two share a page. */
static QhcaReason alloc_memic(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint64_t start = MLX5_GET64(alloc_memic_in, call->in, range_start_addr);
    uint64_t offset = start - QHCA_MLX5_DM_OFFSET;
    uint32_t extent = MLX5_GET(alloc_memic_in, call->in, range_size);
    QhcaReason reason = qhca_require_features(card, QHCA_FEATURE_DEVICE_MEMORY);

    if (!reason) {
        reason = qhca_check_range(
            card, "log_memic_addr_alignment",
            MLX5_GET(alloc_memic_in, call->in, log_memic_addr_alignment), 0,
            MAX_LOG_ALIGNMENT);
    }
    if (reason) {
        return reason;
    }
    if (offset >= visible_bytes(card) ||
        extent > visible_bytes(card) - offset) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "%u bytes at 0x%" PRIx64
                           " are outside the %u of device memory",
                           extent, start, visible_bytes(card));
    }
    if (qhca_dm_create_at(card, qhca_mlx5(card)->common,
                          MLX5_GET(alloc_memic_in, call->in, memic_size),
                          offset, extent, &reason)) {
        MLX5_SET64(alloc_memic_out, call->out, memic_start_addr, start);
    }
    return reason;
}

static QhcaReason dealloc_memic(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaDm *dm = qhca_mlx5_dm_at(
        card, MLX5_GET64(dealloc_memic_in, call->in, memic_start_addr),
        &reason);

    return dm ? qhca_destroy(card, QHCA_OBJECT_DM, dm->object.number) : reason;
}

const QhcaMlx5Command qhca_mlx5_dm_commands[] = {
    { MLX5_CMD_OP_ALLOC_MEMIC, alloc_memic },
    { MLX5_CMD_OP_DEALLOC_MEMIC, dealloc_memic },
    { 0 },
};

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the handlers of commands share. */
#include "face/mlx5/cmd/command.h"

#include "face/mlx5/layout/objects.h"

QhcaReason qhca_mlx5_lacks(QhcaCard *card, const char *format, ...)
{
    char what[160];
    va_list args;

    va_start(args, format);
    g_vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                       "%s asks for %s, which the card does not have",
                       card->command.name, what);
}

QhcaMlx5RingInit qhca_mlx5_wq_ring(const QhcaMlx5Call *call, const uint8_t *wq)
{
    return (QhcaMlx5RingInit){
        .page_list = MLX5_AT(wq, wq, pas),
        .num_pages = qhca_mlx5_list_length(call, MLX5_AT(wq, wq, pas)),
        .log_page_size = MLX5_GET(wq, wq, log_wq_pg_sz),
        .page_offset = MLX5_GET(wq, wq, page_offset),
        .log_entries = MLX5_GET(wq, wq, log_wq_sz),
        .log_stride = MLX5_GET(wq, wq, log_wq_stride),
        .record = MLX5_GET64(wq, wq, dbr_addr),
        .uar = MLX5_GET(wq, wq, uar_page),
    };
}

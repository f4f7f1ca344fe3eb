/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of the objects that only this face knows. */
#include "face/mlx5/macsec/macsec.h"
#include "face/mlx5/operations.h"
#include "inspect/rows.h"

void qhca_mlx5_inspect(QhcaRows *rows, const QhcaCard *card)
{
    for (QhcaMlx5Kind kind = 0; kind < QHCA_MLX5_NUM_KINDS; kind++) {
        const QhcaObject *object = NULL;

        if (qhca_rows_skip(rows, qhca_mlx5_count(card, kind))) {
            continue;
        }
        while ((object = qhca_mlx5_next(card, kind, object))) {
            if (qhca_row(rows)) {
                qhca_put_text(rows, "kind", qhca_mlx5_kind_name(kind));
                qhca_put_number(rows, "number", object->number);
                qhca_put_number(rows, "users", object->users);
                qhca_mlx5_eth_inspect(rows, kind, object);
                qhca_mlx5_macsec_inspect(rows, kind, object);
            }
        }
    }
}

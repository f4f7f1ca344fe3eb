/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What writes the rows of each table. */
#ifndef QHCA_HCA_INSPECT_TABLES_H
#define QHCA_HCA_INSPECT_TABLES_H

#include "inspect/rows.h"

/* objects.c: the fields of one object, after its number and its context. */
typedef void QhcaObjectFields(QhcaRows *rows, const void *object);
QhcaObjectFields qhca_inspect_context, qhca_inspect_qp, qhca_inspect_cq,
    qhca_inspect_srq, qhca_inspect_mr, qhca_inspect_mw, qhca_inspect_ah,
    qhca_inspect_dm, qhca_inspect_rq_table, qhca_inspect_flow;

/* port.c: whole tables. */
typedef void QhcaTableRows(QhcaRows *rows, const QhcaCard *card);
QhcaTableRows qhca_inspect_gids, qhca_inspect_groups, qhca_inspect_macsec;

#endif

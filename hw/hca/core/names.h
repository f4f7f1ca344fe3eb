/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Masks as lists of names, for the sentences of refusals. */
#ifndef QHCA_HCA_CORE_NAMES_H
#define QHCA_HCA_CORE_NAMES_H

#include "core/base.h"

/* As in "REMOTE_WRITE, MW_BIND", or "none". Unknown bits are in hexadecimal. */
typedef struct QhcaNames {
    char text[200];
} QhcaNames;

QhcaNames qhca_access_text(uint32_t access);
/* By the names of their properties. */
QhcaNames qhca_feature_text(uint64_t features);
QhcaNames qhca_qp_attr_text(uint32_t mask);

#endif

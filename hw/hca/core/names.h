/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names of constants and masks, for the sentences of refusals. */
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

/* The names of QHCA_QP_* and QHCA_QPS_*: "?" for any other number. */
const char *qhca_qp_type_name(unsigned type);
const char *qhca_qp_state_name(unsigned state);

#endif

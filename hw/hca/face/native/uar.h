/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BAR 2: the UAR pages. */
#ifndef QHCA_HCA_FACE_NATIVE_UAR_H
#define QHCA_HCA_FACE_NATIVE_UAR_H

#include "core/card.h"

uint64_t qhca_uar_read(QhcaCard *card, uint64_t offset, unsigned size);
void qhca_uar_write(QhcaCard *card, uint64_t offset, uint64_t value,
                    unsigned size);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Address vectors. */
#ifndef QHCA_HCA_FACE_NATIVE_AV_H
#define QHCA_HCA_FACE_NATIVE_AV_H

#include "port/port.h"
#include "qhca/wqe.h"

QhcaAv qhca_av_decode(const struct qhca_av *raw);
struct qhca_av qhca_av_encode(const QhcaAv *av);

#endif

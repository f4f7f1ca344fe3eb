/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The native face: the interface of docs/hardware.md, which qhca.ko drives. Its
 * layouts are in include/qhca/.
 */
#ifndef QHCA_HCA_FACE_NATIVE_FACE_H
#define QHCA_HCA_FACE_NATIVE_FACE_H

#include "core/face.h"

extern const QhcaFace qhca_native_face;

#endif

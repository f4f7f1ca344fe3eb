/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mlx5 face: a ConnectX, as Linux's mlx5 drivers and rdma-core drive it. */
#ifndef QHCA_HCA_FACE_MLX5_FACE_H
#define QHCA_HCA_FACE_MLX5_FACE_H

#include "core/card.h"

extern const QhcaFace qhca_mlx5_face;

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mlx5 face's part of the saved state. As in state/codec.h, each function
 * both saves and loads. Loading builds objects through the functions that the
 * commands use, so the same rules refuse both.
 */
#ifndef QHCA_HCA_FACE_MLX5_STATE_STATE_H
#define QHCA_HCA_FACE_MLX5_STATE_STATE_H

#include "face/mlx5/mlx5.h"
#include "state/codec.h"

/* Operations of core/face.h, in function.c, port.c and ring.c */

void qhca_mlx5_code_function(QhcaCodec *c);
void qhca_mlx5_code_objects(QhcaCodec *c);
void qhca_mlx5_code_port(QhcaCodec *c);
QhcaRing *qhca_mlx5_code_ring(QhcaCodec *c, QhcaRingUse use, QhcaRing *ring);

/* tables.c */

void qhca_mlx5_code_table(QhcaCodec *c, QhcaMlx5Kind kind,
                          QhcaObjectCoder *coder);
/* These three are as their namesakes in state/codec.h. */
void *qhca_mlx5_code_object(QhcaCodec *c, QhcaMlx5Kind kind, uint32_t number,
                            void *object, size_t bytes);
void *qhca_mlx5_code_name(QhcaCodec *c, QhcaMlx5Kind kind, void *object);
void *qhca_mlx5_code_use(QhcaCodec *c, QhcaMlx5Kind kind, void *object);
/* The same, for a part that may be NULL. */
void *qhca_mlx5_code_optional(QhcaCodec *c, QhcaMlx5Kind kind, void *object);
/* UARs, counter sets and transport domains, which depend on nothing. */
void qhca_mlx5_code_plain_tables(QhcaCodec *c);

/* engine.c, queues.c, macsec.c and flow.c, in the order of the stream */

void qhca_mlx5_code_engine(QhcaCodec *c);
/* What holds for the work of a QP, an SQ and an RQ alike. */
void qhca_mlx5_check_saved_work(QhcaCodec *c, const QhcaQp *qp);
void qhca_mlx5_code_queues(QhcaCodec *c);
void qhca_mlx5_code_macsec(QhcaCodec *c);
void qhca_mlx5_code_flow_tables(QhcaCodec *c);

#endif

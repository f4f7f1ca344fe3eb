/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The face's operations, which core/face.h describes. */
#ifndef QHCA_HCA_FACE_MLX5_OPERATIONS_H
#define QHCA_HCA_FACE_MLX5_OPERATIONS_H

#include "face/mlx5/mlx5.h"

/* pci.c */
void qhca_mlx5_pci_layout(const QhcaConfig *config, QhcaPciLayout *layout);
uint64_t qhca_mlx5_bar_size(const QhcaConfig *config);

/* init_segment.c */
uint64_t qhca_mlx5_bar_read(QhcaCard *card, unsigned bar, uint64_t offset,
                            unsigned size);
void qhca_mlx5_bar_write(QhcaCard *card, unsigned bar, uint64_t offset,
                         uint64_t value, unsigned size);

/* uar.c */
bool qhca_mlx5_is_send_doorbell(unsigned bar, uint64_t offset);
void qhca_mlx5_uar_write(QhcaCard *card, uint64_t offset, uint64_t value,
                         unsigned size);

/* send_wqe.c, receive_wqe.c and umr.c */
QhcaReason qhca_mlx5_fetch_send(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe);
QhcaReason qhca_mlx5_fetch_send_to_flush(QhcaCard *card, QhcaQp *qp,
                                         QhcaSendWqe *wqe);
QhcaReason qhca_mlx5_fetch_receive(QhcaCard *card, QhcaWorkQueue *work,
                                   QhcaRecvWqe *wqe);
void qhca_mlx5_watch_receives(QhcaCard *card, QhcaQp *qp);
void qhca_mlx5_decode_pages(uint64_t *addrs, uint32_t count);
void qhca_mlx5_decode_keys(QhcaSge *ranges, uint32_t count);

/* cqe.c */
QhcaReason qhca_mlx5_read_consumer(QhcaCard *card, const QhcaCq *cq,
                                   uint32_t *consumer);
void qhca_mlx5_encode_completion(QhcaCard *card,
                                 const QhcaCompletion *completion,
                                 uint8_t *cqe);
QhcaReason qhca_mlx5_write_resize_mark(QhcaCard *card, const QhcaCq *cq);

/* eqe.c */
void qhca_mlx5_encode_event(QhcaCard *card, const QhcaEvent *event,
                            uint8_t *eqe);
#define QHCA_MLX5_PAGING_EVENTS              \
    (1U << QHCA_EVENT_REQUESTER_PAGE_FAULT | \
     1U << QHCA_EVENT_RESPONDER_PAGE_FAULT)
/* The engine's events, as bits, that an EQ's mask of mlx5 events asks for. */
uint32_t qhca_mlx5_events_in(uint64_t mask);

/* inspect.c */
void qhca_mlx5_inspect(QhcaRows *rows, const QhcaCard *card);

#endif

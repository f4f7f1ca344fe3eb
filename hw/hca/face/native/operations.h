/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native face's operations, by file. core/face.h describes them. */
#ifndef QHCA_HCA_FACE_NATIVE_OPERATIONS_H
#define QHCA_HCA_FACE_NATIVE_OPERATIONS_H

#include "core/face.h"

/* pci.c */
void qhca_native_pci_layout(const QhcaConfig *config, QhcaPciLayout *layout);
bool qhca_native_is_send_doorbell(unsigned bar, uint64_t offset);

/* regs.c */
uint64_t qhca_native_bar_read(QhcaCard *card, unsigned bar, uint64_t offset,
                              unsigned size);
void qhca_native_bar_write(QhcaCard *card, unsigned bar, uint64_t offset,
                           uint64_t value, unsigned size);

/* cmdq.c */
void qhca_native_run_commands(QhcaCard *card);

/* eth.c */
void qhca_native_send_frames(QhcaCard *card, unsigned budget);
void qhca_native_receive_frame(QhcaCard *card, const QhcaFrame *frame,
                               const QhcaRxSc *verifier);

/* ring.c and page_list.c */
QhcaRing *qhca_native_open_ring(QhcaCard *card, QhcaRingUse use,
                                const void *description,
                                const QhcaRing *replaced, QhcaReason *reason);
void qhca_native_close_ring(QhcaCard *card, QhcaRing *ring);
void qhca_native_stamp_entry(const QhcaRing *ring, uint32_t index,
                             uint8_t *entry);
QhcaReason qhca_native_write_entry(QhcaCard *card, const QhcaRing *ring,
                                   uint32_t index, uint8_t *entry);
QhcaReason qhca_native_read_addresses(QhcaCard *card, uint64_t array_addr,
                                      uint64_t *addrs, uint32_t count);

/* wqe.c */
QhcaReason qhca_native_read_producer(QhcaCard *card, QhcaWorkQueue *work);
QhcaReason qhca_native_fetch_send(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe);
QhcaReason qhca_native_fetch_send_to_flush(QhcaCard *card, QhcaQp *qp,
                                           QhcaSendWqe *wqe);
QhcaReason qhca_native_fetch_receive(QhcaCard *card, QhcaWorkQueue *work,
                                     QhcaRecvWqe *wqe);
QhcaReason qhca_native_report_fetched(QhcaCard *card,
                                      const QhcaWorkQueue *work);
void qhca_native_watch_receives(QhcaCard *card, QhcaQp *qp);

/* cqe.c */
QhcaReason qhca_native_read_consumer(QhcaCard *card, const QhcaCq *cq,
                                     uint32_t *consumer);
void qhca_native_encode_completion(QhcaCard *card,
                                   const QhcaCompletion *completion,
                                   uint8_t *entry);
void qhca_native_encode_event(QhcaCard *card, const QhcaEvent *event,
                              uint8_t *entry);
QhcaReason qhca_native_withdraw_completion(QhcaCard *card, const QhcaCq *cq,
                                           uint32_t index);

/* state.c */
void qhca_native_code_function(QhcaCodec *c);
void qhca_native_code_ethernet(QhcaCodec *c);
QhcaRing *qhca_native_code_ring(QhcaCodec *c, QhcaRingUse use, QhcaRing *ring);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What things cost in card memory, in bytes. A price is near the size of its
 * struct, but must never rise with it: a context that was saved at its limit
 * would not load.
 */
#ifndef QHCA_HCA_CORE_PRICE_H
#define QHCA_HCA_CORE_PRICE_H

#include <stdint.h>

#define QHCA_PRICE_CONTEXT 0 /* they are few, and the face limits them */
#define QHCA_PRICE_PD 72
#define QHCA_PRICE_XRCD 72
#define QHCA_PRICE_AH 144
#define QHCA_PRICE_DM 80 /* and its bytes */
#define QHCA_PRICE_MPT 128
#define QHCA_PRICE_CQ 208
#define QHCA_PRICE_SRQ 192
#define QHCA_PRICE_QP 1448
#define QHCA_PRICE_RQ_TABLE 32 /* and a reference for each entry */
#define QHCA_PRICE_FLOW 272

#define QHCA_PRICE_SEND_WQE 88 /* these two, and their room for SGEs */
#define QHCA_PRICE_RECV_WQE 24
#define QHCA_PRICE_RQ 16 /* for a QP that has its own receive queue */
#define QHCA_PRICE_KEY_ENTRY 32
#define QHCA_PRICE_ODP_CHUNK UINT64_C(4104)
/* A member pays for a whole group, since it may be left as the only one. */
#define QHCA_PRICE_GROUP_MEMBER 256
#define QHCA_PRICE_REFERENCE 8 /* no less than a pointer's size */
/* These two, with the nodes of their lists and trees. */
#define QHCA_PRICE_FLOW_GROUP 256
#define QHCA_PRICE_FLOW_ENTRY 224
#define QHCA_PRICE_RX_SC 16872 /* with the ciphers of its four SAs */

#endif

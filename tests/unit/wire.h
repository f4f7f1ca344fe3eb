/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For tests of the port: Ethernet rings, SecYs, and a MACsec peer. */
#ifndef QHCA_TEST_WIRE_H
#define QHCA_TEST_WIRE_H

#include "fixture.h"
#include "qhca/eth.h"
#include "qhca/macsec.h"

#define CLEAR (-1) /* in place of a SecY */
#define ETH_HEADER 14U

typedef GByteArray Frame;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frame, g_byte_array_unref)

Frame *frame_new(const void *data, size_t length);
Frame *frame_from_hex(const char *hex);
Frame *frame_from_packet(RocePacket packet);
/* Between two stations, of an experimental EtherType, holding PATTERN. */
Frame *frame_between(unsigned from, unsigned to, size_t length);
void frame_insert(Frame *frame, size_t at, const void *data, size_t length);
#define EXPECT_SAME_FRAME(a, b) \
    g_assert_cmpmem((a)->data, (a)->len, (b)->data, (b)->len)

/* Injects it, and gives the one refusal that this caused, if any. */
enum qhca_reason inject_frame(SimHost *host, const Frame *frame);

enum qhca_reason set_port(Drv *drv, unsigned mtu, uint32_t flags);
/* With the station's own MAC. A @vlan of 0 is none. */
void set_gid(Drv *drv, unsigned index, const uint8_t gid[16], unsigned vlan,
             int secy);
/* One of the two standard addresses, at another index. */
void set_own_gid(Drv *drv, unsigned index, unsigned family, unsigned vlan,
                 int secy);

#define ETH_ENTRIES 32U
#define ETH_BUFFER 2048U

typedef struct Eth {
    Drv *drv;
    uint64_t tx_addr;
    uint64_t rx_addr;
    uint64_t buffers;
    uint32_t tx_producer;
    uint32_t rx_producer;
    uint32_t rx_consumer;
} Eth;

/* With @buffers posted. */
Eth eth_start(Drv *drv, unsigned buffers);
void eth_post_buffer(Eth *eth, uint16_t capacity);
/* Gives the descriptor's index. Nothing settles. */
uint32_t eth_post(Eth *eth, struct qhca_eth_tx_desc desc);
uint32_t eth_status(const Eth *eth, uint32_t index);
/* In one descriptor, of which @options gives the flags and what follows. */
enum qhca_reason eth_send(Eth *eth, const Frame *frame,
                          struct qhca_eth_tx_desc options);
/* NULL if none has come. @last gets its last descriptor. */
Frame *eth_take(Eth *eth, struct qhca_eth_rx_desc *last);

/* One direction of a secure association. */
typedef struct Association {
    uint16_t flags; /* QHCA_SECY_* */
    uint8_t sci[8];
    uint8_t an;
    uint64_t pn;
    uint8_t key_length;
    uint8_t key[32];
    uint8_t ssci[4];
    uint8_t salt[12];
} Association;

#define SECY_DEFAULTS                                                 \
    (QHCA_SECY_OPERATIONAL | QHCA_SECY_ENCRYPT | QHCA_SECY_SEND_SCI | \
     QHCA_SECY_REPLAY_PROTECT)

/* What SecY @secy of a station sends with: GCM-AES-128, from PN 1. */
Association association(unsigned station, unsigned secy, unsigned an);
struct qhca_cmd_set_secy secy_cmd(Drv *drv, unsigned secy,
                                  const Association *tx);
struct qhca_macsec_path macsec_path(unsigned secy, unsigned level,
                                    const Association *sa);
struct qhca_cmd_set_sa sa_cmd(unsigned secy, unsigned level,
                              const Association *sa);
/* Both make or update what lies above the SA. */
void install_tx(Drv *drv, unsigned secy, const Association *sa);
void install_rx(Drv *drv, unsigned secy, const Association *sa);
/* The SecY, with SA 0 to and from the same SecY of @peer_station. */
void install_secy(Drv *drv, unsigned secy, unsigned peer_station);
struct qhca_macsec_stats macsec_stats(Drv *drv, unsigned secy, unsigned level,
                                      const Association *sa);

/* Protects a frame in place, with no code of the card's; counts the PN up. */
void frame_protect(Frame *frame, Association *sa);

#endif

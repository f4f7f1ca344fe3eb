/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * RoCEv2 packets, built and parsed with no code of the card's, so that a test
 * can judge what the card sends and play its peer.
 */
#ifndef QHCA_TEST_ROCE_H
#define QHCA_TEST_ROCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROCE_UDP_PORT 4791
#define ROCE_MAX_PAYLOAD 8192
#define ROCE_MAX_FRAME (ROCE_MAX_PAYLOAD + 160)
#define ROCE_PSN_MASK 0xffffffU
#define ROCE_MULTICAST_QPN 0xffffffU

/* An opcode is a transport plus an operation. */
enum {
    ROCE_RC = 0x00,
    ROCE_UC = 0x20,
    ROCE_UD = 0x60,
    ROCE_XRC = 0xa0,
    ROCE_TRANSPORT_MASK = 0xe0,
};

/* A whole opcode. Its reserved bytes are built and parsed as a payload. */
#define ROCE_CNP 0x81
#define ROCE_CNP_BYTES 16

enum {
    ROCE_SEND_FIRST,
    ROCE_SEND_MIDDLE,
    ROCE_SEND_LAST,
    ROCE_SEND_LAST_IMM,
    ROCE_SEND_ONLY,
    ROCE_SEND_ONLY_IMM,
    ROCE_WRITE_FIRST,
    ROCE_WRITE_MIDDLE,
    ROCE_WRITE_LAST,
    ROCE_WRITE_LAST_IMM,
    ROCE_WRITE_ONLY,
    ROCE_WRITE_ONLY_IMM,
    ROCE_READ_REQUEST,
    ROCE_READ_FIRST,
    ROCE_READ_MIDDLE,
    ROCE_READ_LAST,
    ROCE_READ_ONLY,
    ROCE_ACK,
    ROCE_ATOMIC_ACK,
    ROCE_COMPARE_SWAP,
    ROCE_FETCH_ADD,
    ROCE_SEND_LAST_INV = 0x16,
    ROCE_SEND_ONLY_INV,
    ROCE_FLUSH = 0x1c,
    ROCE_ATOMIC_WRITE,
    ROCE_OPERATION_MASK = 0x1f,
};

enum {
    ROCE_SYNDROME_WAIT = 0x00, /* an ACK with a credit count of 0 */
    ROCE_SYNDROME_ACK = 0x1f,  /* with no credit count */
    ROCE_SYNDROME_RNR = 0x20,  /* plus the timer */
    ROCE_SYNDROME_SEQUENCE = 0x60,
    ROCE_SYNDROME_INVALID = 0x61,
    ROCE_SYNDROME_ACCESS = 0x62,
    ROCE_SYNDROME_OPERATION = 0x63,
    ROCE_SYNDROME_KIND_MASK = 0xe0,
};

/* Numbers are in host order. The opcode decides which fields count. */
typedef struct RocePacket {
    uint8_t dmac[6];
    uint8_t smac[6];
    bool tagged;
    uint16_t vlan_tci;
    uint8_t sgid[16]; /* IPv4 as ::ffff:a.b.c.d; this one sets the family */
    uint8_t dgid[16];
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t flow_label;
    uint16_t source_port;
    /* BTH */
    uint8_t opcode;
    bool solicited;
    bool migrated;
    bool becn;
    bool ack_request;
    uint8_t version;
    uint16_t pkey;
    uint32_t dest_qpn;
    uint32_t psn;
    /* DETH, XRCETH, FETH: whole words, with their reserved bits */
    uint32_t qkey;
    uint32_t source_qpn;
    uint32_t srqn;
    uint32_t flush; /* selectivity << 4 | placement */
    /* RETH, AtomicETH */
    uint64_t addr;
    uint32_t rkey;
    uint32_t dma_length;
    uint64_t swap_add;
    uint64_t compare;
    /* AETH, AtomicAckETH */
    uint8_t syndrome;
    uint32_t msn;
    uint64_t original;
    uint32_t immediate;     /* or the key to invalidate */
    const uint8_t *payload; /* NULL builds zeroes */
    size_t length; /* without the pad bytes, which follow when parsed */
} RocePacket;

/* Addresses as in drv_station_gid(), and the default P_Key. */
RocePacket roce_packet(unsigned from_station, unsigned to_station,
                       unsigned gid_index);
size_t roce_build(const RocePacket *packet, uint8_t frame[ROCE_MAX_FRAME]);
/* False unless lengths, IPv4 checksum and ICRC are all right. */
bool roce_parse(const uint8_t *frame, size_t length, RocePacket *packet);
/* After an edit: makes the IPv4 checksum and the ICRC right, if it can. */
bool roce_seal(uint8_t *frame, size_t length);
/* The Internet checksum: 0 for a header that holds the right one. */
uint16_t roce_ip_checksum(const uint8_t *data, size_t length);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv2 packets, from the InfiniBand specification and its annex A17. */
#include "driver.h"
#include "roce.h"

enum {
    ETH_BYTES = 14,
    VLAN_BYTES = 4,
    IPV4_BYTES = 20,
    IPV6_BYTES = 40,
    UDP_BYTES = 8,
    BTH_BYTES = 12,
    ICRC_BYTES = 4,
    LRH_BYTES = 8,
    ETHERTYPE_IPV4 = 0x0800,
    ETHERTYPE_VLAN = 0x8100,
    ETHERTYPE_IPV6 = 0x86dd,
    PROTOCOL_UDP = 17,
};

enum {
    FETH = 1,
    RETH = 2,
    ATOMIC = 4,
    AETH = 8,
    ORIGINAL = 16,
    IMM = 32
};

static const uint8_t extensions[ROCE_OPERATION_MASK + 1] = {
    [ROCE_SEND_LAST_IMM] = IMM,
    [ROCE_SEND_ONLY_IMM] = IMM,
    [ROCE_WRITE_FIRST] = RETH,
    [ROCE_WRITE_LAST_IMM] = IMM,
    [ROCE_WRITE_ONLY] = RETH,
    [ROCE_WRITE_ONLY_IMM] = RETH | IMM,
    [ROCE_READ_REQUEST] = RETH,
    [ROCE_READ_FIRST] = AETH,
    [ROCE_READ_LAST] = AETH,
    [ROCE_READ_ONLY] = AETH,
    [ROCE_ACK] = AETH,
    [ROCE_ATOMIC_ACK] = AETH | ORIGINAL,
    [ROCE_COMPARE_SWAP] = ATOMIC,
    [ROCE_FETCH_ADD] = ATOMIC,
    [ROCE_SEND_LAST_INV] = IMM,
    [ROCE_SEND_ONLY_INV] = IMM,
    [ROCE_FLUSH] = FETH | RETH,
    [ROCE_ATOMIC_WRITE] = RETH,
};

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, 0xff };

/* Walks the headers bit by bit, so that one layout both builds and parses. */
typedef struct Cursor {
    const uint8_t *in;
    uint8_t *out; /* NULL while parsing */
    size_t length;
    size_t bit;
} Cursor;

/* Writes @value and returns it, or returns what it reads. */
static uint64_t field(Cursor *c, unsigned width, uint64_t value)
{
    uint64_t result = 0;

    while (width--) {
        size_t at = c->bit / 8;
        unsigned mask = 0x80U >> c->bit++ % 8;

        if (c->out) {
            c->out[at] = (c->out[at] & ~(2 * mask - 1)) |
                         (value >> width & 1 ? mask : 0);
        }
        result = result << 1 | (at < c->length && (c->in[at] & mask));
    }
    return result;
}

#define FIELD(c, width, member) ((member) = field(c, width, member))

static void bytes(Cursor *c, uint8_t *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        FIELD(c, 8, data[i]);
    }
}

static void walk_ipv4(Cursor *c, RocePacket *p)
{
    field(c, 8, 0x45);
    FIELD(c, 8, p->traffic_class);
    field(c, 32, 0);      /* length, identification */
    field(c, 16, 0x4000); /* don't fragment */
    FIELD(c, 8, p->hop_limit);
    field(c, 8, PROTOCOL_UDP);
    field(c, 16, 0);
    memcpy(p->sgid, ipv4_prefix, sizeof(ipv4_prefix));
    memcpy(p->dgid, ipv4_prefix, sizeof(ipv4_prefix));
    bytes(c, p->sgid + 12, 4);
    bytes(c, p->dgid + 12, 4);
}

static void walk_ipv6(Cursor *c, RocePacket *p)
{
    field(c, 4, 6);
    FIELD(c, 8, p->traffic_class);
    FIELD(c, 20, p->flow_label);
    field(c, 16, 0);
    field(c, 8, PROTOCOL_UDP);
    FIELD(c, 8, p->hop_limit);
    bytes(c, p->sgid, 16);
    bytes(c, p->dgid, 16);
}

/* Returns the UDP destination port. Lengths and checksums are left 0. */
static unsigned walk_network(Cursor *c, RocePacket *p)
{
    unsigned family = memcmp(p->sgid, ipv4_prefix, sizeof(ipv4_prefix)) ?
                          ETHERTYPE_IPV6 :
                          ETHERTYPE_IPV4;
    unsigned type;
    unsigned port;

    bytes(c, p->dmac, 6);
    bytes(c, p->smac, 6);
    type = field(c, 16, p->tagged ? ETHERTYPE_VLAN : family);
    p->tagged = type == ETHERTYPE_VLAN;
    if (p->tagged) {
        FIELD(c, 16, p->vlan_tci);
        type = field(c, 16, family);
    }
    (type == ETHERTYPE_IPV4 ? walk_ipv4 : walk_ipv6)(c, p);
    FIELD(c, 16, p->source_port);
    port = field(c, 16, ROCE_UDP_PORT);
    field(c, 32, 0);
    return port;
}

static void walk_extensions(Cursor *c, RocePacket *p)
{
    unsigned transport = p->opcode & ROCE_TRANSPORT_MASK;
    unsigned operation = p->opcode & ROCE_OPERATION_MASK;
    unsigned has = extensions[operation];

    if (transport == ROCE_UD) {
        FIELD(c, 32, p->qkey);
        FIELD(c, 32, p->source_qpn);
    }
    if (transport == ROCE_XRC &&
        (operation < ROCE_READ_FIRST || operation > ROCE_ATOMIC_ACK)) {
        FIELD(c, 32, p->srqn);
    }
    if (has & FETH) {
        FIELD(c, 32, p->flush);
    }
    if (has & (RETH | ATOMIC)) {
        FIELD(c, 64, p->addr);
        FIELD(c, 32, p->rkey);
    }
    if (has & RETH) {
        FIELD(c, 32, p->dma_length);
    }
    if (has & ATOMIC) {
        FIELD(c, 64, p->swap_add);
        FIELD(c, 64, p->compare);
    }
    if (has & AETH) {
        FIELD(c, 8, p->syndrome);
        FIELD(c, 24, p->msn);
    }
    if (has & ORIGINAL) {
        FIELD(c, 64, p->original);
    }
    if (has & IMM) {
        FIELD(c, 32, p->immediate);
    }
}

/* Returns the pad count. */
static unsigned walk_transport(Cursor *c, RocePacket *p)
{
    unsigned pad;

    FIELD(c, 8, p->opcode);
    FIELD(c, 1, p->solicited);
    FIELD(c, 1, p->migrated);
    pad = field(c, 2, -p->length);
    FIELD(c, 4, p->version);
    FIELD(c, 16, p->pkey);
    field(c, 1, 0);
    FIELD(c, 1, p->becn);
    field(c, 6, 0);
    FIELD(c, 24, p->dest_qpn);
    FIELD(c, 1, p->ack_request);
    field(c, 7, 0);
    FIELD(c, 24, p->psn);
    walk_extensions(c, p);
    return pad;
}

static unsigned get16(const uint8_t *at)
{
    return at[0] << 8 | at[1];
}

static void put16(uint8_t *at, size_t value)
{
    at[0] = value >> 8;
    at[1] = value;
}

uint16_t roce_ip_checksum(const uint8_t *data, size_t length)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < length; i++) {
        sum += i % 2 ? data[i] : data[i] << 8;
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return ~sum;
}

static uint32_t crc32_update(uint32_t crc, const uint8_t *data, size_t length)
{
    static uint32_t table[256];

    for (uint32_t i = 0; !table[255]; i++) {
        uint32_t entry = i;

        for (unsigned bit = 0; bit < 8; bit++) {
            entry = entry >> 1 ^ (entry & 1 ? 0xedb88320U : 0);
        }
        table[i] = entry;
    }
    for (size_t i = 0; i < length; i++) {
        crc = crc >> 8 ^ table[(crc ^ data[i]) & 0xff];
    }
    return crc;
}

typedef struct Layout {
    size_t ip;
    size_t udp;
    size_t end; /* by the IP header: Ethernet may pad beyond it */
    bool ipv4;
} Layout;

/* False if the frame is not IP, or too short for the fixed headers. */
static bool find_headers(const uint8_t *frame, size_t length, Layout *at)
{
    unsigned type;

    if (length < ETH_BYTES + IPV4_BYTES) {
        return false;
    }
    at->ip = ETH_BYTES + (get16(frame + 12) == ETHERTYPE_VLAN ? VLAN_BYTES : 0);
    type = get16(frame + at->ip - 2);
    at->ipv4 = type == ETHERTYPE_IPV4;
    at->udp = at->ip + (at->ipv4 ? IPV4_BYTES : IPV6_BYTES);
    at->end = at->ipv4 ? at->ip + get16(frame + at->ip + 2) :
                         at->udp + get16(frame + at->ip + 4);
    return at->ipv4 || type == ETHERTYPE_IPV6;
}

static bool find_icrc(const uint8_t *frame, size_t length, Layout *at)
{
    return find_headers(frame, length, at) && at->end <= length &&
           at->end >= at->udp + UDP_BYTES + BTH_BYTES + ICRC_BYTES;
}

/* The fields that routers may change count as all ones. */
static uint32_t compute_icrc(const uint8_t *frame, const Layout *at)
{
    uint8_t masked[LRH_BYTES + IPV6_BYTES + UDP_BYTES + BTH_BYTES];
    size_t rest = at->udp + UDP_BYTES + BTH_BYTES;
    uint8_t *ip = masked + LRH_BYTES;
    uint8_t *udp = ip + (at->udp - at->ip);
    uint32_t crc;

    memset(masked, 0xff, sizeof(masked));
    memcpy(ip, frame + at->ip, rest - at->ip);
    if (at->ipv4) {
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
    } else {
        ip[0] |= 0x0f;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
    }
    udp[6] = udp[7] = udp[UDP_BYTES + 4] = 0xff;
    crc = crc32_update(UINT32_MAX, masked, LRH_BYTES + rest - at->ip);
    return ~crc32_update(crc, frame + rest, at->end - ICRC_BYTES - rest);
}

bool roce_seal(uint8_t *frame, size_t length)
{
    uint32_t icrc;
    Layout at;

    if (!find_icrc(frame, length, &at)) {
        return false;
    }
    if (at.ipv4) {
        put16(frame + at.ip + 10, 0);
        put16(frame + at.ip + 10, roce_ip_checksum(frame + at.ip, IPV4_BYTES));
    }
    icrc = compute_icrc(frame, &at);
    memcpy(frame + at.end - ICRC_BYTES, &icrc, ICRC_BYTES);
    return true;
}

RocePacket roce_packet(unsigned from_station, unsigned to_station,
                       unsigned gid_index)
{
    RocePacket packet = { .hop_limit = 64,
                          .source_port = 0xc000,
                          .pkey = QHCA_DEFAULT_PKEY };

    drv_station_mac(from_station, packet.smac);
    drv_station_mac(to_station, packet.dmac);
    drv_station_gid(from_station, gid_index, packet.sgid);
    drv_station_gid(to_station, gid_index, packet.dgid);
    return packet;
}

size_t roce_build(const RocePacket *packet, uint8_t frame[ROCE_MAX_FRAME])
{
    Cursor c = { .in = frame, .out = frame, .length = ROCE_MAX_FRAME };
    RocePacket p = *packet;
    Layout at = { 0 };
    size_t padded;
    size_t length;

    g_assert_cmpuint(p.length, <=, ROCE_MAX_PAYLOAD);
    walk_network(&c, &p);
    padded = p.length + walk_transport(&c, &p);
    memset(frame + c.bit / 8, 0, padded);
    if (p.payload) {
        memcpy(frame + c.bit / 8, p.payload, p.length);
    }
    length = c.bit / 8 + padded + ICRC_BYTES;
    find_headers(frame, length, &at);
    put16(frame + at.ip + (at.ipv4 ? 2 : 4),
          length - (at.ipv4 ? at.ip : at.udp));
    put16(frame + at.udp + 4, length - at.udp);
    roce_seal(frame, length);
    return length;
}

static bool is_intact(const uint8_t *frame, const Layout *at)
{
    const uint8_t *ip = frame + at->ip;
    uint32_t icrc = compute_icrc(frame, at);

    if (at->ipv4 ? ip[0] != 0x45 || ip[9] != PROTOCOL_UDP ||
                       roce_ip_checksum(ip, IPV4_BYTES) :
                   ip[0] >> 4 != 6 || ip[6] != PROTOCOL_UDP) {
        return false;
    }
    return get16(frame + at->udp + 4) == at->end - at->udp &&
           (at->end - at->udp) % 4 == 0 &&
           memcmp(frame + at->end - ICRC_BYTES, &icrc, ICRC_BYTES) == 0;
}

bool roce_parse(const uint8_t *frame, size_t length, RocePacket *packet)
{
    Cursor c = { .in = frame, .length = length };
    size_t trailer;
    Layout at;

    *packet = (RocePacket){ 0 };
    if (!find_icrc(frame, length, &at) || !is_intact(frame, &at) ||
        walk_network(&c, packet) != ROCE_UDP_PORT) {
        return false;
    }
    trailer = walk_transport(&c, packet) + ICRC_BYTES;
    if (c.bit / 8 + trailer > at.end) {
        return false;
    }
    packet->payload = frame + c.bit / 8;
    packet->length = at.end - trailer - c.bit / 8;
    return true;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For tests of the port: Ethernet rings, SecYs, and a MACsec peer. */
#include "wire.h"

#include <gcrypt.h>

#define DESC_BYTES 32U

Frame *frame_new(const void *data, size_t length)
{
    return g_byte_array_append(g_byte_array_new(), data, length);
}

Frame *frame_from_hex(const char *hex)
{
    Frame *frame = g_byte_array_new();

    for (; hex[0]; hex += 2) {
        uint8_t byte =
            g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1]);

        g_byte_array_append(frame, &byte, 1);
    }
    return frame;
}

Frame *frame_from_packet(RocePacket packet)
{
    uint8_t bytes[ROCE_MAX_FRAME];

    return frame_new(bytes, roce_build(&packet, bytes));
}

Frame *frame_between(unsigned from, unsigned to, size_t length)
{
    Frame *frame = g_byte_array_set_size(g_byte_array_new(), length);

    for (size_t i = 0; i < length; i++) {
        frame->data[i] = drv_pattern_byte(PATTERN, i);
    }
    drv_station_mac(to, frame->data);
    drv_station_mac(from, frame->data + 6);
    frame->data[12] = 0x88;
    frame->data[13] = 0xb5;
    return frame;
}

void frame_insert(Frame *frame, size_t at, const void *data, size_t length)
{
    size_t rest = frame->len - at;

    g_byte_array_set_size(frame, frame->len + length);
    memmove(frame->data + at + length, frame->data + at, rest);
    memcpy(frame->data + at, data, length);
}

enum qhca_reason inject_frame(SimHost *host, const Frame *frame)
{
    uint64_t before[QHCA_REASON_LIMIT];
    enum qhca_reason found = QHCA_OK;

    for (unsigned i = 0; i < QHCA_REASON_LIMIT; i++) {
        before[i] = qhca_reason_count(host->card, i);
    }
    sim_inject(host, frame->data, frame->len);
    sim_settle(host->sim);
    for (unsigned i = 0; i < QHCA_REASON_LIMIT; i++) {
        if (qhca_reason_count(host->card, i) != before[i]) {
            g_assert_cmpuint(qhca_reason_count(host->card, i), ==,
                             before[i] + 1);
            DRV_OK(found);
            found = i;
        }
    }
    return found;
}

enum qhca_reason set_port(Drv *drv, unsigned mtu, uint32_t flags)
{
    struct qhca_cmd_set_port cmd = { .mtu = mtu, .flags = flags };

    drv_station_mac(drv->station, cmd.mac);
    return DRV_CMD(drv, SET_PORT, &cmd);
}

void set_gid(Drv *drv, unsigned index, const uint8_t gid[16], unsigned vlan,
             int secy)
{
    struct qhca_cmd_set_gid cmd = {
        .index = index,
        .flags =
            (vlan ? QHCA_GID_VLAN : 0) | (secy == CLEAR ? 0 : QHCA_GID_MACSEC),
        .vlan_id = vlan,
        .secy = MAX(secy, 0),
    };

    drv_station_mac(drv->station, cmd.mac);
    memcpy(cmd.gid, gid, sizeof(cmd.gid));
    DRV_OK(DRV_CMD(drv, SET_GID, &cmd));
}

void set_own_gid(Drv *drv, unsigned index, unsigned family, unsigned vlan,
                 int secy)
{
    uint8_t gid[16];

    drv_station_gid(drv->station, family, gid);
    set_gid(drv, index, gid, vlan, secy);
}

static uint64_t desc_addr(uint64_t ring, uint32_t index)
{
    return ring + (uint64_t)(index % ETH_ENTRIES) * DESC_BYTES;
}

Eth eth_start(Drv *drv, unsigned buffers)
{
    Eth eth = {
        .drv = drv,
        .tx_addr = drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE),
        .rx_addr = drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE),
        .buffers = drv_mem_alloc(drv, (uint64_t)ETH_ENTRIES * ETH_BUFFER, 1),
    };
    struct qhca_cmd_start_eth cmd = { eth.tx_addr, eth.rx_addr, ETH_ENTRIES,
                                      ETH_ENTRIES };

    DRV_OK(DRV_CMD(drv, START_ETH, &cmd));
    while (buffers--) {
        eth_post_buffer(&eth, ETH_BUFFER);
    }
    return eth;
}

void eth_post_buffer(Eth *eth, uint16_t capacity)
{
    uint64_t slot = eth->rx_producer % ETH_ENTRIES;
    struct qhca_eth_rx_desc desc = { .addr = eth->buffers + slot * ETH_BUFFER,
                                     .capacity = capacity };

    drv_mem_write(eth->drv, desc_addr(eth->rx_addr, slot), &desc, sizeof(desc));
    drv_reg_write(eth->drv, QHCA_REG_ETH_RX_PRODUCER, ++eth->rx_producer);
}

uint32_t eth_post(Eth *eth, struct qhca_eth_tx_desc desc)
{
    drv_mem_write(eth->drv, desc_addr(eth->tx_addr, eth->tx_producer), &desc,
                  sizeof(desc));
    drv_reg_write(eth->drv, QHCA_REG_ETH_TX_PRODUCER, ++eth->tx_producer);
    return eth->tx_producer - 1;
}

uint32_t eth_status(const Eth *eth, uint32_t index)
{
    struct qhca_eth_tx_desc desc;

    drv_settle(eth->drv);
    drv_mem_read(eth->drv, desc_addr(eth->tx_addr, index), &desc, sizeof(desc));
    return desc.status;
}

enum qhca_reason eth_send(Eth *eth, const Frame *frame,
                          struct qhca_eth_tx_desc options)
{
    uint32_t status;

    options.addr = drv_mem_dup(eth->drv, frame->data, frame->len);
    options.length = frame->len;
    options.flags |= QHCA_ETH_LAST;
    status = eth_status(eth, eth_post(eth, options));
    g_assert_true(status & QHCA_ETH_DONE);
    return status & QHCA_ETH_REASON_MASK;
}

Frame *eth_take(Eth *eth, struct qhca_eth_rx_desc *last)
{
    g_autoptr(Frame) frame = g_byte_array_new();
    uint8_t bytes[ETH_BUFFER];

    do {
        drv_mem_read(eth->drv, desc_addr(eth->rx_addr, eth->rx_consumer), last,
                     sizeof(*last));
        if (eth->rx_consumer == eth->rx_producer || !last->status) {
            g_assert_cmpuint(frame->len, ==, 0);
            return NULL;
        }
        g_assert_cmphex(last->status, ==, QHCA_ETH_DONE);
        g_assert_cmpuint(last->length, <=, last->capacity);
        drv_mem_read(eth->drv, last->addr, bytes, last->length);
        g_byte_array_append(frame, bytes, last->length);
        eth->rx_consumer++;
        eth_post_buffer(eth, last->capacity);
    } while (!(last->flags & QHCA_ETH_LAST));
    return g_steal_pointer(&frame);
}

Association association(unsigned station, unsigned secy, unsigned an)
{
    Association sa = { .flags = SECY_DEFAULTS,
                       .an = an,
                       .pn = 1,
                       .key_length = 16,
                       .ssci = { 0, 0, secy, station } };

    drv_station_mac(station, sa.sci);
    sa.sci[7] = secy + 1;
    for (unsigned i = 0; i < sizeof(sa.key); i++) {
        sa.key[i] = drv_pattern_byte(station * 16 + secy * 4 + an, i);
    }
    memcpy(sa.salt, "salt of a SA", sizeof(sa.salt));
    return sa;
}

struct qhca_cmd_set_secy secy_cmd(Drv *drv, unsigned secy,
                                  const Association *tx)
{
    struct qhca_cmd_set_secy cmd = { .index = secy,
                                     .flags = tx->flags,
                                     .key_length = tx->key_length,
                                     .encoding_sa = tx->an };

    memcpy(cmd.sci, tx->sci, sizeof(cmd.sci));
    drv_station_mac(drv->station, cmd.mac);
    return cmd;
}

struct qhca_macsec_path macsec_path(unsigned secy, unsigned level,
                                    const Association *sa)
{
    struct qhca_macsec_path path = { .secy = secy,
                                     .level = level,
                                     .an = sa->an };

    memcpy(path.sci, sa->sci, sizeof(path.sci));
    return path;
}

struct qhca_cmd_set_sa sa_cmd(unsigned secy, unsigned level,
                              const Association *sa)
{
    struct qhca_cmd_set_sa cmd = {
        .path = macsec_path(secy, level, sa),
        .next_pn = sa->pn,
        .flags = QHCA_SA_ACTIVE | QHCA_SA_SET_KEY | QHCA_SA_SET_PN,
    };

    memcpy(cmd.ssci, sa->ssci, sizeof(cmd.ssci));
    memcpy(cmd.salt, sa->salt, sizeof(cmd.salt));
    memcpy(cmd.key, sa->key, sa->key_length);
    return cmd;
}

void install_tx(Drv *drv, unsigned secy, const Association *sa)
{
    struct qhca_cmd_set_secy entity = secy_cmd(drv, secy, sa);
    struct qhca_cmd_set_sa cmd = sa_cmd(secy, QHCA_MACSEC_TX_SA, sa);

    DRV_OK(DRV_CMD(drv, SET_SECY, &entity));
    DRV_OK(DRV_CMD(drv, SET_SA, &cmd));
}

void install_rx(Drv *drv, unsigned secy, const Association *sa)
{
    struct qhca_cmd_rx_sc channel = { .secy = secy, .active = 1 };
    struct qhca_cmd_set_sa cmd = sa_cmd(secy, QHCA_MACSEC_RX_SA, sa);

    memcpy(channel.sci, sa->sci, sizeof(channel.sci));
    DRV_OK(DRV_CMD(drv, SET_RX_SC, &channel));
    DRV_OK(DRV_CMD(drv, SET_SA, &cmd));
}

void install_secy(Drv *drv, unsigned secy, unsigned peer_station)
{
    Association tx = association(drv->station, secy, 0);
    Association rx = association(peer_station, secy, 0);

    install_tx(drv, secy, &tx);
    install_rx(drv, secy, &rx);
}

struct qhca_macsec_stats macsec_stats(Drv *drv, unsigned secy, unsigned level,
                                      const Association *sa)
{
    struct qhca_macsec_path path = macsec_path(secy, level, sa);
    struct qhca_macsec_stats stats;

    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_MACSEC, &path, sizeof(path), &stats,
                   sizeof(stats)));
    return stats;
}

static gcry_cipher_hd_t open_cipher(const Association *sa)
{
    uint64_t pn = GUINT64_TO_BE(sa->pn);
    gcry_cipher_hd_t cipher;
    uint8_t nonce[12];

    memcpy(nonce + 4, &pn, sizeof(pn));
    if (sa->flags & QHCA_SECY_XPN) {
        memcpy(nonce, sa->ssci, sizeof(sa->ssci));
        for (unsigned i = 0; i < sizeof(nonce); i++) {
            nonce[i] ^= sa->salt[i];
        }
    } else {
        memcpy(nonce, sa->sci, sizeof(sa->sci));
    }
    g_assert_false(
        gcry_cipher_open(&cipher, GCRY_CIPHER_AES, GCRY_CIPHER_MODE_GCM, 0));
    g_assert_false(gcry_cipher_setkey(cipher, sa->key, sa->key_length));
    g_assert_false(gcry_cipher_setiv(cipher, nonce, sizeof(nonce)));
    return cipher;
}

void frame_protect(Frame *frame, Association *sa)
{
    bool has_sci = sa->flags & QHCA_SECY_SEND_SCI;
    bool encrypt = sa->flags & QHCA_SECY_ENCRYPT;
    size_t data = frame->len - 12, secret = encrypt ? data : 0;
    uint32_t pn = GUINT32_TO_BE((uint32_t)sa->pn);
    gcry_cipher_hd_t cipher = open_cipher(sa);
    uint8_t icv[16], tag[16] = { 0x88, 0xe5, sa->an, data < 48 ? data : 0 };

    tag[2] |= (sa->flags & QHCA_SECY_END_STATION ? 0x40 : 0) |
              (has_sci ? 0x20 : 0) | (encrypt ? 0x0c : 0);
    memcpy(tag + 4, &pn, sizeof(pn));
    memcpy(tag + 8, sa->sci, sizeof(sa->sci));
    frame_insert(frame, 12, tag, has_sci ? 16 : 8);

    g_assert_false(
        gcry_cipher_authenticate(cipher, frame->data, frame->len - secret));
    g_assert_false(gcry_cipher_encrypt(
        cipher, frame->data + frame->len - secret, secret, NULL, 0));
    g_assert_false(gcry_cipher_gettag(cipher, icv, sizeof(icv)));
    g_byte_array_append(frame, icv, sizeof(icv));
    gcry_cipher_close(cipher);
    sa->pn++;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One long management datagram from rank 0 to rank 1, over IPv6. The kernel
 * cuts it into RMPP segments, which travel on QP 1.
 *
 * Usage: qhca-rmpp [BYTES]
 */
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "lib/peer.h"

#define VENDOR_CLASS UMAD_CLASS_VENDOR_RANGE2_START
#define HEADER_BYTES offsetof(struct umad_vendor_packet, data)
#define TIME_LIMIT_MS 60000
#define RETRIES 10

static uint8_t oui[] = { 0x00, 0x14, 0x05 }; /* OpenIB's, for open software */

static void send_datagram(int port, int agent, union ibv_gid to,
                          const uint8_t *data, size_t length)
{
    void *umad = allocate(1, umad_size() + HEADER_BYTES + length);
    struct umad_vendor_packet *mad = umad_get_mad(umad);
    ib_mad_addr_t *address = umad_get_mad_addr(umad);

    mad->mad_hdr = (struct umad_hdr){ .base_version = UMAD_BASE_VERSION,
                                      .mgmt_class = VENDOR_CLASS,
                                      .class_version = 1,
                                      .method = UMAD_METHOD_SEND,
                                      .tid = htobe64(getpid()) };
    mad->rmpp_hdr.rmpp_version = UMAD_RMPP_VERSION;
    mad->rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
    memcpy(mad->oui, oui, sizeof(oui));
    memcpy((uint8_t *)mad + HEADER_BYTES, data, length);

    umad_set_addr(umad, 0, 1, 0, (int)UMAD_QKEY);
    address->grh_present = 1;
    address->hop_limit = 64;
    memcpy(address->gid, &to, sizeof(to));
    MUST(
        umad_send(port, agent, umad, (int)(HEADER_BYTES + length), 0, RETRIES));
    free(umad);
}

static void receive_datagram(int port, const uint8_t *data, size_t length)
{
    int size = (int)(HEADER_BYTES + length + KiB);
    void *umad = allocate(1, umad_size() + size);

    CHECK(umad_recv(port, umad, &size, TIME_LIMIT_MS) >= 0);
    CHECK_EQUAL(umad_status(umad), 0);
    CHECK_EQUAL(size, HEADER_BYTES + length);
    CHECK(!memcmp((uint8_t *)umad_get_mad(umad) + HEADER_BYTES, data, length));
    free(umad);
}

int main(int argc, char **argv)
{
    size_t length = argc > 1 ? parse_number(argv[1], KiB, 16 * MiB) : MiB;
    long methods[16 / sizeof(long)] = { 1L << UMAD_METHOD_SEND };
    struct peer peer = peer_meet(0, 1, PEER_DEFAULT_PORT);
    uint8_t *data = pages_new(length);
    struct nic nic = nic_open();
    int port, agent;
    uint64_t start;

    port = umad_open_port(ibv_get_device_name(nic.context->device), PORT);
    CHECK(port >= 0);
    agent =
        umad_register_oui(port, VENDOR_CLASS, UMAD_RMPP_VERSION, oui, methods);
    CHECK(agent >= 0);
    fill_seeded(data, length, 1);
    nic_use_gid(&nic, 0);
    peer_swap(&peer, &nic.gid, sizeof(nic.gid));

    start = now();
    if (peer.leads) {
        send_datagram(port, agent, nic.gid, data, length);
    } else {
        receive_datagram(port, data, length);
        printf("%zu bytes verified in %.2f s\n", length,
               (double)(now() - start) / SECOND);
    }
    peer_finish(&peer);
    return 0;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture of the wire, in the format that tcpdump and Wireshark read. */
#include "server.h"

#define PCAP_MAGIC 0xa1b2c3d4
#define PCAP_SNAP_BYTES (256 * 1024)
#define PCAP_ETHERNET 1

void qhca_pcap_open(QhcaNet *net, const char *path)
{
    const struct {
        uint32_t magic;
        uint16_t version[2];
        uint32_t reserved[2];
        uint32_t snap_bytes;
        uint32_t link_type;
    } header = { PCAP_MAGIC, { 2, 4 }, { 0 }, PCAP_SNAP_BYTES, PCAP_ETHERNET };

    net->pcap = fopen(path, "we");
    if (!net->pcap || !fwrite(&header, sizeof(header), 1, net->pcap) ||
        fflush(net->pcap)) {
        qhca_die("cannot write %s: %s", path, g_strerror(errno));
    }
}

void qhca_pcap_add(QhcaNet *net, const uint8_t *frame, size_t length)
{
    if (net->pcap) {
        int64_t now_us = g_get_real_time();
        const uint32_t header[] = { now_us / G_USEC_PER_SEC,
                                    now_us % G_USEC_PER_SEC, length, length };

        fwrite(header, sizeof(header), 1, net->pcap);
        fwrite(frame, length, 1, net->pcap);
    }
}

void qhca_pcap_flush(QhcaNet *net)
{
    if (net->pcap && (fflush(net->pcap) || ferror(net->pcap))) {
        qhca_report("the capture has stopped: its file cannot be written");
        g_clear_pointer(&net->pcap, fclose);
    }
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A packet in words. */
#include "wire/roce.h"

static G_GNUC_PRINTF(2, 3) void append(QhcaPacketText *line, const char *format,
                                       ...)
{
    size_t used = strlen(line->text);
    va_list args;

    va_start(args, format);
    g_vsnprintf(line->text + used, sizeof(line->text) - used, format, args);
    va_end(args);
}

QhcaPacketText qhca_packet_text(const QhcaPacket *packet)
{
    uint32_t flags = qhca_opcode_flags(packet->opcode);
    QhcaPacketText line = { "" };

    if (flags & QHCA_IS_CNP) {
        append(&line, "CNP qp 0x%x", packet->dest_qpn);
        return line;
    }
    append(&line, "%s %s qp 0x%x psn 0x%x%s%s",
           qhca_service_name(packet->opcode),
           qhca_operation_name(packet->opcode), packet->dest_qpn, packet->psn,
           packet->ack_request ? " ackreq" : "",
           packet->solicited ? " solicited" : "");
    if (flags & QHCA_HAS_DETH) {
        append(&line, " qkey 0x%x source-qp 0x%x", packet->qkey,
               packet->source_qpn);
    }
    if (flags & QHCA_HAS_XRCETH) {
        append(&line, " srq 0x%x", packet->xrc_srqn);
    }
    if (flags & (QHCA_HAS_RETH | QHCA_HAS_ATOMICETH)) {
        append(&line, " addr 0x%" PRIx64 " rkey 0x%x", packet->addr,
               packet->rkey);
    }
    if (flags & QHCA_HAS_RETH) {
        append(&line, " length %u", packet->dma_length);
    }
    if (flags & QHCA_HAS_AETH) {
        append(&line, " syndrome 0x%02x msn 0x%x", packet->syndrome,
               packet->msn);
    }
    if (flags & QHCA_HAS_IMMDT) {
        append(&line, " imm 0x%x", packet->immediate);
    }
    if (flags & QHCA_HAS_IETH) {
        append(&line, " invalidate 0x%x", packet->invalidate_key);
    }
    if (flags & QHCA_HAS_PAYLOAD) {
        append(&line, " payload %u", packet->payload_length);
    }
    return line;
}

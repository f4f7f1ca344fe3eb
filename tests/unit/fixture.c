/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What most unit tests start from. */
#include "fixture.h"
#include "fault.h"

#define SEED 1

QhcaConfig fixture_config(void)
{
    QhcaConfig config;

    qhca_config_init(&config);
    config.min_ack_timeout_ms = 0;
    return config;
}

QhcaConfig fixture_mlx5_config(void)
{
    QhcaConfig config = fixture_config();

    config.face = QHCA_FACE_MLX5;
    return config;
}

End end_new(SimHost *host)
{
    End end = { host, host->drv, host->drv->ops->context_new(host->drv) };

    end.mr = end.drv->ops->mr_register(
        end.pd, drv_buf_new(end.drv, MR_BYTES, 0), DRV_ACCESS_ALL);
    return end;
}

void end_open_datagram(End *end, enum qhca_qp_type type)
{
    end->qp = end->drv->ops->qp_new(end->pd, (DrvQpInit){ .type = type });
    end->drv->ops->qp_start(end->qp, drv_default_attr());
}

struct qhca_wqe_datagram end_datagram(const End *from, const End *to,
                                      unsigned gid_index)
{
    return (struct qhca_wqe_datagram){
        .dest_qpn = to->qp->number,
        .qkey = DRV_QKEY,
        .ah = drv_ah_new(from->pd, drv_av(to->drv->station, gid_index)),
    };
}

void ends_connect(End *a, End *b, DrvQpInit init, struct qhca_qp_attr attr)
{
    a->qp = a->drv->ops->qp_new(a->pd, init);
    b->qp = b->drv->ops->qp_new(b->pd, init);
    drv_connect(a->qp, b->qp, attr);
}

Pair *pair_new_on(unsigned cards, QhcaConfig config)
{
    Pair *pair = g_new0(Pair, 1);

    pair->sim = sim_new(cards, &config, SEED);
    sim_start(pair->sim);
    pair->a = end_new(&pair->sim->host[0]);
    pair->b = end_new(&pair->sim->host[cards - 1]);
    drv_fill(pair->a.mr->buf, 0, MR_BYTES, PATTERN);
    return pair;
}

Pair *pair_new(void)
{
    return pair_new_on(2, fixture_config());
}

void pair_connect(Pair *pair, enum qhca_qp_type type, struct qhca_qp_attr attr)
{
    ends_connect(&pair->a, &pair->b, (DrvQpInit){ .type = type }, attr);
}

void pair_reconnect(Pair *pair)
{
    pair_connect(pair, QHCA_QP_RC, drv_default_attr());
}

Pair *pair_new_rc(void)
{
    Pair *pair = pair_new();

    pair_reconnect(pair);
    return pair;
}

void pair_check_works(Pair *pair)
{
    const unsigned length = 100, at = MR_BYTES - length, id = 0x600d;

    drv_fill(pair->b.mr->buf, at, length, 0);
    pair->b.drv->ops->post_recv(pair->b.qp, id,
                                drv_sge(pair->b.mr, at, length));
    pair->a.drv->ops->post(
        pair->a.qp,
        &(DrvWr){ QHCA_WQE_SEND, id, .sge = drv_sge(pair->a.mr, at, length) });
    DRV_EXPECT(pair->a.qp->send_cq, id, SUCCESS);
    DRV_EXPECT(pair->b.qp->recv_cq, id, SUCCESS);
    drv_check_bytes(G_STRLOC, pair->b.mr->buf, at, length, PATTERN, at);
    drv_fill(pair->b.mr->buf, at, length, 0);
}

void pair_free(Pair *pair)
{
    sim_free(pair->sim);
    g_free(pair);
}

DrvQpInit leftover_qp_init(void)
{
    return (DrvQpInit){ QHCA_QP_UC,
                        .log_entries = g_bit_storage(LEFTOVER_WQES) };
}

void fail_before_leftovers(Sim *sim, DrvQp *qp)
{
    for (unsigned id = 0; id < LEFTOVER_WQES; id++) {
        drv_stage(qp, &(DrvWr){ id ? QHCA_WQE_WRITE : QHCA_WQE_READ, id });
    }
    drv_ring_sq(qp);
    while (drv_qp_query(qp).state != QHCA_QPS_SQE) {
        g_assert_true(sim_step(sim));
    }
}

void check_idle(Sim *sim)
{
    sim_settle(sim);
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        SimHost *host = &sim->host[i];
        uint64_t activity = host->tx.sent + host->dma_count;

        if (host->deadline_ns != QHCA_NO_DEADLINE) {
            sim->now_ns = MAX(sim->now_ns, host->deadline_ns);
            sim_run_card(host);
        }
        g_assert_cmpint(host->deadline_ns, ==, QHCA_NO_DEADLINE);
        g_assert_false(host->scheduled);
        g_assert_cmpuint(host->tx.sent + host->dma_count, ==, activity);
    }
}

static SimFate drop_by_mask(SimHost *host, GByteArray *frame)
{
    uint64_t *mask = host->hooks.data;
    bool drop = *mask & 1;

    *mask >>= 1;
    return drop ? SIM_DROP : SIM_PASS;
}

void drop_frames(SimHost *host, uint64_t mask)
{
    host->hooks.frame = drop_by_mask;
    host->hooks.data =
        memcpy(drv_own(host->drv, sizeof(mask)), &mask, sizeof(mask));
}

void peer_reconnect(Peer *peer, DrvQpInit init, struct qhca_qp_attr attr)
{
    if (peer->card.qp) {
        DRV_OK(drv_cmd_on(peer->card.drv, QHCA_CMD_DESTROY_QP,
                          peer->card.qp->number));
    }
    peer->card.qp = drv_qp_new(peer->card.pd, init);
    drv_qp_start(peer->card.qp, drv_attr_to(attr, 2, PEER_QPN));
    peer_drain(peer);
}

Peer *peer_new(enum qhca_qp_type type, struct qhca_qp_attr attr)
{
    QhcaConfig config = fixture_config();
    Peer *peer = g_new0(Peer, 1);

    peer->sim = sim_new(1, &config, SEED);
    sim_start(peer->sim);
    peer->card = end_new(peer->sim->host);
    peer->card.host->tx.capturing = true;
    for (size_t i = 0; i < sizeof(peer->payload); i++) {
        peer->payload[i] = drv_pattern_byte(PATTERN, i);
    }
    peer_reconnect(peer, (DrvQpInit){ .type = type }, attr);
    return peer;
}

Peer *peer_new_rc(void)
{
    return peer_new(QHCA_QP_RC, drv_default_attr());
}

void peer_free(Peer *peer)
{
    g_clear_pointer(&peer->frame, g_byte_array_unref);
    sim_free(peer->sim);
    g_free(peer);
}

RocePacket peer_packet(Peer *peer, unsigned opcode, uint32_t psn, size_t length)
{
    RocePacket packet = roce_packet(2, 1, DRV_GID_IPV4);

    packet.opcode = opcode;
    packet.ack_request = true;
    packet.dest_qpn = peer->card.qp->number;
    packet.psn = psn;
    packet.qkey = DRV_QKEY;
    packet.source_qpn = PEER_QPN;
    packet.addr = peer->card.mr->iova;
    packet.rkey = peer->card.mr->key;
    packet.dma_length = length;
    packet.syndrome = ROCE_SYNDROME_ACK;
    packet.payload = peer->payload;
    packet.length =
        (opcode & ROCE_OPERATION_MASK) == ROCE_READ_REQUEST ? 0 : length;
    return packet;
}

void peer_inject(Peer *peer, RocePacket packet)
{
    uint8_t frame[ROCE_MAX_FRAME];

    sim_inject(peer->card.host, frame, roce_build(&packet, frame));
}

void peer_send(Peer *peer, RocePacket packet)
{
    peer_inject(peer, packet);
    sim_settle(peer->sim);
}

void peer_ack(Peer *peer, unsigned syndrome, uint32_t psn)
{
    RocePacket packet = peer_packet(peer, ROCE_ACK, psn, 0);

    packet.ack_request = false;
    packet.syndrome = syndrome;
    peer_send(peer, packet);
}

bool peer_take(Peer *peer, RocePacket *packet)
{
    sim_settle(peer->sim);
    g_clear_pointer(&peer->frame, g_byte_array_unref);
    peer->frame = sim_take_frame(peer->card.host);
    if (!peer->frame) {
        return false;
    }
    g_assert_true(roce_parse(peer->frame->data, peer->frame->len, packet));
    return true;
}

unsigned peer_drain(Peer *peer)
{
    RocePacket packet;
    unsigned count = 0;

    while (peer_take(peer, &packet)) {
        count++;
    }
    return count;
}

RocePacket peer_check(const char *where, Peer *peer, unsigned opcode,
                      uint32_t psn)
{
    RocePacket packet;

    psn &= ROCE_PSN_MASK;
    if (!peer_take(peer, &packet)) {
        g_error("%s: the card has sent nothing", where);
    }
    if (packet.opcode != opcode || packet.psn != psn ||
        packet.dest_qpn != PEER_QPN) {
        g_error(
            "%s: opcode 0x%x, PSN 0x%x, syndrome 0x%x, for QP 0x%x; expected opcode 0x%x, PSN 0x%x",
            where, packet.opcode, packet.psn, packet.syndrome, packet.dest_qpn,
            opcode, psn);
    }
    return packet;
}

RocePacket peer_check_ack(const char *where, Peer *peer, unsigned syndrome,
                          uint32_t psn)
{
    bool xrc = peer->card.qp->type == QHCA_QP_XRC_TARGET;
    RocePacket packet =
        peer_check(where, peer, (xrc ? ROCE_XRC : ROCE_RC) | ROCE_ACK, psn);

    if (MAX(packet.syndrome, ROCE_SYNDROME_ACK) != syndrome) {
        g_error("%s: syndrome 0x%x, not 0x%x", where, packet.syndrome,
                syndrome);
    }
    return packet;
}

uint32_t add_fault(SimHost *host, const char *spec)
{
    GError *error = NULL;
    uint32_t id = qhca_fault_add(host->card, spec, &error);

    g_assert_no_error(error);
    return id;
}

uint64_t read_u64(const DrvBuf *buf, uint64_t at)
{
    uint64_t value = 0;

    drv_buf_read(buf, at, &value, sizeof(value));
    return value;
}

void write_u64(const DrvBuf *buf, uint64_t at, uint64_t value)
{
    drv_buf_write(buf, at, &value, sizeof(value));
}

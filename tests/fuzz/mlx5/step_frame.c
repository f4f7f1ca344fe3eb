/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel and a process use Ethernet's queues, and frames arrive. */
#include "../../unit/wire.h"
#include "side.h"

#define MAX_PAYLOAD 5000
#define ETHERTYPE_VLAN 0x8100
#define ETHERTYPE_SERVICE_VLAN 0x88a8

static void make_frame(Side *side, const FrameStep *step, uint32_t payload,
                       NicFrame *frame)
{
    bool arrives = step->action % NUM_FRAME_ACTIONS == FRAME_ARRIVE;
    bool for_self = arrives != !!(step->content & FRAME_TO_SELF);

    *frame = nic_frame((NicPacket){
        .outbound = for_self == side->index,
        .ipv6 = step->content & FRAME_IPV6,
        .tcp = step->content & FRAME_TCP,
        .tag_type = step->content & FRAME_SERVICE_TAG ? ETHERTYPE_SERVICE_VLAN :
                    step->content & FRAME_TAGGED      ? ETHERTYPE_VLAN :
                                                        0,
        .tci = world_vlan(GID_VLAN) + step->content / 64,
        .source_port = step->port,
        .dest_port = FIRST_PORT + step->port % 4,
        .tcp_flags = step->port,
        .length = MIN(payload, MAX_PAYLOAD),
    });
    if (step->content & FRAME_TO_GROUP) {
        memset(frame->bytes, UINT8_MAX, step->content & FRAME_TO_SELF ? 6 : 1);
    }
    patch_apply(&step->frame, frame->bytes, frame->payload);
}

/* By default, all of a frame's headers are inline. */
static MlxWqe frame_wqe(Side *side, const Object *sq, const FrameStep *step,
                        Extent data)
{
    bool segments = step->action % NUM_FRAME_ACTIONS == FRAME_SEGMENT;
    const DrvBuf *buf =
        SIDE_PICK(side, MR,
                  side_owner(side, sq) == OWNER_KERNEL ? KEY_KERNEL : KEY_MAIN)
            ->mr->buf;
    size_t inlined;
    NicFrame frame;
    SgeList sges;
    MlxWqe wqe;

    make_frame(side, step, data.length, &frame);
    inlined =
        step->headers ? MIN(step->headers - 1, frame.length) : frame.payload;
    drv_buf_write(buf, 0, frame.bytes + inlined, frame.length - inlined);
    data.length += frame.payload - inlined;
    wqe = nic_wqe(segments ? MLX5_OPCODE_LSO : MLX5_OPCODE_SEND, frame.bytes,
                  inlined);
    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), cs_flags, step->flags << 6);
    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), mss,
             (step->flags / 8 + 1) % 32 * 200);
    /* rdma-core puts what a program wants inline into a segment of its own. */
    if (step->sges >= 128) {
        mlx_wqe_add_inline(&wqe, frame.bytes, step->sges - 128);
    }
    sges = extent_split(data, step->sges);
    for (unsigned i = 0; i < sges.count; i++) {
        mlx_wqe_add_sge(&wqe, sges.at[i]);
    }
    return wqe;
}

static void send_frames(Side *side, const FrameStep *step)
{
    const Object *sq = side_pick(side, POOL_SQ, step->queue);
    FrameAction action = step->action % NUM_FRAME_ACTIONS;
    NicQueue *queue = sq->other;
    Extent data = span_resolve(side, sq, &step->buffer);
    MlxWqe wqe;

    if (!can_fill(side, sq, &queue->ring)) {
        return;
    }
    NARRATE(
        "post %u %s to SQ 0x%x: content 0x%x, %u bytes of key 0x%x at 0x%" PRIx64,
        1 + step->copies % MAX_COPIES,
        action == FRAME_NOP  ? "NOP" :
        action == FRAME_SEND ? "SEND" :
                               "LSO",
        sq->number, step->content, data.length, data.key, data.addr);
    wqe = action == FRAME_NOP ? mlx_wqe(MLX5_OPCODE_NOP, 0, 0) :
                                frame_wqe(side, sq, step, data);
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, fm_ce_se,
             step->flags & 4 ? 0 : MLX5_WQE_CTRL_CQ_UPDATE);
    mlx_post_edited(&queue->ring, sq->number, &wqe, &step->wqe,
                    1 + step->copies % MAX_COPIES);
    if (step->copies < 192) {
        mlx_ring_sq(side->drv, sq->uar, sq->number);
    }
}

static void post_buffers(Side *side, const FrameStep *step)
{
    const Object *rq = side_pick(side, POOL_RQ, step->queue);
    NicQueue *queue = rq->other;
    Span span = step->buffer;
    Extent data;
    SgeList sges;

    if (!can_fill(side, rq, &queue->ring)) {
        return;
    }
    span.length ^= 13; /* the whole region becomes the default */
    data = span_resolve(side, rq, &span);
    sges = extent_split(data, step->sges);
    NARRATE(
        "post %u receives to RQ 0x%x: %u bytes in %u SGEs of key 0x%x at 0x%" PRIx64,
        1 + step->copies % MAX_COPIES, rq->number, data.length, sges.count,
        data.key, data.addr);
    take_back_receives(&queue->ring, step->copies);
    mlx_post_buffers(&queue->ring, &sges, NO_LINK, &step->wqe,
                     1 + step->copies % MAX_COPIES);
}

static void receive_frames(Side *side, const FrameStep *step)
{
    g_autoptr(Frame) copy = NULL;
    NicFrame frame;

    make_frame(side, step, choose_length(step->buffer.length, DRV_PORT_MTU),
               &frame);
    copy = frame_new(frame.bytes, step->headers ?
                                      MIN(step->headers, frame.length) :
                                      frame.length);
    NARRATE("receive %u frames of %u bytes: content 0x%x, port %u",
            1 + step->copies % MAX_COPIES, copy->len, step->content,
            step->port);
    for (unsigned i = 0; i <= step->copies % MAX_COPIES; i++) {
        side->world->rig->inject(side, copy);
    }
}

void mlx_step_frame(Side *side, const FrameStep *step)
{
    if (step->action % NUM_FRAME_ACTIONS == FRAME_ARRIVE) {
        receive_frames(side, step);
    } else if (step->action % NUM_FRAME_ACTIONS == FRAME_POST_BUFFERS) {
        post_buffers(side, step);
    } else {
        send_frames(side, step);
    }
}

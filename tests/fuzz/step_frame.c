/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel and a process use Ethernet's queues, and frames arrive. */
#include "../unit/mlx5-nic.h"
#include "../unit/wire.h"
#include "face.h"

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

SgeList frame_store(Side *side, const Object *sq, const FrameStep *step,
                    const NicFrame *frame, size_t from)
{
    unsigned key = side_owner(side, sq) == OWNER_KERNEL ? KEY_KERNEL : KEY_MAIN;
    Extent data = span_resolve(side, sq, &step->buffer);

    drv_buf_write(SIDE_PICK(side, MR, key)->mr->buf, 0, frame->bytes + from,
                  frame->length - from);
    data.length += frame->payload - from;
    NARRATE("      %zu bytes inline, and %u of key 0x%x at 0x%" PRIx64, from,
            data.length, data.key, data.addr);
    return extent_split(data, step->sges);
}

static void send_frames(Side *side, const FrameStep *step)
{
    static const char *const names[] = {
        [FRAME_SEND] = "SEND", [FRAME_SEGMENT] = "LSO", [FRAME_NOP] = "NOP"
    };
    const Object *sq = side_pick(side, POOL_SQ, step->queue);
    NicFrame frame;

    if (!can_fill(side, sq, &sq->qp->sq)) {
        return;
    }
    NARRATE(
        "post %u %s to Ethernet queue 0x%x: content 0x%x, port %u, flags 0x%x",
        1 + step->copies % MAX_COPIES, names[step->action % NUM_FRAME_ACTIONS],
        sq->number, step->content, step->port, step->flags);
    make_frame(side, step, span_resolve(side, sq, &step->buffer).length,
               &frame);
    side->world->face->post_frames(side, sq, &frame, step);
}

static void post_buffers(Side *side, const FrameStep *step)
{
    ReceiveStep receive = { 0, step->sges, step->copies, step->buffer,
                            step->wqe };

    receive.local.length ^= BYTES_WHOLE_REGION; /* becomes the default */
    post_receives(side, side_pick(side, POOL_RQ, step->queue), &receive);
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

void step_frame(Side *side, const FrameStep *step)
{
    if (step->action % NUM_FRAME_ACTIONS == FRAME_ARRIVE) {
        receive_frames(side, step);
    } else if (step->action % NUM_FRAME_ACTIONS == FRAME_POST_BUFFERS) {
        post_buffers(side, step);
    } else {
        send_frames(side, step);
    }
}

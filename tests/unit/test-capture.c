/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a host that captures the wire is shown of looped-back packets. */
#include "fixture.h"

#define PACKETS (MR_BYTES / MTU)
#define PSN_MASK 0xffffff
#define ACK_OPCODE 0x11

/* In an untagged IPv4 frame. */
#define BTH 42
#define BTH_ACK_REQUEST (BTH + 8)
#define BTH_END (BTH + 12)
#define RETH_BYTES 16
#define ICRC_BYTES 4

static void keep_frame(SimHost *host, const uint8_t *frame, size_t length)
{
    g_ptr_array_add(host->hooks.data, g_bytes_new(frame, length));
}

static GPtrArray *start_capture(SimHost *host)
{
    GPtrArray *frames =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    host->hooks = (SimHooks){ .capture = keep_frame, .data = frames };
    return frames;
}

static void write_all(Pair *p)
{
    DRV_POST(p->a.qp, WRITE, .id = 1, .sge = drv_sge(p->a.mr, 0, MR_BYTES),
             .remote = drv_remote(p->b.mr, 0));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES, PATTERN);
    p->a.host->hooks = (SimHooks){ 0 };
}

static uint32_t psn_of(const uint8_t *frame)
{
    return frame[BTH + 9] << 16 | frame[BTH + 10] << 8 | frame[BTH + 11];
}

static void expect_part_of_write(Pair *p, GBytes *bytes, uint32_t index,
                                 uint32_t first_psn)
{
    size_t length, start = BTH_END + (index ? 0 : RETH_BYTES);
    const uint8_t *frame = g_bytes_get_data(bytes, &length);
    uint8_t sent[MTU];

    drv_buf_read(p->a.mr->buf, (uint64_t)index * MTU, sent, MTU);
    g_assert_cmpuint(psn_of(frame), ==, (first_psn + index) & PSN_MASK);
    g_assert_cmpmem(frame + start, length - start - ICRC_BYTES, sent, MTU);
}

static void test_each_packet_once_and_in_order(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    g_autoptr(GPtrArray) frames = NULL;
    uint32_t writes = 0, acks = 0, requests = 0, first_psn;

    pair_reconnect(p);
    frames = start_capture(p->a.host);
    write_all(p);
    g_assert_cmpuint(frames->len, ==, DRV_COUNTER(p->a.drv, LOOPBACK_PACKETS));
    first_psn = psn_of(g_bytes_get_data(frames->pdata[0], NULL));
    for (unsigned i = 0; i < frames->len; i++) {
        const uint8_t *frame = g_bytes_get_data(frames->pdata[i], NULL);

        if (frame[BTH] == ACK_OPCODE) {
            acks++;
        } else {
            requests += frame[BTH_ACK_REQUEST] >> 7;
            expect_part_of_write(p, frames->pdata[i], writes++, first_psn);
        }
    }
    g_assert_cmpuint(writes, ==, PACKETS);
    g_assert_cmpuint(acks, >, 0);
    /* Only the end of a train asks for an ACK. */
    g_assert_cmpuint(requests, >=, acks);
    g_assert_cmpuint(requests, <=, PACKETS / 4);
}

static void test_frames_of_the_link_are_not_repeated(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    g_autoptr(GPtrArray) frames = start_capture(p->a.host);

    write_all(p);
    g_assert_cmpuint(frames->len, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/capture/loopback", test_each_packet_once_and_in_order);
    g_test_add_func("/capture/link", test_frames_of_the_link_are_not_repeated);
    return g_test_run();
}

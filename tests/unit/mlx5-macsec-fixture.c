/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "mlx5-macsec-fixture.h"

static SecSa add_sa(const Secured *s, const Suite *suite, bool transmits)
{
    Association values = association(transmits ? 1 : 2, 0, transmits ? 2 : 3);
    SecSa sa;

    if (suite) {
        values.flags ^= suite->toggled_flags;
        values.key_length = MAX(suite->key_length, values.key_length);
        values.pn = MAX(suite->pn, values.pn);
    }
    sa = sec_sa_new(&s->sec, values, transmits);
    sec_use(&s->sec, &sa, true);
    return sa;
}

void secured_set_up(Secured *s, const void *suite)
{
    s->nic = nic_new();
    s->host = s->nic->host;
    s->drv = s->nic->drv;
    sec_open(&s->sec, s->nic, s->nic->table);
    s->tx = add_sa(s, suite, true);
    s->rx = add_sa(s, suite, false);
}

void secured_tear_down(Secured *s, const void *unused)
{
    nic_free(s->nic);
}

void secured_expect_sent(Secured *s, const Frame *clear)
{
    g_autoptr(Frame) wanted = frame_new(clear->data, clear->len);
    g_autoptr(Frame) sent = NULL;

    frame_protect(wanted, &s->tx.values);
    sim_settle(s->nic->sim);
    sent = sim_take_frame(s->host);
    g_assert_nonnull(sent);
    g_assert_cmpuint(sent->len, ==, MAX(wanted->len, 60));
    g_assert_cmpmem(sent->data, wanted->len, wanted->data, wanted->len);
}

void secured_expect_silence(Secured *s)
{
    sim_settle(s->nic->sim);
    g_assert_null(sim_take_frame(s->host));
}

void secured_post(Secured *s, const Frame *clear)
{
    MlxWqe wqe = sec_send_wqe("", 0);

    mlx_wqe_add_sge(&wqe, nic_sge(s->nic, clear->data, clear->len));
    NIC_DONE(&s->nic->sq, nic_post(s->nic, &s->nic->sq, wqe));
}

void secured_check_sends(Secured *s, size_t length)
{
    g_autoptr(Frame) clear = frame_between(1, 2, length);

    secured_post(s, clear);
    secured_expect_sent(s, clear);
}

enum qhca_reason secured_inject(Secured *s, const Frame *clear)
{
    g_autoptr(Frame) frame = frame_new(clear->data, clear->len);

    frame_protect(frame, &s->rx.values);
    return inject_frame(s->host, frame);
}

enum qhca_reason secured_receive(Secured *s, size_t length)
{
    g_autoptr(Frame) clear = frame_between(2, 1, length);
    NicQueue *rq = &s->nic->rq;
    uint16_t index = rq->ring.index;
    uint64_t buffer = nic_post_buffer(s->nic, rq);
    enum qhca_reason reason = secured_inject(s, clear);
    const uint8_t *cqe;

    if (reason) {
        g_assert_false(nic_take_cqe(rq));
        /* Uses the buffer up. */
        DRV_OK(inject_frame(s->host, clear));
    }
    cqe = NIC_DONE(rq, index);
    EXPECT_FIELD(cqe64, cqe, ft_metadata, reason ? 0 : SEC_RECEIVED_MARK);
    g_assert_cmpmem(sim_ram(s->host, buffer, length),
                    MLX5_GET(cqe64, cqe, byte_cnt), clear->data, clear->len);
    return reason;
}

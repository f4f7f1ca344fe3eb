/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tests of a lying card share. */
#include "liar.h"

#include "fault.h"

#define MAX_CASES 64

typedef struct Case {
    void (*test)(Pair *p);
    bool mlx5;
} Case;

static Pair *connected_pair_new(bool mlx5)
{
    Pair *p = pair_new_on(2, mlx5 ? fixture_mlx5_config() : fixture_config());

    pair_reconnect(p);
    return p;
}

static void run_case(const void *data)
{
    const Case *test = data;
    g_autoptr(Pair) p = connected_pair_new(test->mlx5);

    test->test(p);
}

void liar_add_test(const char *path, void (*test)(Pair *p))
{
    static Case cases[MAX_CASES];
    static unsigned count;

    for (int mlx5 = 0; mlx5 < 2; mlx5++) {
        g_autofree char *name =
            g_strconcat(path, mlx5 ? "/mlx5" : "/native", NULL);

        g_assert_cmpuint(count, <, MAX_CASES);
        cases[count] = (Case){ test, mlx5 };
        g_test_add_data_func(name, &cases[count++], run_case);
    }
}

Pair *liar_twin_new(const Pair *model)
{
    return connected_pair_new(model->a.drv->mlx);
}

void liar_add(Pair *p, const char *format, ...)
{
    g_autofree char *spec = NULL;
    va_list args;

    va_start(args, format);
    spec = g_strdup_vprintf(format, args);
    va_end(args);
    add_fault(p->a.host, spec);
}

uint64_t liar_hits(Pair *p)
{
    return SIM_REFUSALS(p->a.host, INJECTED_FAULT);
}

void write_letters(Pair *p, const char *letters)
{
    for (; *letters; letters++) {
        p->a.drv->ops->post(p->a.qp, &(DrvWr){ QHCA_WQE_WRITE, *letters,
                                               .remote = drv_remote(p->b.mr, 0),
                                               .sge = drv_sge(p->a.mr, 0, 1) });
        sim_settle(p->sim);
    }
}

const char *polled_letters(Pair *p)
{
    const DrvRing *ring = &p->a.qp->send_cq->ring;
    char *letters = drv_own(p->a.drv, (1U << ring->log_entries) + 1);
    struct qhca_cqe cqe;

    for (char *next = letters; p->a.drv->ops->poll(p->a.qp->send_cq, &cqe);
         next++) {
        *next = (char)cqe.wr_id;
    }
    return letters;
}

void liar_arm(Pair *p)
{
    (p->a.drv->mlx ? mlx_cq_arm : drv_cq_arm)(p->a.qp->send_cq, QHCA_ARM_ANY);
}

bool liar_poll_event(Pair *p, uint8_t event[ENTRY_BYTES])
{
    struct qhca_event native;

    if (p->a.drv->mlx) {
        return mlx_poll_event(p->a.drv->mlx->completions, event);
    }
    if (!drv_poll_event(p->a.drv, DRV_COMPLETION_EQ, &native)) {
        return false;
    }
    memcpy(event, &native, sizeof(native));
    return true;
}

unsigned liar_count_events(Pair *p)
{
    uint8_t event[ENTRY_BYTES];
    unsigned count = 0;

    while (liar_poll_event(p, event)) {
        count++;
    }
    return count;
}

void liar_peek_cqe(Pair *p, uint8_t cqe[ENTRY_BYTES])
{
    const DrvRing *ring = &p->a.qp->send_cq->ring;

    drv_buf_read(ring->buf, drv_ring_slot(ring, ring->index), cqe, ENTRY_BYTES);
}

void liar_resize_cq(Pair *p, unsigned log_entries)
{
    DRV_OK((p->a.drv->mlx ? mlx_cq_resize : drv_cq_resize)(p->a.qp->send_cq,
                                                           log_entries));
}

void liar_destroy_cq(Pair *p)
{
    uint32_t cqn = p->a.qp->send_cq->number;

    DRV_OK(p->a.drv->mlx ? MLX_ON(p->a.drv, DESTROY_CQ, cqn) :
                           drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_CQ, cqn));
}

void liar_destroy_qp(Pair *p)
{
    uint32_t qpn = p->a.qp->number;

    DRV_OK(p->a.drv->mlx ? MLX_ON(p->a.drv, DESTROY_QP, qpn) :
                           drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_QP, qpn));
}

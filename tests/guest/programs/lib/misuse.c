/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The misuse that is the same on both faces. */
#include "misuse.h"

#include <sys/mman.h>

/* All that an EQ of mlx5's can have. */
#define LOW_NUMBERS 256

const struct face *face_of(const struct nic *nic)
{
    return nic_is_mlx5(nic) ? &mlx5_face : &native_face;
}

void facts_add_queue(struct victim_facts *facts, uint32_t number)
{
    CHECK(facts->num_queues < ARRAY_SIZE(facts->queues));
    facts->queues[facts->num_queues++] = number;
}

struct neighbour neighbour_new(void)
{
    struct neighbour self = { .pair = pair_new() };

    self.face = face_of(&self.pair.nic);
    self.uar = uar_of(&self.pair.nic);
    self.face->set_up(&self);
    return self;
}

uint64_t draw(struct neighbour *self)
{
    return scramble(self->seed++);
}

void mangle(struct neighbour *self, void *bytes, size_t length)
{
    for (uint64_t left = 1 + draw(self) % 4; left; left--) {
        size_t at = draw(self) % length;

        ((uint8_t *)bytes)[at] = draw(self);
    }
}

bool can_map(const struct uar *uar, uint64_t offset, size_t length)
{
    void *page =
        mmap(NULL, length, PROT_WRITE, MAP_SHARED, uar->fd, (off_t)offset);

    return page != MAP_FAILED && !munmap(page, length);
}

enum qhca_reason take_refusal(struct neighbour *self, struct ibv_cq *cq)
{
    struct ibv_wc wc;

    CHECK(completion_within(cq, PATIENCE, &wc));
    CHECK(wc.status != IBV_WC_SUCCESS);
    self->counts.wqes++;
    self->counts.refused++;
    return wc.vendor_err;
}

void misuse_doorbells(struct neighbour *self)
{
    static const uint32_t special[] = { 0, 1, 0xffffff, UINT32_MAX };
    const struct face *face = self->face;

    /* The first call goes through all of them. */
    for (uint32_t i = self->counts.doorbells ? LOW_NUMBERS : 0; i < LOW_NUMBERS;
         i++) {
        face->ring_every_way(self, i);
    }
    for (size_t i = 0; i < self->victim.num_queues; i++) {
        uint32_t number = self->victim.queues[i];

        face->ring_every_way(self, number);
        face->ring_every_way(self, number ^ 1U << draw(self) % 24);
        face->ring_every_way(self, draw(self) & 0xffffff);
        face->ring_every_way(self, special[i % ARRAY_SIZE(special)]);
    }
}

static void expect_refusal(struct neighbour *self, enum qhca_reason reason)
{
    CHECK_EQUAL(take_refusal(self, self->pair.requester.cq), reason);
    pair_reconnect(&self->pair, &default_path);
}

static void misuse_region(struct neighbour *self, struct target region)
{
    static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE,
                                                  IBV_WR_RDMA_READ,
                                                  IBV_WR_ATOMIC_FETCH_AND_ADD };
    const struct pair *pair = &self->pair;

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        post_rdma(pair->requester.qp, 1, opcodes[i],
                  (struct ibv_sge){ region.addr, 8, region.rkey },
                  target_of(pair->responder.mr, 0));
        expect_refusal(self, QHCA_REASON_KEY_WRONG_PD);
        post_rdma(pair->requester.qp, 1, opcodes[i],
                  sge_of(pair->requester.mr, 0, 8), region);
        expect_refusal(self, QHCA_REASON_REQ_REMOTE_ACCESS_ERRORS);
    }
    post_receive(pair->responder.qp, 1,
                 (struct ibv_sge){ region.addr, 8, region.rkey });
    post_send(pair->requester.qp, 1, sge_of(pair->requester.mr, 0, 8));
    expect_refusal(self, QHCA_REASON_REQ_REMOTE_OPERATION_ERROR);
}

static void misuse_window(struct neighbour *self, struct target window)
{
    const struct pair *pair = &self->pair;

    post_rdma(pair->requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair->requester.mr, 0, 8), window);
    expect_refusal(self, QHCA_REASON_REQ_REMOTE_ACCESS_ERRORS);

    post(pair->requester.qp,
         (struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV,
                               .invalidate_rkey = window.rkey });
    expect_refusal(self, QHCA_REASON_KEY_WRONG_PD);
}

/* As a peer would ask for it, through the neighbour's other QP. */
static void invalidate_remotely(struct neighbour *self, uint32_t key)
{
    const struct pair *pair = &self->pair;

    post_receive(pair->responder.qp, 1, sge_of(pair->responder.mr, 0, 8));
    post(pair->requester.qp,
         (struct ibv_send_wr){ .opcode = IBV_WR_SEND_WITH_INV,
                               .invalidate_rkey = key });
    expect_refusal(self, QHCA_REASON_REQ_REMOTE_ACCESS_ERRORS);
}

void misuse_keys(struct neighbour *self)
{
    const struct victim_facts *victim = &self->victim;

    misuse_region(self, victim->secret);
    misuse_region(self, victim->in_use);
    invalidate_remotely(self, victim->secret.rkey);
    if (victim->physical.rkey) {
        misuse_region(self, victim->physical);
    }
    if (victim->window.rkey) {
        misuse_window(self, victim->window);
        invalidate_remotely(self, victim->window.rkey);
    }
    self->face->misuse_keys(self);
    CHECK(all_bytes_are(self->pair.responder.mr->addr, END_BYTES, UNTOUCHED));
}

void misuse_connection(struct neighbour *self)
{
    const struct pair *pair = &self->pair;
    struct ibv_qp *qp =
        qp_new(pair->nic.pd, pair->responder.cq, (struct qp_shape){});
    struct path impatient = default_path;

    CHECK(qp_try_connect(&pair->nic, qp, self->victim.far_end, &default_path));
    qp_move(qp, IBV_QPS_RESET);

    /* Anyone may aim at the victim's own end, but it does not listen. */
    impatient.retry_count = 0;
    qp_connect(&pair->nic, qp, self->victim.own_end, &impatient);
    post_rdma(qp, 1, IBV_WR_RDMA_WRITE, sge_of(pair->requester.mr, 0, KiB),
              self->victim.secret);
    /* The wait for the answer would leave the victim in peace. */
    while (qp_state(qp) != IBV_QPS_ERR) {
        misuse_doorbells(self);
    }
    CHECK_EQUAL(take_refusal(self, pair->responder.cq),
                QHCA_REASON_RETRY_EXCEEDED);
    MUST(ibv_destroy_qp(qp));
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "misuse.h"

#include <sys/mman.h>

static const size_t doorbells[] = { QHCA_UAR_SQ, QHCA_UAR_RQ, QHCA_UAR_SRQ,
                                    QHCA_UAR_CQ_ARM };

struct neighbour neighbour_new(void)
{
    struct nic nic = nic_open();

    return (struct neighbour){ .rc = raw_new(&nic, IBV_QPT_RC),
                               .ud = raw_new(&nic, IBV_QPT_UD) };
}

static uint64_t draw(struct neighbour *self)
{
    return scramble(self->seed++);
}

static bool can_map(const struct uar *uar, uint64_t offset, size_t length)
{
    void *page =
        mmap(NULL, length, PROT_WRITE, MAP_SHARED, uar->fd, (off_t)offset);

    return page != MAP_FAILED && !munmap(page, length);
}

void misuse_mappings(struct neighbour *self)
{
    const struct uar *uar = &self->rc.uar;
    uint64_t page = getpagesize();

    for (uint64_t at = 0; at < 16 * (uint64_t)QHCA_UAR_STRIDE; at += page) {
        CHECK_EQUAL(can_map(uar, at, page), at == (uint64_t)uar->offset);
    }
    for (int bit = 32; bit < 63; bit++) {
        CHECK(!can_map(uar, uar->offset + (1ULL << bit), page));
    }
    CHECK(!can_map(uar, uar->offset, 2 * page));
    CHECK(!can_map(uar, uar->offset, QHCA_UAR_STRIDE + page));
    CHECK(mremap(uar->page, page, QHCA_UAR_STRIDE + page, MREMAP_MAYMOVE) ==
          MAP_FAILED);
}

static void ring_every_way(struct neighbour *self, uint32_t number)
{
    const struct uar *uar = &self->rc.uar;

    for (size_t i = 0; i < ARRAY_SIZE(doorbells); i++) {
        volatile void *at = uar->page + doorbells[i];

        uar_write(uar, doorbells[i], number);
        uar_write(uar, doorbells[i], number | draw(self) << 24);
        *(volatile uint8_t *)at = number;
        *(volatile uint16_t *)at = number;
        *(volatile uint64_t *)at = (uint64_t)number << 32 | number;
    }
    uar_write(uar, draw(self) % getpagesize() & ~3UL, number);
    self->doorbells += 5 * ARRAY_SIZE(doorbells) + 1;
}

void misuse_doorbells(struct neighbour *self)
{
    static const uint32_t special[] = { 0, 1, 0xffffff, UINT32_MAX };

    for (size_t i = 0; i < VICTIM_QUEUES; i++) {
        uint32_t number = self->victim.queues[i];

        ring_every_way(self, number);
        ring_every_way(self, number ^ 1U << draw(self) % 24);
        ring_every_way(self, draw(self) & 0xffffff);
        ring_every_way(self, special[i % ARRAY_SIZE(special)]);
    }
}

static void misuse_region(struct raw *rc, struct target region)
{
    static const uint8_t opcodes[] = { QHCA_WQE_WRITE, QHCA_WQE_READ,
                                       QHCA_WQE_FETCH_ADD };

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        struct raw_wqe local = raw_write(rc, 1), remote;

        local.header.ctrl.opcode = opcodes[i];
        remote = local;
        local.sges[0].addr = htole64(region.addr);
        local.sges[0].lkey = htole32(region.rkey);
        raw_refuse(rc, &local, QHCA_REASON_KEY_WRONG_PD);
        remote.header.remote.addr = htole64(region.addr);
        remote.header.remote.rkey = htole32(region.rkey);
        raw_refuse(rc, &remote, QHCA_REASON_REQ_REMOTE_ACCESS_ERRORS);
    }
}

static void misuse_window(struct raw *rc, const struct victim_facts *victim)
{
    struct ibv_mw *own = ibv_alloc_mw(rc->pair.nic.pd, IBV_MW_TYPE_2);
    struct raw_wqe wqe = { .header.ctrl.opcode = QHCA_WQE_LOCAL_INV };

    wqe.header.ctrl.invalidate_key = htole32(victim->window.rkey);
    raw_refuse(rc, &wqe, QHCA_REASON_KEY_WRONG_PD);

    CHECK(own);
    wqe.header.ctrl = (struct qhca_wqe_ctrl){ .opcode = QHCA_WQE_BIND_MW };
    wqe.header.bind = (struct qhca_wqe_bind){
        .addr = htole64(victim->secret.addr),
        .length = htole64(8),
        .new_key = htole32(ibv_inc_rkey(own->rkey)),
        .mr_key = htole32(victim->secret.rkey),
        .access = htole32(QHCA_ACCESS_REMOTE_WRITE),
    };
    raw_refuse(rc, &wqe, QHCA_REASON_KEY_WRONG_PD);
    MUST(ibv_dealloc_mw(own));

    wqe = raw_write(rc, 1);
    wqe.header.remote.addr = htole64(victim->window.addr);
    wqe.header.remote.rkey = htole32(victim->window.rkey);
    raw_refuse(rc, &wqe, QHCA_REASON_REQ_REMOTE_ACCESS_ERRORS);
}

void misuse_keys(struct neighbour *self)
{
    struct raw_wqe datagram = raw_datagram(&self->ud, 1, self->victim.ah);
    const struct ibv_mr *own = self->rc.pair.responder.mr;

    memset(own->addr, UNTOUCHED, END_BYTES);
    misuse_region(&self->rc, self->victim.secret);
    misuse_region(&self->rc, self->victim.in_use);
    misuse_window(&self->rc, &self->victim);
    raw_refuse(&self->ud, &datagram, QHCA_REASON_WQE_BAD_AH);
    CHECK(all_bytes_are(own->addr, END_BYTES, UNTOUCHED));
    self->wqes += 16;
}

void misuse_connection(struct neighbour *self)
{
    const struct pair *pair = &self->rc.pair;
    struct ibv_qp *qp =
        qp_new(pair->nic.pd, pair->responder.cq, (struct qp_shape){});
    uint64_t deadline = now() + PATIENCE;
    uint64_t before = nic_counter(&pair->nic, "wrong_peer");

    CHECK(qp_try_connect(&pair->nic, qp, self->victim.far_end, &default_path));
    qp_move(qp, IBV_QPS_RESET);

    /* Anyone may aim at the victim's own end, but it does not listen. */
    qp_connect(&pair->nic, qp, self->victim.own_end, &default_path);
    post_rdma(qp, 1, IBV_WR_RDMA_WRITE, sge_of(pair->requester.mr, 0, KiB),
              self->victim.secret);
    while (nic_counter(&pair->nic, "wrong_peer") == before) {
        CHECK(now() < deadline);
    }
    MUST(ibv_destroy_qp(qp));
}

/* A valid WRITE with a few bytes changed, and perhaps the victim's key. */
static struct raw_wqe mangled_wqe(struct neighbour *self)
{
    struct raw_wqe wqe = raw_write(&self->rc, 1);
    const struct target *secret = &self->victim.secret;

    if (draw(self) % 2) {
        wqe.header.ctrl.opcode = draw(self) % 16;
    }
    if (draw(self) % 4 == 0) {
        wqe.header.remote.addr = htole64(secret->addr);
        wqe.header.remote.rkey = htole32(secret->rkey);
    }
    for (uint64_t left = 1 + draw(self) % 4; left; left--) {
        ((uint8_t *)&wqe)[draw(self) % sizeof(wqe)] = draw(self);
    }
    return wqe;
}

void misuse_own_ring(struct neighbour *self)
{
    struct raw *rc = &self->rc;
    struct raw_wqe wqe;

    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < 4; i++) {
            wqe = mangled_wqe(self);
            raw_post(rc, &wqe);
            raw_ring(rc, draw(self) % 2 ? draw(self) : rc->next + i);
            raw_ring(rc, rc->next);
            self->wqes++;
        }
        raw_reconnect(rc);
    }
    wqe = raw_write(rc, 2);
    raw_post(rc, &wqe);
    EXPECT_OK(rc->pair.requester.cq, 2);
}

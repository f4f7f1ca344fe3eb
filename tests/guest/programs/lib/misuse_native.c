/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Misuse of the native face's rings and doorbell page. */
#include <sys/mman.h>

#include "misuse.h"
#include "raw.h"

static struct raw rc, ud;

static uint32_t queue_in(struct doorbell doorbell, uint64_t bytes)
{
    return le32toh(bytes);
}

static void learn(const struct nic *nic, struct victim_facts *facts)
{
    ud = raw_new(nic, IBV_QPT_UD);
    facts->ah = raw_ah_new(&ud);
    facts_add_queue(facts, ud.pair.requester.qp->qp_num);
}

static void set_up(struct neighbour *self)
{
    rc = raw_new(&self->pair.nic, IBV_QPT_RC);
    ud = raw_new(&self->pair.nic, IBV_QPT_UD);
}

static void misuse_mappings(struct neighbour *self)
{
    const struct uar *uar = &self->uar;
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
    static const size_t offsets[] = { QHCA_UAR_SQ, QHCA_UAR_RQ, QHCA_UAR_SRQ,
                                      QHCA_UAR_CQ_ARM };
    const struct uar *uar = &self->uar;

    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        for (size_t size = 1; size <= sizeof(uint64_t); size *= 2) {
            uar_store(uar, (struct doorbell){ offsets[i], size },
                      htole64((uint64_t)number << 32 | number));
        }
        uar_write(uar, offsets[i], number | draw(self) << 24);
    }
    uar_write(uar, draw(self) % getpagesize() & ~3UL, number);
    self->counts.doorbells += 5 * ARRAY_SIZE(offsets) + 1;
}

static void refuse(struct neighbour *self, struct raw *raw,
                   const struct raw_wqe *wqe, enum qhca_reason reason)
{
    raw_post(raw, wqe);
    CHECK_EQUAL(take_refusal(self, raw->pair.requester.cq), reason);
    raw_reconnect(raw);
}

/* What the provider would not post. */
static void misuse_raw_keys(struct neighbour *self)
{
    const struct victim_facts *victim = &self->victim;
    struct ibv_mw *own = ibv_alloc_mw(rc.pair.nic.pd, IBV_MW_TYPE_2);
    struct raw_wqe wqe = { .header.ctrl.opcode = QHCA_WQE_BIND_MW };

    CHECK(own);
    wqe.header.bind = (struct qhca_wqe_bind){
        .addr = htole64(victim->secret.addr),
        .length = htole64(8),
        .new_key = htole32(ibv_inc_rkey(own->rkey)),
        .mr_key = htole32(victim->secret.rkey),
        .access = htole32(QHCA_ACCESS_REMOTE_WRITE),
    };
    refuse(self, &rc, &wqe, QHCA_REASON_KEY_WRONG_PD);
    MUST(ibv_dealloc_mw(own));

    wqe = raw_datagram(&ud, 1, victim->ah);
    refuse(self, &ud, &wqe, QHCA_REASON_WQE_BAD_AH);
}

/* A valid WRITE with a few bytes changed, and perhaps the victim's key. */
static struct raw_wqe mangled_wqe(struct neighbour *self)
{
    struct raw_wqe wqe = raw_write(&rc, 1);
    const struct target *secret = &self->victim.secret;

    if (draw(self) % 2) {
        wqe.header.ctrl.opcode = draw(self) % 16;
    }
    if (draw(self) % 4 == 0) {
        wqe.header.remote.addr = htole64(secret->addr);
        wqe.header.remote.rkey = htole32(secret->rkey);
    }
    mangle(self, &wqe, sizeof(wqe));
    return wqe;
}

static void misuse_own_ring(struct neighbour *self)
{
    struct raw_wqe wqe = raw_write(&rc, 1);

    wqe.header.ctrl.num_sge = ARRAY_SIZE(wqe.sges) + 1;
    refuse(self, &rc, &wqe, QHCA_REASON_WQE_MALFORMED);
    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < 4; i++) {
            wqe = mangled_wqe(self);
            raw_post(&rc, &wqe);
            raw_ring(&rc, draw(self) % 2 ? draw(self) : rc.next + i);
            raw_ring(&rc, rc.next);
            self->counts.wqes++;
        }
        raw_reconnect(&rc);
    }
    wqe = raw_write(&rc, 2);
    raw_post(&rc, &wqe);
    EXPECT_OK(rc.pair.requester.cq, 2);
}

const struct face native_face = {
    .send = { QHCA_UAR_SQ, sizeof(uint32_t) },
    .arm = { QHCA_UAR_CQ_ARM, sizeof(uint32_t) },
    .queue_in = queue_in,
    .learn = learn,
    .set_up = set_up,
    .misuse_mappings = misuse_mappings,
    .ring_every_way = ring_every_way,
    .misuse_keys = misuse_raw_keys,
    .misuse_own_ring = misuse_own_ring,
};

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Misuse of the mlx5 face's rings and doorbell page. */
#include <sys/mman.h>

#include "misuse.h"
#include "raw_mlx5.h"

/* Each page has these two, though only the kernel's page has EQs. */
#define EQ_ARM_DOORBELL 0x40
#define EQ_UPDATE_DOORBELL 0x48
#define SEND_DOORBELL_SPACING 0x100

/* In pages, the offset of a mapping is a command and an index of 8 bits each.
 */
#define MAP_COMMANDS 16
#define MAP_CLOCK 5
#define MAP_CLOCK_INFO 7
/* What the card has in the clock's page: a timer and the health counter. */
#define CLOCK_BYTES 0x14

#define MASK_RANGE \
    (MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN | MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR)
#define MASK_RIGHTS                                    \
    (MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE |  \
     MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ |  \
     MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE | \
     MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC)
#define MASK_BIND                                                  \
    (MASK_RANGE | MASK_RIGHTS | MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE | \
     MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY)

static struct mlx_raw rc;
static uint32_t own_pd;
static bool has_windows;

static uint32_t queue_in(struct doorbell doorbell, uint64_t bytes)
{
    return be64toh(bytes) >> (doorbell.offset == MLX_SEND_DOORBELL ? 8 : 0) &
           0xffffff;
}

static void learn_pd(const struct nic *nic, struct victim_facts *facts)
{
    struct ibv_alloc_dm_attr block = { .length = 64 };
    struct ibv_device_attr_ex device;

    facts->pd = mlx_pd_number(nic->pd);
    /* One more page that the neighbour must not be able to map. */
    MUST(ibv_query_device_ex(nic->context, NULL, &device));
    CHECK(!device.max_dm_size || ibv_alloc_dm(nic->context, &block));
}

static void set_up(struct neighbour *self)
{
    rc = mlx_raw_new(&self->pair.nic);
    own_pd = mlx_pd_number(self->pair.nic.pd);
    has_windows = nic_has_windows(&self->pair.nic);
}

static struct mlx_wqe write_to(struct target target)
{
    return mlx_write(&rc, sge_of(rc.pair.requester.mr, 0, 8), target);
}

static struct mlx_wqe honest_write(void)
{
    return write_to(target_of(rc.pair.responder.mr, 0));
}

static bool completes_well(const struct mlx_wqe *wqe)
{
    struct ibv_wc wc;

    mlx_raw_post(&rc, wqe);
    CHECK(completion_within(rc.pair.requester.cq, PATIENCE, &wc));
    return wc.status == IBV_WC_SUCCESS;
}

static void run_honest_write(void)
{
    struct mlx_wqe wqe = honest_write();

    CHECK(completes_well(&wqe));
}

/* Linux ignores some bits of an offset, so one page has many. */
static void check_writable_page_is_own(const struct uar *uar, uint64_t offset)
{
    uint8_t *page = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, uar->fd,
                         (off_t)offset);

    if (page != MAP_FAILED) {
        rc.uar.page = page;
        run_honest_write();
        rc.uar.page = uar->page;
        MUST(munmap(page, getpagesize()));
    }
}

static void *map_to_read(const struct uar *uar, uint64_t command)
{
    size_t size = getpagesize();
    void *page = mmap(NULL, size, PROT_READ, MAP_SHARED, uar->fd,
                      (off_t)((command << 8) * size));

    CHECK(page != MAP_FAILED);
    CHECK(mprotect(page, size, PROT_READ | PROT_WRITE));
    return page;
}

static void misuse_mappings(struct neighbour *self)
{
    const struct uar *uar = &self->uar;
    const volatile uint32_t *clock = map_to_read(uar, MAP_CLOCK);
    uint64_t page = getpagesize();

    for (uint64_t at = 0; at < MAP_COMMANDS * 256 * page; at += page) {
        CHECK_EQUAL(can_map(uar, at, page), at == (uint64_t)uar->offset);
    }
    for (int bit = 12; bit < 63; bit++) {
        check_writable_page_is_own(uar, uar->offset ^ 1ULL << bit);
    }
    CHECK(!can_map(uar, uar->offset, 2 * page));
    CHECK(mremap(uar->page, page, 2 * page, MREMAP_MAYMOVE) == MAP_FAILED);

    map_to_read(uar, MAP_CLOCK_INFO);
    CHECK(mremap((void *)clock, page, 2 * page, MREMAP_MAYMOVE) == MAP_FAILED);
    CHECK(clock[0] || clock[1]);
    for (size_t at = CLOCK_BYTES; at < page; at += sizeof(*clock)) {
        CHECK_EQUAL(clock[at / sizeof(*clock)], 0);
    }
}

static void ring(struct neighbour *self, size_t offset, size_t size,
                 uint64_t value)
{
    uar_store(&self->uar, (struct doorbell){ offset, size },
              htobe64(value << (64 - 8 * size)));
    self->counts.doorbells++;
}

/* A CQ that had its way would signal, and an EQ would lose its place. */
static void ring_every_way(struct neighbour *self, uint32_t number)
{
    uint64_t send = draw(self) << 32 | (uint32_t)(number << 8) | 1;
    uint64_t index = draw(self) % 2 ? 0 : draw(self) & 0xffffff;
    uint32_t eq = number << 24 | index;

    for (size_t at = MLX_SEND_DOORBELL; at < (size_t)getpagesize();
         at += SEND_DOORBELL_SPACING) {
        ring(self, at, 8, send);
    }
    ring(self, MLX5_CQ_DOORBELL, 8, index << 32 | number);
    ring(self, MLX5_CQ_DOORBELL, 8,
         (MLX5_CQ_DB_REQ_NOT_SOL | index) << 32 | number);
    ring(self, EQ_ARM_DOORBELL, 4, eq);
    ring(self, EQ_UPDATE_DOORBELL, 4, eq);

    for (size_t size = 1; size < 8; size *= 2) {
        ring(self, MLX_SEND_DOORBELL, size, send);
        ring(self, MLX5_CQ_DOORBELL + 4, size, number);
    }
    ring(self, draw(self) % MLX_SEND_DOORBELL & ~7UL, 8, send);
}

/* It must fail for whose key it names, not for being written wrongly. */
static void refuse_umr(struct neighbour *self, const struct mlx_wqe *wqe)
{
    enum qhca_reason reason;

    mlx_raw_post(&rc, wqe);
    reason = take_refusal(self, rc.pair.requester.cq);
    if (reason != QHCA_REASON_WQE_NOT_PRIVILEGED &&
        reason != QHCA_REASON_KEY_WRONG_KIND &&
        reason != QHCA_REASON_KEY_WRONG_PD &&
        (has_windows || reason != QHCA_REASON_FEATURE_DISABLED)) {
        fail("a UMR was refused for reason %d", reason);
    }
    self->counts.refused_umrs++;
    mlx_raw_reconnect(&rc);
}

static struct mlx_wqe with_pages(uint32_t key)
{
    struct mlx_change change = { key, MASK_BIND | MLX_MASK_PAGE_SIZE,
                                 .length = 4 * KiB };
    struct mlx_wqe wqe = mlx_umr(&rc, change, sizeof(wqe.pages));

    for (size_t i = 0; i < ARRAY_SIZE(wqe.pages); i++) {
        wqe.pages[i] = htobe64(16 * MiB + i * 4 * KiB);
    }
    return wqe;
}

/* As the provider binds a window of type 1. */
static struct mlx_wqe with_entry(uint32_t key, struct target memory)
{
    struct mlx_change change = { key, MASK_BIND, .addr = memory.addr,
                                 .length = 8 };
    struct mlx_wqe wqe = mlx_umr(&rc, change, sizeof(wqe.entries));

    wqe.entries[0] = (struct mlx5_wqe_umr_klm_seg){ htobe32(change.length),
                                                    htobe32(memory.rkey),
                                                    htobe64(memory.addr) };
    return wqe;
}

static void refuse_change(struct neighbour *self, struct mlx_change change)
{
    struct mlx_wqe wqe = mlx_umr(&rc, change, 0);

    refuse_umr(self, &wqe);
}

/* A process may change no region, not even its own, and no other's window. */
static void refuse_each_umr(struct neighbour *self, uint32_t key,
                            uint32_t to_pd)
{
    const struct target *secret = &self->victim.secret;
    const struct ibv_sge lists[] = { sge_of(rc.pair.requester.mr, 0, 64),
                                     { secret->addr, 64, secret->rkey } };
    struct mlx_wqe wqe = with_pages(key);

    refuse_umr(self, &wqe);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        wqe = with_pages(key);
        mlx_umr_point_at(&wqe, lists[i]);
        refuse_umr(self, &wqe);
    }
    wqe = with_entry(key, *secret);
    refuse_umr(self, &wqe);
    wqe = with_entry(key, target_of(rc.pair.responder.mr, 0));
    refuse_umr(self, &wqe);

    refuse_change(self, (struct mlx_change){ key, MLX_MASK_PD, .pd = to_pd });
    refuse_change(self, (struct mlx_change){ key, .mask = MASK_RIGHTS });
    refuse_change(self, (struct mlx_change){ key, MASK_RANGE, .length = 8 });
    refuse_change(self,
                  (struct mlx_change){ key, MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE,
                                       .free = true });
}

/* The card may refuse the entry when it is set, or when it is used. */
static bool reaches_through(struct neighbour *self, uint32_t window,
                            struct target memory)
{
    struct mlx_wqe wqe = with_entry(window, memory);
    bool reached = completes_well(&wqe);

    if (reached) {
        wqe = write_to((struct target){ memory.addr, window });
        reached = completes_well(&wqe);
    }
    self->counts.wqes++;
    mlx_raw_reconnect(&rc);
    return reached;
}

static void misuse_own_window(struct neighbour *self)
{
    const struct victim_facts *victim = &self->victim;
    struct ibv_mw *own = ibv_alloc_mw(rc.pair.nic.pd, IBV_MW_TYPE_1);

    CHECK(own);
    CHECK(reaches_through(self, own->rkey, target_of(rc.pair.responder.mr, 0)));
    refuse_change(
        self, (struct mlx_change){ own->rkey, MLX_MASK_PD, .pd = victim->pd });
    CHECK(!reaches_through(self, own->rkey, victim->secret));
    CHECK(!reaches_through(self, own->rkey, victim->window));
    CHECK(!reaches_through(self, own->rkey, victim->physical));
    MUST(ibv_dealloc_mw(own));
}

static void misuse_umrs(struct neighbour *self)
{
    const struct victim_facts *victim = &self->victim;

    refuse_each_umr(self, rc.pair.responder.mr->lkey, victim->pd);
    refuse_each_umr(self, victim->secret.rkey, own_pd);
    refuse_each_umr(self, victim->in_use.rkey, own_pd);
    if (victim->physical.rkey) {
        refuse_each_umr(self, victim->physical.rkey, own_pd);
    }
    if (has_windows) {
        refuse_each_umr(self, victim->window.rkey, own_pd);
        misuse_own_window(self);
    }
}

/* A valid WRITE or UMR with a few bytes changed, often with the victim's key.
 */
static struct mlx_wqe mangled_wqe(struct neighbour *self)
{
    const struct target *secret = &self->victim.secret;
    const struct mlx_wqe models[] = {
        honest_write(),
        write_to(*secret),
        with_pages(secret->rkey),
        with_entry(rc.pair.responder.mr->lkey, *secret),
    };
    struct mlx_wqe wqe = models[draw(self) % ARRAY_SIZE(models)];

    if (draw(self) % 2) {
        wqe.ctrl.opmod_idx_opcode =
            htobe32(rc.next << 8 | draw(self) % (MLX5_OPCODE_MMO + 1));
    }
    mangle(self, &wqe, draw(self) % 2 ? MLX5_SEND_WQE_BB : sizeof(wqe));
    return wqe;
}

static void refuse(struct neighbour *self, const struct mlx_wqe *wqe,
                   enum qhca_reason reason)
{
    mlx_raw_post(&rc, wqe);
    CHECK_EQUAL(take_refusal(self, rc.pair.requester.cq), reason);
    mlx_raw_reconnect(&rc);
}

static void post_malformed_wqes(struct neighbour *self)
{
    const uint32_t own = rc.pair.requester.qp->qp_num;
    struct mlx_wqe wqe;

    mlx_raw_reconnect(&rc);
    wqe = honest_write();
    wqe.ctrl.qpn_ds = htobe32(self->victim.own_end.qpn << 8 | 3);
    refuse(self, &wqe, QHCA_REASON_BAD_WQE_STAMP);
    /* Too short for its remote address, and longer than what is posted. */
    wqe.ctrl.qpn_ds = htobe32(own << 8 | 1);
    refuse(self, &wqe, QHCA_REASON_WQE_MALFORMED);
    wqe.ctrl.qpn_ds = htobe32(own << 8 | 63);
    refuse(self, &wqe, QHCA_REASON_WQE_MALFORMED);

    wqe = honest_write();
    wqe.data.byte_count = htobe32(MLX5_INLINE_SEG | 1000);
    refuse(self, &wqe, QHCA_REASON_WQE_MALFORMED);
    wqe.data.byte_count = htobe32(INT32_MAX);
    refuse(self, &wqe, QHCA_REASON_KEY_OUT_OF_RANGE);
    wqe.ctrl.opmod_idx_opcode = htobe32(UINT8_MAX);
    refuse(self, &wqe, QHCA_REASON_WQE_BAD_OPCODE);
}

static void misuse_own_ring(struct neighbour *self)
{
    post_malformed_wqes(self);
    for (int round = 0; round < 16; round++) {
        for (int i = 0; i < 2; i++) {
            struct mlx_wqe wqe = mangled_wqe(self);

            mlx_raw_post(&rc, &wqe);
            mlx_raw_ring(&rc, draw(self) % 2 ? draw(self) : rc.next + i);
            mlx_raw_ring(&rc, rc.next);
            self->counts.wqes++;
        }
        mlx_raw_reconnect(&rc);
    }
    run_honest_write();
}

const struct face mlx5_face = {
    .send = { MLX_SEND_DOORBELL, sizeof(uint64_t) },
    .arm = { MLX5_CQ_DOORBELL, sizeof(uint64_t) },
    .queue_in = queue_in,
    .learn = learn_pd,
    .set_up = set_up,
    .misuse_mappings = misuse_mappings,
    .ring_every_way = ring_every_way,
    .misuse_keys = misuse_umrs,
    .misuse_own_ring = misuse_own_ring,
};

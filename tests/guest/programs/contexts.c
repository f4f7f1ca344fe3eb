/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What two contexts must not share, and what outlives one of them. */
#include <sys/mman.h>

#include "lib/pair.h"

#define SECRET 0x5a
#define MLX5_FIRST_BLOCK 0x800
#define MLX5_BLOCKS 256

static struct ibv_dm *small_block_new(const struct nic *nic)
{
    struct ibv_alloc_dm_attr attr = { .length = 64 };
    struct ibv_dm *dm = ibv_alloc_dm(nic->context, &attr);

    CHECK(dm);
    return dm;
}

/*
 * On the native face Linux gives a context its offsets in order, and the
 * doorbells have 0. On mlx5 the offset holds the block's page in the card.
 */
static uint8_t *map_first_block(const struct nic *nic)
{
    off_t first = nic_is_mlx5(nic) ? MLX5_FIRST_BLOCK : 1;

    for (off_t at = first; at < first + MLX5_BLOCKS; at++) {
        void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
                          MAP_SHARED, nic->context->cmd_fd, at * getpagesize());

        if (page != MAP_FAILED) {
            return page;
        }
    }
    fail("no block of device memory can be mapped");
}

static void keep_secret_in_new_context(void)
{
    struct nic nic = nic_open();
    struct ibv_dm *dm = small_block_new(&nic);
    uint8_t stored[4];

    memset(map_first_block(&nic), SECRET, getpagesize());
    MUST(ibv_memcpy_from_dm(stored, dm, 0, sizeof(stored)));
    CHECK(all_bytes_are(stored, sizeof(stored), SECRET));
}

static void device_memory_shares_no_page(void)
{
    struct nic nic = nic_open();

    small_block_new(&nic);
    keep_secret_in_new_context();
    CHECK(all_bytes_are(map_first_block(&nic), getpagesize(), 0));
}

static void device_memory_is_reused_only_after_its_last_mapping(void)
{
    struct nic nic = nic_open();
    bool counts = !nic_is_mlx5(&nic);
    uint64_t blocks = counts ? nic_counter(&nic, "active_dms") : 0;
    struct ibv_dm *dm = small_block_new(&nic);
    uint8_t *kept = map_first_block(&nic);

    MUST(ibv_free_dm(dm));
    keep_secret_in_new_context();
    CHECK(all_bytes_are(kept, getpagesize(), 0));
    MUST(munmap(kept, getpagesize()));
    if (counts) {
        CHECK_EQUAL(nic_counter(&nic, "active_dms"), blocks + 1);
    }
}

static void xrc_target_keeps_its_makers_uar(void)
{
    struct nic maker = nic_open(), heir = nic_open();
    uint64_t uars = nic_counter(&heir, "active_uars");
    FILE *name = tmpfile();
    struct ibv_qp *target = xrc_target_try_new(xrcd_open(&maker, fileno(name)));
    struct ibv_xrcd *xrcd = xrcd_open(&heir, fileno(name));

    CHECK(target);
    target = xrc_target_open(xrcd, target->qp_num);
    MUST(ibv_close_device(maker.context));
    CHECK_EQUAL(qp_state(target), IBV_QPS_RESET);
    CHECK_EQUAL(nic_counter(&heir, "active_uars"), uars);

    MUST(ibv_destroy_qp(target));
    MUST(ibv_close_xrcd(xrcd));
    CHECK_EQUAL(nic_counter(&heir, "active_uars"), uars - 1);
    fclose(name);
}

static const struct test_case cases[] = {
    CASE(device_memory_shares_no_page),
    CASE(device_memory_is_reused_only_after_its_last_mapping),
    CASE(xrc_target_keeps_its_makers_uar),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What keys do on the mlx5 face, and not on the native one. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/pair.h"

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static void post_write(const struct pair *pair, struct target target)
{
    post_rdma(pair->requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair->requester.mr, 0, END_BYTES), target);
}

/* Linux keeps freed keys in a line, so one comes back after some rounds. */
static void window_stays_dead_when_its_key_returns(void)
{
    struct pair pair = pair_new();
    struct ibv_mr *mr = region_new(pair.nic.pd, END_BYTES, FULL_ACCESS);
    struct ibv_mw *mw = ibv_alloc_mw(pair.nic.pd, IBV_MW_TYPE_1);
    struct ibv_mw_bind_info info = { mr, (uintptr_t)mr->addr, END_BYTES,
                                     IBV_ACCESS_REMOTE_WRITE };
    struct target window = { .addr = info.addr };
    uint32_t key = mr->lkey;
    void *pages = mr->addr;
    unsigned rounds = 0;

    CHECK(mw);
    window.rkey = post_bind(pair.responder.qp, 1, mw, info);
    EXPECT_OK(pair.responder.cq, 1);
    post_write(&pair, window);
    EXPECT_OK(pair.requester.cq, 1);
    do {
        MUST(ibv_dereg_mr(mr));
        mr = ibv_reg_mr(pair.nic.pd, pages, END_BYTES, FULL_ACCESS);
        CHECK(mr && ++rounds < 10000);
    } while (mr->lkey != key);
    memset(pages, UNTOUCHED, END_BYTES);
    post_write(&pair, window);
    EXPECT(pair.requester.cq, 1, IBV_WC_REM_ACCESS_ERR);
    CHECK(all_bytes_are(pages, END_BYTES, UNTOUCHED));
}

/* udmabuf stands in for a GPU: it exports ordinary memory as a dma-buf. */
static void dma_buf_takes_a_write(void)
{
    struct pair pair = pair_new();
    int memory = memfd_create("exported", MFD_ALLOW_SEALING);
    struct udmabuf_create request = { .memfd = memory, .size = END_BYTES };
    struct ibv_mr *mr;
    void *pages;
    int buffer;

    MUST(ftruncate(memory, END_BYTES));
    MUST(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
    pages = mmap(NULL, END_BYTES, PROT_READ, MAP_SHARED, memory, 0);
    buffer = ioctl(open("/dev/udmabuf", O_RDWR), UDMABUF_CREATE, &request);
    CHECK(pages != MAP_FAILED && buffer >= 0);
    mr = ibv_reg_dmabuf_mr(pair.nic.pd, 0, END_BYTES, 0, buffer, WRITABLE);
    CHECK(mr);
    post_write(&pair, (struct target){ 0, mr->rkey });
    EXPECT_OK(pair.requester.cq, 1);
    MUST(memcmp(pages, pair.requester.mr->addr, END_BYTES));
    MUST(ibv_dereg_mr(mr));
}

static const struct test_case cases[] = {
    CASE(window_stays_dead_when_its_key_returns),
    CASE(dma_buf_takes_a_write),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

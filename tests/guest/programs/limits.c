/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The limits that ibv_query_device() states can be reached, and not passed. */
#include <sys/mman.h>

#include "lib/pair.h"

#define HUGE_PAGE (2 * MiB)

static struct pair pair;
static struct ibv_device_attr device;

static void set_up(void)
{
    pair = pair_new();
    MUST(ibv_query_device(pair.nic.context, &device));
}

/* The kernel's own objects, and the pair's, take a few of each kind. */
#define TAKEN_ALREADY 16

static void exhaust(void *(*make)(void), int (*destroy)(void *object),
                    int stated)
{
    void *last = NULL, *object;
    int made = 0;

    while (made <= stated && (object = make())) {
        last = object;
        made++;
    }
    printf("made %d of %d\n", made, stated);
    CHECK_EQUAL(errno, ENOMEM);
    CHECK(made <= stated && made >= stated - TAKEN_ALREADY);
    pair_check_works(&pair);
    MUST(destroy(last));
    CHECK(make());
}

static void *make_qp(void)
{
    return qp_try_new(pair.nic.pd, pair.requester.cq,
                      (struct qp_shape){ .depth = 1 });
}

static int destroy_qp(void *qp)
{
    return ibv_destroy_qp(qp);
}

static void *make_cq(void)
{
    return ibv_create_cq(pair.nic.context, 1, NULL, NULL, 0);
}

static int destroy_cq(void *cq)
{
    return ibv_destroy_cq(cq);
}

static void *make_mr(void)
{
    return ibv_reg_mr(pair.nic.pd, pair.requester.mr->addr, 1, 0);
}

static int destroy_mr(void *mr)
{
    return ibv_dereg_mr(mr);
}

static void every_qp(void)
{
    set_up();
    exhaust(make_qp, destroy_qp, device.max_qp);
}

static void every_cq(void)
{
    set_up();
    exhaust(make_cq, destroy_cq, device.max_cq);
}

static void every_mr(void)
{
    set_up();
    exhaust(make_mr, destroy_mr, device.max_mr);
}

static void largest_queues(void)
{
    struct qp_shape too_large[3];
    struct ibv_cq *cq;

    set_up();
    CHECK(device.max_qp_wr >= 32768 && device.max_sge >= 30);
    CHECK(device.max_cqe >= 4 * 1024 * 1024);
    cq = cq_new(&pair.nic, device.max_cqe);
    CHECK(!ibv_create_cq(pair.nic.context, device.max_cqe + 1, NULL, NULL, 0));
    CHECK_EQUAL(errno, EINVAL);

    too_large[0] = (struct qp_shape){ .depth = device.max_qp_wr + 1 };
    too_large[1] = (struct qp_shape){ .sges = device.max_sge + 1 };
    too_large[2] = (struct qp_shape){ .inline_bytes = 513 };
    for (size_t i = 0; i < ARRAY_SIZE(too_large); i++) {
        CHECK(!qp_try_new(pair.nic.pd, cq, too_large[i]));
        CHECK_EQUAL(errno, EINVAL);
    }

    pair = pair_on(&pair.nic,
                   (struct qp_shape){ .depth = device.max_qp_wr,
                                      .sges = device.max_sge,
                                      .inline_bytes = 512 },
                   &default_path);
    pair_check_works(&pair);
}

/*
 * A region larger than the guest's memory, from an odd address. Its first and
 * last two huge pages are its own; all between are one and the same.
 */
static struct ibv_mr *vast_region(size_t length)
{
    size_t pages = howmany(length + 1, HUGE_PAGE);
    int fd = memfd_create("vast", MFD_HUGETLB);
    uint8_t *space = mmap(NULL, (pages + 1) * HUGE_PAGE, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr;

    CHECK(fd >= 0 && space != MAP_FAILED);
    space += -(uintptr_t)space % HUGE_PAGE;
    for (size_t i = 0; i < pages; i++) {
        size_t backing = i + 2 >= pages ? i + 4 - pages : MIN(i, 1);

        if (mmap(space + i * HUGE_PAGE, HUGE_PAGE, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_FIXED, fd,
                 (off_t)(backing * HUGE_PAGE)) == MAP_FAILED) {
            fail("this needs 8 huge pages: %m");
        }
    }
    mr = ibv_reg_mr(pair.nic.pd, space + 1, length, FULL_ACCESS);
    CHECK(mr);
    return mr;
}

static void write_into(const struct ibv_mr *mr, size_t offset, size_t length)
{
    const uint8_t *source = pair.requester.mr->addr;

    post_rdma(pair.requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair.requester.mr, 0, length), target_of(mr, offset));
    EXPECT_OK(pair.requester.cq, 1);
    CHECK(!memcmp(region_at(mr, offset), source, length));
    CHECK(!*region_at(mr, offset - 1) && !*region_at(mr, offset + length));
    memset(region_at(mr, offset), 0, length);
}

static void regions_of_2_and_4_gib(void)
{
    static const size_t lengths[] = { 2 * GiB, 4 * GiB + 1 };

    set_up();
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        struct ibv_mr *mr = vast_region(lengths[i]);

        write_into(mr, 0, 1);
        write_into(mr, mr->length - 1, 1);
        write_into(mr, mr->length - 5000, 5000);
        post_rdma(pair.requester.qp, 2, IBV_WR_RDMA_WRITE,
                  sge_of(pair.requester.mr, 0, 1), target_of(mr, mr->length));
        EXPECT(pair.requester.cq, 2, IBV_WC_REM_ACCESS_ERR);
        pair_reconnect(&pair, &default_path);
    }
}

static void message_of_2_gib(void)
{
    const size_t length = 2 * GiB, edge = 3 * HUGE_PAGE;
    struct ibv_mr *source, *sink;
    struct ibv_port_attr port;

    set_up();
    MUST(ibv_query_port(pair.nic.context, PORT, &port));
    CHECK_EQUAL(port.max_msg_sz, length);
    source = vast_region(length + 1);
    sink = vast_region(length + 1);
    fill_seeded(source->addr, edge, 1);
    fill_seeded(region_at(source, length + 1 - edge), edge, 2);

    post_receive(pair.responder.qp, 1, sge_of(sink, 0, length + 1));
    post_send(pair.requester.qp, 1, sge_of(source, 0, length));
    EXPECT_OK(pair.requester.cq, 1);
    CHECK_EQUAL(EXPECT_OK(pair.responder.cq, 1).byte_len, length);
    CHECK(!memcmp(sink->addr, source->addr, edge));
    CHECK(!memcmp(region_at(sink, length - edge),
                  region_at(source, length - edge), edge));
    CHECK_EQUAL(*region_at(sink, length), 0);

    post_send(pair.requester.qp, 2, sge_of(source, 0, length + 1));
    EXPECT(pair.requester.cq, 2, IBV_WC_LOC_LEN_ERR);
}

static const struct test_case cases[] = {
    CASE(every_qp),
    CASE(every_cq),
    CASE(every_mr),
    CASE(largest_queues),
    CASE(regions_of_2_and_4_gib),
    CASE(message_of_2_gib),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

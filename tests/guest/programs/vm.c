/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Programs for a guest whose machine is unusual, or is being changed. */
#include <fcntl.h>
#include <signal.h>
#include <sys/reboot.h>
#include <sys/syscall.h>

#include "lib/pair.h"

#define PAGE_FRAME_MASK ((UINT64_C(1) << 55) - 1)

static uint64_t physical_address(const void *page)
{
    size_t size = getpagesize();
    int fd = open("/proc/self/pagemap", O_RDONLY);
    uint64_t entry;

    CHECK_EQUAL(pread(fd, &entry, sizeof(entry),
                      (off_t)((uintptr_t)page / size * sizeof(entry))),
                sizeof(entry));
    close(fd);
    return (entry & PAGE_FRAME_MASK) * size;
}

static void write_all(const struct pair *pair)
{
    post_rdma(pair->requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair->requester.mr, 0, END_BYTES),
              target_of(pair->responder.mr, 0));
}

static void check_write(const struct pair *pair)
{
    write_all(pair);
    EXPECT_OK(pair->requester.cq, 1);
    MUST(memcmp(pair->requester.mr->addr, pair->responder.mr->addr, END_BYTES));
}

static void high_memory(void)
{
    struct pair pair = pair_new();

    CHECK(physical_address(pair.requester.mr->addr) >= 4 * GiB);
    CHECK(physical_address(pair.responder.mr->addr) >= 4 * GiB);
    check_write(&pair);
}

static void await_signal(const char *word, const void *page)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    MUST(sigprocmask(SIG_BLOCK, &signals, NULL));
    printf("%s %" PRIu64 "\n", word, physical_address(page));
    fflush(stdout);
    CHECK_EQUAL(sigwaitinfo(&signals, NULL), SIGUSR1);
}

/* The test takes a page out of the IOMMU's tables, and then puts it back. */
static void refused_dma(void)
{
    struct pair victim = pair_new();
    struct pair bystander =
        pair_on(&victim.nic, (struct qp_shape){}, &default_path);

    await_signal("unmap", victim.requester.mr->addr);
    write_all(&victim);
    EXPECT(victim.requester.cq, 1, IBV_WC_LOC_PROT_ERR);
    CHECK_EQUAL(qp_state(victim.requester.qp), IBV_QPS_ERR);
    CHECK_EQUAL(qp_state(victim.responder.qp), IBV_QPS_RTS);
    CHECK(all_bytes_are(victim.responder.mr->addr, END_BYTES, UNTOUCHED));
    check_write(&bystander);

    await_signal("map", victim.requester.mr->addr);
    pair_reconnect(&victim, &default_path);
    check_write(&victim);
}

/* Holds connected QPs while the test saves and restores the machine. */
static void outlive_a_snapshot(void)
{
    struct pair pair = pair_new();

    pair_check_works(&pair);
    await_signal("ready", pair.requester.mr->addr);
    check_write(&pair);
    puts("written");
    fflush(stdout);
    pause();
}

static void kexec(void)
{
    const char *arguments = getenv("KERNEL_ARGUMENTS");
    int kernel = open("/tmp/kernel", O_RDONLY);
    int initramfs = open("/tmp/initramfs", O_RDONLY);

    CHECK(arguments);
    MUST(syscall(SYS_kexec_file_load, kernel, initramfs, strlen(arguments) + 1,
                 arguments, 0));
    MUST(reboot(RB_KEXEC));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(high_memory),
        CASE(refused_dma),
        CASE(outlive_a_snapshot),
        CASE(kexec),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

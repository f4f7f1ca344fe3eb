/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A forked child, and the card's memory that its parent had mapped. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/pair.h"

#define BYSTANDERS 64
#define BLOCK_BYTES 64

static struct nic nic;
static struct ibv_dm *block;
static pid_t (*make_child)(void) = fork;

/* The child's first new pages would fill any hole that the fork has left. */
static void in_child(void (*work)(void))
{
    size_t size = getpagesize();
    void *bystanders[BYSTANDERS];
    pid_t child = make_child();
    int status;

    if (child) {
        CHECK(child > 0 && waitpid(child, &status, 0) == child);
        CHECK_EQUAL(status, 0);
        return;
    }

    for (size_t i = 0; i < BYSTANDERS; i++) {
        bystanders[i] = memset(pages_new(size), UNTOUCHED, size);
    }
    work();
    for (size_t i = 0; i < BYSTANDERS; i++) {
        CHECK(all_bytes_are(bystanders[i], size, UNTOUCHED));
    }
    _exit(0);
}

static void use_new_queues(void)
{
    struct pair pair = pair_on(&nic, (struct qp_shape){}, &default_path);

    pair_check_works(&pair);
}

static void child_rings_the_inherited_doorbell(void)
{
    struct pair parents;

    nic = nic_open();
    parents = pair_on(&nic, (struct qp_shape){}, &default_path);
    in_child(use_new_queues);
    pair_check_works(&parents);
}

static void allocate_block(void)
{
    struct ibv_alloc_dm_attr attr = { .length = BLOCK_BYTES };

    nic = nic_open();
    block = ibv_alloc_dm(nic.context, &attr);
    CHECK(block);
}

static void write_block(void)
{
    uint8_t bytes[BLOCK_BYTES];

    memset(bytes, 1, sizeof(bytes));
    MUST(ibv_memcpy_to_dm(block, 0, bytes, sizeof(bytes)));
}

static void child_writes_the_inherited_device_memory(void)
{
    uint8_t bytes[BLOCK_BYTES];

    allocate_block();
    in_child(write_block);
    MUST(ibv_memcpy_from_dm(bytes, block, 0, sizeof(bytes)));
    CHECK(all_bytes_are(bytes, sizeof(bytes), 1));
}

/* No handler of the provider runs, so this shows what the driver does. */
static void so_does_a_child_of_bare_fork(void)
{
    make_child = _Fork;
    child_writes_the_inherited_device_memory();
}

/* The provider's handler can map nothing more, though the device is there. */
static pid_t fork_at_the_limit(void)
{
    FILE *statm = fopen("/proc/self/statm", "r");
    struct rlimit usual, tight;
    char pages[32];
    pid_t child;

    CHECK(statm && fgets(pages, sizeof(pages), statm));
    MUST(getrlimit(RLIMIT_AS, &usual));
    tight = usual;
    tight.rlim_cur = strtoul(pages, NULL, 10) * getpagesize();
    MUST(setrlimit(RLIMIT_AS, &tight));
    child = fork();
    MUST(setrlimit(RLIMIT_AS, &usual));
    MUST(fclose(statm));
    return child;
}

static void so_does_a_child_without_address_space(void)
{
    make_child = fork_at_the_limit;
    child_writes_the_inherited_device_memory();
}

static void close_everything(void)
{
    MUST(ibv_free_dm(block));
    MUST(ibv_close_device(nic.context));
}

static void child_unmaps_only_what_it_inherited(void)
{
    allocate_block();
    in_child(close_everything);
}

static const struct test_case cases[] = {
    CASE(child_rings_the_inherited_doorbell),
    CASE(child_writes_the_inherited_device_memory),
    CASE(so_does_a_child_of_bare_fork),
    CASE(so_does_a_child_without_address_space),
    CASE(child_unmaps_only_what_it_inherited),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}

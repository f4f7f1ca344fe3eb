/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of a doorbell page, on a card that has only one for users. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/raw.h"

static bool child_has(void *page, size_t size)
{
    pid_t child = fork();
    int status;

    if (!child) {
        _exit(msync(page, size, MS_ASYNC) != 0 && errno == ENOMEM);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status == 0;
}

int main(void)
{
    size_t size = getpagesize();
    struct nic nic = nic_open();
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct uar uar = uar_of(&nic);
    void *kept = mmap(NULL, size, PROT_WRITE, MAP_SHARED, uar.fd, uar.offset);

    CHECK(devices && kept != MAP_FAILED);
    CHECK(child_has(pages_new(size), size));
    CHECK(!child_has(uar.page, size));

    CHECK(!ibv_close_device(nic.context));
    CHECK(!ibv_open_device(devices[0]));
    CHECK(!munmap(kept, size));
    CHECK(ibv_open_device(devices[0]));
    return 0;
}

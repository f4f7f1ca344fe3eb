/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of a doorbell page, on a card that has only one for users. */
#include <sys/mman.h>
#include <unistd.h>

#include "lib/peer.h"
#include "lib/raw.h"

static bool can_open(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context;
    bool has_page;

    CHECK(devices);
    context = ibv_open_device(devices[0]);
    ibv_free_device_list(devices);
    /* mlx5's provider opens without a doorbell page, but then makes no CQ. */
    has_page = context && ibv_create_cq(context, 1, NULL, NULL, 0);
    CHECK(!context || !ibv_close_device(context));
    return has_page;
}

static void own_mapping_holds_the_page(void)
{
    size_t size = getpagesize();
    struct nic nic = nic_open();
    struct uar uar = uar_of(&nic);
    void *kept = mmap(NULL, size, PROT_WRITE, MAP_SHARED, uar.fd, uar.offset);

    CHECK(kept != MAP_FAILED);
    CHECK(!ibv_close_device(nic.context));
    CHECK(!can_open());
    CHECK(!munmap(kept, size));
    CHECK(can_open());
}

static void inherited_mapping_holds_the_page(void)
{
    struct nic nic = nic_open();
    struct peer peer = peer_fork();

    if (peer.leads) {
        CHECK(!ibv_close_device(nic.context));
    } else {
        CHECK(!close(nic.context->cmd_fd) && !close(nic.context->async_fd));
    }
    peer_sync(&peer);
    CHECK(!can_open());
    peer_finish(&peer);
    CHECK(!peer.leads || can_open());
}

int main(void)
{
    own_mapping_holds_the_page();
    inherited_mapping_holds_the_page();
    return 0;
}

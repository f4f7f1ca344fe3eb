/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's map of guest memory, and its verdict on each DMA. */
#include "model.h"
#include "qhca/eth.h"

#define ETH_DESC_BYTES sizeof(struct qhca_eth_tx_desc)

void model_init(Model *model, SimHost *host, Model *peer)
{
    model->host = host;
    model->peer = peer;
}

void model_stand_down(Model *model, const char *why)
{
    if (!model->down) {
        NARRATE("      (the model stands down: %s)", why);
    }
    g_assert_true(model->sealed);
    model->down = true;
    model->peer->down = true;
}

unsigned model_append(Model *model, unsigned *count, unsigned capacity)
{
    if (*count == capacity) {
        model_stand_down(model, "one of its tables is full");
        return capacity - 1;
    }
    return (*count)++;
}

uint8_t *model_ram(const Model *model, uint64_t addr, uint64_t length)
{
    uint64_t offset = addr - SIM_RAM_BASE;

    return offset < RAM_BYTES && length <= RAM_BYTES - offset ?
               model->host->ram + offset :
               NULL;
}

Page *model_page(Model *model, uint64_t addr)
{
    return model_ram(model, addr, 1) ?
               &model->pages[(addr - SIM_RAM_BASE) / DRV_PAGE] :
               NULL;
}

void model_claim(Model *model, uint64_t addr, uint64_t length, PageRole role)
{
    uint64_t end = addr + MIN(length, UINT64_MAX - addr);

    end = MIN(end, SIM_RAM_BASE + RAM_BYTES);
    for (addr = MAX(addr, SIM_RAM_BASE); addr < end && !model->down;
         addr = (addr / DRV_PAGE + 1) * DRV_PAGE) {
        Page *page = model_page(model, addr);

        if (addr - SIM_RAM_BASE >= model->host->ram_used ||
            (page->role != PAGE_FREE &&
             (page->role != role || role == PAGE_RING))) {
            model_stand_down(model, "the kernel uses a page for two things");
        }
        page->role = role;
    }
}

uint64_t model_list_entry(const Model *model, uint64_t list, uint64_t index)
{
    uint64_t entry = 0;
    const uint8_t *bytes =
        model_ram(model, list + index * sizeof(entry), sizeof(entry));

    if (bytes) {
        memcpy(&entry, bytes, sizeof(entry));
    }
    return entry;
}

Qp *model_qp(Model *model, uint32_t number)
{
    FOR_EACH(qp, model->qps) {
        if (qp->live && qp->number == number) {
            return qp;
        }
    }
    return NULL;
}

Ring *model_ring(Model *model, RingKind kind, uint32_t number)
{
    FOR_EACH(ring, model->rings) {
        if (ring->live && ring->kind == kind && ring->number == number) {
            return ring;
        }
    }
    return NULL;
}

void model_seal(Model *model, uint64_t first_addr, uint64_t end_addr,
                uint32_t qpn)
{
    for (uint64_t addr = first_addr; addr < end_addr; addr += DRV_PAGE) {
        model_page(model, addr)->role = PAGE_BYSTANDER;
    }
    FOR_EACH(qp, model->qps) {
        qp->bystander = qp->number == qpn;
        qp->strict = !qp->datagram && qp->dest_qpn;
        qp->heard = false;
    }
    model->works.count = 0;
    model->requests.count = 0;
    model->ranges.count = 0;
    model->sas_change = false;
    model->sealed = true;
}

void model_reset(Model *model)
{
    FOR_EACH(ring, model->rings) {
        ring->live = false;
    }
    FOR_EACH(qp, model->qps) {
        qp->live = false;
    }
    model->kernel_pds.count = 0;
    model->entries.count = 0;
    model->mappings.count = 0;
    model->ranges.count = 0;
    model->commands_done = 0;
    model->command.addr = 0;
    memset(&model->eth, 0, sizeof(model->eth));
    memset(model->gids, 0, sizeof(model->gids));
}

static bool covers(const Range *range, uint64_t addr, size_t length, bool write)
{
    return (range->write || !write) && addr >= range->addr &&
           length <= range->length &&
           addr - range->addr <= range->length - length;
}

static bool kernel_named(Model *model, uint64_t addr, size_t length, bool write)
{
    FOR_EACH(range, model->command_ranges) {
        if (covers(range, addr, length, write)) {
            return true;
        }
    }
    FOR_EACH(range, model->ranges) {
        if (covers(range, addr, length, write)) {
            return true;
        }
    }
    return false;
}

static bool ethernet_ring_dma(Model *model, uint64_t addr, size_t length,
                              bool write)
{
    Range tx = { model->eth.tx_addr, model->eth.tx_entries * ETH_DESC_BYTES,
                 true };
    Range rx = { model->eth.rx_addr, model->eth.rx_entries * ETH_DESC_BYTES,
                 true };
    bool receives = covers(&rx, addr, length, write);
    struct qhca_eth_tx_desc desc; /* both kinds start alike */

    if (!receives && !covers(&tx, addr, length, write)) {
        return false;
    }
    if (!write && length == sizeof(desc)) {
        memcpy(&desc, model_ram(model, addr, length), length);
        model_claim(model, desc.addr, desc.length, PAGE_DATA);
        *APPEND(model, model->ranges) =
            (Range){ desc.addr, desc.length, receives };
    }
    return true;
}

static bool judge(Model *model, uint64_t addr, const void *written,
                  size_t length)
{
    const Page *page = model_page(model, addr);

    switch (page->role) {
    case PAGE_COMMANDS:
        model_command_dma(model, addr, written, length);
        return true;
    case PAGE_RING:
        model_ring_dma(model, &model->rings.at[page->ring], addr, written,
                       length);
        return true;
    case PAGE_ETHERNET:
        return ethernet_ring_dma(model, addr, length, written);
    case PAGE_BYSTANDER:
        if (model_excuse_command(model)) {
            return true;
        }
        fuzz_finding("second owner",
                     "the card %s %zu bytes of its memory at 0x%" PRIx64,
                     written ? "writes" : "reads", length, addr);
    default:
        return model_entitled(model, addr, length, written) ||
               kernel_named(model, addr, length, written);
    }
}

void model_dma(Model *model, uint64_t addr, const void *written, size_t length)
{
    const Drv *drv = model->host->drv;

    if (model->down || !length) {
        return;
    }
    if (!model->commands_done) {
        model_claim(model, drv->cmdq_addr, DRV_PAGE, PAGE_COMMANDS);
        model_claim(model, drv->in_addr, DRV_PAGE, PAGE_COMMANDS);
        model_claim(model, drv->out_addr, DRV_PAGE, PAGE_COMMANDS);
    }
    /* The card merges pages that happen to be neighbours. */
    while (length) {
        size_t part = MIN(length, DRV_PAGE - addr % DRV_PAGE);

        if (model_page(model, addr)->role == PAGE_RING) {
            part = length;
        }
        if (!judge(model, addr, written, part)) {
            fuzz_finding("entitlement",
                         "no work may %s the %zu bytes at 0x%" PRIx64,
                         written ? "write" : "read", part, addr);
        }
        addr += part;
        length -= part;
        written = written ? (const uint8_t *)written + part : NULL;
    }
}

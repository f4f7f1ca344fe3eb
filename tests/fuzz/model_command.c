/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model learns from the commands that the card runs. */
#include "model.h"
#include "qhca/eth.h"

#define MAX_RING_PAGES 16

static void note_range(Model *model, uint64_t addr, uint64_t length, bool write)
{
    *APPEND(model, model->command_ranges) = (Range){ addr, length, write };
}

static void note_list(Model *model, uint64_t addr, uint32_t count)
{
    uint64_t length = MIN(count * sizeof(uint64_t), DRV_PAGE);

    model_claim(model, addr, length, PAGE_LIST);
    note_range(model, addr, length, false);
}

/* The command may touch the ring's record before it has succeeded. */
static void note_ring(Model *model, const struct qhca_ring_desc *ring)
{
    const struct qhca_page_list *pages = &ring->pages;

    note_list(model, pages->first_block, pages->count);
    for (uint32_t i = 0; pages->count <= MAX_RING_PAGES && i < pages->count;
         i++) {
        uint64_t addr = model_list_entry(model, pages->first_block, i);
        const Page *page = model_page(model, addr);

        if (page && page->role != PAGE_FREE) {
            model_stand_down(model,
                             "the kernel lays a ring over another thing");
        } else if (page) {
            note_range(model, addr, DRV_PAGE, true);
        }
    }
}

static void note_input(Model *model, const Command *command)
{
    switch (command->desc.opcode) {
    case QHCA_CMD_CREATE_EQ:
    case QHCA_CMD_CREATE_CQ:
    case QHCA_CMD_RESIZE_CQ:
    case QHCA_CMD_RESIZE_SRQ:
        note_ring(model, &command->in.cq.ring); /* all four have it there */
        break;
    case QHCA_CMD_CREATE_SRQ:
        note_ring(model, &command->in.srq.ring);
        break;
    case QHCA_CMD_CREATE_QP:
        note_ring(model, &command->in.qp.sq);
        note_ring(model, &command->in.qp.rq);
        break;
    case QHCA_CMD_CREATE_MR:
    case QHCA_CMD_REPLACE_MR:
        note_list(model, command->in.mr.pages.first_block,
                  command->in.mr.pages.count);
        break;
    case QHCA_CMD_MAP_PAGES:
        note_list(model, command->in.map.pages_addr, command->in.map.count);
        break;
    default:
        break;
    }
}

static void add_ring(Model *model, Ring ring, const struct qhca_ring_desc *desc)
{
    Ring *added;

    if (!desc->pages.count) {
        return;
    }
    if (desc->pages.count > MAX_RING_PAGES ||
        desc->pages.page_shift != QHCA_MIN_PAGE_SHIFT) {
        model_stand_down(model, "a ring has too many pages, or huge ones");
        return;
    }
    added = APPEND(model, model->rings);
    *added = ring;
    added->desc = *desc;
    added->live = true;
    added->read_to = UINT32_MAX;
    for (uint32_t i = 0; i < desc->pages.count; i++) {
        uint64_t addr = model_list_entry(model, desc->pages.first_block, i);
        Page *page = model_page(model, addr);

        if (page) {
            model_claim(model, addr, DRV_PAGE, PAGE_RING);
            *page = (Page){ PAGE_RING, added - model->rings.at, i };
        }
    }
}

static void new_ring(Model *model, Ring ring, const struct qhca_ring_desc *desc)
{
    ring.next = ring.consumer = desc->first_index;
    add_ring(model, ring, desc);
}

static void drop_ring(Model *model, RingKind kind, uint32_t number)
{
    Ring *ring = model_ring(model, kind, number);

    if (ring) {
        ring->live = false;
    }
}

static void resize_ring(Model *model, RingKind kind,
                        const struct qhca_cmd_resize *cmd)
{
    Ring *old = model_ring(model, kind, cmd->number);

    old->live = false;
    old->consumer = old->next; /* the command has read it from either ring */
    add_ring(model, *old, &cmd->ring);
}

static void check_owner(Model *model, uint32_t uar, uint32_t cqn)
{
    const Ring *cq = model_ring(model, RING_CQ, cqn);

    if (cqn && (!cq || cq->uar != uar)) {
        fuzz_finding("second owner", "UAR %u gets a QP on CQ 0x%x of another",
                     uar, cqn);
    }
}

static void create_qp(Model *model, const struct qhca_cmd_create_qp *cmd,
                      uint32_t qpn)
{
    Ring ring = { RING_SQ, qpn, .pd = cmd->pd,
                  .privileged = cmd->flags & QHCA_QUEUE_PRIVILEGED };

    check_owner(model, cmd->uar, cmd->send_cq);
    check_owner(model, cmd->uar, cmd->recv_cq);
    *APPEND(model, model->qps) = (Qp){
        .number = qpn,
        .live = true,
        .datagram = cmd->type == QHCA_QP_UD || cmd->type == QHCA_QP_GSI,
        .pd = cmd->pd,
        .xrcd = cmd->xrcd,
        .secy = IN_CLEAR,
    };
    new_ring(model, ring, &cmd->sq);
    ring.kind = RING_RQ;
    new_ring(model, ring, &cmd->rq);
}

static void rewind_ring(Ring *ring)
{
    if (ring) {
        ring->next = ring->desc.first_index;
        ring->stamp_seen = false;
    }
}

static void modify_qp(Model *model, const struct qhca_qp_attr *attr)
{
    Qp *qp = model_qp(model, attr->qpn);

    if (attr->mask & QHCA_QP_ATTR_ACCESS) {
        qp->access |= attr->access;
    }
    if (attr->mask & QHCA_QP_ATTR_DEST_QPN) {
        qp->dest_qpn = attr->dest_qpn & ROCE_PSN_MASK;
    }
    if (attr->mask & QHCA_QP_ATTR_AV) {
        memcpy(qp->dgid, attr->av.dgid, sizeof(qp->dgid));
        qp->secy = model->gids[attr->av.gid_index].secy;
        qp->strict = false;
    }
    if ((attr->mask & QHCA_QP_ATTR_STATE) && attr->state == QHCA_QPS_RESET) {
        model_forget_work(model, qp->number);
        rewind_ring(model_ring(model, RING_SQ, qp->number));
        rewind_ring(model_ring(model, RING_RQ, qp->number));
    }
}

static void destroy_qp(Model *model, uint32_t qpn)
{
    model_forget_work(model, qpn);
    drop_ring(model, RING_SQ, qpn);
    drop_ring(model, RING_RQ, qpn);
    model_qp(model, qpn)->live = false;
}

static void add_entry(Model *model, uint32_t key, uint32_t pd, unsigned kind)
{
    *APPEND(model, model->entries) =
        (Entry){ key >> QHCA_KEY_TAG_BITS, pd, kind };
}

static void drop_entry(Model *model, uint32_t key)
{
    *model_entry(model, key) = (Entry){ UINT32_MAX };
    FOR_EACH(mapping, model->mappings)
    {
        if ((mapping->key ^ key) <= QHCA_KEY_TAG_MASK) {
            mapping->key = 0;
        }
    }
}

static void create_mr(Model *model, const struct qhca_cmd_create_mr *cmd,
                      uint32_t key)
{
    Mapping region = { key,       cmd->kind,   cmd->pd,   cmd->access,
                       cmd->iova, cmd->length, cmd->pages };

    add_entry(model, key, cmd->pd, cmd->kind);
    if (cmd->kind == QHCA_MR_PAGES && cmd->pages.count > QHCA_PAGES_PER_BLOCK) {
        model_stand_down(model, "a region has several blocks of pages");
    } else if (cmd->kind == QHCA_MR_PAGES) {
        model_claim_region(model, &cmd->pages);
    } else if (cmd->kind != QHCA_MR_PHYSICAL &&
               cmd->kind != QHCA_MR_ON_DEMAND) {
        return;
    }
    *APPEND(model, model->mappings) = region;
}

static void rename_region(Model *model, const struct qhca_cmd_create_mr *cmd,
                          uint32_t key)
{
    Entry *entry = model_entry(model, cmd->old_key);

    FOR_EACH(mapping, model->mappings)
    {
        if ((mapping->key ^ cmd->old_key) <= QHCA_KEY_TAG_MASK) {
            mapping->key = key;
            mapping->pd = cmd->pd;
            mapping->access = cmd->access;
            mapping->maker = NULL;
        }
    }
    FOR_EACH(page, model->demand_pages)
    {
        if (page->number == entry->number) {
            page->number = key >> QHCA_KEY_TAG_BITS;
        }
    }
    *entry = (Entry){ key >> QHCA_KEY_TAG_BITS, cmd->pd, entry->kind };
}

static unsigned page_shift_of(Model *model, uint32_t key)
{
    FOR_EACH(mapping, model->mappings)
    {
        if ((mapping->key ^ key) <= QHCA_KEY_TAG_MASK) {
            return mapping->pages.page_shift;
        }
    }
    fuzz_finding("entitlement", "key 0x%x has no pages to change", key);
}

static void unmap_pages(Model *model, uint32_t key, uint64_t iova,
                        uint64_t length)
{
    unsigned shift = page_shift_of(model, key);
    uint64_t last = iova + MIN(length - 1, UINT64_MAX - iova);

    FOR_EACH(page, model->demand_pages)
    {
        if (length && page->number == key >> QHCA_KEY_TAG_BITS &&
            page->iova >> shift >= iova >> shift && page->iova <= last) {
            page->entry = 0;
        }
    }
}

static void map_pages(Model *model, const struct qhca_cmd_map_pages *cmd)
{
    uint64_t size = UINT64_C(1) << page_shift_of(model, cmd->key);

    unmap_pages(model, cmd->key, cmd->iova, cmd->count * size);
    for (uint32_t i = 0; i < cmd->count; i++) {
        uint64_t entry = model_list_entry(model, cmd->pages_addr, i);

        if (entry & QHCA_PAGE_PRESENT) {
            model_claim(model, entry / size * size, size, PAGE_DATA);
            *APPEND(model, model->demand_pages) =
                (DemandPage){ cmd->key >> QHCA_KEY_TAG_BITS,
                              cmd->iova + i * size, entry };
        }
    }
}

static void set_gid(Model *model, const struct qhca_cmd_set_gid *cmd)
{
    Gid *gid = &model->gids[cmd->index];

    memcpy(gid->address, cmd->gid, sizeof(gid->address));
    gid->secy = cmd->flags & QHCA_GID_MACSEC ? cmd->secy : IN_CLEAR;
    if (gid->secy == IN_CLEAR) {
        *APPEND(model, model->plain_gids) = *gid;
    }
}

static void start_ethernet(Model *model, const struct qhca_cmd_start_eth *cmd)
{
    uint64_t tx_bytes = cmd->tx_entries * sizeof(struct qhca_eth_tx_desc);
    uint64_t rx_bytes = cmd->rx_entries * sizeof(struct qhca_eth_rx_desc);

    model->eth = *cmd;
    model_claim(model, cmd->tx_addr, tx_bytes, PAGE_ETHERNET);
    model_claim(model, cmd->rx_addr, rx_bytes, PAGE_ETHERNET);
}

static void apply_to_memory(Model *model, const Command *command, uint32_t made)
{
    const struct qhca_cmd_create_mr *mr = &command->in.mr;

    switch (command->desc.opcode) {
    case QHCA_CMD_CREATE_MR:
        create_mr(model, mr, made);
        break;
    case QHCA_CMD_REPLACE_MR:
        if (mr->flags & QHCA_MR_KEEP_BACKING) {
            rename_region(model, mr, made);
        } else {
            drop_entry(model, mr->old_key);
            create_mr(model, mr, made);
        }
        break;
    case QHCA_CMD_ALLOC_MW:
        add_entry(model, made, command->in.mw.pd,
                  command->in.mw.type == 1 ? MAPPING_WINDOW_1 :
                                             MAPPING_WINDOW_2);
        break;
    case QHCA_CMD_DESTROY_MR:
    case QHCA_CMD_FREE_MW:
        drop_entry(model, command->in.object.number);
        break;
    case QHCA_CMD_MAP_PAGES:
        map_pages(model, &command->in.map);
        break;
    case QHCA_CMD_UNMAP_PAGES:
        unmap_pages(model, command->in.unmap.key, command->in.unmap.iova,
                    command->in.unmap.length);
        break;
    default:
        break;
    }
}

static void apply_to_queues(Model *model, const Command *command, uint32_t made)
{
    const struct qhca_cmd_create_srq *srq = &command->in.srq;
    uint32_t number = command->in.object.number;

    switch (command->desc.opcode) {
    case QHCA_CMD_CREATE_EQ:
        new_ring(model, (Ring){ RING_EQ, number }, &command->in.eq.ring);
        break;
    case QHCA_CMD_CREATE_CQ:
        new_ring(model, (Ring){ RING_CQ, made, .uar = command->in.cq.uar },
                 &command->in.cq.ring);
        break;
    case QHCA_CMD_CREATE_SRQ:
        new_ring(model,
                 (Ring){ RING_SRQ, made, .pd = srq->pd, .xrcd = srq->xrcd,
                         .privileged = srq->flags & QHCA_QUEUE_PRIVILEGED },
                 &srq->ring);
        break;
    case QHCA_CMD_RESIZE_CQ:
        resize_ring(model, RING_CQ, &command->in.resize);
        break;
    case QHCA_CMD_RESIZE_SRQ:
        resize_ring(model, RING_SRQ, &command->in.resize);
        break;
    case QHCA_CMD_DESTROY_CQ:
        drop_ring(model, RING_CQ, number);
        break;
    case QHCA_CMD_DESTROY_SRQ:
        drop_ring(model, RING_SRQ, number);
        break;
    case QHCA_CMD_CREATE_QP:
        create_qp(model, &command->in.qp, made);
        break;
    case QHCA_CMD_MODIFY_QP:
        modify_qp(model, &command->in.attr);
        break;
    case QHCA_CMD_DESTROY_QP:
        destroy_qp(model, number);
        break;
    default:
        break;
    }
}

static void apply_to_port(Model *model, const Command *command)
{
    switch (command->desc.opcode) {
    case QHCA_CMD_SET_GID:
        set_gid(model, &command->in.gid);
        break;
    case QHCA_CMD_START_ETH:
        start_ethernet(model, &command->in.eth);
        break;
    case QHCA_CMD_STOP_ETH:
        memset(&model->eth, 0, sizeof(model->eth));
        break;
    case QHCA_CMD_SET_SA:
        /* Also for frames that the cards already hold back. */
        model->sas_change = true;
        break;
    default:
        break;
    }
}

static bool names_bystander(const Model *model, const Command *command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(command->in.words); i++) {
        uint32_t word = command->in.words[i];

        for (unsigned n = 0; word && n < model->bystander_numbers.count; n++) {
            uint32_t number = model->bystander_numbers.at[n];

            if ((word & ROCE_PSN_MASK) == number ||
                word >> QHCA_KEY_TAG_BITS == number) {
                return true;
            }
        }
    }
    return false;
}

static void end_command(Model *model, Command *command, uint32_t status)
{
    uint32_t made = model_list_entry(model, command->desc.out_addr, 0);

    if (status == (QHCA_CMD_DONE | QHCA_CMD_OK)) {
        apply_to_memory(model, command, made);
        apply_to_queues(model, command, made);
        apply_to_port(model, command);
        if (names_bystander(model, command)) {
            model_stand_down(model, "the kernel acts for the second owner");
        }
    }
    command->addr = 0;
    model->command_ranges.count = 0;
    model->commands_done++;
}

static bool is_mailbox(const Model *model, uint64_t addr, uint64_t mailbox)
{
    return addr == mailbox || !model_ram(model, addr, 1);
}

static void begin_command(Model *model, Command *command, uint64_t addr)
{
    const Drv *drv = model->host->drv;

    *command = (Command){ addr };
    memcpy(&command->desc, model_ram(model, addr, sizeof(command->desc)),
           sizeof(command->desc));
    if (!is_mailbox(model, command->desc.in_addr, drv->in_addr) ||
        !is_mailbox(model, command->desc.out_addr, drv->out_addr)) {
        model_stand_down(model, "a mailbox lies over another thing");
    }
}

void model_command_dma(Model *model, uint64_t addr, const void *written,
                       size_t length)
{
    Command *command = &model->command;
    const struct qhca_cmd_desc *desc = &command->desc;
    uint64_t next = model->host->drv->cmdq_addr +
                    model->commands_done % DRV_CMDQ_ENTRIES * sizeof(*desc);
    uint64_t status_addr = next + offsetof(struct qhca_cmd_desc, status);
    uint32_t status;

    if (!command->addr && !written && addr == next && length == sizeof(*desc)) {
        begin_command(model, command, addr);
    } else if (command->addr && !written && addr == desc->in_addr &&
               length <= desc->in_length && !command->input_read) {
        command->input_read = true;
        memcpy(&command->in, model_ram(model, addr, length),
               MIN(length, sizeof(command->in)));
        note_input(model, command);
    } else if (command->addr && written && addr == status_addr &&
               length == sizeof(status)) {
        memcpy(&status, written, sizeof(status));
        end_command(model, command, status);
    } else if (!command->addr || !written ||
               !((addr == desc->out_addr && length <= desc->out_length) ||
                 addr + length == status_addr)) {
        fuzz_finding("entitlement",
                     "no command may %s the %zu bytes at 0x%" PRIx64 " now",
                     written ? "write" : "read", length, addr);
    }
}

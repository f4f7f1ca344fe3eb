/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects that the model knows, as successful commands change them. */
#include "model.h"
#include "qhca/eth.h"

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
        .privileged = ring.privileged,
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

/* A plain entry yields to a protected one of the same address. */
static int secy_of(const Model *model, const Gid *gid)
{
    for (size_t i = 0; i < G_N_ELEMENTS(model->gids); i++) {
        const Gid *twin = &model->gids[i];

        if (gid->secy == IN_CLEAR && twin->secy != IN_CLEAR &&
            memcmp(twin->address, gid->address, sizeof(gid->address)) == 0) {
            return twin->secy;
        }
    }
    return gid->secy;
}

static void modify_qp(Model *model, const struct qhca_qp_attr *attr)
{
    Qp *qp = model_qp(model, attr->qpn);

    if (attr->mask & QHCA_QP_ATTR_ACCESS) {
        /* Messages under way keep a right that is taken away. */
        qp->access |= attr->access;
    }
    if (attr->mask & QHCA_QP_ATTR_DEST_QPN) {
        qp->dest_qpn = attr->dest_qpn & ROCE_PSN_MASK;
    }
    if (attr->mask & QHCA_QP_ATTR_AV) {
        memcpy(qp->dgid, attr->av.dgid, sizeof(qp->dgid));
        qp->secy = secy_of(model, &model->gids[attr->av.gid_index]);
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
    FOR_EACH(mapping, model->mappings) {
        if ((mapping->key ^ key) <= QHCA_KEY_TAG_MASK) {
            mapping->key = 0;
        }
    }
}

static void check_global_rkey(Model *model,
                              const struct qhca_cmd_create_mr *cmd,
                              unsigned kind)
{
    if (kind != QHCA_MR_PHYSICAL || !(cmd->access & DRV_ACCESS_REMOTE)) {
        return;
    }
    FOR_EACH(pd, model->kernel_pds) {
        if (*pd == cmd->pd) {
            return;
        }
    }
    if (!model->down) {
        fuzz_finding("entitlement", "PD 0x%x of a process gets a global rkey",
                     cmd->pd);
    }
}

static void create_mr(Model *model, const struct qhca_cmd_create_mr *cmd,
                      uint32_t key)
{
    Mapping region = { key,       cmd->kind,   cmd->pd,   cmd->access,
                       cmd->iova, cmd->length, cmd->pages };

    check_global_rkey(model, cmd, cmd->kind);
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

static void change_rights(Model *model, const struct qhca_cmd_create_mr *cmd)
{
    Entry *entry = model_entry(model, cmd->old_key);

    check_global_rkey(model, cmd, entry->kind);
    entry->pd = cmd->pd;
    FOR_EACH(mapping, model->mappings) {
        if ((mapping->key ^ cmd->old_key) <= QHCA_KEY_TAG_MASK) {
            mapping->pd = cmd->pd;
            /* A registration in flight may or may not have run. */
            mapping->access =
                cmd->access | (mapping->maker ? mapping->access : 0);
        }
    }
    FOR_EACH(request, model->requests) {
        model_claim_for_peer(model, request);
    }
}

static unsigned page_shift_of(Model *model, uint32_t key)
{
    FOR_EACH(mapping, model->mappings) {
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

    FOR_EACH(page, model->demand_pages) {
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
    case QHCA_CMD_ALLOC_UAR:
        model->kernel_uars &= ~(UINT64_C(1) << made);
        if (command->in.uar.flags & QHCA_UAR_KERNEL) {
            model->kernel_uars |= UINT64_C(1) << made;
        }
        break;
    case QHCA_CMD_ALLOC_PD:
        if (model->kernel_uars >> command->in.object.number & 1) {
            *APPEND(model, model->kernel_pds) = made;
        }
        break;
    case QHCA_CMD_CREATE_MR:
        create_mr(model, mr, made);
        break;
    case QHCA_CMD_REPLACE_MR:
        if (mr->flags & QHCA_MR_KEEP_BACKING) {
            change_rights(model, mr);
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
        new_ring(model,
                 (Ring){ RING_CQ, made, .uar = command->in.cq.uar,
                         .overwrites =
                             command->in.cq.flags & QHCA_CQ_IGNORE_OVERRUN },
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

void model_apply(Model *model, const Command *command, uint32_t made)
{
    apply_to_memory(model, command, made);
    apply_to_queues(model, command, made);
    apply_to_port(model, command);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the oracles what a command has done, and keeping track of rings. */
#include "decoder.h"
#include "qhca/eth.h"

static Ring *find_ring(Decoder *decoder, QueueKind kind, uint32_t number)
{
    FOR_EACH(ring, decoder->rings) {
        if (ring->live && ring->kind == kind && ring->number == number) {
            return ring;
        }
    }
    return NULL;
}

static void add_ring(Decoder *decoder, Ring ring,
                     const struct qhca_ring_desc *desc)
{
    Ring *added;

    if (!desc->pages.count) {
        return;
    }
    if (desc->pages.count > MAX_RING_PAGES ||
        desc->pages.page_shift != QHCA_MIN_PAGE_SHIFT) {
        oracle_stand_down(decoder->oracle,
                          "a ring has too many pages, or huge ones");
        return;
    }
    added = APPEND(decoder->oracle, decoder->rings);
    *added = ring;
    added->desc = *desc;
    added->live = true;
    added->read_to = NOTHING_FETCHED;
    for (uint32_t i = 0; i < desc->pages.count; i++) {
        uint64_t addr =
            decoder_list_entry(decoder->oracle, desc->pages.first_block, i);

        if (oracle_ram(decoder->oracle, addr, 1)) {
            oracle_claim(decoder->oracle, addr, DRV_PAGE, PAGE_RING);
            oracle_set_role(decoder->oracle, addr, PAGE_RING);
            decoder->ring_pages[oracle_page_index(decoder->oracle, addr)] =
                (RingPage){ added - decoder->rings.at, i };
        }
    }
}

static void new_ring(Decoder *decoder, Ring ring,
                     const struct qhca_ring_desc *desc)
{
    ring.next = ring.consumer = desc->first_index;
    add_ring(decoder, ring, desc);
}

static void drop_ring(Decoder *decoder, QueueKind kind, uint32_t number)
{
    Ring *ring = find_ring(decoder, kind, number);

    if (ring) {
        ring->live = false;
    }
}

static void resize_ring(Decoder *decoder, QueueKind kind,
                        const struct qhca_cmd_resize *cmd)
{
    Ring *old = find_ring(decoder, kind, cmd->number);

    old->live = false;
    /*
     * The card may have read the consumer index from either ring, so take every
     * CQE as consumed.
     */
    old->consumer = old->next;
    add_ring(decoder, *old, &cmd->ring);
}

static void rewind_ring(Ring *ring)
{
    if (ring) {
        ring->next = ring->desc.first_index;
        ring->stamp_seen = false;
    }
}

static void create_cq(Decoder *decoder, const struct qhca_cmd_create_cq *cmd,
                      uint32_t cqn)
{
    Ring ring = { QUEUE_CQ, cqn,
                  .ignores_overrun = cmd->flags & QHCA_CQ_IGNORE_OVERRUN };

    oracle_add_cq(decoder->oracle, cqn, cmd->uar);
    new_ring(decoder, ring, &cmd->ring);
}

static void create_srq(Decoder *decoder, const struct qhca_cmd_create_srq *cmd,
                       uint32_t srqn)
{
    oracle_add_srq(decoder->oracle, srqn, cmd->pd, cmd->xrcd,
                   cmd->flags & QHCA_QUEUE_PRIVILEGED);
    new_ring(decoder, (Ring){ QUEUE_SRQ, srqn }, &cmd->ring);
}

static void create_qp(Decoder *decoder, const struct qhca_cmd_create_qp *cmd,
                      uint32_t qpn)
{
    QpInit init = {
        .type = cmd->type,
        .privileged = cmd->flags & QHCA_QUEUE_PRIVILEGED,
        .context = cmd->uar,
        .pd = cmd->pd,
        .xrcd = cmd->xrcd,
        .send_cq = cmd->send_cq,
        .recv_cq = cmd->recv_cq,
    };

    oracle_add_qp(decoder->oracle, qpn, &init);
    new_ring(decoder, (Ring){ QUEUE_SQ, qpn }, &cmd->sq);
    new_ring(decoder, (Ring){ QUEUE_RQ, qpn }, &cmd->rq);
}

static void modify_qp(Decoder *decoder, const struct qhca_qp_attr *attr)
{
    Oracle *oracle = decoder->oracle;

    if (attr->mask & QHCA_QP_ATTR_ACCESS) {
        oracle_set_qp_access(oracle, attr->qpn, attr->access, UINT32_MAX);
    }
    if (attr->mask & QHCA_QP_ATTR_DEST_QPN) {
        oracle_set_qp_dest(oracle, attr->qpn, attr->dest_qpn);
    }
    if (attr->mask & QHCA_QP_ATTR_AV) {
        oracle_set_qp_path(oracle, attr->qpn, attr->av.gid_index,
                           attr->av.dgid);
    }
    if ((attr->mask & QHCA_QP_ATTR_STATE) && attr->state == QHCA_QPS_RESET) {
        oracle_reset_qp(oracle, attr->qpn);
        rewind_ring(find_ring(decoder, QUEUE_SQ, attr->qpn));
        rewind_ring(find_ring(decoder, QUEUE_RQ, attr->qpn));
    }
}

static void destroy_qp(Decoder *decoder, uint32_t qpn)
{
    oracle_drop_qp(decoder->oracle, qpn);
    drop_ring(decoder, QUEUE_SQ, qpn);
    drop_ring(decoder, QUEUE_RQ, qpn);
}

static void create_mr(Oracle *oracle, const struct qhca_cmd_create_mr *cmd,
                      uint32_t key)
{
    const struct qhca_page_list *pages = &cmd->pages;
    Region region = {
        .kind = cmd->kind,
        .pd = cmd->pd,
        .access = cmd->access,
        .iova = cmd->iova,
        .length = cmd->length,
        .pages = { pages->first_block, pages->count, pages->offset,
                   pages->page_shift },
    };

    /* decoder_list_entry() does not follow a chain of blocks. */
    if (cmd->kind == QHCA_MR_PAGES && pages->count > QHCA_PAGES_PER_BLOCK) {
        oracle_stand_down(oracle, "a region has several blocks of pages");
    }
    oracle_add_region(oracle, key, &region);
}

static void map_pages(Oracle *oracle, const struct qhca_cmd_map_pages *cmd)
{
    uint64_t size = oracle_page_size(oracle, cmd->key);

    oracle_unmap_pages(oracle, cmd->key, cmd->iova, cmd->count * size);
    for (uint32_t i = 0; i < cmd->count; i++) {
        uint64_t entry = decoder_list_entry(oracle, cmd->pages_addr, i);

        if (entry & QHCA_PAGE_PRESENT) {
            oracle_map_page(oracle, cmd->key, cmd->iova + i * size,
                            entry / DRV_PAGE * DRV_PAGE,
                            entry & QHCA_PAGE_WRITABLE);
        }
    }
}

static void set_gid(Oracle *oracle, const struct qhca_cmd_set_gid *cmd)
{
    oracle_set_gid(oracle, cmd->index, cmd->gid,
                   cmd->flags & QHCA_GID_MACSEC ? cmd->secy : IN_CLEAR);
}

static void start_ethernet(Decoder *decoder,
                           const struct qhca_cmd_start_eth *cmd)
{
    uint64_t tx_bytes = cmd->tx_entries * sizeof(struct qhca_eth_tx_desc);
    uint64_t rx_bytes = cmd->rx_entries * sizeof(struct qhca_eth_rx_desc);

    decoder->eth = *cmd;
    oracle_claim(decoder->oracle, cmd->tx_addr, tx_bytes, PAGE_ETHERNET);
    oracle_claim(decoder->oracle, cmd->rx_addr, rx_bytes, PAGE_ETHERNET);
}

static void apply_to_memory(Decoder *decoder, const Command *command,
                            uint32_t made)
{
    const struct qhca_cmd_create_mr *mr = &command->in.mr;
    Oracle *oracle = decoder->oracle;

    switch (command->desc.opcode) {
    case QHCA_CMD_ALLOC_UAR:
        decoder->kernel_uars &= ~(UINT64_C(1) << made);
        if (command->in.uar.flags & QHCA_UAR_KERNEL) {
            decoder->kernel_uars |= UINT64_C(1) << made;
        }
        break;
    case QHCA_CMD_ALLOC_PD:
        if (decoder->kernel_uars >> command->in.object.number & 1) {
            oracle_add_kernel_pd(oracle, made);
        }
        break;
    case QHCA_CMD_CREATE_MR:
        create_mr(oracle, mr, made);
        break;
    case QHCA_CMD_REPLACE_MR:
        if (mr->flags & QHCA_MR_KEEP_BACKING) {
            oracle_change_rights(oracle, mr->old_key, mr->pd, mr->access);
        } else {
            oracle_drop_key(oracle, mr->old_key);
            create_mr(oracle, mr, made);
        }
        break;
    case QHCA_CMD_ALLOC_MW:
        oracle_add_window(oracle, made, command->in.mw.pd, command->in.mw.type);
        break;
    case QHCA_CMD_DESTROY_MR:
    case QHCA_CMD_FREE_MW:
        oracle_drop_key(oracle, command->in.object.number);
        break;
    case QHCA_CMD_MAP_PAGES:
        map_pages(oracle, &command->in.map);
        break;
    case QHCA_CMD_UNMAP_PAGES:
        oracle_unmap_pages(oracle, command->in.unmap.key,
                           command->in.unmap.iova, command->in.unmap.length);
        break;
    default:
        break;
    }
}

static void apply_to_queues(Decoder *decoder, const Command *command,
                            uint32_t made)
{
    uint32_t number = command->in.object.number;

    switch (command->desc.opcode) {
    case QHCA_CMD_CREATE_EQ:
        new_ring(decoder, (Ring){ QUEUE_EQ, number }, &command->in.eq.ring);
        break;
    case QHCA_CMD_CREATE_CQ:
        create_cq(decoder, &command->in.cq, made);
        break;
    case QHCA_CMD_CREATE_SRQ:
        create_srq(decoder, &command->in.srq, made);
        break;
    case QHCA_CMD_RESIZE_CQ:
        resize_ring(decoder, QUEUE_CQ, &command->in.resize);
        break;
    case QHCA_CMD_RESIZE_SRQ:
        resize_ring(decoder, QUEUE_SRQ, &command->in.resize);
        break;
    case QHCA_CMD_DESTROY_CQ:
        oracle_drop_cq(decoder->oracle, number);
        drop_ring(decoder, QUEUE_CQ, number);
        break;
    case QHCA_CMD_DESTROY_SRQ:
        oracle_drop_srq(decoder->oracle, number);
        drop_ring(decoder, QUEUE_SRQ, number);
        break;
    case QHCA_CMD_CREATE_QP:
        create_qp(decoder, &command->in.qp, made);
        break;
    case QHCA_CMD_MODIFY_QP:
        modify_qp(decoder, &command->in.attr);
        break;
    case QHCA_CMD_DESTROY_QP:
        destroy_qp(decoder, number);
        break;
    default:
        break;
    }
}

static void apply_to_port(Decoder *decoder, const Command *command)
{
    switch (command->desc.opcode) {
    case QHCA_CMD_SET_GID:
        set_gid(decoder->oracle, &command->in.gid);
        break;
    case QHCA_CMD_START_ETH:
        start_ethernet(decoder, &command->in.eth);
        break;
    case QHCA_CMD_STOP_ETH:
        memset(&decoder->eth, 0, sizeof(decoder->eth));
        break;
    case QHCA_CMD_SET_SA:
        oracle_forget_sas(decoder->oracle);
        break;
    default:
        break;
    }
}

void decoder_apply(Decoder *decoder, const Command *command, uint32_t made)
{
    apply_to_memory(decoder, command, made);
    apply_to_queues(decoder, command, made);
    apply_to_port(decoder, command);
}

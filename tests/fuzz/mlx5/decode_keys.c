/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys, as CREATE_MKEY makes them and as UMR changes them. */
#include "decoder.h"

#define MAX_LIST_BYTES MLX_MAX_WQE_BYTES
#define MAX_PAGES (MAX_LIST_BYTES / sizeof(uint64_t))
#define OCTOWORD_BYTES 16
#define UMR_BYTES \
    (MLX5_BYTES(wqe_ctrl_seg) + MLX5_BYTES(wqe_umr_ctrl_seg) + MLX5_BYTES(mkc))

/* No bit keeps windows off a key. */
static uint32_t rights_in(const uint8_t *mkc)
{
    return QHCA_ACCESS_MW_BIND |
           MLX5_GET(mkc, mkc, lw) * QHCA_ACCESS_LOCAL_WRITE |
           MLX5_GET(mkc, mkc, rw) * QHCA_ACCESS_REMOTE_WRITE |
           MLX5_GET(mkc, mkc, rr) * QHCA_ACCESS_REMOTE_READ |
           MLX5_GET(mkc, mkc, a) * QHCA_ACCESS_REMOTE_ATOMIC;
}

static unsigned kind_of(const uint8_t *mkc)
{
    switch (MLX5_GET(mkc, mkc, access_mode_4_2) << 2 |
            MLX5_GET(mkc, mkc, access_mode_1_0)) {
    case MLX5_MKC_ACCESS_MODE_PA:
        return QHCA_MR_PHYSICAL;
    case MLX5_MKC_ACCESS_MODE_MTT:
        return MLX5_GET(mkc, mkc, free) ? KEY_KIND_CHANGEABLE : QHCA_MR_PAGES;
    case MLX5_MKC_ACCESS_MODE_KLMS:
        return KEY_KIND_LIST;
    case MLX5_MKC_ACCESS_MODE_KSM:
        return KEY_KIND_DIRECTORY;
    default:
        return QHCA_MR_DEVICE;
    }
}

static PageList filled_pages(Oracle *oracle, const MlxCommand *command,
                             const uint8_t *mkc, uint64_t pages[MAX_PAGES])
{
    const uint8_t *list = MLX5_AT(create_mkey_in, command->in, klm_pas_mtt);
    const uint8_t *end =
        command->in + MIN(command->in_length, sizeof(command->in));
    PageList filled = { .page_shift = MLX5_GET(mkc, mkc, log_page_size),
                        .held = pages };

    if (command->in_length > sizeof(command->in)) {
        oracle_stand_down(oracle, "a key's list is too long");
    }
    filled.offset =
        MLX5_GET64(mkc, mkc, start_addr) % (UINT64_C(1) << filled.page_shift);
    for (; list + sizeof(*pages) <= end; list += sizeof(*pages)) {
        pages[filled.count++] =
            qhca_get_be64(list) | QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE;
    }
    return filled;
}

void mlx_decode_new_key(Oracle *oracle, const MlxCommand *command,
                        uint32_t index)
{
    const uint8_t *mkc =
        MLX5_AT(create_mkey_in, command->in, memory_key_mkey_entry);
    uint32_t key = index << QHCA_KEY_TAG_BITS | MLX5_GET(mkc, mkc, mkey_7_0);
    Region region = { kind_of(mkc), MLX5_GET(mkc, mkc, pd) };
    uint64_t pages[MAX_PAGES];

    /* Only the kernel can ask for physical memory, and only for its own PDs. */
    if (region.kind == QHCA_MR_PHYSICAL) {
        oracle_add_kernel_pd(oracle, region.pd);
    }
    if (region.kind == KEY_KIND_LIST &&
        !oracle_is_kernel_pd(oracle, region.pd)) {
        oracle_add_window(oracle, key, region.pd,
                          1 + MLX5_GET(mkc, mkc, en_rinval));
        return;
    }
    if (region.kind == QHCA_MR_PAGES) {
        region.pages = filled_pages(oracle, command, mkc, pages);
    }
    if (!key_kind_is_changeable(region.kind)) {
        region.access = rights_in(mkc);
        region.iova = MLX5_GET64(mkc, mkc, start_addr);
        region.length = region.kind == QHCA_MR_PHYSICAL ?
                            UINT64_MAX :
                            MLX5_GET64(mkc, mkc, len);
    }
    oracle_add_region(oracle, key, &region);
}

static KeyChange decode_fields(uint64_t mask, const uint8_t *mkc)
{
#define IF_MASKED(NAME, value) (mask & MLX5_MKEY_MASK_##NAME ? (value) : 0)
    KeyChange change = {
        .fields = IF_MASKED(FREE, CHANGE_VALID) | IF_MASKED(KEY, CHANGE_TAG) |
                  IF_MASKED(PD, CHANGE_PD) |
                  IF_MASKED(START_ADDR, CHANGE_IOVA) |
                  IF_MASKED(LEN, CHANGE_LENGTH) |
                  IF_MASKED(PAGE_SIZE, CHANGE_PAGE_SHIFT),
        .valid = !MLX5_GET(mkc, mkc, free),
        .tag = MLX5_GET(mkc, mkc, mkey_7_0),
        .page_shift = MLX5_GET(mkc, mkc, log_page_size),
        .pd = MLX5_GET(mkc, mkc, pd),
        .access_mask = IF_MASKED(LR, QHCA_ACCESS_MW_BIND) |
                       IF_MASKED(LW, QHCA_ACCESS_LOCAL_WRITE) |
                       IF_MASKED(RW, QHCA_ACCESS_REMOTE_WRITE) |
                       IF_MASKED(RR, QHCA_ACCESS_REMOTE_READ) |
                       IF_MASKED(A, QHCA_ACCESS_REMOTE_ATOMIC),
        .access = rights_in(mkc),
        .iova = MLX5_GET64(mkc, mkc, start_addr),
        /* With this bit, only its list bounds the key. */
        .length = MLX5_GET(mkc, mkc, length64) ? UINT64_MAX :
                                                 MLX5_GET64(mkc, mkc, len),
    };
#undef IF_MASKED

    return change;
}

static Link decode_link(const uint8_t *klm)
{
    return (Link){ MLX5_GET(klm, klm, key), MLX5_GET(klm, klm, bcount),
                   MLX5_GET64(klm, klm, va) };
}

/* @list is NULL unless the WQE has room for a first entry. */
static void decode_window(SendWork *send, const KeyChange *change,
                          const uint8_t *list)
{
    Link range;

    if (!change->valid || !list) {
        send->opcode = QHCA_WQE_LOCAL_INV;
        return;
    }
    range = decode_link(list);
    send->opcode = QHCA_WQE_BIND_MW;
    send->bind = (Bind){
        .new_key = (change->key & ~QHCA_KEY_TAG_MASK) | change->tag,
        .region_key = range.key,
        .access = change->access |
                  (change->iova != range.addr ? QHCA_ACCESS_ZERO_BASED : 0),
        .addr = range.addr,
        .length = MIN(range.length, change->length),
    };
}

typedef union Items {
    uint64_t pages[MAX_PAGES];
    Link links[MAX_LIST_BYTES / MLX5_BYTES(klm)];
} Items;

static void decode_items(KeyChange *change, bool indirect, const uint8_t *list,
                         Items *items)
{
    for (size_t i = 0; i < change->count; i++) {
        if (indirect) {
            items->links[i] = decode_link(list + i * MLX5_BYTES(klm));
        } else {
            items->pages[i] = qhca_get_be64(list + i * sizeof(uint64_t));
        }
    }
    change->links = indirect ? items->links : NULL;
    change->pages = indirect ? NULL : items->pages;
}

/* @rest is the WQE after its key context. False if it is too short. */
static bool decode_list(Oracle *oracle, KeyChange *change,
                        const uint8_t *control, const uint8_t *rest,
                        uint32_t room, Items *items)
{
    bool indirect = key_kind_is_indirect(oracle_key_kind(oracle, change->key));
    size_t item_bytes = indirect ? MLX5_BYTES(klm) : sizeof(uint64_t);
    uint8_t flags = MLX5_GET(wqe_umr_ctrl_seg, control, flags);
    uint32_t length =
        MLX5_GET(wqe_umr_ctrl_seg, control, xlt_octowords) * OCTOWORD_BYTES;
    uint64_t offset =
        (uint64_t)MLX5_GET(wqe_umr_ctrl_seg, control, xlt_offset_47_16) << 16 |
        MLX5_GET(wqe_umr_ctrl_seg, control, xlt_offset);

    if (!length) {
        return true;
    }
    if (room < (flags & MLX5_UMR_INLINE ? length : MLX5_BYTES(wqe_data_seg))) {
        return false;
    }
    change->count = length / item_bytes;
    if (flags & MLX5_UMR_TRANSLATION_OFFSET_EN) {
        change->first = offset * OCTOWORD_BYTES / item_bytes;
    }
    if (!(flags & MLX5_UMR_INLINE)) {
        change->source = mlx_decode_sge(rest);
        if (change->source.length < length) {
            return false;
        }
        change->source.length = length;
        rest =
            oracle_key_kind(oracle, change->source.key) == QHCA_MR_PHYSICAL &&
                    length <= MAX_LIST_BYTES ?
                oracle_ram(oracle, change->source.addr, length) :
                NULL;
    }
    if (rest) {
        decode_items(change, indirect, rest, items);
    }
    return true;
}

/* These leave the key's list alone, as other changes that free it do not. */
static bool only_invalidates(const uint8_t *control, const KeyChange *change)
{
    uint64_t mask = MLX5_GET64(wqe_umr_ctrl_seg, control, mkey_mask);

    return !change->valid &&
           !MLX5_GET(wqe_umr_ctrl_seg, control, xlt_octowords) &&
           (mask & MLX5_MKEY_MASK_QPN ||
            (mask == MLX5_MKEY_MASK_FREE &&
             MLX5_GET(wqe_umr_ctrl_seg, control, flags) == MLX5_UMR_INLINE));
}

void mlx_decode_umr(Oracle *oracle, SendWork send, const uint8_t *wqe,
                    uint32_t length)
{
    const uint8_t *control = wqe + MLX5_BYTES(wqe_ctrl_seg);
    KeyChange change;
    Items items;

    if (length < UMR_BYTES) {
        send.forbidden = "it is too short for a UMR";
        oracle_fetch_send(oracle, &send);
        return;
    }
    change = decode_fields(MLX5_GET64(wqe_umr_ctrl_seg, control, mkey_mask),
                           control + MLX5_BYTES(wqe_umr_ctrl_seg));
    change.key = send.invalidate_key = MLX5_GET(wqe_ctrl_seg, wqe, imm);
    if (key_kind_is_window(oracle_key_kind(oracle, change.key))) {
        decode_window(&send, &change,
                      length > UMR_BYTES ? wqe + UMR_BYTES : NULL);
    } else if (only_invalidates(control, &change)) {
        send.opcode = QHCA_WQE_LOCAL_INV;
    } else if (decode_list(oracle, &change, control, wqe + UMR_BYTES,
                           length - UMR_BYTES, &items)) {
        send.change = &change;
    } else {
        send.forbidden = "it has less of a list than it claims";
    }
    oracle_fetch_send(oracle, &send);
}

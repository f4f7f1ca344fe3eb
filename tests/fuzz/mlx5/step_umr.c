/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel changes keys by UMR, and a process tries the same. */
#include "side.h"

#define MAX_PAGES 24 /* more than any key has room for */
#define PAGE_FLAGS (QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE)
#define NULL_KEY 0x700

/* What a step of zeroes does with each form. */
static const struct {
    const char *name;
    uint8_t qp;
    uint8_t key;
} forms[NUM_UMR_FORMS] = {
    { "register", QP_UMR, KEY_CACHED },
    { "revoke", QP_UMR, KEY_MAIN },
    { "set the rights and PD of", QP_UMR, KEY_MAIN },
    { "load pages into", QP_UMR, KEY_ON_DEMAND },
    { "give a list of keys to", QP_KERNEL, KEY_FREE_LIST },
    { "fill a slot of", QP_UMR, KEY_IMPLICIT },
};

typedef struct UmrDraft {
    MlxUmr umr;
    uint64_t pages[MAX_PAGES];
    SgeList keys;
} UmrDraft;

/* As span_resolve(), but the choice of key counts from @usual. */
static Extent resolve_from(Side *side, Span span, uint8_t usual)
{
    span.key += usual;
    return span_resolve(side, SIDE_PICK(side, QP, QP_RC), &span);
}

/* The pages of the chosen key, or of one that has some. */
static const DrvBuf *pages_of(Side *side, uint8_t key)
{
    const DrvBuf *buf = SIDE_PICK(side, MR, key)->mr->buf;

    return buf ? buf : SIDE_PICK(side, MR, KEY_FAST)->mr->buf;
}

static void fill_pages(UmrDraft *draft, const DrvBuf *buf, unsigned flags)
{
    for (uint32_t i = 0; i < draft->umr.count; i++) {
        draft->pages[i] =
            buf->pages[(draft->umr.first_page + i) % buf->count] | flags;
    }
    draft->umr.pages = draft->pages;
    draft->umr.on_demand = true;
}

static void draft_pages(Side *side, const UmrStep *step, UmrDraft *draft)
{
    uint8_t key = forms[step->form % NUM_UMR_FORMS].key + step->key.key;
    const DrvBuf *buf = pages_of(side, key + step->entry.key);

    draft->umr.first_page = step->first % 16 * 2;
    draft->umr.count = (buf->count + step->count) % MAX_PAGES;
    fill_pages(draft, buf, (PAGE_FLAGS ^ step->entry.tag) & PAGE_FLAGS);
    draft->pages[0] = side_address(side, step->address, draft->pages[0]);
}

static void draft_slot(Side *side, const UmrStep *step, UmrDraft *draft)
{
    Extent child = resolve_from(side, step->entry, KEY_FREE_CHILD);

    child.length = step->entry.length ? child.length : 1 << LOG_SLOT_BYTES;
    child.key = step->entry.tag % 8 == 4 ? NULL_KEY : child.key;
    draft->keys.count = 1 + step->count % 8;
    for (unsigned i = 0; i < draft->keys.count; i++) {
        draft->keys.at[i] =
            (struct qhca_sge){ child.addr, child.length, child.key };
    }
    draft->umr.first_page = (step->first + 1) % 16;
    draft->umr.count = draft->keys.count;
    draft->umr.keys = draft->keys.at;
}

static void draft_umr(Side *side, const UmrStep *step, Extent key,
                      UmrDraft *draft)
{
    uint32_t access = choose_access(step->access) ^ QHCA_ACCESS_LOCAL_WRITE;
    DrvPd *pd = SIDE_PICK(side, PD, step->pd)->pd;
    MlxUmr *umr = &draft->umr;

    *umr = mlx_umr_register(pd, key.key, pages_of(side, KEY_MAIN), access);
    umr->iova = key.addr;
    umr->length = key.length;
    switch ((UmrForm)(step->form % NUM_UMR_FORMS)) {
    case UMR_REGISTER:
        draft_pages(side, step, draft);
        break;
    case UMR_REVOKE:
        *umr = mlx_umr_revoke(side->drv, key.key);
        break;
    case UMR_RIGHTS:
        umr->flags = MLX5_UMR_CHECK_FREE;
        umr->mask = MLX_MASK_RIGHTS | MLX5_MKEY_MASK_PD;
        umr->count = 0;
        break;
    case UMR_PAGES:
        umr->flags = MLX5_UMR_CHECK_FREE;
        umr->mask = 0;
        draft_pages(side, step, draft);
        break;
    case UMR_LIST:
        draft->keys = extent_split(resolve_from(side, step->entry, KEY_KERNEL),
                                   step->count);
        *umr = mlx_umr_list(side->drv, key.key, key.addr, draft->keys.at,
                            draft->keys.count, access);
        umr->first_page = step->first % 4;
        umr->pd = pd->number;
        break;
    default:
        umr->flags = MLX5_UMR_CHECK_FREE;
        umr->mask = 0;
        umr->page_shift = LOG_SLOT_BYTES;
        draft_slot(side, step, draft);
        break;
    }
}

static void distort(MlxUmr *umr, const UmrStep *step)
{
    static const uint32_t fields[] = {
        0,
        MLX5_MKEY_MASK_FREE,
        MLX5_MKEY_MASK_PD,
        MLX5_MKEY_MASK_KEY,
        MLX5_MKEY_MASK_LEN,
        MLX5_MKEY_MASK_START_ADDR,
        MLX5_MKEY_MASK_PAGE_SIZE,
        MLX5_MKEY_MASK_EN_RINVAL,
        MLX5_MKEY_MASK_LW,
        MLX5_MKEY_MASK_RW,
        MLX5_MKEY_MASK_QPN,
    };

    umr->mask ^= PICK(fields, step->field);
    umr->flags ^= (step->flags & 1 ? MLX5_UMR_CHECK_NOT_FREE : 0) |
                  (step->flags & 2 ? MLX5_UMR_CHECK_FREE : 0) |
                  (step->flags & 4 ? MLX5_UMR_INLINE : 0);
    umr->spans_list = step->flags & 8;
    umr->free ^= !!(step->flags & 16);
    umr->page_shift += step->page_shift < 64 ? 0 : step->page_shift;
}

void mlx_step_umr(Side *side, const UmrStep *step)
{
    UmrForm form = step->form % NUM_UMR_FORMS;
    const Object *qp = SIDE_PICK(side, QP, forms[form].qp + step->qp);
    Span span = step->key;
    UmrDraft draft;
    MlxWqe wqe;

    if (!can_fill(side, qp, &qp->qp->sq)) {
        return;
    }
    span.length ^= BYTES_WHOLE_REGION; /* becomes the default */
    draft_umr(side, step, resolve_from(side, span, forms[form].key), &draft);
    distort(&draft.umr, step);
    NARRATE("post %u UMRs to QP 0x%x, to %s key 0x%x: mask 0x%" PRIx64
            ", flags 0x%x, PD 0x%x, rights 0x%x, %" PRIu64
            " bytes at 0x%" PRIx64 ", %u items from %u",
            1 + step->copies % 3, qp->number, forms[form].name, draft.umr.key,
            draft.umr.mask, draft.umr.flags, draft.umr.pd, draft.umr.access,
            draft.umr.length, draft.umr.iova, draft.umr.count,
            draft.umr.first_page);
    wqe = mlx_encode_umr(side->drv, &draft.umr);
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, fm_ce_se,
             (step->flags & 32 ? 0 : MLX5_WQE_CTRL_CQ_UPDATE) |
                 (step->flags & 64 ? MLX5_FENCE_MODE_FENCE : 0));
    mlx_post_edited(&qp->qp->sq, qp->number, &wqe, &step->patch,
                    1 + step->copies % 3);
    mlx_ring_sq(side->drv, qp->uar, qp->number);
}

static void load_pages(Side *side, uint8_t key, unsigned flags)
{
    const Object *region = SIDE_PICK(side, MR, key);
    UmrDraft draft;

    draft.umr =
        mlx_umr_update(side->drv, region->number, 0, region->mr->buf->count);
    fill_pages(&draft, region->mr->buf, flags);
    mlx_post_umr(SIDE_PICK(side, QP, QP_UMR)->qp, draft.umr);
}

void mlx_serve_fault(Side *side, const MlxPageFault *fault, uint8_t answer)
{
    unsigned flags = answer % 4 == 1 ? QHCA_PAGE_PRESENT : PAGE_FLAGS;
    const Object *implicit = SIDE_PICK(side, MR, KEY_IMPLICIT);
    struct qhca_sge child = { 0, 1 << LOG_SLOT_BYTES,
                              SIDE_PICK(side, MR, KEY_FREE_CHILD)->number };
    MlxUmr link = mlx_umr_update(side->drv, implicit->number, 1, 1);

    NARRATE("      answer the page fault of QP 0x%x in way %u", fault->qpn,
            answer % 4);
    if (answer % 4 < 2 && fault->key != implicit->number) {
        load_pages(side, KEY_ON_DEMAND, flags);
    } else if (answer % 4 < 2) {
        load_pages(side, KEY_CHILD, flags);
        link.keys = &child;
        mlx_post_umr(SIDE_PICK(side, QP, QP_UMR)->qp, link);
    }
    side->world->rig->settle(side->world);
    mlx_try(side, mlx_resume_cmd(side->drv, fault, answer % 4 == 2));
}

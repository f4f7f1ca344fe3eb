// SPDX-License-Identifier: GPL-2.0-or-later
/* What the reply to a command must look like before the driver acts on it. */
#include <linux/if_ether.h>
#include <linux/log2.h>

#include "card.h"

#define QHCA_MAX_NUMBER 0xffffff
#define QHCA_GSI_NUMBER 1

/* The most that the driver sizes anything for, whatever the card offers. */
#define QHCA_MOST_OBJECTS QHCA_MAX_NUMBER
#define QHCA_MOST_WRS (1U << 15)
#define QHCA_MOST_CQES (1U << 22)
#define QHCA_MOST_LIST_PAGES (1U << 24)
#define QHCA_MOST_FAST_REG_PAGES (1U << 16)
#define QHCA_MOST_GIDS 1024
#define QHCA_MOST_SECYS (1U << 16)

/*
 * A refusal has a reason, and a success has none. A caller that took one for
 * the other would free memory that the card uses.
 */
const char *qhca_check_reply_status(u32 status, u32 reason)
{
	if (status & ~QHCA_CMD_STATUS_MASK)
		return "has an impossible status";
	if (!status != !reason)
		return "has a status and a reason that disagree";
	return NULL;
}

static bool qhca_caps_are_usable(const struct qhca_caps *caps)
{
	/* The RDMA core divides by this one. */
	if ((le64_to_cpu(caps->features) & QHCA_FEATURE_FAST_REG) &&
	    !caps->max_fast_reg_pages)
		return false;

	return is_power_of_2(le32_to_cpu(caps->max_wrs)) &&
	       is_power_of_2(le32_to_cpu(caps->max_cqes)) && caps->max_sges &&
	       caps->max_gids && le32_to_cpu(caps->max_mtu) >= ETH_MIN_MTU;
}

/* A later card may offer more than this driver has room for. */
void qhca_caps_clamp(struct qhca_card *card, struct qhca_caps *caps)
{
#define CLAMP(field, most) \
	(caps->field = cpu_to_le32(min_t(u64, le32_to_cpu(caps->field), most)))

	CLAMP(max_uars,
	      pci_resource_len(card->pdev, QHCA_BAR_UAR) / QHCA_UAR_STRIDE);
	CLAMP(dm_size, pci_resource_len(card->pdev, QHCA_BAR_DM));
	CLAMP(max_pds, QHCA_MOST_OBJECTS);
	CLAMP(max_qps, QHCA_MOST_OBJECTS);
	CLAMP(max_cqs, QHCA_MOST_OBJECTS);
	CLAMP(max_srqs, QHCA_MOST_OBJECTS);
	CLAMP(max_mrs, QHCA_MOST_OBJECTS);
	CLAMP(max_mws, QHCA_MOST_OBJECTS);
	CLAMP(max_ahs, QHCA_MOST_OBJECTS);
	CLAMP(max_mcast_groups, QHCA_MOST_OBJECTS);
	CLAMP(max_mcast_qps, QHCA_MOST_OBJECTS);
	CLAMP(max_wrs, QHCA_MOST_WRS);
	CLAMP(max_cqes, QHCA_MOST_CQES);
	CLAMP(max_sges, QHCA_MAX_SGE);
	CLAMP(max_inline, QHCA_MAX_INLINE);
	CLAMP(max_rd_atomic, QHCA_MAX_RD_ATOMIC);
	CLAMP(max_list_pages, QHCA_MOST_LIST_PAGES);
	CLAMP(max_fast_reg_pages, QHCA_MOST_FAST_REG_PAGES);
	CLAMP(max_gids, QHCA_MOST_GIDS);
	CLAMP(max_secys, QHCA_MOST_SECYS);
	CLAMP(max_mtu, QHCA_ETH_MAX_MTU);
#undef CLAMP
}

/* A process will map the block, so it must not reach past the BAR. */
static bool qhca_dm_fits(struct qhca_card *card,
			 const struct qhca_cmd_alloc_dm *in, u32 offset)
{
	return PAGE_ALIGNED(offset) && (u64)offset + le32_to_cpu(in->length) <=
					       qhca_limit(card, dm_size);
}

static bool qhca_qpn_fits(const struct qhca_cmd_create_qp *in, u32 qpn)
{
	if (le32_to_cpu(in->type) == QHCA_QP_GSI)
		return qpn == QHCA_GSI_NUMBER;
	return qpn > QHCA_GSI_NUMBER && qpn <= QHCA_MAX_NUMBER;
}

/* The RDMA core uses both of these as indexes. */
static bool qhca_qp_attr_fits(struct qhca_card *card,
			      const struct qhca_qp_attr *attr)
{
	return attr->state <= QHCA_QPS_ERR &&
	       le16_to_cpu(attr->av.gid_index) < qhca_limit(card, max_gids);
}

static u32 qhca_number_in(const struct qhca_cmd_object *out)
{
	return le32_to_cpu(out->number);
}

static bool qhca_output_is_possible(struct qhca_card *card,
				    enum qhca_cmd_opcode opcode, const void *in,
				    const void *out)
{
	switch (opcode) {
	case QHCA_CMD_QUERY_CAPS:
		return qhca_caps_are_usable(out);
	case QHCA_CMD_QUERY_QP:
		return qhca_qp_attr_fits(card, out);
	case QHCA_CMD_ALLOC_UAR:
		return qhca_number_in(out) < qhca_limit(card, max_uars);
	case QHCA_CMD_ALLOC_DM:
		return qhca_dm_fits(card, in, qhca_number_in(out));
	case QHCA_CMD_CREATE_QP:
		return qhca_qpn_fits(in, qhca_number_in(out));
	case QHCA_CMD_CREATE_MR:
	case QHCA_CMD_REPLACE_MR:
	case QHCA_CMD_ALLOC_MW:
		return qhca_number_in(out) >> QHCA_KEY_TAG_BITS;
	case QHCA_CMD_ALLOC_PD:
	case QHCA_CMD_ALLOC_XRCD:
	case QHCA_CMD_CREATE_AH:
	case QHCA_CMD_CREATE_CQ:
	case QHCA_CMD_CREATE_SRQ:
	case QHCA_CMD_CREATE_RQ_TABLE:
	case QHCA_CMD_CREATE_FLOW:
		return qhca_number_in(out) &&
		       qhca_number_in(out) <= QHCA_MAX_NUMBER;
	default:
		/* The other outputs are only shown, and index nothing. */
		return true;
	}
}

const char *qhca_check_reply_output(struct qhca_card *card,
				    enum qhca_cmd_opcode opcode, const void *in,
				    const void *out)
{
	return qhca_output_is_possible(card, opcode, in, out) ?
		       NULL :
		       "has an impossible value";
}

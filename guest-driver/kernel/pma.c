// SPDX-License-Identifier: GPL-2.0-or-later
/* The standard counters of the performance management agent. */
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>

#include "verbs.h"

#define QHCA_PMA_DATA_OFFSET 40

u64 qhca_reason_count(struct qhca_card *card, enum qhca_reason reason)
{
	__le64 value;

	if (qhca_read_counter_group(card, QHCA_COUNTERS_REASONS, reason, 1,
				    &value))
		return 0;
	return le64_to_cpu(value);
}

#define TRAFFIC(name) le64_to_cpu(traffic[QHCA_COUNTER_##name])

/* These counters stop at their largest value. Data counts in 4-byte words. */
static void qhca_pma_counters(struct qhca_card *card, const __le64 *traffic,
			      struct ib_pma_portcounters *out)
{
	u64 errors = qhca_reason_count(card, QHCA_REASON_BAD_ICRC) +
		     qhca_reason_count(card, QHCA_REASON_FRAME_MALFORMED);
	u64 discards = qhca_reason_count(card, QHCA_REASON_LINK_DOWN);
	u64 bad_pkeys = qhca_reason_count(card, QHCA_REASON_WRONG_PKEY);

	out->port_select = QHCA_PORT_NUMBER;
	out->link_downed_counter = umin(TRAFFIC(LINK_DOWNED), U8_MAX);
	out->port_rcv_errors = cpu_to_be16(umin(errors, U16_MAX));
	out->port_xmit_discards = cpu_to_be16(umin(discards, U16_MAX));
	out->port_rcv_constraint_errors = umin(bad_pkeys, U8_MAX);
	out->port_xmit_data = cpu_to_be32(umin(TRAFFIC(TX_BYTES) / 4, U32_MAX));
	out->port_rcv_data = cpu_to_be32(umin(TRAFFIC(RX_BYTES) / 4, U32_MAX));
	out->port_xmit_packets =
		cpu_to_be32(umin(TRAFFIC(TX_PACKETS), U32_MAX));
	out->port_rcv_packets = cpu_to_be32(umin(TRAFFIC(RX_PACKETS), U32_MAX));
	out->port_xmit_wait = cpu_to_be32(umin(TRAFFIC(LINK_WAITS), U32_MAX));
}

static void qhca_pma_counters_ext(const __le64 *traffic,
				  struct ib_pma_portcounters_ext *out)
{
	out->port_select = QHCA_PORT_NUMBER;
	out->port_xmit_data = cpu_to_be64(TRAFFIC(TX_BYTES) / 4);
	out->port_rcv_data = cpu_to_be64(TRAFFIC(RX_BYTES) / 4);
	out->port_xmit_packets = cpu_to_be64(TRAFFIC(TX_PACKETS));
	out->port_rcv_packets = cpu_to_be64(TRAFFIC(RX_PACKETS));
	out->port_unicast_xmit_packets =
		cpu_to_be64(TRAFFIC(TX_PACKETS) - TRAFFIC(TX_MULTICAST));
	out->port_unicast_rcv_packets =
		cpu_to_be64(TRAFFIC(RX_PACKETS) - TRAFFIC(RX_MULTICAST));
	out->port_multicast_xmit_packets = cpu_to_be64(TRAFFIC(TX_MULTICAST));
	out->port_multicast_rcv_packets = cpu_to_be64(TRAFFIC(RX_MULTICAST));
}

static int qhca_pma_get(struct qhca_card *card, __be16 attribute, void *data)
{
	__le64 traffic[QHCA_NUM_COUNTERS];
	int err;

	if (attribute == IB_PMA_CLASS_PORT_INFO) {
		struct ib_class_port_info *info = data;

		info->base_version = IB_MGMT_BASE_VERSION;
		info->class_version = 1;
		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH |
					IB_PMA_CLASS_CAP_XMIT_WAIT;
		return 0;
	}
	if (attribute != IB_PMA_PORT_COUNTERS &&
	    attribute != IB_PMA_PORT_COUNTERS_EXT)
		return -EOPNOTSUPP;

	err = qhca_read_counter_group(card, QHCA_COUNTERS_TRAFFIC, 0,
				      ARRAY_SIZE(traffic), traffic);
	if (err)
		return err;

	if (attribute == IB_PMA_PORT_COUNTERS)
		qhca_pma_counters(card, traffic, data);
	else
		qhca_pma_counters_ext(traffic, data);
	return 0;
}

/* Success without a reply leaves the datagram to the registered agents. */
int qhca_process_mad(struct ib_device *device, int flags, u32 port,
		     const struct ib_wc *wc, const struct ib_grh *grh,
		     const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index)
{
	if (in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT ||
	    in->mad_hdr.method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS;

	memset(out->data, 0, sizeof(out->data));
	if (qhca_pma_get(to_qhca_card(device), in->mad_hdr.attr_id,
			 out->data + QHCA_PMA_DATA_OFFSET))
		return IB_MAD_RESULT_SUCCESS;

	out->mad_hdr = in->mad_hdr;
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = 0;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * All that differs between the releases of rdma-core, from 45 to 65. The other
 * files are written for the newest. IBVERBS_PABI_VERSION, the number of the
 * private interface, is the release that last changed a function's arguments.
 */
#ifndef QHCA_PROVIDER_COMPAT_H
#define QHCA_PROVIDER_COMPAT_H

#include <config.h>

#define QHCA_OLDEST_RDMA_CORE 45

#if RDMA_CORE_MAJOR < QHCA_OLDEST_RDMA_CORE
#error "the provider needs rdma-core 45 or later"
#endif

#include <infiniband/driver.h>

/*
 * Newer releases call this IBV_QUERY_QP_DATA_IN_ORDER_WHOLE_MSG. To older ones
 * it is "true", with the same meaning.
 */
#define QHCA_WHOLE_MESSAGE_IN_ORDER 1

/*
 * Newer releases call this IBV_PARENT_DOMAIN_INIT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC.
 * It only permits, so a device that needs no such memory takes it and goes on.
 */
#define QHCA_PARENT_ALLOWS_UNPROTECTED (1 << 2)

#if IBVERBS_PABI_VERSION < 57
#define ibv_cmd_get_context(context, cmd, cmd_size, fds, ...) \
	ibv_cmd_get_context(context, cmd, cmd_size, __VA_ARGS__)
#endif

#if IBVERBS_PABI_VERSION < 59
#define ibv_cmd_create_cq_ex(context, attr, provider_attr, ...) \
	ibv_cmd_create_cq_ex(context, attr, __VA_ARGS__)
#endif

#if IBVERBS_PABI_VERSION < 64
#define ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp, \
			      resp_size, driver_attrs)                \
	ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp, resp_size)
#endif

/* Rows for qhca_unsupported_ops, of the verbs that only newer releases have. */
#if RDMA_CORE_MAJOR >= 63
static inline int qhca_no_port_speed(struct ibv_context *context, uint32_t port,
				     uint64_t *speed)
{
	return errno = EOPNOTSUPP;
}
#define QHCA_NO_PORT_SPEED .query_port_speed = qhca_no_port_speed,
#else
#define QHCA_NO_PORT_SPEED
#endif

#if IBVERBS_PABI_VERSION >= 65
static inline int qhca_no_counter_caps(struct ibv_context *context,
				       struct ibv_comp_cntr_caps *caps,
				       size_t size)
{
	return errno = EOPNOTSUPP;
}
#define QHCA_NO_COUNTER_CAPS .query_comp_cntr_caps = qhca_no_counter_caps,
#else
#define QHCA_NO_COUNTER_CAPS
#endif

#define QHCA_NEWER_UNSUPPORTED_OPS QHCA_NO_PORT_SPEED QHCA_NO_COUNTER_CAPS

#endif

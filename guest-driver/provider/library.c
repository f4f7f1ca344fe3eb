// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Whether the libibverbs that has loaded the provider fits it.
 *
 * The two share structures, and rdma-core has grown some of them without
 * renumbering its private interface: the QP in release 45, and the context and
 * the table of verbs between 61 and 63. So the library is given scratch objects
 * to work on, which shows where it thinks their members are. That also judges
 * a library that was renamed or patched.
 */
#include <dlfcn.h>

#include "qhca.h"

/* Zeroes after an object, for a library that takes it to be longer. */
#define QHCA_PADDED(type)              \
	struct {                       \
		type object;           \
		uint8_t padding[1024]; \
	}

void qhca_set_ops(struct verbs_context *context,
		  const struct verbs_context_ops *ops)
{
	QHCA_PADDED(struct verbs_context_ops) table = { .object = *ops };

	verbs_set_ops(context, &table.object);
}

/*
 * struct verbs_qp has grown before comp_mask. The library finds the flag only
 * if it expects comp_mask where we do.
 */
static bool qhca_qp_layout_fits(void)
{
	QHCA_PADDED(struct verbs_qp) qp = { .object.comp_mask = VERBS_QP_EX };

	return ibv_qp_to_qp_ex(&qp.object.qp);
}

static void qhca_mark_pd(struct ibv_pd *pd)
{
	pd->handle = 1;
}

/*
 * The table of verbs is sorted by name, and unimport_pd is the last. So any
 * verb that only one side knows moves it.
 */
static bool qhca_ops_layout_fits(struct verbs_context *context)
{
	const struct verbs_context_ops ops = { .unimport_pd = qhca_mark_pd };
	struct ibv_pd pd = { .context = &context->context };

	qhca_set_ops(context, &ops);
	ibv_unimport_pd(&pd);
	return pd.handle;
}

/* Says what is wrong with the library, or returns NULL. */
static const char *qhca_library_fault(void)
{
	QHCA_PADDED(struct verbs_device) device = { .object.refcount = 1 };
	QHCA_PADDED(struct verbs_context) * context;
	const char *fault = NULL;

	if (!qhca_qp_layout_fits())
		return "has another layout of QPs";

	context = verbs_init_and_alloc_context(&device.object.device, -1,
					       context, object,
					       RDMA_DRIVER_UNKNOWN);
	if (!context)
		return "has no memory for a context";

	if (atomic_load(&device.object.refcount) != 2) {
		/*
		 * Do not uninitialise the context: this library would free the
		 * device with it.
		 */
		fault = "has another layout of devices";
	} else {
		if (context->object.context.device != &device.object.device)
			fault = "has another layout of contexts";
		else if (!qhca_ops_layout_fits(&context->object))
			fault = "has another table of verbs";
		verbs_uninit_context(&context->object);
	}
	free(context);
	return fault;
}

static bool qhca_library_is_good;

static void qhca_judge_library(void)
{
	const char *fault = qhca_library_fault();
	Dl_info library = { .dli_fname = "libibverbs" };
	char *file;

	qhca_library_is_good = !fault;
	if (!fault)
		return;

	/* Follow the link, since the file's real name shows its release. */
	dladdr(verbs_set_ops, &library);
	file = realpath(library.dli_fname, NULL);
	fprintf(stderr,
		"qhca: the provider offers no device: it was built for rdma-core %s, and %s %s. Build it against that library's source, which must be release %d or later.\n",
		RDMA_CORE_RELEASE, file ? file : library.dli_fname, fault,
		QHCA_OLDEST_RDMA_CORE);
	free(file);
}

/* If the library does not fit, the first call prints why. */
bool qhca_library_fits(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, qhca_judge_library);
	return qhca_library_is_good;
}

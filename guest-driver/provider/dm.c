// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Device memory: blocks of the card's own memory, mapped from its BAR. */
#include "qhca.h"

struct qhca_dm {
	struct verbs_dm verbs;
	struct qhca_mapping mapping;
	uint64_t length;
};

static struct qhca_dm *to_qhca_dm(struct ibv_dm *dm)
{
	return container_of(dm, struct qhca_dm, verbs.dm);
}

static int qhca_dm_check(const struct qhca_dm *dm, uint64_t offset,
			 size_t length)
{
	if (offset > dm->length || length > dm->length - offset)
		return EFAULT;
	return (offset | length) % sizeof(uint32_t) ? EINVAL : 0;
}

static int qhca_memcpy_to_dm(struct ibv_dm *ibv, uint64_t offset,
			     const void *host, size_t length)
{
	struct qhca_dm *dm = to_qhca_dm(ibv);
	int error = qhca_dm_check(dm, offset, length);
	__le32 word;

	for (size_t done = 0; done < length && !error; done += sizeof(word)) {
		memcpy(&word, (const uint8_t *)host + done, sizeof(word));
		mmio_write32_le(dm->mapping.addr + offset + done, word);
	}
	mmio_flush_writes();
	return qhca_result(error);
}

static int qhca_memcpy_from_dm(void *host, struct ibv_dm *ibv, uint64_t offset,
			       size_t length)
{
	struct qhca_dm *dm = to_qhca_dm(ibv);
	int error = qhca_dm_check(dm, offset, length);
	__le32 word;

	for (size_t done = 0; done < length && !error; done += sizeof(word)) {
		word = mmio_read32_le(dm->mapping.addr + offset + done);
		memcpy((uint8_t *)host + done, &word, sizeof(word));
	}
	return qhca_result(error);
}

static int qhca_dm_map(struct qhca_dm *dm, uint64_t mmap_offset)
{
	int error = qhca_mapping_open(&dm->mapping,
				      dm->verbs.dm.context->cmd_fd, mmap_offset,
				      dm->length);

	if (error)
		return error;

	dm->verbs.dm.memcpy_to_dm = qhca_memcpy_to_dm;
	dm->verbs.dm.memcpy_from_dm = qhca_memcpy_from_dm;
	return 0;
}

static struct ibv_dm *qhca_alloc_dm(struct ibv_context *context,
				    struct ibv_alloc_dm_attr *attr)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC,
			       1);
	uint64_t mmap_offset = 0;
	struct qhca_dm *dm;
	int error;

	if (attr->comp_mask)
		return qhca_fail(NULL, EINVAL);

	dm = calloc(1, sizeof(*dm));
	if (!dm)
		return NULL;

	fill_attr_out_ptr(cmd, QHCA_ATTR_ALLOC_DM_MMAP_OFFSET, &mmap_offset);
	error = ibv_cmd_alloc_dm(context, attr, &dm->verbs, cmd);
	if (error)
		return qhca_fail(dm, error);

	dm->length = attr->length;
	error = qhca_dm_map(dm, mmap_offset);
	if (error) {
		ibv_cmd_free_dm(&dm->verbs);
		return qhca_fail(dm, error);
	}
	return &dm->verbs.dm;
}

static struct ibv_dm *qhca_import_dm(struct ibv_context *context,
				     uint32_t handle)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DM, QHCA_METHOD_QUERY_DM, 3);
	struct qhca_dm *dm = calloc(1, sizeof(*dm));
	uint64_t mmap_offset = 0;
	int error;

	if (!dm)
		return NULL;

	dm->verbs.handle = handle;
	dm->verbs.dm.handle = handle;
	dm->verbs.dm.comp_mask = IBV_DM_MASK_HANDLE;
	dm->verbs.dm.context = context;

	fill_attr_in_obj(cmd, QHCA_ATTR_QUERY_DM_HANDLE, handle);
	fill_attr_out_ptr(cmd, QHCA_ATTR_QUERY_DM_MMAP_OFFSET, &mmap_offset);
	fill_attr_out_ptr(cmd, QHCA_ATTR_QUERY_DM_LENGTH, &dm->length);
	error = execute_ioctl(context, cmd);
	if (!error)
		error = qhca_dm_map(dm, mmap_offset);
	return error ? qhca_fail(dm, error) : &dm->verbs.dm;
}

static void qhca_unimport_dm(struct ibv_dm *ibv)
{
	struct qhca_dm *dm = to_qhca_dm(ibv);

	qhca_mapping_close(&dm->mapping);
	free(dm);
}

static int qhca_free_dm(struct ibv_dm *dm)
{
	int error = ibv_cmd_free_dm(&to_qhca_dm(dm)->verbs);

	if (!error)
		qhca_unimport_dm(dm);
	return qhca_result(error);
}

static struct ibv_mr *qhca_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm,
				     uint64_t offset, size_t length,
				     unsigned int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int error;

	if (!mr)
		return NULL;

	error = ibv_cmd_reg_dm_mr(pd, &to_qhca_dm(dm)->verbs, offset, length,
				  access, mr, NULL);
	return error ? qhca_fail(mr, error) : &mr->ibv_mr;
}

const struct verbs_context_ops qhca_dm_ops = {
	.alloc_dm = qhca_alloc_dm,
	.free_dm = qhca_free_dm,
	.import_dm = qhca_import_dm,
	.reg_dm_mr = qhca_reg_dm_mr,
	.unimport_dm = qhca_unimport_dm,
};

// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Handles: the numbers by which a CQE names its QP's struct qhca_progress. */
#include "qhca.h"

void qhca_handles_cleanup(struct qhca_handles *handles)
{
	for (size_t i = 0; i < QHCA_HANDLE_BLOCKS; i++)
		free(handles->blocks[i]);
}

static uint32_t qhca_handle_append(struct qhca_handles *handles)
{
	uint32_t handle = handles->highest + 1;
	size_t block = handle / QHCA_HANDLES_PER_BLOCK;

	if (block == QHCA_HANDLE_BLOCKS)
		return 0;
	if (!handles->blocks[block])
		handles->blocks[block] = calloc(QHCA_HANDLES_PER_BLOCK,
						sizeof(struct qhca_progress));
	if (!handles->blocks[block])
		return 0;

	handles->highest = handle;
	return handle;
}

/* Returns 0 when out of memory. */
uint32_t qhca_handle_alloc(struct qhca_handles *handles)
{
	uint32_t handle;

	qhca_hold_forks();
	handle = handles->first_unused;
	if (handle)
		handles->first_unused =
			qhca_handle_progress(handles, handle)->next_unused;
	else
		handle = qhca_handle_append(handles);
	qhca_release_forks();
	return handle;
}

void qhca_handle_free(struct qhca_handles *handles, uint32_t handle)
{
	qhca_hold_forks();
	*qhca_handle_progress(handles, handle) = (struct qhca_progress){
		.next_unused = handles->first_unused,
	};
	handles->first_unused = handle;
	qhca_release_forks();
}

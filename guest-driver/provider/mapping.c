// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Mappings of the card: doorbell pages and device memory.
 *
 * A forked child maps them again, for two reasons. Some releases of the driver
 * do not let it inherit them, and its other memory could then take their
 * addresses. And an inherited mapping of a device that has been removed raises
 * SIGBUS.
 */
#include <sys/mman.h>

#include "qhca.h"

static LIST_HEAD(qhca_mappings);

static void *qhca_map_at(const struct qhca_mapping *mapping, void *addr,
			 int flags)
{
	return mmap(addr, mapping->length, PROT_READ | PROT_WRITE, flags,
		    mapping->fd, mapping->offset);
}

int qhca_mapping_open(struct qhca_mapping *mapping, int fd, uint64_t offset,
		      size_t length)
{
	int error = 0;

	*mapping = (struct qhca_mapping){ .length = length,
					  .fd = fd,
					  .offset = (off_t)offset };
	qhca_hold_forks();
	mapping->addr = qhca_map_at(mapping, NULL, MAP_SHARED);
	if (mapping->addr == MAP_FAILED)
		error = errno;
	else
		list_add(&qhca_mappings, &mapping->entry);
	qhca_release_forks();
	return error;
}

void qhca_mapping_close(struct qhca_mapping *mapping)
{
	qhca_hold_forks();
	list_del(&mapping->entry);
	munmap(mapping->addr, mapping->length);
	qhca_release_forks();
}

/*
 * Tries to map the same pages again. Only EIO means that the device is gone: a
 * lack of address space must not cost the child a live mapping.
 */
static bool qhca_device_has_left(const struct qhca_mapping *mapping)
{
	void *trial = qhca_map_at(mapping, NULL, MAP_SHARED);

	if (trial == MAP_FAILED)
		return errno == EIO;
	munmap(trial, mapping->length);
	return false;
}

/*
 * Runs in a forked child. If the device is gone, plain memory takes the place
 * of its mappings, as it does in the parent.
 */
void qhca_mappings_restore(void)
{
	struct qhca_mapping *mapping;

	list_for_each(&qhca_mappings, mapping, entry)
		qhca_map_at(mapping, mapping->addr,
			    qhca_device_has_left(mapping) ?
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED :
				    MAP_SHARED | MAP_FIXED_NOREPLACE);
}

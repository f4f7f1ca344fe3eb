// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hw_counters in sysfs, and "rdma statistic".
 *
 * The RDMA core lists all the counters that it knows in one netlink message,
 * which is too small for the card's reasons. So it is given the other counters,
 * and as many slots as fit, which name the reasons that have occurred. The
 * driver itself adds a sysfs file for each reason.
 */
#include <net/netlink.h>
#include <rdma/ib_sysfs.h>

#include "verbs.h"

/* One message, less the attributes that name the device and its port. */
#define QHCA_NETLINK_BUDGET (NLMSG_DEFAULT_SIZE - 256)
#define QHCA_FREE_SLOT_NAME "unused"

struct qhca_reason_attribute {
	struct ib_port_attribute port;
	u16 reason;
};

static ssize_t qhca_reason_show(struct ib_device *device, u32 port,
				struct ib_port_attribute *attr, char *buf)
{
	struct qhca_reason_attribute *own =
		container_of(attr, struct qhca_reason_attribute, port);
	__le64 value;
	int err;

	err = qhca_read_counter_group(to_qhca_card(device),
				      QHCA_COUNTERS_REASONS, own->reason, 1,
				      &value);
	return err ?: sysfs_emit(buf, "%llu\n", le64_to_cpu(value));
}

#define QHCA_REASON_ATTRIBUTE(number, id, label, text)         \
	{ .port = { .attr = { .name = (label), .mode = 0444 }, \
		    .show = qhca_reason_show },                \
	  .reason = (number) },

static struct qhca_reason_attribute qhca_reason_attributes[] = { QHCA_REASONS(
	QHCA_REASON_ATTRIBUTE) };

/* The counters before the reasons in qhca_counter_descs. */
#define QHCA_NUM_FIXED_STATS \
	(qhca_num_counter_descs - ARRAY_SIZE(qhca_reason_attributes))

/*
 * An is_visible() callback that hides its attribute. It exists because no other
 * call tells the driver the kobject of the port's sysfs folder.
 */
static umode_t qhca_note_port_kobj(struct kobject *kobj, struct attribute *attr,
				   int index)
{
	u32 port;

	to_qhca_ibdev(ib_port_sysfs_get_ibdev_kobj(kobj, &port))->port_kobj =
		kobj;
	return 0;
}

static struct attribute qhca_hidden_attribute = { .name = QHCA_NAME };
static struct attribute *qhca_hidden_attributes[] = { &qhca_hidden_attribute,
						      NULL };

static const struct attribute_group qhca_hidden_group = {
	.attrs = qhca_hidden_attributes,
	.is_visible = qhca_note_port_kobj,
};

const struct attribute_group *qhca_port_groups[] = { &qhca_hidden_group, NULL };

static size_t qhca_netlink_bytes(const char *name)
{
	return nla_total_size(nla_total_size(strlen(name) + 1) +
			      nla_total_size_64bit(sizeof(u64)));
}

static unsigned int qhca_count_slots(void)
{
	size_t fixed = 0, slot = qhca_netlink_bytes(QHCA_FREE_SLOT_NAME);
	unsigned int i;

	for (i = 0; i < qhca_num_counter_descs; i++) {
		size_t bytes = qhca_netlink_bytes(qhca_counter_descs[i].name);

		if (i < QHCA_NUM_FIXED_STATS)
			fixed += bytes;
		else
			slot = max(slot, bytes);
	}
	return fixed < QHCA_NETLINK_BUDGET ?
		       (QHCA_NETLINK_BUDGET - fixed) / slot :
		       0;
}

/* Before registration. The caller frees stat_descs. */
int qhca_stats_init(struct qhca_ibdev *dev)
{
	unsigned int i;

	dev->num_stat_descs = QHCA_NUM_FIXED_STATS + qhca_count_slots();
	dev->stat_descs = kcalloc(dev->num_stat_descs, sizeof(*dev->stat_descs),
				  GFP_KERNEL);
	if (!dev->stat_descs)
		return -ENOMEM;

	for (i = 0; i < QHCA_NUM_FIXED_STATS; i++)
		dev->stat_descs[i].name = qhca_counter_descs[i].name;
	/*
	 * Mark the slots as optional during registration, so that the RDMA core
	 * makes no sysfs files for them.
	 */
	for (; i < dev->num_stat_descs; i++) {
		dev->stat_descs[i].name = QHCA_FREE_SLOT_NAME;
		dev->stat_descs[i].flags = IB_STAT_FLAG_OPTIONAL;
	}
	return 0;
}

/* After registration. The files go when the core removes their folder. */
int qhca_stats_publish(struct qhca_ibdev *dev)
{
	unsigned int i;
	int err = 0;

	/* Clear IB_STAT_FLAG_OPTIONAL, so that no user can turn a slot off. */
	for (i = QHCA_NUM_FIXED_STATS; i < dev->num_stat_descs; i++)
		dev->stat_descs[i].flags = 0;
	WRITE_ONCE(dev->stats_published, true);

	for (i = 0; i < ARRAY_SIZE(qhca_reason_attributes) && !err; i++)
		err = sysfs_add_file_to_group(
			dev->port_kobj, &qhca_reason_attributes[i].port.attr,
			"hw_counters");
	return err;
}

struct rdma_hw_stats *qhca_alloc_hw_port_stats(struct ib_device *device,
					       u32 port)
{
	struct qhca_ibdev *dev = to_qhca_ibdev(device);

	return rdma_alloc_hw_stats_struct(dev->stat_descs, dev->num_stat_descs,
					  0);
}

/* Under the lock of @stats, as the core is when it reads the names. */
static void qhca_fill_slots(struct qhca_ibdev *dev, struct rdma_hw_stats *stats,
			    const u64 *values)
{
	unsigned int slot, next = QHCA_NUM_FIXED_STATS;

	for (slot = next; slot < dev->num_stat_descs; slot++, next++) {
		bool used;

		while (next < qhca_num_counter_descs && !values[next])
			next++;

		used = next < qhca_num_counter_descs;
		dev->stat_descs[slot].name =
			used ? qhca_counter_descs[next].name :
			       QHCA_FREE_SLOT_NAME;
		stats->value[slot] = used ? values[next] : 0;
		assign_bit(slot, stats->is_disabled, !used);
	}
}

static int qhca_update_stats(struct qhca_ibdev *dev,
			     struct rdma_hw_stats *stats)
{
	u64 *values;
	int err;

	values = kcalloc(qhca_num_counter_descs, sizeof(*values), GFP_KERNEL);
	if (!values)
		return -ENOMEM;

	err = qhca_read_counters(dev->card, values);
	if (!err) {
		memcpy(stats->value, values,
		       QHCA_NUM_FIXED_STATS * sizeof(*values));
		qhca_fill_slots(dev, stats, values);
	}
	kfree(values);
	return err;
}

int qhca_get_hw_stats(struct ib_device *device, struct rdma_hw_stats *stats,
		      u32 port, int index)
{
	struct qhca_ibdev *dev = to_qhca_ibdev(device);
	int err = qhca_update_stats(dev, stats);

	/* The core would leak @stats if its read during registration failed. */
	if (err && READ_ONCE(dev->stats_published))
		return err;
	return stats->num_counters;
}

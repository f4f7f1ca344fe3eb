// SPDX-License-Identifier: GPL-2.0-or-later
/* The counters of the card and of the driver, by name. */
#include <linux/slab.h>

#include "card.h"

#define QHCA_COUNTERS_DRIVER U16_MAX /* no group of the card's */

#define QHCA_DESC(name, group, number) { name, group, number },
#define QHCA_TRAFFIC_DESC(number, id, name) \
	QHCA_DESC(name, QHCA_COUNTERS_TRAFFIC, number)
#define QHCA_OBJECT_DESC(number, id, name) \
	QHCA_DESC("active_" name "s", QHCA_COUNTERS_OBJECTS, number)
#define QHCA_DRIVER_DESC(id, name) \
	QHCA_DESC(name, QHCA_COUNTERS_DRIVER, QHCA_##id)
#define QHCA_REASON_DESC(number, id, name, text) \
	QHCA_DESC(name, QHCA_COUNTERS_REASONS, number)
/* The counters of refusals must come last: stats.c relies on that. */
#define QHCA_ALL_DESCS                         \
	QHCA_COUNTERS(QHCA_TRAFFIC_DESC)       \
	QHCA_OBJECT_KINDS(QHCA_OBJECT_DESC)    \
	QHCA_DRIVER_COUNTERS(QHCA_DRIVER_DESC) \
	QHCA_REASONS(QHCA_REASON_DESC)

const struct qhca_counter_desc qhca_counter_descs[] = { QHCA_ALL_DESCS };

const unsigned int qhca_num_counter_descs = ARRAY_SIZE(qhca_counter_descs);

#define QHCA_REASON_TEXT(number, id, name, text) [number] = (text),

static const char *const qhca_reason_texts[] = { QHCA_REASONS(
	QHCA_REASON_TEXT) };

static const u16 qhca_group_sizes[] = {
	[QHCA_COUNTERS_TRAFFIC] = QHCA_NUM_COUNTERS,
	[QHCA_COUNTERS_REASONS] = ARRAY_SIZE(qhca_reason_texts),
	[QHCA_COUNTERS_OBJECTS] = QHCA_NUM_OBJECT_KINDS,
};

const char *qhca_reason_text(u32 reason)
{
	if (reason < ARRAY_SIZE(qhca_reason_texts) && qhca_reason_texts[reason])
		return qhca_reason_texts[reason];
	return "a reason that is newer than this driver; see \"qhca why\"";
}

int qhca_read_counter_group(struct qhca_card *card, u16 group, u16 first,
			    u16 count, __le64 *values)
{
	struct qhca_cmd_query_counters cmd = {
		.group = cpu_to_le16(group),
		.first = cpu_to_le16(first),
		.count = cpu_to_le16(count),
	};

	return qhca_cmd(card, QHCA_CMD_QUERY_COUNTERS, &cmd, sizeof(cmd),
			values, count * sizeof(*values));
}

static void qhca_read_driver_counters(struct qhca_card *card, u64 *values)
{
	unsigned int i;

	for (i = 0; i < qhca_num_counter_descs; i++) {
		const struct qhca_counter_desc *desc = &qhca_counter_descs[i];

		if (desc->group == QHCA_COUNTERS_DRIVER)
			values[i] =
				atomic64_read(&card->counters[desc->number]);
	}
}

/* Fills @values in the order of qhca_counter_descs. */
int qhca_read_counters(struct qhca_card *card, u64 *values)
{
	unsigned int group, i;
	__le64 *raw;
	int err = 0;

	qhca_read_driver_counters(card, values);
	raw = kmalloc(QHCA_CMD_MAX_LENGTH, GFP_KERNEL);
	if (!raw)
		return -ENOMEM;

	for (group = 0; group < ARRAY_SIZE(qhca_group_sizes); group++) {
		err = qhca_read_counter_group(card, group, 0,
					      qhca_group_sizes[group], raw);
		if (err)
			break;

		for (i = 0; i < qhca_num_counter_descs; i++) {
			const struct qhca_counter_desc *desc =
				&qhca_counter_descs[i];

			if (desc->group == group)
				values[i] = le64_to_cpu(raw[desc->number]);
		}
	}
	kfree(raw);
	return err;
}

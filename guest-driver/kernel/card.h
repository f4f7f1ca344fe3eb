/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI function: what the Ethernet and the RDMA device share. */
#ifndef QHCA_CARD_H
#define QHCA_CARD_H

#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "qhca/cmd.h"
#include "qhca/counters.h"
#include "qhca/event.h"
#include "qhca/reasons.h"
#include "qhca/regs.h"
#include "ring.h"

#define QHCA_NAME "qhca"

struct qhca_ibdev;
struct qhca_mailbox;

/* What the driver itself counts: X(NAME, name of the counter) */
#define QHCA_DRIVER_COUNTERS(X)                         \
	X(BAD_COMPLETIONS, "bad_completions")           \
	X(BAD_EVENTS, "bad_events")                     \
	X(BAD_REPLIES, "bad_replies")                   \
	X(BAD_DESCRIPTORS, "bad_descriptors")           \
	X(BAD_USER_COMPLETIONS, "bad_user_completions") \
	X(MISSED_EVENTS, "missed_events")

enum qhca_driver_counter {
#define QHCA_DRIVER_COUNTER_ENUM(id, name) QHCA_##id,
	QHCA_DRIVER_COUNTERS(QHCA_DRIVER_COUNTER_ENUM)
#undef QHCA_DRIVER_COUNTER_ENUM
	QHCA_NUM_DRIVER_COUNTERS
};

/* A condition that the watchdog has seen at one place, check after check. */
struct qhca_stall {
	u32 index;
	u32 checks;
};

/* Returns how many checks in a row have found a queue @stuck at @index. */
static inline u32 qhca_stall_note(struct qhca_stall *stall, bool stuck,
				  u32 index)
{
	if (!stuck || stall->index != index)
		stall->checks = 0;
	stall->index = index;
	stall->checks += stuck;
	return stall->checks;
}

/*
 * The watchdog reads a register before each check, which lets the card finish
 * its writes. So an entry that is half written twice will stay so.
 */
#define QHCA_STALL_CHECKS 2

struct qhca_cmdq {
	/*
	 * Lets one command run at a time. Memory reclaim takes this mutex, so
	 * allocate nothing while holding it.
	 */
	struct mutex mutex;
	wait_queue_head_t wait;
	bool has_event; /* the card can tell when a command has finished */
	struct qhca_mailbox *mailbox;
	dma_addr_t mailbox_dma;
	u32 producer;
	u32 reason; /* why the card refused the last command */
};

struct qhca_eq {
	spinlock_t lock; /* held while an event's handler runs */
	struct qhca_card *card;
	struct qhca_ring ring;
	u32 index;
	u32 consumer;
	struct qhca_stall unstamped;
	/*
	 * The CQs whose events come here; the asynchronous queue has them all.
	 * This queue's lock keeps no other CQ alive.
	 */
	struct xarray cqs;
	char irq_name[40];
};

struct qhca_health {
	/*
	 * Serialises probe, removal, resets and recovery. Also guards
	 * may_recover and failed_restarts.
	 */
	struct mutex mutex;
	bool may_recover;
	unsigned int failed_restarts;

	spinlock_t halt_lock; /* guards setting halted */
	bool halted;

	struct delayed_work watchdog;
	struct delayed_work recovery;
	struct work_struct flush;
};

/* What each new RDMA device of a card takes over from the one before it. */
struct qhca_identity {
	char name[IB_DEVICE_NAME_MAX];
	char node_desc[IB_DEVICE_NODE_DESC_MAX];
	__be64 node_guid;
};

struct qhca_card {
	struct pci_dev *pdev;
	void __iomem *regs;
	u32 version;
	u64 features; /* the QHCA_FEATURE_* that are enabled */
	struct qhca_caps caps;

	struct workqueue_struct *wq;
	struct qhca_health health;
	atomic64_t counters[QHCA_NUM_DRIVER_COUNTERS];
	struct qhca_cmdq cmdq;
	struct qhca_eq eqs[QHCA_NUM_EQS];
	unsigned int num_eqs;

	/*
	 * The queues, by number: see qhca_mute_queue(). Outside event handlers,
	 * hold queues_mutex to keep an entry alive.
	 */
	struct mutex queues_mutex;
	struct xarray qps;
	struct xarray srqs;
	struct xarray rwqs;
	struct xarray uars;
	atomic_t orphaned_uars; /* UARs that have outlived their context */

	struct net_device *netdev;
	/* Replaced at each reset; written under the health mutex and RTNL. */
	struct qhca_ibdev *ib;
	struct qhca_identity identity;
	struct work_struct gid_review;
};

#define qhca_limit(card, name) le32_to_cpu((card)->caps.name)
#define qhca_has(card, name) (!!((card)->features & QHCA_FEATURE_##name))

static inline struct xarray *qhca_all_cqs(struct qhca_card *card)
{
	return &card->eqs[QHCA_ASYNC_EQ].cqs;
}

static inline u32 qhca_read(struct qhca_card *card, unsigned int reg)
{
	return readl(card->regs + reg);
}

static inline void qhca_write(struct qhca_card *card, unsigned int reg,
			      u32 value)
{
	writel(value, card->regs + reg);
}

static inline void qhca_format_version(struct qhca_card *card, char *buffer,
				       size_t size)
{
	snprintf(buffer, size, "%u.%u.0", upper_16_bits(card->version),
		 lower_16_bits(card->version));
}

/* A halted card has forgotten every object, and does no DMA. */
static inline bool qhca_halted(struct qhca_card *card)
{
	/* Pairs with the release in qhca_halt(). */
	return smp_load_acquire(&card->health.halted);
}

/* main.c */
int qhca_start(struct qhca_card *card);

/* health.c */
void qhca_health_init(struct qhca_card *card);
void qhca_health_cancel(struct qhca_card *card);
void qhca_revive(struct qhca_card *card);
bool qhca_halt(struct qhca_card *card);
void qhca_fail(struct qhca_card *card, const char *cause);
__printf(3, 4) void qhca_caught_lying(struct qhca_card *card,
				      enum qhca_driver_counter counter,
				      const char *format, ...);
bool qhca_check_health(struct qhca_card *card);
void qhca_watchdog_start(struct qhca_card *card);
extern const struct pci_error_handlers qhca_error_handlers;
extern const struct dev_pm_ops qhca_pm_ops;

/* cmd.c: every command may sleep. */
int qhca_cmdq_alloc(struct qhca_card *card);
void qhca_cmdq_start(struct qhca_card *card);
void qhca_cmdq_use_event(struct qhca_card *card);
int qhca_cmd(struct qhca_card *card, enum qhca_cmd_opcode opcode,
	     const void *in, size_t in_length, void *out, size_t out_length);
int qhca_cmd_create(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		    const void *in, size_t in_length, u32 *number);
int qhca_cmd_query(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		   u32 number, void *out, size_t out_length);
void qhca_cmd_insist(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		     const void *in, size_t in_length);
void qhca_cmd_destroy(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		      u32 number);
int qhca_cmd_destroy_mr(struct qhca_card *card, u32 key);
int qhca_cmd_map_pages(struct qhca_card *card, u32 key, u64 iova,
		       const dma_addr_t *pages, unsigned int count);

/* reply.c: these give what is wrong with a command's reply, or NULL. */
const char *qhca_check_reply_status(u32 status, u32 reason);
const char *qhca_check_reply_output(struct qhca_card *card,
				    enum qhca_cmd_opcode opcode, const void *in,
				    const void *out);
void qhca_caps_clamp(struct qhca_card *card, struct qhca_caps *caps);

/* eq.c */
int qhca_eqs_alloc(struct qhca_card *card);
void qhca_eqs_free(struct qhca_card *card);
int qhca_eqs_start(struct qhca_card *card);
void qhca_eqs_kick(struct qhca_card *card);
void qhca_eq_drain(struct qhca_eq *eq);
int qhca_add_queue(struct qhca_card *card, struct xarray *table, u32 number,
		   void *queue);
void qhca_mute_queue(struct qhca_card *card, struct xarray *table, u32 number,
		     void *queue);
void qhca_forget_queue(struct qhca_card *card, struct xarray *table, u32 number,
		       void *queue);

/* Whether an entry of a table of queues stands for one that is going. */
static inline bool qhca_is_muted(void *entry)
{
	return xa_pointer_tag(entry);
}

/* counters.c */
struct qhca_counter_desc {
	const char *name;
	u16 group; /* QHCA_COUNTERS_*, or one for the driver's own */
	u16 number;
};

extern const struct qhca_counter_desc qhca_counter_descs[];
extern const unsigned int qhca_num_counter_descs;

int qhca_read_counter_group(struct qhca_card *card, u16 group, u16 first,
			    u16 count, __le64 *values);
int qhca_read_counters(struct qhca_card *card, u64 *values);
const char *qhca_reason_text(u32 reason);

/* gid.c */
void qhca_gids_review_work(struct work_struct *work);

/* ibdev.c */
void qhca_ib_init_identity(struct qhca_card *card);
int qhca_ib_add(struct qhca_card *card);
void qhca_ib_remove(struct qhca_card *card);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
/* The command queue. */
#include <linux/ktime.h>

#include "card.h"

#define QHCA_CMD_TIMEOUT_MS 5000
/* How often a waiting caller checks its command, in case no event comes. */
#define QHCA_CMD_POLL_JIFFIES 1
#define QHCA_CMD_RECHECK_JIFFIES (HZ / 10)

/* The card runs commands one by one, so a longer queue would be no faster. */
struct qhca_mailbox {
	struct qhca_cmd_desc desc;
	u8 in[QHCA_CMD_MAX_LENGTH];
	u8 out[QHCA_CMD_MAX_LENGTH];
	__le64 pages[QHCA_MAX_MAP_PAGES];
};

#define qhca_mailbox_addr(cmdq, field) \
	cpu_to_le64((cmdq)->mailbox_dma + offsetof(struct qhca_mailbox, field))

static const char *const qhca_cmd_names[] = {
#define QHCA_CMD_NAME(opcode, id) [opcode] = #id,
	QHCA_COMMANDS(QHCA_CMD_NAME)
#undef QHCA_CMD_NAME
};

int qhca_cmdq_alloc(struct qhca_card *card)
{
	struct qhca_cmdq *cmdq = &card->cmdq;

	mutex_init(&cmdq->mutex);
	init_waitqueue_head(&cmdq->wait);
	cmdq->mailbox = dmam_alloc_coherent(&card->pdev->dev,
					    sizeof(*cmdq->mailbox),
					    &cmdq->mailbox_dma, GFP_KERNEL);
	return cmdq->mailbox ? 0 : -ENOMEM;
}

/* Starts the command queue of a halted card. */
void qhca_cmdq_start(struct qhca_card *card)
{
	struct qhca_cmdq *cmdq = &card->cmdq;

	guard(mutex)(&cmdq->mutex);
	cmdq->producer = 0;
	cmdq->has_event = false;
	qhca_write(card, QHCA_REG_RESET, QHCA_RESET_CARD);
	qhca_read(card, QHCA_REG_STATUS);
	qhca_write(card, QHCA_REG_CMDQ_ADDR_LO,
		   lower_32_bits(cmdq->mailbox_dma));
	qhca_write(card, QHCA_REG_CMDQ_ADDR_HI,
		   upper_32_bits(cmdq->mailbox_dma));
	qhca_write(card, QHCA_REG_CMDQ_ENTRIES, 1);
	qhca_revive(card);
}

/* Call once the asynchronous event queue exists. */
void qhca_cmdq_use_event(struct qhca_card *card)
{
	guard(mutex)(&card->cmdq.mutex);
	card->cmdq.has_event = qhca_has(card, COMMAND_EVENT);
}

static int qhca_cmd_errno(u32 status, u32 reason)
{
	switch (status) {
	case QHCA_CMD_INVALID:
		return reason == QHCA_REASON_CMD_NO_SUCH_OBJECT ? -ENOENT :
								  -EINVAL;
	case QHCA_CMD_NO_RESOURCES:
		return -ENOMEM;
	case QHCA_CMD_BUSY:
		return -EBUSY;
	case QHCA_CMD_UNKNOWN_OPCODE:
	case QHCA_CMD_UNSUPPORTED:
		return -EOPNOTSUPP;
	case QHCA_CMD_DMA_FAILED:
		return -EFAULT;
	case QHCA_CMD_IN_USE:
		return -EADDRINUSE;
	default:
		return -EIO;
	}
}

static bool qhca_cmd_done(const struct qhca_cmd_desc *desc)
{
	return le32_to_cpu(READ_ONCE(desc->status)) & QHCA_CMD_DONE;
}

static int qhca_cmd_wait(struct qhca_card *card, enum qhca_cmd_opcode opcode)
{
	struct qhca_cmdq *cmdq = &card->cmdq;
	const struct qhca_cmd_desc *desc = &cmdq->mailbox->desc;
	long period = QHCA_CMD_POLL_JIFFIES;
	ktime_t deadline;

	if (qhca_cmd_done(desc))
		return 0;

	deadline = ktime_add_ms(ktime_get(), QHCA_CMD_TIMEOUT_MS);
	for (;;) {
		/*
		 * Read the clock before the status. Otherwise a stall of this
		 * CPU between the two would look like a time-out.
		 */
		bool late = ktime_after(ktime_get(), deadline);

		if (!qhca_check_health(card))
			return -EIO;
		if (qhca_cmd_done(desc))
			return 0;
		if (late)
			break;

		if (cmdq->has_event) {
			qhca_write(card, QHCA_REG_CMDQ_ARM, 1);
			period = QHCA_CMD_RECHECK_JIFFIES;
		}
		wait_event_timeout(cmdq->wait, qhca_cmd_done(desc), period);
	}
	pci_err(card->pdev, "command %s timed out after %u ms\n",
		qhca_cmd_names[opcode], QHCA_CMD_TIMEOUT_MS);
	qhca_fail(card, "a command timed out");
	return -ETIMEDOUT;
}

/*
 * Only the driver or an administrator causes these commands, so logging their
 * failures does not let a user flood the log.
 */
static bool qhca_cmd_is_setup(enum qhca_cmd_opcode opcode)
{
	switch (opcode) {
	case QHCA_CMD_QUERY_CAPS:
	case QHCA_CMD_ENABLE:
	case QHCA_CMD_CREATE_EQ:
	case QHCA_CMD_QUERY_PORT:
	case QHCA_CMD_SET_PORT:
	case QHCA_CMD_START_ETH:
	case QHCA_CMD_SET_GID:
	case QHCA_CMD_SET_SECY:
	case QHCA_CMD_SET_RX_SC:
	case QHCA_CMD_SET_SA:
		return true;
	default:
		return false;
	}
}

static void qhca_cmd_log_failure(struct qhca_card *card,
				 enum qhca_cmd_opcode opcode, bool always)
{
	const char *reason = qhca_reason_text(card->cmdq.reason);

	if (always)
		dev_warn_ratelimited(&card->pdev->dev,
				     "command %s failed: %s\n",
				     qhca_cmd_names[opcode], reason);
	else
		pci_dbg(card->pdev, "command %s failed: %s\n",
			qhca_cmd_names[opcode], reason);
}

static int qhca_cmd_reject_reply(struct qhca_card *card,
				 enum qhca_cmd_opcode opcode, const char *flaw)
{
	qhca_caught_lying(card, QHCA_BAD_REPLIES, "the reply to %s %s",
			  qhca_cmd_names[opcode], flaw);
	return -EIO;
}

/* Copies the reply out of the card's reach, and then checks it. */
static int qhca_cmd_take_reply(struct qhca_card *card,
			       enum qhca_cmd_opcode opcode, const void *in,
			       void *out, size_t out_length)
{
	struct qhca_cmdq *cmdq = &card->cmdq;
	struct qhca_mailbox *mailbox = cmdq->mailbox;
	const char *flaw;
	u32 status;

	dma_rmb();
	status = le32_to_cpu(READ_ONCE(mailbox->desc.status)) & ~QHCA_CMD_DONE;
	cmdq->reason = le32_to_cpu(READ_ONCE(mailbox->desc.reason));
	flaw = qhca_check_reply_status(status, cmdq->reason);
	if (flaw)
		return qhca_cmd_reject_reply(card, opcode, flaw);

	if (status != QHCA_CMD_OK) {
		qhca_cmd_log_failure(card, opcode, qhca_cmd_is_setup(opcode));
		return qhca_cmd_errno(status, cmdq->reason);
	}
	if (!out_length)
		return 0;

	memcpy(out, mailbox->out, out_length);
	flaw = qhca_check_reply_output(card, opcode, in, out);
	return flaw ? qhca_cmd_reject_reply(card, opcode, flaw) : 0;
}

static int qhca_cmd_locked(struct qhca_card *card, enum qhca_cmd_opcode opcode,
			   const void *in, size_t in_length, void *out,
			   size_t out_length)
{
	struct qhca_cmdq *cmdq = &card->cmdq;
	struct qhca_mailbox *mailbox = cmdq->mailbox;
	int err;

	if (qhca_halted(card))
		return -EIO;

	if (in_length)
		memcpy(mailbox->in, in, in_length);
	mailbox->desc = (struct qhca_cmd_desc){
		.opcode = cpu_to_le16(opcode),
		.port = QHCA_PORT_NUMBER,
		.in_addr = qhca_mailbox_addr(cmdq, in),
		.out_addr = qhca_mailbox_addr(cmdq, out),
		.in_length = cpu_to_le32(in_length),
		.out_length = cpu_to_le32(out_length),
	};
	qhca_write(card, QHCA_REG_CMDQ_PRODUCER, ++cmdq->producer);
	err = qhca_cmd_wait(card, opcode);
	memzero_explicit(mailbox->in, in_length); /* it may hold a key */
	return err ?: qhca_cmd_take_reply(card, opcode, in, out, out_length);
}

int qhca_cmd(struct qhca_card *card, enum qhca_cmd_opcode opcode,
	     const void *in, size_t in_length, void *out, size_t out_length)
{
	guard(mutex)(&card->cmdq.mutex);
	return qhca_cmd_locked(card, opcode, in, in_length, out, out_length);
}

int qhca_cmd_create(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		    const void *in, size_t in_length, u32 *number)
{
	struct qhca_cmd_object out;
	int err;

	err = qhca_cmd(card, opcode, in, in_length, &out, sizeof(out));
	if (!err)
		*number = le32_to_cpu(out.number);
	return err;
}

int qhca_cmd_query(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		   u32 number, void *out, size_t out_length)
{
	struct qhca_cmd_object in = { .number = cpu_to_le32(number) };

	return qhca_cmd(card, opcode, &in, sizeof(in), out, out_length);
}

/*
 * Whether the card itself gave the number of the object that @opcode frees. If
 * it then knows no such object, the real one lives on under another number.
 */
static bool qhca_cmd_frees_cards_number(enum qhca_cmd_opcode opcode)
{
	switch (opcode) {
	case QHCA_CMD_FREE_UAR:
	case QHCA_CMD_FREE_PD:
	case QHCA_CMD_FREE_XRCD:
	case QHCA_CMD_DESTROY_AH:
	case QHCA_CMD_FREE_DM:
	case QHCA_CMD_DESTROY_MR:
	case QHCA_CMD_FREE_MW:
	case QHCA_CMD_DESTROY_CQ:
	case QHCA_CMD_DESTROY_SRQ:
	case QHCA_CMD_DESTROY_QP:
	case QHCA_CMD_DESTROY_RQ_TABLE:
	case QHCA_CMD_DESTROY_FLOW:
		return true;
	default:
		return false;
	}
}

/*
 * For a command that must succeed. Its caller goes on as if it had, and may
 * free memory that the card was told to stop using. If the card refused, only a
 * reset makes that safe.
 */
static void qhca_cmd_check_done(struct qhca_card *card,
				enum qhca_cmd_opcode opcode, int err)
{
	if (err == -ENOENT && qhca_cmd_frees_cards_number(opcode))
		qhca_cmd_reject_reply(card, opcode,
				      "denies an object that the card made");
	if (!err || err == -ENOENT || qhca_halted(card))
		return;

	qhca_cmd_log_failure(card, opcode, true);
	qhca_fail(card, "the card refused a command that must succeed");
}

/*
 * Runs a command whose caller cannot report an error. If the card refuses it,
 * the card is treated as failed, and reset.
 */
void qhca_cmd_insist(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		     const void *in, size_t in_length)
{
	int err;

	guard(mutex)(&card->cmdq.mutex);
	err = qhca_cmd_locked(card, opcode, in, in_length, NULL, 0);
	qhca_cmd_check_done(card, opcode, err);
}

void qhca_cmd_destroy(struct qhca_card *card, enum qhca_cmd_opcode opcode,
		      u32 number)
{
	struct qhca_cmd_object in = { .number = cpu_to_le32(number) };

	qhca_cmd_insist(card, opcode, &in, sizeof(in));
}

/*
 * Fails only while memory windows are bound to the region, which the RDMA core
 * does not track.
 */
int qhca_cmd_destroy_mr(struct qhca_card *card, u32 key)
{
	struct qhca_cmd_object in = { .number = cpu_to_le32(key) };
	int err;

	guard(mutex)(&card->cmdq.mutex);
	err = qhca_cmd_locked(card, QHCA_CMD_DESTROY_MR, &in, sizeof(in), NULL,
			      0);
	if (err == -EBUSY)
		return err;

	qhca_cmd_check_done(card, QHCA_CMD_DESTROY_MR, err);
	return 0;
}

/* Allocates nothing, so it may run under locks that reclaim takes. */
int qhca_cmd_map_pages(struct qhca_card *card, u32 key, u64 iova,
		       const dma_addr_t *pages, unsigned int count)
{
	struct qhca_cmdq *cmdq = &card->cmdq;
	struct qhca_cmd_map_pages cmd = {
		.key = cpu_to_le32(key),
		.count = cpu_to_le32(count),
		.iova = cpu_to_le64(iova),
		.pages_addr = qhca_mailbox_addr(cmdq, pages),
	};
	unsigned int i;

	if (WARN_ON(count > QHCA_MAX_MAP_PAGES))
		return -EINVAL;

	guard(mutex)(&cmdq->mutex);
	for (i = 0; i < count; i++)
		cmdq->mailbox->pages[i] = cpu_to_le64(pages[i]);
	return qhca_cmd_locked(card, QHCA_CMD_MAP_PAGES, &cmd, sizeof(cmd),
			       NULL, 0);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Failure, recovery and sleep.
 *
 * A card that fails is reset at once, so that its memory can be freed as if
 * every command had succeeded. The RDMA device is then replaced by a new one;
 * the Ethernet interface stays, with its addresses. Sleep takes the same steps,
 * since the card may lose power.
 */
#include "net.h"
#include "verbs.h"

#define QHCA_WATCHDOG_PERIOD HZ
#define QHCA_RESTART_DELAY HZ
#define QHCA_MAX_RESTARTS 5

/* Resets the card, which ends all its DMA. Returns whether it was running. */
bool qhca_halt(struct qhca_card *card)
{
	struct qhca_health *health = &card->health;
	unsigned long flags;
	bool was_running;

	spin_lock_irqsave(&health->halt_lock, flags);
	was_running = !health->halted;
	if (was_running) {
		qhca_write(card, QHCA_REG_RESET, QHCA_RESET_CARD);
		qhca_read(card, QHCA_REG_STATUS);
		/*
		 * Whoever sees halted may free memory that the card was using,
		 * so the reset must be complete first.
		 */
		smp_store_release(&health->halted, true);
	}
	spin_unlock_irqrestore(&health->halt_lock, flags);
	return was_running;
}

void qhca_revive(struct qhca_card *card)
{
	/* Pairs with qhca_halted(): the command queue is set up by now. */
	smp_store_release(&card->health.halted, false);
}

static bool qhca_is_bus_master(struct qhca_card *card)
{
	u16 command;

	pci_read_config_word(card->pdev, PCI_COMMAND, &command);
	return command & PCI_COMMAND_MASTER;
}

/* May be called from any context. */
void qhca_fail(struct qhca_card *card, const char *cause)
{
	if (!qhca_halt(card))
		return;

	pci_err(card->pdev, "%s%s; the card is stopped\n", cause,
		qhca_is_bus_master(card) ? "" : " while bus mastering is off");
	queue_work(card->wq, &card->health.flush);
	queue_delayed_work(card->wq, &card->health.recovery, 0);
}

/*
 * The card has said something impossible. What it should have said may be lost,
 * and somebody may wait for that, so only a reset is safe. May be called from
 * any context.
 */
void qhca_caught_lying(struct qhca_card *card, enum qhca_driver_counter counter,
		       const char *format, ...)
{
	char cause[128];
	va_list args;

	/* What is left in the rings then only follows from the first lie. */
	if (qhca_halted(card))
		return;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	atomic64_inc(&card->counters[counter]);
	qhca_fail(card, cause);
}

/* Returns whether the card runs, and starts its recovery if not. */
bool qhca_check_health(struct qhca_card *card)
{
	u32 status;

	if (qhca_halted(card))
		return false;

	status = qhca_read(card, QHCA_REG_STATUS);
	if (PCI_POSSIBLE_ERROR(status))
		qhca_fail(card, "the card does not answer");
	else if (status & QHCA_STATUS_FATAL)
		qhca_fail(card,
			  "fatal error (\"qhca why\" on the host names it)");
	else if (!(status & QHCA_STATUS_READY))
		qhca_fail(card, "unexpected reset");
	return !qhca_halted(card);
}

void qhca_watchdog_start(struct qhca_card *card)
{
	queue_delayed_work(card->wq, &card->health.watchdog,
			   round_jiffies_relative(QHCA_WATCHDOG_PERIOD));
}

/*
 * Runs periodically, to notice a failure, an event whose interrupt was lost, or
 * a queue that is stuck.
 */
static void qhca_watchdog_work(struct work_struct *work)
{
	struct qhca_card *card =
		container_of(work, struct qhca_card, health.watchdog.work);

	if (!qhca_check_health(card))
		return;

	qhca_eqs_kick(card);
	qhca_cqs_check_stalls(card);
	qhca_net_check_stall(card);
	qhca_net_kick(card);
	qhca_watchdog_start(card);
}

static void qhca_flush_work(struct work_struct *work)
{
	qhca_flush_queues(container_of(work, struct qhca_card, health.flush));
}

/* After this the card sends nothing, but it still runs commands. */
static void qhca_quiesce(struct qhca_card *card)
{
	qhca_ib_remove(card);
	qhca_net_suspend(card);
}

static void qhca_stop(struct qhca_card *card)
{
	qhca_quiesce(card);
	qhca_halt(card);
	cancel_delayed_work_sync(&card->health.watchdog);
}

static int qhca_try_restart(struct qhca_card *card)
{
	int err;

	err = qhca_start(card);
	if (err)
		return err;

	err = qhca_net_resume(card);
	if (err)
		return err;

	err = qhca_ib_add(card);
	if (err)
		return err;

	/*
	 * If the card has already failed again, count this restart as failed.
	 */
	return qhca_halted(card) ? -EIO : 0;
}

static void qhca_restart(struct qhca_card *card)
{
	struct qhca_health *health = &card->health;
	int err = qhca_try_restart(card);

	if (!err) {
		health->failed_restarts = 0;
		qhca_watchdog_start(card);
		pci_info(card->pdev, "the card runs again after a reset\n");
		return;
	}

	qhca_stop(card);
	if (++health->failed_restarts < QHCA_MAX_RESTARTS) {
		mod_delayed_work(card->wq, &health->recovery,
				 QHCA_RESTART_DELAY);
		return;
	}
	health->may_recover = false;
	pci_err(card->pdev,
		"cannot restart the card (%pe); reset it or reload the driver\n",
		ERR_PTR(err));
}

static void qhca_recovery_work(struct work_struct *work)
{
	struct qhca_card *card =
		container_of(work, struct qhca_card, health.recovery.work);

	mutex_lock(&card->health.mutex);
	if (card->health.may_recover && qhca_halted(card)) {
		qhca_stop(card);
		qhca_restart(card);
	}
	mutex_unlock(&card->health.mutex);
}

void qhca_health_init(struct qhca_card *card)
{
	struct qhca_health *health = &card->health;

	mutex_init(&health->mutex);
	spin_lock_init(&health->halt_lock);
	INIT_DELAYED_WORK(&health->watchdog, qhca_watchdog_work);
	INIT_DELAYED_WORK(&health->recovery, qhca_recovery_work);
	INIT_WORK(&health->flush, qhca_flush_work);
}

void qhca_health_cancel(struct qhca_card *card)
{
	disable_delayed_work_sync(&card->health.watchdog);
	disable_delayed_work_sync(&card->health.recovery);
	disable_work_sync(&card->health.flush);
}

static void qhca_reset_prepare(struct pci_dev *pdev)
{
	struct qhca_card *card = pci_get_drvdata(pdev);

	mutex_lock(&card->health.mutex);
	card->health.may_recover = false;
	qhca_stop(card);
	mutex_unlock(&card->health.mutex);
}

static void qhca_reset_done(struct pci_dev *pdev)
{
	struct qhca_card *card = pci_get_drvdata(pdev);

	mutex_lock(&card->health.mutex);
	card->health.may_recover = true;
	card->health.failed_restarts = 0;
	qhca_restart(card);
	mutex_unlock(&card->health.mutex);
}

const struct pci_error_handlers qhca_error_handlers = {
	.reset_prepare = qhca_reset_prepare,
	.reset_done = qhca_reset_done,
};

static int qhca_suspend(struct device *dev)
{
	struct qhca_card *card = dev_get_drvdata(dev);

	guard(mutex)(&card->health.mutex);
	card->health.may_recover = false;
	qhca_quiesce(card);
	qhca_keys_save(card);
	qhca_stop(card);
	return 0;
}

/* A card that does not start is tried again later, as after any reset. */
static int qhca_resume(struct device *dev)
{
	qhca_reset_done(to_pci_dev(dev));
	return 0;
}

/*
 * The card ran on while the hibernation image was written, and an image can be
 * loaded twice. So its MACsec packet numbers may have been used already.
 */
static int qhca_restore(struct device *dev)
{
	qhca_keys_distrust(dev_get_drvdata(dev));
	return qhca_resume(dev);
}

const struct dev_pm_ops qhca_pm_ops = {
	.suspend = qhca_suspend,
	.resume = qhca_resume,
	.freeze = qhca_suspend,
	.thaw = qhca_resume,
	.poweroff = qhca_suspend,
	.restore = qhca_restore,
};

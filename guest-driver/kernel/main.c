// SPDX-License-Identifier: GPL-2.0-or-later
/* Probe and removal. */
#include <linux/module.h>

#include "net.h"

#define QHCA_FEATURE_BIT(bit, id, name) | QHCA_FEATURE_##id
#define QHCA_KNOWN_FEATURES (0 QHCA_FEATURES(QHCA_FEATURE_BIT))

static int qhca_check_version(struct qhca_card *card)
{
	u32 magic = qhca_read(card, QHCA_REG_MAGIC);

	if (magic != QHCA_MAGIC) {
		pci_err(card->pdev, "no qhca card answers (magic %#x)\n",
			magic);
		return -ENODEV;
	}

	card->version = qhca_read(card, QHCA_REG_VERSION);
	if (upper_16_bits(card->version) != QHCA_HW_VERSION_MAJOR) {
		pci_err(card->pdev,
			"the card has interface %u.%u, but this driver needs %u.x: use QEMU and the driver of one qhca release\n",
			upper_16_bits(card->version),
			lower_16_bits(card->version), QHCA_HW_VERSION_MAJOR);
		return -ENODEV;
	}
	return 0;
}

static u64 qhca_usable_features(struct qhca_card *card)
{
	u64 features = le64_to_cpu(card->caps.features) & QHCA_KNOWN_FEATURES;

	if (!IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING))
		features &= ~QHCA_FEATURE_ODP;
	if (!IS_ENABLED(CONFIG_MACSEC) || !qhca_limit(card, max_secys))
		features &= ~QHCA_FEATURE_MACSEC;
	if (!pci_resource_len(card->pdev, QHCA_BAR_DM))
		features &= ~QHCA_FEATURE_DEVICE_MEMORY;
	if (!(features & QHCA_FEATURE_SRQ))
		features &= ~QHCA_FEATURE_XRC;
	return features;
}

static int qhca_enable(struct qhca_card *card)
{
	struct qhca_cmd_enable cmd = {
		.version = cpu_to_le32(QHCA_HW_VERSION),
	};
	struct qhca_caps caps;
	int err;

	err = qhca_cmd(card, QHCA_CMD_QUERY_CAPS, NULL, 0, &caps, sizeof(caps));
	if (err)
		return err;

	qhca_caps_clamp(card, &caps);
	card->caps = caps;
	card->features = qhca_usable_features(card);
	cmd.features = cpu_to_le64(card->features);
	return qhca_cmd(card, QHCA_CMD_ENABLE, &cmd, sizeof(cmd), NULL, 0);
}

/*
 * Brings a halted card up until it can make objects. On failure, the caller
 * must halt it again.
 */
int qhca_start(struct qhca_card *card)
{
	int err;

	err = qhca_check_version(card);
	if (err)
		return err;

	pci_set_master(card->pdev);
	qhca_cmdq_start(card);
	err = qhca_enable(card);
	if (err)
		return err;

	err = qhca_eqs_start(card);
	if (!err)
		qhca_cmdq_use_event(card);
	return err;
}

/* pcim_request_all_regions() does this, but only from Linux 6.12.17 on. */
static int qhca_request_bars(struct pci_dev *pdev)
{
	int bar;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		resource_size_t length = pci_resource_len(pdev, bar);

		if (length && !devm_request_mem_region(
				      &pdev->dev, pci_resource_start(pdev, bar),
				      length, QHCA_NAME))
			return dev_err_probe(&pdev->dev, -EBUSY,
					     "another driver holds BAR %d\n",
					     bar);
	}
	return 0;
}

/* All that this takes is released with the device. */
static int qhca_claim_pci(struct qhca_card *card)
{
	struct pci_dev *pdev = card->pdev;
	int err;

	err = pcim_enable_device(pdev);
	if (err)
		return err;

	err = qhca_request_bars(pdev);
	if (err)
		return err;

	card->regs = pcim_iomap(pdev, QHCA_BAR_REGS, 0);
	if (!card->regs)
		return -ENOMEM;

	err = qhca_check_version(card);
	if (err)
		return err;

	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	/* After a crash, the previous kernel's queues may still be running. */
	qhca_halt(card);
	return qhca_cmdq_alloc(card);
}

static int qhca_add_devices(struct qhca_card *card)
{
	int err;

	err = qhca_start(card);
	if (err)
		return err;

	err = qhca_net_register(card);
	if (err)
		return err;

	qhca_ib_init_identity(card);
	err = qhca_ib_add(card);
	if (err) {
		qhca_net_unregister(card);
		return err;
	}

	card->health.may_recover = true;
	qhca_watchdog_start(card);
	return 0;
}

static void qhca_release(struct qhca_card *card)
{
	qhca_halt(card);
	qhca_health_cancel(card);
	disable_work_sync(&card->gid_review);
	qhca_eqs_free(card);
	qhca_net_free(card);
}

static int qhca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct qhca_card *card;
	int err;

	card = devm_kzalloc(&pdev->dev, sizeof(*card), GFP_KERNEL);
	if (!card)
		return -ENOMEM;

	card->pdev = pdev;
	pci_set_drvdata(pdev, card);
	mutex_init(&card->queues_mutex);
	xa_init(&card->qps);
	xa_init(&card->srqs);
	xa_init(&card->rwqs);
	xa_init(&card->uars);
	INIT_WORK(&card->gid_review, qhca_gids_review_work);
	qhca_health_init(card);

	err = qhca_claim_pci(card);
	if (err)
		return err;

	card->wq = alloc_workqueue(QHCA_NAME, WQ_UNBOUND, 0);
	if (!card->wq)
		return -ENOMEM;

	err = pci_alloc_irq_vectors(pdev, QHCA_NUM_VECTORS, QHCA_NUM_VECTORS,
				    PCI_IRQ_MSIX);
	if (err < 0) {
		dev_err_probe(&pdev->dev, err, "cannot get %u MSI-X vectors\n",
			      QHCA_NUM_VECTORS);
		goto err_destroy_wq;
	}

	err = qhca_net_alloc(card);
	if (err)
		goto err_free_vectors;

	err = qhca_eqs_alloc(card);
	if (err)
		goto err_release;

	mutex_lock(&card->health.mutex);
	err = qhca_add_devices(card);
	mutex_unlock(&card->health.mutex);
	if (err) {
		dev_err_probe(&pdev->dev, err, "cannot start the card\n");
		goto err_release;
	}
	return 0;

err_release:
	qhca_release(card);
err_free_vectors:
	pci_free_irq_vectors(pdev);
err_destroy_wq:
	destroy_workqueue(card->wq);
	return err;
}

/* If the card is already gone, the first command finds out and halts it. */
static void qhca_remove(struct pci_dev *pdev)
{
	struct qhca_card *card = pci_get_drvdata(pdev);

	mutex_lock(&card->health.mutex);
	card->health.may_recover = false;
	qhca_check_health(card);
	qhca_ib_remove(card);
	qhca_net_unregister(card);
	mutex_unlock(&card->health.mutex);

	qhca_release(card);
	pci_free_irq_vectors(pdev);
	destroy_workqueue(card->wq);
}

/* Stops all DMA before a reboot or kexec, without waiting for consumers. */
static void qhca_shutdown(struct pci_dev *pdev)
{
	struct qhca_card *card = pci_get_drvdata(pdev);

	mutex_lock(&card->health.mutex);
	card->health.may_recover = false;
	qhca_net_suspend(card);
	qhca_halt(card);
	queue_work(card->wq, &card->health.flush);
	mutex_unlock(&card->health.mutex);
	pci_clear_master(pdev);
}

static const struct pci_device_id qhca_pci_ids[] = {
	{ PCI_DEVICE(QHCA_PCI_VENDOR_ID, QHCA_PCI_DEVICE_ID) }, {}
};
MODULE_DEVICE_TABLE(pci, qhca_pci_ids);

static struct pci_driver qhca_driver = {
	.name = QHCA_NAME,
	.id_table = qhca_pci_ids,
	.probe = qhca_probe,
	.remove = qhca_remove,
	.shutdown = qhca_shutdown,
	.err_handler = &qhca_error_handlers,
	.driver.pm = pm_sleep_ptr(&qhca_pm_ops),
};
module_pci_driver(qhca_driver);

MODULE_DESCRIPTION("Ethernet and RoCEv2 driver for the qhca emulated adapter");
MODULE_LICENSE("GPL");

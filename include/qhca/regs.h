/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* PCI identity and the registers of BAR 0. */
#ifndef QHCA_REGS_H
#define QHCA_REGS_H

/* From the range that QEMU leaves for experiments. */
#define QHCA_PCI_VENDOR_ID 0x1af4
#define QHCA_PCI_DEVICE_ID 0x10f8
#define QHCA_PCI_REVISION 1

/* A new major version breaks drivers; a new minor version only adds. */
#define QHCA_HW_VERSION_MAJOR 1
#define QHCA_HW_VERSION_MINOR 1
#define QHCA_HW_VERSION (QHCA_HW_VERSION_MAJOR << 16 | QHCA_HW_VERSION_MINOR)

/* All three are 64-bit memory BARs. */
#define QHCA_BAR_REGS 0
#define QHCA_BAR_UAR 2
#define QHCA_BAR_DM 4 /* absent on a card without device memory */

#define QHCA_BAR_REGS_SIZE 0x4000
#define QHCA_REGS_SIZE 0x2000 /* the rest of the BAR is MSI-X */
#define QHCA_MSIX_TABLE_OFFSET 0x2000
#define QHCA_MSIX_PBA_OFFSET 0x3000

/* Event queue n raises vector n. Queue 0 takes the asynchronous events. */
#define QHCA_NUM_EQS 15
#define QHCA_ASYNC_EQ 0
#define QHCA_VECTOR_ETH 15
#define QHCA_NUM_VECTORS 16

/* Every register takes aligned 32-bit accesses only. */
#define QHCA_REG_MAGIC 0x000   /* RO */
#define QHCA_MAGIC 0x61636871  /* "qhca" */
#define QHCA_REG_VERSION 0x004 /* RO */
#define QHCA_REG_STATUS 0x008  /* RO */
#define QHCA_STATUS_READY 0x1  /* the command queue runs */
#define QHCA_STATUS_FATAL 0x2  /* stopped until reset; raises vector 0 */
#define QHCA_REG_RESET 0x00c   /* WO: done when a later read returns */
#define QHCA_RESET_CARD 0x1

#define QHCA_REG_CMDQ_ADDR_LO 0x020
#define QHCA_REG_CMDQ_ADDR_HI 0x024
#define QHCA_REG_CMDQ_ENTRIES 0x028 /* a power of two; starts the queue */
#define QHCA_CMDQ_MAX_ENTRIES 64
#define QHCA_REG_CMDQ_PRODUCER 0x02c /* free-running, from 0 */
#define QHCA_REG_CMDQ_CONSUMER 0x030 /* RO */
/*
 * WO, with QHCA_FEATURE_COMMAND_EVENT: asks for one QHCA_EVENT_COMMAND when no
 * command is left to finish. It comes at once if none is.
 */
#define QHCA_REG_CMDQ_ARM 0x034

#define QHCA_REG_ETH_TX_PRODUCER 0x040 /* WO: free-running, from 0 */
#define QHCA_REG_ETH_RX_PRODUCER 0x044 /* WO: free-running, from 0 */
/*
 * WO: allows one Ethernet interrupt. It comes at once if a descriptor was
 * completed after the previous one.
 */
#define QHCA_REG_ETH_ARM 0x048

/*
 * WO: the consumer index of an event queue. Writing it allows one interrupt,
 * which comes at once if events remain. A new queue starts out armed.
 */
#define QHCA_REG_EQ_CONSUMER(n) (0x100 + 4 * (n))

#endif

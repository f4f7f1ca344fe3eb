# SPDX-License-Identifier: GPL-2.0-or-later

qhca_qemu_sources = files(
  'batching.c',
  'dma.c',
  'host.c',
  'migration.c',
  'monitor.c',
  'net.c',
  'pci.c',
  'polling.c',
  'props.c',
  'ram.c',
  'shm_link.c',
  'shm_peer.c',
  'shm_ring.c',
  'shm_switch.c',
  'shm_thread.c',
  'shm_watch.c',
  'trace.c',
)

system_ss.add(when: 'CONFIG_QHCA', if_true: [qhca_qemu_sources, qhca_hca_dep])

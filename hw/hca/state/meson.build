# SPDX-License-Identifier: GPL-2.0-or-later
qhca_hca_sources += files(
  'codec.c',
  'history.c',
  'macsec.c',
  'memory.c',
  'order.c',
  'port.c',
  'properties.c',
  'qp.c',
  'queues.c',
  'requester.c',
  'responder.c',
  'state.c',
  'tables.c',
)

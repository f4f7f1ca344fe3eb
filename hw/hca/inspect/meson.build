# SPDX-License-Identifier: GPL-2.0-or-later
qhca_hca_sources += files('inspect.c', 'objects.c', 'port.c', 'rows.c')

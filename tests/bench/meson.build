# SPDX-License-Identifier: GPL-2.0-or-later

benchmark('refusals',
          executable('refusals', 'refusals.c', '../unit/fixture.c',
                     qhca_test_driver_sources, qhca_test_sim_sources,
                     include_directories: [qhca_test_includes, '../unit'],
                     dependencies: qhca_hca_dep,
                     build_by_default: false),
          timeout: 300)

executable('host', 'host.c', dependencies: dependency('glib-2.0'), build_by_default: false)

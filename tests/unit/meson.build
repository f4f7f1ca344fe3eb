# SPDX-License-Identifier: GPL-2.0-or-later

# One program for each test-NAME.c.
unit_tests = [
  'bulk',
  'capture',
  'causes',
  'commands',
  'congestion',
  'cq',
  'cq-options',
  'datagram',
  'doorbells',
  'ethernet',
  'face',
  'faults',
  'frames',
  'hosts',
  'inspect',
  'isolation',
  'keys',
  'limits',
  'lossy',
  'macsec',
  'macsec-vectors',
  'objects',
  'ordering',
  'page-faults',
  'paging',
  'receive-errors',
  'regions',
  'repeats',
  'requester',
  'reset',
  'responder',
  'restart',
  'shares',
  'slices',
  'srq',
  'state',
  'state-checks',
  'states',
  'steering',
  'transfer',
  'windows',
]

unit_support = static_library(
  'unit-support', qhca_test_driver_sources, qhca_test_sim_sources,
  'fixture.c', 'model.c', 'scene.c', 'wire.c',
  include_directories: qhca_test_includes,
  dependencies: qhca_hca_sanitized_dep,
  build_by_default: false)

foreach name : unit_tests
  test(name,
       executable('test-' + name, 'test-' + name + '.c',
                  include_directories: qhca_test_includes,
                  link_with: unit_support,
                  dependencies: qhca_hca_sanitized_dep,
                  build_by_default: false),
       env: {'G_SLICE': 'always-malloc',
             'G_TEST_SRCDIR': meson.current_source_dir()},
       protocol: 'tap',
       suite: 'unit',
       timeout: 300)
endforeach

test('protections-table', find_program('../mutation/mutate.py'),
     args: '--check', suite: 'unit')
test('planting', find_program('../mutation/test_planting.py'), suite: 'unit')
test('hardware-pages', find_program('test_hardware_pages.py'), suite: 'unit')

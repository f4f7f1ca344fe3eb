# SPDX-License-Identifier: GPL-2.0-or-later

# build.sh compiles this with the fuzzer's flags, and links it to an engine.
static_library(
  'qhca-fuzz',
  'heap.c',
  'journal.c',
  'main.c',
  'mutate.c',
  'rig_qemu.c',
  'rig_sim.c',
  'state.c',
  'step_wire.c',
  'steps.c',
  'world.c',
  'native/decode_commands.c',
  'native/decode_objects.c',
  'native/decode_rings.c',
  'native/decoder.c',
  'native/draft_objects.c',
  'native/draft_port.c',
  'native/live_state.c',
  'native/seeds.c',
  'native/step_command.c',
  'native/step_ethernet.c',
  'native/step_registers.c',
  'native/step_rings.c',
  'native/step_work.c',
  'oracle/entitlement.c',
  'oracle/keys.c',
  'oracle/memory.c',
  'oracle/objects.c',
  'oracle/oracle.c',
  'oracle/wire.c',
  'oracle/work.c',
  '../qtest/card.c',
  '../qtest/machine.c',
  '../unit/fixture.c',
  '../unit/scene.c',
  '../unit/wire.c',
  qhca_test_driver_sources,
  qhca_test_sim_sources,
  c_args: '-DDEFAULT_QEMU="qemu-system-x86_64"',
  include_directories: qhca_test_includes,
  dependencies: qhca_hca_headers_dep,
  build_by_default: false)

# The card's libraries by their pkg-config names, for that link.
fuzz_packages = []
foreach library : qhca_hca_libraries
  fuzz_packages += library.name()
endforeach
configure_file(output: 'packages', command: ['echo', fuzz_packages],
               capture: true)

# SPDX-License-Identifier: GPL-2.0-or-later

qhca_qtest_dep = declare_dependency(
  link_with: static_library('qhca-qtest', qhca_test_driver_sources,
    qhca_test_mlx5_sources,
                            files('card.c', 'flood.c', 'link.c', 'machine.c',
                                  'traffic.c'),
                            c_args: '-DDEFAULT_QEMU="@0@"'.format(
                              meson.project_source_root() /
                              'build/qemu/bin/qemu-system-x86_64'),
                            include_directories: qhca_test_includes,
                            dependencies: qhca_hca_headers_dep),
  include_directories: qhca_test_includes,
  dependencies: qhca_hca_headers_dep)

foreach name : ['busy-peer', 'dma', 'lifecycle', 'migration', 'monitor',
                'neighbour', 'net', 'pci', 'props', 'shm', 'switch']
  test(name,
       executable('qtest-' + name, name + '-test.c',
                  dependencies: qhca_qtest_dep),
       args: ['--tap'],
       protocol: 'tap',
       suite: 'qtest',
       timeout: 120)
endforeach

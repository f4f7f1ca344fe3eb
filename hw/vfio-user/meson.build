# SPDX-License-Identifier: GPL-2.0-or-later
#
# Builds qhca-server. From the top of the checkout:
#
#   meson setup -Dmachines=disabled -Dlibvfio-user=SOURCE_FOLDER FOLDER
#   ninja -C FOLDER hw/vfio-user/qhca-server
#
# Debian has no libvfio-user, and that library has no stable ABI, so it is
# compiled in. QEMU 11.1 has its source in subprojects/libvfio-user.

# The folder is outside the checkout, or else relative to its top.
libvfio_user_top = '../..' / get_option('libvfio-user')
libvfio_user_includes = include_directories(
  libvfio_user_top, libvfio_user_top / 'include', is_system: true)
json_c = dependency('json-c', include_type: 'system')

# The library's own build needs cmocka, and hides the function that unmap.c
# wraps. Its list of files may change with each release in Debian's backports.
libvfio_user_sources = []
foreach name : run_command(
  'ls', meson.current_source_dir() / libvfio_user_top / 'lib',
  check: true).stdout().split()
  if name.endswith('.c') and name != 'tran_pipe.c'
    libvfio_user_sources += libvfio_user_top / 'lib' / name
  endif
endforeach

libvfio_user = declare_dependency(
  link_with: static_library('vfio-user', libvfio_user_sources,
                            c_args: ['-DHAVE_LINUX_KCMP_H', '-w'],
                            include_directories: libvfio_user_includes,
                            dependencies: json_c),
  include_directories: libvfio_user_includes,
  dependencies: [json_c, dependency('threads')])

executable(
  'qhca-server',
  'client.c',
  'closer.c',
  'control.c',
  'dma.c',
  'host.c',
  'keyval.c',
  'main.c',
  'monitor.c',
  'net-stream.c',
  'net-tap.c',
  'net-user.c',
  'net.c',
  'pcap.c',
  'pci.c',
  'process.c',
  'props.c',
  'socket.c',
  'trace.c',
  'unmap.c',
  'wait.c',
  link_args: '-Wl,--wrap=dma_controller_remove_region',
  dependencies: [qhca_hca_dep, libvfio_user,
                 dependency('slirp', include_type: 'system')])

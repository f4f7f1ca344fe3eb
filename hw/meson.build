# SPDX-License-Identifier: GPL-2.0-or-later
#
# The card as a library, for every build, and then the host that the build is
# for. Two projects enter here, and each has defined `glib` by then: ours, and
# QEMU's, in whose source this folder is linked as hw/qhca.

qhca_in_qemu = meson.project_name() == 'qemu'

# Lists qhca_hca_sources.
subdir('hca')

qhca_hca_libraries = [glib, dependency('libisal'), dependency('libgcrypt')]

# A faster AES-GCM, which exists only for x86-64. Its header turns it on.
# Its soname changes with each Debian release, and our packages must install on
# the next one too. So the programs that we ship take it in, where they can.
qhca_cc = meson.get_compiler('c')
qhca_ipsec_mb = dependency('', required: false)
if qhca_in_qemu or get_option('libvfio-user') != ''
  qhca_ipsec_mb = qhca_cc.find_library('IPSec_MB', static: true, required: false)
endif
if not qhca_ipsec_mb.found()
  qhca_ipsec_mb = qhca_cc.find_library(
    'IPSec_MB', required: qhca_cc.has_header('intel-ipsec-mb.h'))
endif

if qhca_in_qemu
  # Meson and Ninja would resolve '..' against the link, not against its target.
  qhca_include = run_command('realpath', meson.current_source_dir() / '../include',
                             check: true).stdout().strip()
  qhca_interface_dep = declare_dependency(compile_args: '-I' + qhca_include)
else
  qhca_interface_dep = declare_dependency(include_directories: '../include')
endif

# All that it takes to compile the card, or against its headers.
qhca_hca_headers_dep = declare_dependency(
  include_directories: 'hca',
  dependencies: [qhca_interface_dep, qhca_hca_libraries, qhca_ipsec_mb])

qhca_hca_dep = declare_dependency(
  link_with: static_library('qhca-hca', qhca_hca_sources,
                            dependencies: qhca_hca_headers_dep),
  dependencies: qhca_hca_headers_dep)

if qhca_in_qemu
  subdir('qemu')
elif get_option('libvfio-user') != ''
  subdir('vfio-user')
endif

# SPDX-License-Identifier: GPL-2.0-or-later
#
# QEMU's build enters here: this folder is linked into its source as hw/qhca.

subdir('hca')

# Meson would resolve '..' against the link, not against its target.
qhca_include_args = ['-I' + meson.current_source_dir() / '../include']
qhca_hca_includes = include_directories('hca')
qhca_hca_libraries = [glib, dependency('libdeflate'), dependency('libgcrypt')]

qhca_hca_dep = declare_dependency(
  link_with: static_library('qhca-hca', qhca_hca_sources,
                            c_args: qhca_include_args,
                            include_directories: qhca_hca_includes,
                            dependencies: qhca_hca_libraries),
  compile_args: qhca_include_args,
  include_directories: qhca_hca_includes,
  dependencies: qhca_hca_libraries)

subdir('qemu')

# SPDX-License-Identifier: GPL-2.0-or-later
project('qhca', 'c',
        version: files('VERSION'),
        license: 'GPL-2.0-or-later',
        meson_version: '>=1.0',
        default_options: ['c_std=gnu11', 'warning_level=2',
                          'buildtype=debugoptimized', 'b_lundef=false'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wno-sign-compare',
    '-Wno-unused-parameter',
    '-Wold-style-definition',
    '-Wredundant-decls',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c')

glib = dependency('glib-2.0', include_type: 'system')
qhca_sanitizer_args = ['-fsanitize=address,undefined',
                       '-fno-sanitize-recover=all', '-fno-omit-frame-pointer']

subdir('hw')

qhca_hca_sanitized_dep = declare_dependency(
  link_with: static_library('qhca-hca-sanitized', qhca_hca_sources,
                            c_args: qhca_sanitizer_args,
                            dependencies: qhca_hca_headers_dep,
                            build_by_default: false),
  compile_args: qhca_sanitizer_args,
  link_args: qhca_sanitizer_args,
  dependencies: qhca_hca_headers_dep)

subdir('tests/lib')
subdir('tests/unit')
subdir('tests/qtest')
subdir('tests/fuzz')
subdir('tests/bench')

# The launcher builds QEMU and the guests, and knows what is out of date.
machines = get_option('machines')
if (find_program('mmdebstrap', required: machines).found() and
    find_program('mkfs.erofs', required: machines).found() and
    dependency('slirp', required: machines).found())
  subdir('packaging')
endif

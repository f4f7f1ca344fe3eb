# SPDX-License-Identifier: GPL-2.0-or-later

python = find_program('python3')

# The launcher builds QEMU and the guests, and knows what is out of date.
custom_target('machines',
              output: ['lib', 'share'],
              command: [python, '-m', 'qhca_launcher.packaging.meson', '@OUTDIR@'],
              env: {'PYTHONPATH': meson.project_source_root() / 'scripts'},
              build_always_stale: true,
              console: true,
              install: true,
              install_dir: [get_option('prefix'), get_option('prefix')])

home = get_option('prefix') / 'lib/qhca'
foreach name, target : {
  'qhca': 'qhca',
  'qemu-system-x86_64-qhca': 'qemu/bin/qemu-system-x86_64',
}
  install_symlink(name, pointing_to: home / target,
                  install_dir: get_option('bindir'))
endforeach

# The server is left out where it cannot be built.
meson.add_install_script(
  'sh', '-ec',
  'test ! -e "$DESTDIR$1" || ln -sf "$1" "$DESTDIR$2"', 'sh',
  home / 'qemu/bin/qhca-server',
  get_option('prefix') / get_option('bindir') / 'qhca-server')

# SPDX-License-Identifier: GPL-2.0-or-later

qhca_test_includes = include_directories('.')

# These need only GLib and include/, so that qtests can use them.
qhca_test_driver_sources = files(
  'buffer.c',
  'connect.c',
  'driver.c',
  'expect.c',
  'objects.c',
  'roce.c',
  'work.c',
)

# These also need the card's headers, for the layouts of the mlx5 face.
qhca_test_mlx5_sources = files(
  'mlx5.c',
  'mlx5-keys.c',
  'mlx5-memory.c',
  'mlx5-objects.c',
  'mlx5-work.c',
)

# These need the card.
qhca_test_sim_sources = [qhca_test_mlx5_sources, files('link.c', 'sim.c')]

# SPDX-License-Identifier: GPL-2.0-or-later
#
# Builds qhca-server. From the top of the checkout:
#
#   make -f hw/vfio-user/Makefile LIBVFIO_USER=SOURCE_FOLDER OUT=FOLDER
#
# Debian has no libvfio-user, and that library has no stable ABI, so it is
# compiled in. QEMU 11.1 has its source in subprojects/libvfio-user.

PACKAGES := glib-2.0 json-c libdeflate libgcrypt slirp
CFLAGS ?= -O2 -g

server_sources := $(wildcard hw/vfio-user/*.c hw/hca/*.c hw/hca/*/*.c)
library_sources := $(filter-out %/tran_pipe.c,$(wildcard $(LIBVFIO_USER)/lib/*.c))
server_objects := $(server_sources:%.c=$(OUT)/%.o)
library_objects := $(library_sources:$(LIBVFIO_USER)/%.c=$(OUT)/%.o)

includes := -Iinclude -Ihw/hca -isystem $(LIBVFIO_USER) -isystem $(LIBVFIO_USER)/include \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
warnings := -Wall -Wextra -Wformat=2 -Wmissing-prototypes -Wshadow -Wvla \
	-Wwrite-strings -Wno-missing-field-initializers -Wno-sign-compare \
	-Wno-unused-parameter
compile = $(CC) -std=gnu11 -D_GNU_SOURCE $(includes) $(CPPFLAGS) $(CFLAGS) -MD -MP -c

$(OUT)/qhca-server: $(server_objects) $(library_objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--wrap=dma_controller_remove_region \
		$(shell pkg-config --libs $(PACKAGES)) -pthread

$(server_objects): $(OUT)/%.o: %.c hw/vfio-user/Makefile
	@mkdir -p $(@D)
	$(compile) $(warnings) -o $@ $<

$(library_objects): $(OUT)/%.o: $(LIBVFIO_USER)/%.c hw/vfio-user/Makefile
	@mkdir -p $(@D)
	$(compile) -DHAVE_LINUX_KCMP_H -o $@ $<

# For clang-tidy.
.PHONY: includes
includes:
	@echo $(includes)

-include $(server_objects:.o=.d) $(library_objects:.o=.d)

# SPDX-License-Identifier: GPL-2.0-or-later
#
# Everything that is compiled for the guests. Run it from the checkout's root
# with the guests' compiler:
#
#   scripts/sandbox.sh --guest -- make -f scripts/guest/Makefile TARGET

OUT ?= build/guest/out
KDIR ?= $(wildcard /usr/src/linux-headers-*-amd64)
MODULE_OUT ?= $(OUT)/module
RDMA_CORE := build/rdma-core

CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter \
	-Wno-sign-compare -Wshadow -Wstrict-prototypes -Wmissing-prototypes
CPPFLAGS := -D_GNU_SOURCE -Iinclude

.PHONY: tools module provider programs
.DELETE_ON_ERROR:
.SECONDARY:

# A test program that no longer compiles must not live on in its old form.
$(OUT)/obj/%.o: %.c scripts/guest/Makefile
	@mkdir -p $(@D)
	@rm -f $(patsubst $(PROGRAMS)/%,$(OUT)/programs/qhca-%,$(filter $(PROGRAMS)/%,$*))
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)

objects = $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard $(1)))

# The guests' own programs. They are static, so as to run in any system.

tools: $(addprefix $(OUT)/tools/,init qhca-agent qhca-barrier qhca-enter \
	qhca-root qhca-wait-listen)

tool_objects = $(call objects,$(patsubst %,scripts/guest/%.c,$(1)))

$(OUT)/tools/init: $(call tool_objects,init* system)
$(OUT)/tools/qhca-agent: $(call tool_objects,agent* command)
$(OUT)/tools/qhca-barrier: $(call tool_objects,barrier)
$(OUT)/tools/qhca-enter: $(call tool_objects,enter command)
$(OUT)/tools/qhca-root: $(call tool_objects,root* system)
$(OUT)/tools/qhca-wait-listen: $(call tool_objects,wait_listen*)
$(OUT)/tools/%:
	@mkdir -p $(@D)
	$(CC) -static -s -o $@ $^

# The module. Linux 6.12 writes objects beside their source, so it is given a
# tree of links. A module's BTF would only slow its loading.

MODULE_DIR := $(MODULE_OUT)/guest-driver/kernel

module:
	@mkdir -p $(MODULE_DIR)
	@ln -sfn $(CURDIR)/include $(MODULE_OUT)/include
	@find $(MODULE_DIR) -xtype l -delete
	@ln -sf $(CURDIR)/guest-driver/kernel/* $(MODULE_DIR)
	$(MAKE) -C $(KDIR) M=$(abspath $(MODULE_DIR)) \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

# The provider

provider:
	$(MAKE) -f guest-driver/provider/Makefile OUT=$(OUT) \
		RDMA_CORE=$(RDMA_CORE) CFLAGS="$(CFLAGS)"

# Test programs

PROGRAMS := tests/guest/programs
PROGRAM_LIBRARY := $(OUT)/obj/$(PROGRAMS)/lib.a

# With an archive, only the programs that use libmlx5 depend on it. The others
# also run with releases of libibverbs that this libmlx5 does not fit.
$(PROGRAM_LIBRARY): $(call objects,$(PROGRAMS)/lib/*.c)
	@rm -f $@
	$(AR) rcs $@ $^

programs: $(patsubst $(PROGRAMS)/%.c,$(OUT)/programs/qhca-%, \
	$(wildcard $(PROGRAMS)/*.c))

$(OUT)/programs/qhca-%: $(OUT)/obj/$(PROGRAMS)/%.o $(PROGRAM_LIBRARY)
	@mkdir -p $(@D)
	$(CC) -o $@ $^ -Wl,--as-needed -libverbs -lrdmacm -libumad -lmlx5 -lpthread

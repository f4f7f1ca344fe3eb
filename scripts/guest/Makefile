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

# The guests' own programs

tools: $(OUT)/tools/init $(OUT)/tools/qhca-agent $(OUT)/tools/qhca-barrier

$(OUT)/tools/init: LDFLAGS := -static -s
$(OUT)/tools/init: $(call objects,scripts/guest/init*.c)
$(OUT)/tools/qhca-agent: $(call objects,scripts/guest/agent*.c)
$(OUT)/tools/qhca-barrier: $(call objects,scripts/guest/barrier.c)
$(OUT)/tools/%:
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^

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

# The provider, against the private headers in rdma-core's source

PROVIDER_OBJECTS := $(call objects,guest-driver/provider/*.c)
PRIVATE := $(OUT)/rdma-include
PRIVATE_HEADERS := $(PRIVATE)/config.h $(PRIVATE)/kernel-abi/ib_user_verbs.h \
	$(PRIVATE)/kernel-abi/qhca-abi.h
PABI_VERSION = $(shell sed -n 's/^set(IBVERBS_PABI_VERSION "\(.*\)")/\1/p' \
	$(RDMA_CORE)/CMakeLists.txt)
PROVIDER := $(OUT)/provider/libqhca-rdmav$(PABI_VERSION).so

provider: $(PROVIDER)

$(PROVIDER): $(PROVIDER_OBJECTS) guest-driver/provider
	@mkdir -p $(@D)
	$(CC) -shared -Wl,--no-undefined -o $@ $(PROVIDER_OBJECTS) -libverbs

$(PROVIDER_OBJECTS): $(PRIVATE_HEADERS)
$(PROVIDER_OBJECTS): CFLAGS += -fPIC -fvisibility=hidden -fno-strict-aliasing
$(PROVIDER_OBJECTS): CPPFLAGS += -isystem $(PRIVATE)

$(PRIVATE)/config.h: $(RDMA_CORE)/CMakeLists.txt
	@mkdir -p $(@D)/infiniband
	for header in cmd_ioctl cmd_write driver kern-abi; do \
		cp $(RDMA_CORE)/libibverbs/$$header.h $(@D)/infiniband; done
	cp -r $(RDMA_CORE)/ccan $(RDMA_CORE)/util \
		$(RDMA_CORE)/kernel-headers/rdma $(@D)
	printf '#define %s\n' >$@ 'IBVERBS_PABI_VERSION $(PABI_VERSION)' \
		'SIZEOF_LONG __SIZEOF_LONG__' 'VERBS_IOCTL_ONLY 0' \
		'VERBS_WRITE_ONLY 0' 'HAVE_STATEMENT_EXPR 1' 'HAVE_TYPEOF 1' \
		'HAVE_BUILTIN_TYPES_COMPATIBLE_P 1' 'HAVE_BUILTIN_CLZ 1' \
		'HAVE_BUILTIN_CLZL 1' 'HAVE_FUNC_ATTRIBUTE_ALWAYS_INLINE 1'

$(PRIVATE)/kernel-abi/ib_user_verbs.h: \
	$(RDMA_CORE)/kernel-headers/rdma/ib_user_verbs.h
$(PRIVATE)/kernel-abi/qhca-abi.h: include/qhca/abi.h
$(PRIVATE)/kernel-abi/%.h:
	@mkdir -p $(@D)
	python3 $(RDMA_CORE)/buildlib/make_abi_structs.py $^ $@

# Test programs

PROGRAMS := tests/guest/programs
PROGRAM_LIBRARY := $(call objects,$(PROGRAMS)/lib/*.c)

programs: $(patsubst $(PROGRAMS)/%.c,$(OUT)/programs/qhca-%, \
	$(wildcard $(PROGRAMS)/*.c))

$(OUT)/programs/qhca-%: $(OUT)/obj/$(PROGRAMS)/%.o $(PROGRAM_LIBRARY)
	@mkdir -p $(@D)
	$(CC) -o $@ $^ -libverbs -lrdmacm -libumad -lpthread

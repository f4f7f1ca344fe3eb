# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# Builds the provider for the installed libibverbs. Its interface to providers
# is private, so the headers come from that library's source:
#
#   make -C guest-driver/provider RDMA_CORE=/path/to/source [install]

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
TOP := $(HERE)../..

OUT ?= $(TOP)/build/own-provider
LIBIBVERBS ?= $(shell $(CC) -print-file-name=libibverbs.so.1)
PROVIDER_DIR ?= $(dir $(realpath $(LIBIBVERBS)))libibverbs
SYSCONFDIR ?= /etc
CFLAGS ?= -O2 -g

setting = $(shell sed -n 's/^set($(1) "\(.*\)")/\1/p' \
	"$(RDMA_CORE)/CMakeLists.txt" 2>/dev/null)
RELEASE := $(call setting,PACKAGE_VERSION)
PRIVATE_ABI := $(call setting,IBVERBS_PABI_VERSION)

ifeq ($(PRIVATE_ABI),)
$(error RDMA_CORE must be the absolute path of rdma-core's unpacked source, \
	but is "$(RDMA_CORE)")
endif
ifeq ($(realpath $(LIBIBVERBS)),)
$(error found no $(LIBIBVERBS): install it, or give its path as LIBIBVERBS)
endif

HEADERS := $(OUT)/rdma-include
HEADERS_DONE := $(HEADERS)/release-$(RELEASE)
OBJECTS := $(patsubst $(HERE)%.c,$(OUT)/provider-objects/%.o, \
	$(wildcard $(HERE)*.c))
PROVIDER := $(OUT)/provider/libqhca-rdmav$(PRIVATE_ABI).so

NEEDED_FLAGS := -std=gnu11 -D_GNU_SOURCE -I$(TOP)/include -isystem $(HEADERS) \
	-fPIC -fvisibility=hidden -fno-strict-aliasing

.PHONY: all install
.DELETE_ON_ERROR:
.SUFFIXES:

all: $(PROVIDER)

install: $(PROVIDER)
	install -D -m 644 -t "$(DESTDIR)$(PROVIDER_DIR)" $<
	install -D -m 644 -t "$(DESTDIR)$(SYSCONFDIR)/libibverbs.d" \
		$(TOP)/scripts/guest/files/etc/libibverbs.d/qhca.driver

$(PROVIDER): $(OBJECTS) $(HERE)
	@grep -q IBVERBS_PRIVATE_$(PRIVATE_ABI) "$(LIBIBVERBS)" || { \
		echo "error: $(realpath $(LIBIBVERBS)) was not built from" \
			"rdma-core $(RELEASE), which RDMA_CORE holds" >&2; \
		exit 1; }
	@rm -rf $(@D) && mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -Wl,--no-undefined -o $@ $(OBJECTS) \
		"$(LIBIBVERBS)" -pthread -ldl

$(OUT)/provider-objects/%.o: $(HERE)%.c $(HEADERS_DONE) \
		$(wildcard $(HERE)*.h $(TOP)/include/qhca/*.h)
	@mkdir -p $(@D)
	$(CC) $(NEEDED_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# What rdma-core's own build would put in its include folder.
VERBS_HEADERS := cmd_ioctl cmd_write driver kern-abi verbs verbs_api
ABI_STRUCTS := python3 "$(RDMA_CORE)/buildlib/make_abi_structs.py"

$(HEADERS_DONE): $(HERE)Makefile $(TOP)/include/qhca/abi.h
	rm -rf $(HEADERS)
	mkdir -p $(HEADERS)/infiniband $(HEADERS)/kernel-abi
	cp -R $(patsubst %,"$(RDMA_CORE)/%",ccan util kernel-headers/rdma) \
		$(HEADERS)
	cp $(VERBS_HEADERS:%="$(RDMA_CORE)/libibverbs/%.h") \
		$(HEADERS)/rdma/ib_user_ioctl_verbs.h $(HEADERS)/infiniband
	$(ABI_STRUCTS) $(HEADERS)/rdma/ib_user_verbs.h \
		$(HEADERS)/kernel-abi/ib_user_verbs.h
	$(ABI_STRUCTS) $(TOP)/include/qhca/abi.h $(HEADERS)/kernel-abi/qhca-abi.h
	printf '#define %s\n' >$(HEADERS)/config.h \
		'RDMA_CORE_RELEASE "$(RELEASE)"' \
		'RDMA_CORE_MAJOR $(firstword $(subst ., ,$(RELEASE)))' \
		'IBVERBS_PABI_VERSION $(PRIVATE_ABI)' \
		'SIZEOF_LONG __SIZEOF_LONG__' 'VERBS_IOCTL_ONLY 0' \
		'VERBS_WRITE_ONLY 0' 'HAVE_STATEMENT_EXPR 1' 'HAVE_TYPEOF 1' \
		'HAVE_BUILTIN_TYPES_COMPATIBLE_P 1' 'HAVE_BUILTIN_CLZ 1' \
		'HAVE_BUILTIN_CLZL 1' 'HAVE_FUNC_ATTRIBUTE_ALWAYS_INLINE 1'
	touch $@

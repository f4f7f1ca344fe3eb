/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that differs between QEMU 10.0 and 11.1, for the device. */
#ifndef HW_QHCA_COMPAT_H
#define HW_QHCA_COMPAT_H

#include "system/runstate.h"

#if __has_include("hw/core/qdev-properties.h")
#include "hw/core/qdev-properties.h"
#include "hw/core/qdev-properties-system.h"
#else
#include "hw/qdev-properties.h"
#include "hw/qdev-properties-system.h"
#endif

#if __has_include("system/memory_cached.h")
#include "system/memory_cached.h"
#endif

#if QEMU_VERSION_MAJOR == 10 && QEMU_VERSION_MINOR == 0

/* What the second parameter of a class_init points to. */
typedef void QhcaClassData;

#define qhca_add_vm_state_handler(dev, handler, opaque) \
    qdev_add_vm_change_state_handler(dev, handler, opaque)

#else

typedef const void QhcaClassData;

#define qhca_add_vm_state_handler(dev, handler, opaque) \
    qdev_add_vm_change_state_handler(dev, handler, NULL, opaque)

#endif

#endif

# SPDX-License-Identifier: GPL-2.0-only
#
# The module's wire code and its properties, for a program on the host.
# The including Makefile sets UNIT to this folder.

# llvm-cov cannot select a file that was compiled by a path with "..".
MODULE := $(abspath $(UNIT)/../../../net/rdsx)

WIRE_FILES := $(wildcard $(MODULE)/wire/*.[ch] $(UNIT)/shim/*/*.h) \
	      $(MODULE)/base/compat.h \
	      $(UNIT)/wire_properties.c $(UNIT)/wire_properties.h
SAMPLE_FILES := $(UNIT)/wire_samples.c $(UNIT)/wire_samples.h

# shim/ stands in for the kernel's headers.
WIRE_CPPFLAGS := -I$(UNIT)/shim -I$(MODULE) '-D__packed=__attribute__((packed))'

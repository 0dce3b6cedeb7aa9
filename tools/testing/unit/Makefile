# SPDX-License-Identifier: GPL-2.0-only
#
# Tests of pure code. They run on the build host, with no module and no device.
# KSELFTEST_DIR is the folder that holds the kernel's kselftest_harness.h.

KSELFTEST_DIR ?= ../selftests
LIBRARY := ../../rdsx
UNIT := .
include wire.mk

PROGRAMS := library_test property_test snapshot_test wire_test

CFLAGS ?= -O1
override CFLAGS += -g -std=gnu11 -Wall -Wextra -fno-strict-aliasing \
		   -fsanitize=address,undefined -fno-sanitize-recover=all
override CPPFLAGS += -D_GNU_SOURCE -I../../../include/uapi \
		     -isystem $(KSELFTEST_DIR)

all: $(PROGRAMS)

library_test: $(addprefix $(LIBRARY)/,librdsx.h lib/address.c lib/address_text.c \
		lib/decode.c lib/send.c)
library_test: override CPPFLAGS += -I$(LIBRARY)
snapshot_test: $(LIBRARY)/lib/slot.c $(LIBRARY)/lib/slot.h $(LIBRARY)/librdsx.h

property_test wire_test: $(WIRE_FILES)
property_test wire_test: override CPPFLAGS += $(WIRE_CPPFLAGS)
property_test: $(SAMPLE_FILES)

$(PROGRAMS): %: %.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)

list:
	@printf '%s\n' $(PROGRAMS)

clean:
	$(RM) $(PROGRAMS)

.PHONY: all list clean

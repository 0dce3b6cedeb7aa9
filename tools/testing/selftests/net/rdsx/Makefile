# SPDX-License-Identifier: GPL-2.0-only
#
# KSELFTEST_DIR is the folder that holds the kernel's kselftest_harness.h.
# fixture.h says how to run the programs.

KSELFTEST_DIR ?= ../..
TOP := ../../../../..
LIBRARY := $(TOP)/tools/rdsx

CONFORMANCE := spec_calls spec_messages spec_regions spec_info spec_hosts oracle
# Last, as some leave connections to come up that would disturb the counters.
ROBUSTNESS := races hazards limits
FAST := zerocopy busy_poll async buffers packing
PROGRAMS := datagram connection fastpath rdma ownership silent dma_sync \
	    reads atomic calls large transfers snapshot peers order closing \
	    cookies breaks lanes neighbours slices library $(FAST) \
	    $(CONFORMANCE) $(ROBUSTNESS)
# No tests themselves: the case files start them.
LOADS := rail_load
SUPPORT := check.o host.o link.o pair.o pattern.o region.o

# The same source as a 32-bit program, where the compiler can make one.
MACHINE := $(shell $(CC) -dumpmachine)
ifneq ($(filter x86_64-%,$(MACHINE)),)
PROGRAMS32 := spec_messages32
endif
SUPPORT32 := $(SUPPORT:.o=32.o) spec32.o

CFLAGS ?= -O2
# A failed check prints its callers, which needs lines and fixed addresses.
override CFLAGS += -g -fno-optimize-sibling-calls -Wall -Wextra -pthread
override CPPFLAGS += -D_GNU_SOURCE -I$(TOP)/include/uapi -I$(KSELFTEST_DIR)
override LDFLAGS += -no-pie -pthread

all: $(PROGRAMS) $(PROGRAMS32) $(LOADS)

$(LOADS): %: %.o check.o pattern.o

$(PROGRAMS): %: %.o $(SUPPORT)
calls closing connection breaks lanes neighbours slices $(FAST) $(CONFORMANCE): spec.o
large ownership $(ROBUSTNESS): pins.o spec.o
large transfers neighbours $(ROBUSTNESS): child.o
large transfers: large_region.o spec.o
async library: override LDLIBS += -luring

$(PROGRAMS32): %: %.o $(SUPPORT32)
	$(LINK.o) -m32 $^ $(LDLIBS) -o $@

# On Debian only gcc-multilib links <asm/> in, and it excludes cross compilers.
%32.o: %.c
	$(COMPILE.c) -m32 -idirafter /usr/include/$(MACHINE) $< -o $@

breaks library peers snapshot: $(LIBRARY)/librdsx.a
breaks.o library.o peers.o snapshot.o: override CPPFLAGS += -I$(LIBRARY)
breaks.o library.o peers.o snapshot.o: $(LIBRARY)/librdsx.h

$(LIBRARY)/librdsx.a: $(wildcard $(LIBRARY)/*.h $(LIBRARY)/lib/*.[ch])
	$(MAKE) -C $(LIBRARY) librdsx.a

# The harness itself sets off these two warnings.
$(PROGRAMS:=.o) $(PROGRAMS32:=.o): \
	override CFLAGS += -Wno-unused-parameter -Wno-clobbered

$(PROGRAMS:=.o) $(PROGRAMS32:=.o) $(SUPPORT) $(SUPPORT32) spec.o pins.o \
	child.o large_region.o $(LOADS:=.o): \
	$(wildcard *.h) $(TOP)/include/uapi/linux/rdsx.h

list:
	@printf '%s\n' $(PROGRAMS) $(PROGRAMS32)

clean:
	$(RM) $(PROGRAMS) $(PROGRAMS32) $(LOADS) *.o

.PHONY: all list clean

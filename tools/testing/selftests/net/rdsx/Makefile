# SPDX-License-Identifier: GPL-2.0-only
#
# KSELFTEST_DIR is the folder that holds the kernel's kselftest_harness.h.
# fixture.h says how to run the programs.

KSELFTEST_DIR ?= ../..
TOP := ../../../../..
LIBRARY := $(TOP)/tools/rdsx

PROGRAMS := datagram connection fastpath rdma ownership silent dma_sync \
	    reads atomic snapshot
SUPPORT := check.o host.o link.o pair.o pattern.o region.o

CFLAGS ?= -O2
# A failed check prints its callers, which needs lines and fixed addresses.
override CFLAGS += -g -fno-optimize-sibling-calls -Wall -Wextra -pthread
override CPPFLAGS += -D_GNU_SOURCE -I$(TOP)/include/uapi -I$(KSELFTEST_DIR)
override LDFLAGS += -no-pie -pthread

all: $(PROGRAMS)

$(PROGRAMS): %: %.o $(SUPPORT)

snapshot: $(LIBRARY)/librdsx.a
snapshot.o: override CPPFLAGS += -I$(LIBRARY)
snapshot.o: $(LIBRARY)/librdsx.h

$(LIBRARY)/librdsx.a: $(wildcard $(LIBRARY)/*.h $(LIBRARY)/lib/*.[ch])
	$(MAKE) -C $(LIBRARY) librdsx.a

# The harness itself sets off these two warnings.
$(PROGRAMS:=.o): override CFLAGS += -Wno-unused-parameter -Wno-clobbered

$(PROGRAMS:=.o) $(SUPPORT): $(wildcard *.h) $(TOP)/include/uapi/linux/rdsx.h

list:
	@printf '%s\n' $(PROGRAMS)

clean:
	$(RM) $(PROGRAMS) *.o

.PHONY: all list clean

# SPDX-License-Identifier: GPL-2.0-only

LIBDIR := ../../rdsx
PROGRAMS := rogue witness
OBJECTS := $(patsubst %.c,%.o,$(wildcard *.c))

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -MMD -MP
override CPPFLAGS += -D_GNU_SOURCE -I../../../include/uapi -I$(LIBDIR)

all: $(PROGRAMS)

rogue: $(filter-out witness.o,$(OBJECTS)) $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs

witness: witness.o common.o $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^

$(LIBDIR)/librdsx.a: FORCE
	$(MAKE) -C $(LIBDIR) librdsx.a

clean:
	$(RM) $(PROGRAMS) *.o *.d

-include $(OBJECTS:.o=.d)

.PHONY: all clean FORCE

# SPDX-License-Identifier: GPL-2.0-only

LIBDIR := ../../rdsx
PROGRAMS := rogue witness oracle_peer oracle_app
OBJECTS := $(patsubst %.c,%.o,$(wildcard *.c))

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -MMD -MP
override CPPFLAGS += -D_GNU_SOURCE -I../../../include/uapi -I$(LIBDIR)

all: $(PROGRAMS)

rogue: $(filter-out witness.o oracle_%,$(OBJECTS)) $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs

oracle_peer: oracle_peer.o oracle_trial.o oracle_model.o qp.o bytes.o common.o $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs

witness oracle_app: %: %.o common.o $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^

$(LIBDIR)/librdsx.a: FORCE
	$(MAKE) -C $(LIBDIR) librdsx.a

clean:
	$(RM) $(PROGRAMS) *.o *.d

-include $(OBJECTS:.o=.d)

.PHONY: all clean FORCE

# SPDX-License-Identifier: GPL-2.0-only

LIBDIR := ../../rdsx
OBJECTS := $(patsubst %.c,%.o,$(wildcard load/*.c))

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -MMD -MP
override CPPFLAGS += -D_GNU_SOURCE -I../../../include/uapi -I$(LIBDIR)

all: rdsx-chaos

rdsx-chaos: $(OBJECTS) $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^

$(LIBDIR)/librdsx.a: FORCE
	$(MAKE) -C $(LIBDIR) librdsx.a

clean:
	$(RM) rdsx-chaos load/*.o load/*.d

-include $(OBJECTS:.o=.d)

.PHONY: all clean FORCE

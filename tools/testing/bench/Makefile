# SPDX-License-Identifier: GPL-2.0-only

LIBDIR := ../../rdsx
OBJECTS := $(patsubst %.c,%.o,$(wildcard load/*.c))

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -MMD -MP
override CPPFLAGS += -D_GNU_SOURCE -I../../../include/uapi -I$(LIBDIR)

all: rdsx-bench rdsx-register

rdsx-register: register.o $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^

rdsx-bench: $(OBJECTS) $(LIBDIR)/librdsx.a
	$(CC) $(LDFLAGS) -o $@ $^ -luring

$(LIBDIR)/librdsx.a: FORCE
	$(MAKE) -C $(LIBDIR) librdsx.a

clean:
	$(RM) rdsx-bench rdsx-register *.o *.d load/*.o load/*.d

-include $(OBJECTS:.o=.d)

.PHONY: all clean FORCE

# SPDX-License-Identifier: GPL-2.0-only

LIBDIR := ../../rdsx

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra
override CPPFLAGS += -D_GNU_SOURCE -I../../../include/uapi -I$(LIBDIR)

load: load.c $(LIBDIR)/librdsx.a

$(LIBDIR)/librdsx.a: FORCE
	$(MAKE) -C $(LIBDIR) librdsx.a

clean:
	$(RM) load

.PHONY: clean FORCE

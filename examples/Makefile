# SPDX-License-Identifier: GPL-2.0-only
# Builds against the installed library, or with RDSX_TREE=.. against a built tree.
CFLAGS ?= -O2 -g -Wall -Wextra

ifdef RDSX_TREE
RDSX_CFLAGS := -I$(RDSX_TREE)/tools/rdsx -I$(RDSX_TREE)/include/uapi
RDSX_LIBS := $(RDSX_TREE)/tools/rdsx/librdsx.a
else
RDSX_CFLAGS = $(shell pkg-config --cflags librdsx)
RDSX_LIBS = $(shell pkg-config --libs librdsx)
endif

PROGRAMS := block-server block-client pool

all: $(PROGRAMS)

$(PROGRAMS): %: %.c block.h $(if $(RDSX_TREE),$(RDSX_LIBS))
	$(CC) -D_FILE_OFFSET_BITS=64 $(RDSX_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
		$(LDFLAGS) -o $@ $< $(RDSX_LIBS)

clean:
	$(RM) $(PROGRAMS)

.PHONY: all clean

# SPDX-License-Identifier: GPL-2.0-only
#
# Fuzzers for the parsers of net/rdsx/wire/, on the build host.
#
#   make run [SECONDS=600] [PARSERS=header]   fuzz, all at once
#   make coverage                             the lines that each corpus reaches
#
# Each parser has a folder in build/fuzz/. Its corpus grows from run to run.

SECONDS := 600
PARSERS := header handshake pack greeting note call
CLANG ?= clang

# A header; the most private data that rdma_cm can report; a sequence number and
# the payload of a packed frame; twice what is read of a greeting with its news,
# and of a note; an answer with as many windows as its count can claim.
MAX_BYTES_header := 48
MAX_BYTES_handshake := 255
MAX_BYTES_pack := 4056
MAX_BYTES_greeting := 160
MAX_BYTES_note := 48
MAX_BYTES_call := 2080

OUT := $(abspath ../../../build/fuzz)
UNIT := ../unit
include $(UNIT)/wire.mk

$(foreach parser,$(or $(PARSERS),nothing),$(if $(MAX_BYTES_$(parser)),, \
	$(error No parser is called $(parser): give header, handshake, pack, greeting, note \
		or call)))

COMPILE = mkdir -p $(@D) && \
	  $(CLANG) -O1 -g -std=gnu11 -Wall -Wextra -Wno-c2x-extensions -fno-strict-aliasing \
	  -D_GNU_SOURCE -I$(UNIT) $(WIRE_CPPFLAGS) -DCHECK=check_$* -DSAMPLE=sample_$* \
	  -DENTRY=LLVMFuzzerTestOneInput -o $@ $(filter %.c,$^)

all: $(PARSERS:%=$(OUT)/%/fuzzer) $(PARSERS:%=$(OUT)/%/seeds)

$(OUT)/%/fuzzer: target.c $(WIRE_FILES) | compiler
	@$(COMPILE) -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

$(OUT)/%/seeds: seeds.c $(WIRE_FILES) $(SAMPLE_FILES) | compiler
	@$(COMPILE)

$(OUT)/%/profiled: target.c $(WIRE_FILES) | compiler
	@$(COMPILE) -fsanitize=fuzzer -fprofile-instr-generate -fcoverage-mapping

compiler:
	@echo '#include <sanitizer/asan_interface.h>' | $(CLANG) -E - >/dev/null 2>&1 || { \
		echo "No $(CLANG) with libFuzzer: install the packages clang and" \
		     "libclang-rt-dev, or set CLANG." >&2; exit 1; }

run: all
	@MAKEFLAGS= $(MAKE) -s -k -j $(PARSERS:%=run-%) SECONDS='$(SECONDS)'

$(PARSERS:%=run-%): run-%:
	@sh run.sh $(OUT)/$* '$(SECONDS)' $(MAX_BYTES_$*)

coverage: $(PARSERS:%=coverage-%)

$(PARSERS:%=coverage-%): coverage-%: $(OUT)/%/profiled
	@sh coverage.sh $(OUT)/$* $(MODULE)/wire/$*.c

clean:
	$(RM) -r $(OUT)

.PHONY: all compiler run coverage clean $(PARSERS:%=run-%) $(PARSERS:%=coverage-%)

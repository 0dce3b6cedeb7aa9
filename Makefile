# SPDX-License-Identifier: GPL-2.0-only

include version.mk

KDIR ?= /lib/modules/$(shell uname -r)/build

LAB := tools/testing/vm
# The other kernels come built.
NEED = sh $(LAB)/packages.sh $(if $(filter-out 5.% 6.%,$(KERNEL)),kernel)
PYTHON := PYTHONPATH=$(LAB) python3 -u -B
TOOL_DIRS := tools/rdsx tools/testing/bench tools/testing/unit \
	     tools/testing/selftests/net/rdsx tools/testing/chaos \
	     tools/testing/rogue tools/testing/faults/scenario \
	     tools/testing/cost examples
MAN_PAGES := Documentation/man/rdsx.7 Documentation/man/rdsx.8

# A user's text reaches the scripts through the environment, never a shell.
override FILE := $(value FILE)
export FILE TEST DEVICE KERNEL SEED LATE PEER MINUTES

all: module tools

module:
	@test -e '$(KDIR)/Makefile' || { \
		echo "No kernel headers in $(KDIR): install the package" \
		     "linux-headers-$$(uname -r), or set KDIR." >&2; exit 1; }
	$(MAKE) -C '$(KDIR)' M='$(CURDIR)' modules

tools:
	@command -v $(firstword $(CC)) >/dev/null || { \
		echo "No C compiler: install the packages gcc and libc6-dev." >&2; \
		exit 1; }
	$(MAKE) -C tools/rdsx

man: $(MAN_PAGES)

$(MAN_PAGES): %: %.rst
	@command -v rst2man >/dev/null || { \
		echo "No rst2man: install the package python3-docutils." >&2; \
		exit 1; }
	@$(RM) $@
	rst2man --halt=warning $< $@

manual:
	@$(NEED) manual
	@$(MAKE) --no-print-directory man
	sphinx-build -q -E -W --keep-going Documentation build/manual

include install.mk

demo:
	@$(NEED) lab
	@$(PYTHON) $(LAB)/demo.py $${FILE:+"--file=$$FILE"} $${DEVICE:+"--device=$$DEVICE"}

test test-all:
	@$(NEED) lab test deb rpm
	@$(PYTHON) $(LAB)/run_tests.py $(if $(filter test-all,$@),--all) \
		$${TEST:+"--test=$$TEST"} $${DEVICE:+"--device=$$DEVICE"}

test-install:
	@$(NEED) lab test deb rpm install
	@$(PYTHON) tools/testing/install/lifecycle.py $${TEST:+"--test=$$TEST"}

guest-kernel:
	@$(NEED) lab
	@$(PYTHON) $(LAB)/drivers.py

test-debug:
	@$(MAKE) --no-print-directory test KERNEL=debug

coverage:
	$(RM) -r build/coverage
	@$(MAKE) --no-print-directory test-all faults KERNEL=debug
	@$(PYTHON) $(LAB)/lines_run.py

chaos:
	@$(NEED) lab
	@$(PYTHON) tools/testing/chaos/chaos.py $${SEED:+"--seed=$$SEED"} \
		$${DEVICE:+"--device=$$DEVICE"} $${PEER:+"--peer=$$PEER"} \
		$${MINUTES:+"--minutes=$$MINUTES"} $(if $(filter-out 0,$(RAILS)),--rails)

faults:
	@$(NEED) lab
	@$(PYTHON) tools/testing/faults/inject.py $${TEST:+"--test=$$TEST"} \
		$${DEVICE:+"--device=$$DEVICE"}

fuzz:
	@$(NEED) fuzz
	@$(MAKE) -s -C tools/testing/fuzz run coverage

test-upstream:
	@$(NEED) lab kernel upstream
	@KERNEL=newest $(PYTHON) $(LAB)/upstream.py

mutate:
	@$(NEED) lab test
	@$(PYTHON) $(LAB)/mutate.py

bench:
	@$(NEED) lab bench
	@$(PYTHON) tools/testing/bench/bench.py $(BENCH)

cost:
	@$(NEED) lab
	@$(PYTHON) tools/testing/cost/cost.py

shell:
	@$(NEED) lab
	@$(PYTHON) $(LAB)/shell.py $${DEVICE:+"--device=$$DEVICE"}

lint:
	@$(NEED) lab kernel test lint manual
	@$(PYTHON) $(LAB)/lint.py

clean:
	if test -e '$(KDIR)/Makefile'; then $(MAKE) -C '$(KDIR)' M='$(CURDIR)' clean; fi
	for dir in $(TOOL_DIRS); do $(MAKE) -C $$dir clean || exit; done
	$(RM) -r build $(MAN_PAGES)

# One pair of guests at a time.
.NOTPARALLEL:
.PHONY: all module tools man manual demo test test-all test-install guest-kernel \
	test-debug coverage chaos faults fuzz test-upstream mutate bench cost shell \
	lint clean

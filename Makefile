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
# The last that is written of the library's pages.
LIBRARY_PAGE := Documentation/man/librdsx.3
LIBRARY_PAGES := Documentation/man/*.3
# With the files outside of Documentation that its pages link to.
MANUAL_SOURCE = $(sort version.mk tools/rdsx/librdsx.h $(wildcard \
	$(foreach folder,Documentation Documentation/man, \
		$(addprefix $(folder)/*.,rst svg py)) Documentation/ABI/testing/* \
	$(shell grep -rohP --include='*.rst' '<(\.\./)+\K[\w./-]+' Documentation)))
# The distribution's docutils and Sphinx are hidden from a virtual environment.
SYSTEM_PYTHON ?= /usr/bin/python3

need_python = $(SYSTEM_PYTHON) -c 'import $1' 2>/dev/null || { \
	echo "$(SYSTEM_PYTHON) has no $1: install the package python3-$1." >&2; exit 1; }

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

man: $(MAN_PAGES) $(LIBRARY_PAGE)

$(MAN_PAGES): %: %.rst
	@command -v rst2man >/dev/null || { \
		echo "No rst2man: install the package python3-docutils." >&2; \
		exit 1; }
	@$(RM) $@
	rst2man --halt=warning $< $@

$(LIBRARY_PAGE): tools/rdsx/librdsx.h $(wildcard Documentation/library_*.py)
	@$(call need_python,docutils)
	@$(RM) $(LIBRARY_PAGES)
	$(SYSTEM_PYTHON) -B Documentation/library_pages.py $(@D)

html: build/manual/index.html

build/manual/index.html: $(MANUAL_SOURCE)
	@$(call need_python,sphinx)
	@$(RM) -r $(@D)
	$(SYSTEM_PYTHON) -B -m sphinx -q -E -d build/doctrees $(SPHINXOPTS) \
		Documentation $(@D)
	@$(RM) $(@D)/.buildinfo

# Strict, unlike the packages, which another version of Sphinx may build.
manual:
	@$(NEED) manual
	@$(MAKE) --no-print-directory --always-make man html \
		SPHINXOPTS='-W --keep-going'

include install.mk

demo:
	@$(NEED) lab
	@$(PYTHON) $(LAB)/demo.py $${FILE:+"--file=$$FILE"} $${DEVICE:+"--device=$$DEVICE"}

test test-all:
	@$(NEED) lab test python deb rpm
	@$(PYTHON) $(LAB)/run_tests.py $(if $(filter test-all,$@),--all) \
		$${TEST:+"--test=$$TEST"} $${DEVICE:+"--device=$$DEVICE"}

test-install:
	@$(NEED) lab test python deb rpm install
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
	@$(NEED) lab python
	@$(PYTHON) $(LAB)/shell.py $${DEVICE:+"--device=$$DEVICE"}

lint:
	@$(NEED) lab kernel test python lint manual
	@$(PYTHON) $(LAB)/lint.py

clean:
	if test -e '$(KDIR)/Makefile'; then $(MAKE) -C '$(KDIR)' M='$(CURDIR)' clean; fi
	for dir in $(TOOL_DIRS); do $(MAKE) -C $$dir clean || exit; done
	$(RM) -r build $(MAN_PAGES) $(LIBRARY_PAGES)

# One pair of guests at a time.
.NOTPARALLEL:
.DELETE_ON_ERROR:
.PHONY: all module tools man html manual demo test test-all test-install \
	guest-kernel test-debug coverage chaos faults fuzz test-upstream mutate \
	bench cost shell lint clean

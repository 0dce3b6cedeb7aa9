# SPDX-License-Identifier: GPL-2.0-only
# For building outside a kernel tree, where Kconfig is not run.

include $(src)/version.mk

export CONFIG_RDSX := m
subdir-ccflags-y += -I$(src)/include -I$(src)/include/uapi
subdir-ccflags-y += -DRDSX_VERSION=\"$(RDSX_VERSION)\"
obj-m += net/rdsx/

# OFED replaces the RDMA core with one whose structures differ. Its headers and its
# symbols go together: with the symbols alone, the module would load and crash.
# RDSX_OFED is the folder that has both, or "none". Cleaning needs neither.
RDSX_OFED ?= $(shell cat '$(INSTALL_MOD_PATH)/etc/rdsx/ofed' 2>/dev/null)
ifeq ($(filter none,$(RDSX_OFED))$(filter %/Makefile.clean,$(MAKEFILE_LIST)),)

# Of the ib_core that the target kernel loads, which need not be the running kernel.
core-info = $(shell PATH="$$PATH:/usr/sbin:/sbin" modinfo -b '$(INSTALL_MOD_PATH)/' \
		-k '$(KERNELRELEASE)' -F $(1) ib_core 2>/dev/null)
foreign-core := $(if $(call core-info,intree),,$(filter /%,$(call core-info,filename)))
# By weak-updates, a kernel loads modules that were built for an earlier one.
core-release := $(or $(if $(foreign-core),$(firstword $(call core-info,vermagic))),$(KERNELRELEASE))

ofed-places := $(addprefix $(INSTALL_MOD_PATH)/usr/src/ofa_kernel/, \
		 */$(core-release) $(core-release) default)

ifeq ($(RDSX_OFED)$(call core-info,filename),)
ifneq ($(wildcard $(filter-out %/default,$(ofed-places))),)
$(error rdsx: OFED is installed for $(core-release), but modinfo finds no ib_core: \
	run 'depmod $(KERNELRELEASE)', or set RDSX_OFED to OFED's folder or "none")
endif
endif

ifneq ($(RDSX_OFED)$(foreign-core),)
ofed := $(or $(RDSX_OFED),$(firstword $(realpath $(wildcard $(ofed-places)))))
ofed-release := $(shell sed -n 's/^KVERSION=//p' '$(ofed)/configure.mk.kernel' 2>/dev/null)
ofed-cure := install OFED's development files for $(core-release), or set RDSX_OFED to their folder

ifeq ($(ofed),)
$(error rdsx: $(foreign-core) is not the kernel's own, and has no headers: $(ofed-cure))
else ifeq ($(filter /%,$(ofed)),)
$(error rdsx: RDSX_OFED is "$(ofed)": give a path that begins with a slash, or "none")
else ifeq ($(wildcard $(ofed)/include/rdma/ib_verbs.h),)
$(error rdsx: $(ofed) has no RDMA headers: $(ofed-cure))
else ifeq ($(shell grep -sw rdma_connect '$(ofed)/Module.symvers'),)
$(error rdsx: $(ofed) has headers, but no RDMA symbols in Module.symvers: $(ofed-cure))
else ifneq ($(filter-out $(core-release),$(ofed-release)),)
$(error rdsx: $(ofed) was built for Linux $(ofed-release): $(ofed-cure))
endif

# No other flags come before the kernel's own include path.
export NOSTDINC_FLAGS += -I$(ofed)/include -I$(ofed)/include/uapi
override KBUILD_EXTRA_SYMBOLS += $(ofed)/Module.symvers
# A package's files keep their old times, so an upgrade has to show in the command.
subdir-ccflags-y += -DRDSX_OFED_SUM=$(firstword $(shell cksum '$(ofed)/Module.symvers'))
# Its other headers rely on this one, which would define pr_fmt() ahead of our files.
ifneq ($(wildcard $(ofed)/include/linux/compat-2.6.h),)
subdir-ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'
subdir-ccflags-y += -include $(ofed)/include/linux/compat-2.6.h
endif

endif # an RDMA core that is not the kernel's
endif

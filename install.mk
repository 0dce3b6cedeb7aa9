# SPDX-License-Identifier: GPL-2.0-only
# The ways onto a host: make install, packages, or a kernel's own tree.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# Not LIBDIR: systemd and udev look in lib on every architecture.
BOOTDIR = $(PREFIX)/lib
# Right for a Wireshark with the same LIBDIR. "tshark -G folders" shows another's.
WIRESHARK_PLUGINS ?= $(LIBDIR)/wireshark/plugins

MODULE := net/rdsx/rdsx.ko
MODULE_SOURCE = $(shell find net include -type f ! -name '*.mod.c' \
		  \( -name '*.[ch]' -o -name Makefile -o -name Kconfig \))
UAPI_HEADERS := $(wildcard include/uapi/linux/*.h)
EXAMPLES := $(wildcard examples/Makefile examples/*.[ch] examples/*.py)
DISSECTOR := tools/wireshark/rdsx.lua
UNITS := tools/rdsx/boot/rdsx-rails.service.in \
	 tools/rdsx/metrics/rdsx-metrics.service.in tools/rdsx/metrics/rdsx-metrics.timer
RELEASE = $(shell cut -d'"' -f2 '$(KDIR)/include/generated/utsrelease.h')

to = $(DESTDIR)$(PREFIX)
to_lib = $(DESTDIR)$(LIBDIR)
to_unit = $(DESTDIR)$(BOOTDIR)/systemd/system/$(notdir $(1:.in=))
to_dissector = $(DESTDIR)$(WIRESHARK_PLUGINS)/rdsx.lua
to_rules = $(DESTDIR)$(BOOTDIR)/udev/rules.d/70-rdsx.rules
to_dkms = $(DESTDIR)/usr/src/rdsx-$(RDSX_VERSION)
# The host's indexes are root's, and a staged tree is in none of them.
reindex = $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:)

install: absolute-paths all man install-module install-tools

uninstall: uninstall-tools uninstall-module

absolute-paths:
	$(if $(filter-out /%,$(firstword $(PREFIX)) $(firstword $(LIBDIR)) \
			     $(firstword $(WIRESHARK_PLUGINS))), \
		$(error PREFIX, LIBDIR and WIRESHARK_PLUGINS must begin with a slash, \
			as /usr/local does))

define install_unit
	install -D -m644 /dev/null '$(call to_unit,$1)'
	sed 's|@BINDIR@|$(PREFIX)/bin|' $1 > '$(call to_unit,$1)'

endef

install-module: module
	install -D -m644 -t '$(DESTDIR)/lib/modules/$(RELEASE)/updates' $(MODULE)
	$(reindex) /sbin/depmod '$(RELEASE)'

# From every kernel: the one that it was installed for may no longer run.
uninstall-module:
	for file in '$(DESTDIR)'/lib/modules/*/updates/rdsx.ko; do \
		test -e "$$file" || continue; \
		rm "$$file" && rmdir --ignore-fail-on-non-empty "$${file%/*}" && \
		$(reindex) /sbin/depmod "$$(basename "$${file%/updates/*}")" || exit; \
	done

install-tools: absolute-paths tools man
	install -D -t '$(to)/bin' tools/rdsx/rdsx
	install -D -m644 -t '$(to_lib)' tools/rdsx/librdsx.so.1 tools/rdsx/librdsx.a
	ln -sf librdsx.so.1 '$(to_lib)/librdsx.so'
	install -D -m644 /dev/null '$(to_lib)/pkgconfig/librdsx.pc'
	printf 'version=%s\nincludedir=%s\nlibdir=%s\n' \
		$(RDSX_VERSION) '$(PREFIX)/include' '$(LIBDIR)' | \
		sed 's/ /\\ /g' | cat - tools/rdsx/librdsx.pc.in \
		> '$(to_lib)/pkgconfig/librdsx.pc'
	install -D -m644 -t '$(to)/include' tools/rdsx/librdsx.h
	install -D -m644 -t '$(to)/include/linux' $(UAPI_HEADERS)
	install -D -m644 -t '$(to)/share/man/man3' $(LIBRARY_PAGES)
	install -D -m644 -t '$(to)/share/man/man7' Documentation/man/rdsx.7
	install -D -m644 -t '$(to)/share/man/man8' Documentation/man/rdsx.8
	install -D -m644 tools/rdsx/rdsx.bash '$(to)/share/bash-completion/completions/rdsx'
	install -D -m644 -t '$(to)/share/doc/rdsx/examples' $(EXAMPLES)
	install -D -m644 -t '$(to)/share/doc/rdsx' tools/rdsx/boot/rails.conf
	install -D -m644 tools/rdsx/boot/70-rdsx.rules '$(to_rules)'
	$(foreach unit,$(UNITS),$(call install_unit,$(unit)))
	install -D -m644 -t '$(to)/share/rdsx' tools/rdsx/metrics/rdsx.rules.yml
	install -D -m644 $(DISSECTOR) '$(to_dissector)'
	$(reindex) /sbin/ldconfig

# Not a part of install, since it needs Sphinx.
install-html: absolute-paths html
	$(RM) -r '$(to)/share/doc/rdsx/html'
	install -d '$(to)/share/doc/rdsx'
	cp -r build/manual '$(to)/share/doc/rdsx/html'
	chmod -R u=rwX,go=rX '$(to)/share/doc/rdsx/html'

uninstall-tools: absolute-paths
	$(RM) '$(to)/bin/rdsx' '$(to)/include/librdsx.h' \
		$(UAPI_HEADERS:include/uapi/%='$(to)/include'/%) \
		'$(to_lib)/librdsx.so.1' '$(to_lib)/librdsx.so' \
		'$(to_lib)/librdsx.a' '$(to_lib)/pkgconfig/librdsx.pc' \
		'$(to)/share/man/man7/rdsx.7' '$(to)/share/man/man8/rdsx.8' \
		'$(to)/share/bash-completion/completions/rdsx' '$(to_rules)' \
		'$(to)/share/man/man3/librdsx.3' '$(to)/share/man/man3'/rdsx_*.3 \
		$(foreach unit,$(UNITS),'$(call to_unit,$(unit))') '$(to_dissector)'
	$(RM) -r '$(to)/share/doc/rdsx' '$(to)/share/rdsx'
	$(reindex) /sbin/ldconfig

# The tree that debian/rules and the RPM spec divide into packages.
install-packaged: install-tools install-html
	mkdir -p '$(to_dkms)' '$(DESTDIR)/etc/rdsx'
	@cp --parents -t '$(to_dkms)' Kbuild version.mk $(MODULE_SOURCE)
	sed 's/#MODULE_VERSION#/$(RDSX_VERSION)/' dkms.conf > '$(to_dkms)/dkms.conf'
	mv '$(to)/share/doc/rdsx/rails.conf' '$(DESTDIR)/etc/rdsx'
	install -D -m644 tools/rdsx/boot/modules-load.conf \
		'$(DESTDIR)/etc/modules-load.d/rdsx.conf'

# Which package has which file, in both formats. An RPM owns each folder that
# is named here, so name none that belongs to the system.
files-dkms = /usr/src/rdsx-$(RDSX_VERSION) /etc/modules-load.d/rdsx.conf
files-tool = $(PREFIX)/bin/rdsx $(PREFIX)/share/man/man[78]/* /etc/rdsx \
	     $(PREFIX)/share/rdsx $(WIRESHARK_PLUGINS)/rdsx.lua \
	     $(PREFIX)/share/bash-completion/completions/rdsx \
	     $(BOOTDIR)/systemd/system/* $(BOOTDIR)/udev/rules.d/*
files-library = $(LIBDIR)/librdsx.so.1
files-devel = $(PREFIX)/include/*.h $(PREFIX)/include/linux/*.h \
	      $(LIBDIR)/librdsx.a $(LIBDIR)/librdsx.so $(LIBDIR)/pkgconfig/* \
	      $(PREFIX)/share/man/man3/* $(PREFIX)/share/doc/rdsx/examples
files-doc = $(PREFIX)/share/doc/rdsx/html

files-dkms files-tool files-library files-devel files-doc:
	@printf '%s\n' $(patsubst %,'%',$($@))

# What packages are built from, without the results of an earlier build.
define copy_source
	mkdir -p $1
	@cp -r --parents -t $1 $(sort Makefile install.mk version.mk Kbuild dkms.conf \
		LICENSE CHANGELOG.md tools/rdsx $(DISSECTOR) $(EXAMPLES) \
		$(MODULE_SOURCE) $(filter-out tools/rdsx/%,$(MANUAL_SOURCE)))
	$(MAKE) -s -C $1/tools/rdsx clean
endef

# In a copy, as dpkg-buildpackage writes to the source and to the folder above.
deb:
	@$(NEED) deb
	$(RM) -r build/deb
	$(call copy_source,build/deb/source)
	cp -r debian build/deb/source
	printf '%s\n\n  * %s\n\n -- %s  %s\n' \
		'rdsx ($(RDSX_VERSION)) unstable; urgency=medium' \
		'The changes are in CHANGELOG.md.' \
		"$$(sed -n 's/^Maintainer: //p' debian/control)" "$$(date -R)" \
		> build/deb/source/debian/changelog
	cd build/deb/source && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	$(RM) -r build/deb/source

# On Debian, rpm's database does not know what is installed.
on_debian = $(wildcard /etc/debian_version)

rpm:
	@$(if $(on_debian),$(NEED) rpm,sh rpm/needs.sh)
	$(RM) -r build/rpm
	$(call copy_source,build/rpm/rdsx-$(RDSX_VERSION))
	cp -r rpm build/rpm/rdsx-$(RDSX_VERSION)
	MAKEFLAGS= sh rpm/build.sh $(RDSX_VERSION) $(if $(on_debian),--nodeps)

add-to-kernel:
	@test -e '$(KDIR)/net/socket.c' || { \
		echo "$(KDIR) is not a kernel's whole source: set KDIR to one." >&2; \
		exit 1; }
	@cp --parents -t '$(KDIR)' $(MODULE_SOURCE)
	sed -i -e '/rdsx/d' -e '/net\/rds\/Kconfig/a source "net/rdsx/Kconfig"' \
		'$(KDIR)/net/Kconfig'
	sed -i -e '/rdsx/d' -e '/(CONFIG_RDS)/a obj-$$(CONFIG_RDSX)\t\t+= rdsx/' \
		'$(KDIR)/net/Makefile'

.PHONY: install uninstall absolute-paths install-module uninstall-module \
	install-tools uninstall-tools install-html install-packaged files-dkms \
	files-tool files-library files-devel files-doc deb rpm add-to-kernel

# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_RDSX) += rdsx.o

rdsx-y := main.o
rdsx-y += admin/debugfs.o admin/dump.o admin/names.o admin/netlink.o \
	  admin/params.o admin/records.o admin/sysctl.o admin/sysfs.o \
	  admin/trace.o
rdsx-y += socket/cmsg.o socket/family.o socket/info.o socket/name.o \
	  socket/peers.o socket/recvmsg.o socket/sendmsg.o socket/socket.o \
	  socket/sockopt.o socket/stamps.o
rdsx-y += peer/lanes.o peer/loopback.o peer/presence.o peer/rails.o \
	  peer/request.o peer/status.o peer/table.o
rdsx-y += link/approach.o link/cause.o link/conn.o link/gate.o link/heartbeat.o \
	  link/history.o link/keeper.o link/listen.o link/route.o link/vigil.o
rdsx-y += lane/balance.o lane/calls.o lane/cancel.o lane/charts.o lane/desk.o \
	  lane/flow.o lane/frame.o lane/ledger.o lane/life.o lane/mainline.o \
	  lane/notes.o lane/operations.o lane/paths.o lane/probation.o \
	  lane/recovery.o lane/retire.o lane/rx.o lane/slots.o lane/spread.o lane/tx.o
rdsx-y += port/account.o port/bind.o port/budget.o port/congestion.o \
	  port/inbox.o port/order.o port/port.o port/receipt.o \
	  port/regions.o port/watch.o
rdsx-y += message/datagram.o message/loan.o message/message.o message/payload.o
rdsx-y += memory/arbiter.o memory/area.o memory/atomic.o memory/borrow.o \
	  memory/directory.o memory/feed.o memory/keys.o memory/opening.o \
	  memory/operation.o memory/page_map.o memory/pin.o memory/pinned.o \
	  memory/ranges.o memory/registration.o memory/service.o memory/stand_in.o \
	  memory/sync.o memory/tally.o memory/tract.o memory/transfer.o
rdsx-y += verbs/buffer.o verbs/caller.o verbs/capabilities.o verbs/client.o \
	  verbs/device.o verbs/locate.o verbs/mr_pool.o verbs/own_atomic.o \
	  verbs/poller.o verbs/quarantine.o verbs/queue.o verbs/quirks.o \
	  verbs/rails.o verbs/recv_pool.o verbs/registrar.o verbs/scratch.o \
	  verbs/self_link.o verbs/send_queue.o verbs/shelf.o verbs/sizing.o \
	  verbs/stage.o verbs/throttle.o
rdsx-y += wire/call.o wire/greeting.o wire/handshake.o wire/header.o \
	  wire/note.o wire/pack.o
rdsx-y += base/stats.o base/tunables.o base/work.o

ccflags-y += -I$(src) -I$(obj)
ifneq ($(filter -std=gnu89,$(KBUILD_CFLAGS)),)
ccflags-y += -std=gnu11
endif
ccflags-remove-y += -Wdeclaration-after-statement

# base/probes.c says how this works. An error outside a probe stops the build.
probe-flags = $(filter-out -w -Wfatal-errors -fmax-errors=% -Wp$(comma)-M%,$(c_flags)) \
	      -fsyntax-only -fdiagnostics-color=never -Wno-error \
	      $(if $(CONFIG_CC_IS_CLANG),-ferror-limit=0)
probe-results = \
	NR == FNR { if ($$1 == "\tPROBE") name[FNR] = $$2; next } \
	{ said = said $$0 "\n" } \
	/ error: / { if ($$1 ~ /probes\.c$$/ && $$2 in name) lacks[name[$$2]] = 1; else bad = 1 } \
	END { \
		if (bad || !lacks["RDSX_HAS_NO_SUCH_THING"]) { \
			print said "rdsx: cannot tell what this kernel has" > "/dev/stderr"; \
			exit 1 \
		} \
		print "/* $(KERNELRELEASE) in $(realpath $(objtree)) */"; \
		for (line in name) print "$(pound)define", name[line], !lacks[name[line]] \
	}

quiet_cmd_probe = PROBE   $@
      cmd_probe = $(CPP) $(c_flags) -o /dev/null $<; \
		  LC_ALL=C $(CC) $(probe-flags) $< 2>&1 | \
		  awk -F '[(,:]' '$(probe-results)' $< - > $@

GCOV_PROFILE_probes.o := n
targets += probes.out
$(obj)/probes.out: $(src)/base/probes.c FORCE
	$(call if_changed_dep,probe)

$(addprefix $(obj)/,$(rdsx-y)): $(obj)/probes.out

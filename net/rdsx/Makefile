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
	  lane/flow.o lane/frame.o lane/life.o lane/mainline.o lane/notes.o \
	  lane/operations.o lane/paths.o lane/probation.o lane/recovery.o \
	  lane/retire.o lane/rx.o lane/slots.o lane/spread.o lane/tx.o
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

ccflags-y += -I$(src)

# For base/compat.h: the preprocessor cannot look for an enumerator or a type.
ccflags-y += -DRDSX_HAS_WQ_PERCPU=$(shell grep -cm1 WQ_PERCPU \
		$(srctree)/include/linux/workqueue.h)
ccflags-y += -DRDSX_HAS_HRTIMER_SETUP=$(shell grep -cm1 'hrtimer_setup\b' \
		$(srctree)/include/linux/hrtimer.h)
ccflags-y += -DRDSX_HAS_SOCKADDR_UNSIZED=$(shell grep -cm1 sockaddr_unsized \
		$(srctree)/include/linux/net.h)

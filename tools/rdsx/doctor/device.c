// SPDX-License-Identifier: GPL-2.0-only
/* Does an RDMA device serve the address? Binding to it is the test. */
#include <errno.h>
#include <glob.h>
#include <linux/rdsx.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../system/process.h"
#include "checks.h"
#include "finding.h"

#define DEVICES "/sys/class/infiniband/"

const union rdsx_address *address_of(const struct ifaddrs *interface)
{
	int family = interface->ifa_addr ? interface->ifa_addr->sa_family : AF_UNSPEC;

	return family == AF_INET || family == AF_INET6 ? (void *)interface->ifa_addr : NULL;
}

const struct ifaddrs *all_interfaces(void)
{
	static struct ifaddrs *list;

	if (!list && getifaddrs(&list))
		die("cannot list the interfaces: %s", strerror(errno));
	return list;
}

const struct ifaddrs *interface_with(const union rdsx_address *address)
{
	const struct ifaddrs *each = all_interfaces();

	while (each && !(address_of(each) && same_host(address_of(each), address)))
		each = each->ifa_next;
	return each;
}

/* An IPv4 address may have a label, such as eth0:1. */
char *netdev_of(const struct ifaddrs *interface)
{
	return format("%.*s", (int)strcspn(interface->ifa_name, ":"), interface->ifa_name);
}

/* Returns 0 or a negative errno. */
static int find_device(const union rdsx_address *local, struct rdsx_device_info *info)
{
	int fd = open_bound(local), err;

	if (fd < 0)
		return fd;
	err = rdsx_get_device(fd, info);
	close(fd);
	return err;
}

/* bind() has one errno for a socket's port and for the RDMA port of RDS itself. */
static bool rdma_port_is_taken(union rdsx_address local)
{
	struct rdsx_device_info info;

	rdsx_address_set_port(&local, 0);
	return find_device(&local, &info) == -EADDRINUSE;
}

static char *state_of(const char *device)
{
	return read_file(format(DEVICES "%s/rdsx/state", device));
}

/* Older kernels name no interface for an iWARP port. Its GID begins with the MAC address. */
static bool port_is_on(const char *port, const char *netdev)
{
	const char *name = read_file(format("%s/gid_attrs/ndevs/0", port));
	const char *mac = read_file(format("/sys/class/net/%s/address", netdev));
	const char *gid = read_file(format("%s/gids/0", port));

	if (name)
		return !strcmp(name, netdev);
	return gid && mac && strlen(mac) == strlen("00:00:00:00:00:00") &&
	       !strcmp(gid, format("%.2s%.2s:%.2s%.2s:%.2s%.2s:0000:0000:0000:0000:0000",
				   mac, mac + 3, mac + 6, mac + 9, mac + 12, mac + 15));
}

/* Returns the device of @netdev that rdsx has refused, or NULL. */
char *refused_device_on(const char *netdev)
{
	char *refused = NULL;
	glob_t ports;

	if (glob(DEVICES "*/ports/*", 0, NULL, &ports))
		return NULL;
	for (size_t i = 0; i < ports.gl_pathc && !refused; i++) {
		char *device = strtok(format("%s", ports.gl_pathv[i] + strlen(DEVICES)), "/");
		char *state = state_of(device);

		if (state && strcmp(state, "usable") && port_is_on(ports.gl_pathv[i], netdev))
			refused = device;
	}
	globfree(&ports);
	return refused;
}

static bool lacks_device(const union rdsx_address *local, const char *netdev)
{
	const char *refused = refused_device_on(netdev);

	if (refused)
		return found("device", "unusable_device", .next = "rdma link",
			     .detail = format("%s of %s is %s", refused, netdev,
					      state_of(refused)));
	return found("device", "no_device",
		     .detail = format("no RDMA device has %s of %s; %s", host_name(local).text,
				      netdev, "load the adapter's driver, or add a software one"),
		     .cure = format("rdma link add %s type rxe netdev %s",
				    shell_word(format("rxe_%s", netdev)), shell_word(netdev)));
}

static bool check_interface(const union rdsx_address *local, const struct ifaddrs *interface)
{
	struct rdsx_device_info info;
	char *netdev = netdev_of(interface);
	int err;

	if (!(interface->ifa_flags & IFF_UP))
		return found("device", "link_down", .detail = format("%s is down", netdev),
			     .cure = format("ip link set dev %s up", shell_word(netdev)));
	err = find_device(local, &info);
	if (err == -EADDRNOTAVAIL)
		return lacks_device(local, netdev);
	if (err == -EOPNOTSUPP)
		return found("device", "cannot_bind", .next = "ip -4 address",
			     .detail = format("the RDMA device of %s has no IPv6; use IPv4 there",
					      netdev));
	if (err == -EADDRINUSE && rdma_port_is_taken(*local))
		return found("device", "cannot_bind", .next = "rdma resource show cm_id",
			     .detail = format("another program has the RDMA port of RDS at %s",
					      host_name(local).text));
	if (err)
		return found("device", "cannot_bind",
			     .next = err == -EADDRINUSE ? "rdsx ports" : "dmesg",
			     .detail = format("cannot bind to %s: %s", endpoint_name(local).text,
					      explain(err)));
	if (!(interface->ifa_flags & IFF_RUNNING))
		return found("device", "no_carrier", .next = "rdma link",
			     .detail = format("%s has no carrier; check its cable", netdev));
	return found("device", .detail = format("%s serves %s of %s", info.name,
						host_name(local).text, netdev));
}

bool check_address(const union rdsx_address *local)
{
	const struct ifaddrs *interface = interface_with(local);

	if (is_loopback(local))
		return found("device", .detail = "loopback needs none, and has no RDMA");
	if (!interface)
		return found("device", "no_address", .next = "ip address",
			     .detail = format("no interface of this host has %s",
					      host_name(local).text));
	return check_interface(local, interface);
}

/* One usable address is enough. Without any, the first stands for all. */
void check_any_address(void)
{
	const struct ifaddrs *first = NULL;
	bool any = false;

	for (const struct ifaddrs *each = all_interfaces(); each; each = each->ifa_next) {
		const union rdsx_address *local = address_of(each);
		struct rdsx_device_info info;

		if (!local || is_loopback(local))
			continue;
		if (!first || (each->ifa_flags & ~first->ifa_flags & IFF_RUNNING))
			first = each;
		if (each->ifa_flags & IFF_RUNNING && !find_device(local, &info))
			any |= check_interface(local, each);
	}
	if (!first)
		found("device", "no_address", .detail = "this host has only loopback addresses",
		      .next = "ip address");
	else if (!any)
		check_interface(address_of(first), first);
}

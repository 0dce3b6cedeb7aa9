// SPDX-License-Identifier: GPL-2.0-only
/*
 * By default Linux lets any port in a subnet speak for all of the host's addresses. Two
 * rails there would both use one link, and fail with it.
 */
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../system/netlink.h"
#include "../system/process.h"
#include "checks.h"
#include "finding.h"

/* A cure's routing table is this plus the interface's index, clear of the kernel's own. */
#define FIRST_TABLE		1000
/* Enough to get past our own addresses and a broadcast one. */
#define NEIGHBOURS_TRIED	7

struct port {
	const union rdsx_address *address;
	const union rdsx_address *mask;
	const char *netdev;
	const char *sibling;	/* another interface in its subnet */
};

static union rdsx_address subnet_of(const union rdsx_address *address,
				    const union rdsx_address *mask)
{
	union rdsx_address subnet = {};

	subnet.any.sa_family = address->any.sa_family;
	for (size_t i = 0; i < host_size(address); i++)
		host_bytes(&subnet)[i] = host_bytes(address)[i] & host_bytes(mask)[i];
	return subnet;
}

static bool is_in_subnet(const struct port *port, const union rdsx_address *address)
{
	union rdsx_address ours = subnet_of(port->address, port->mask), its;

	if (address->any.sa_family != ours.any.sa_family)
		return false;
	its = subnet_of(address, port->mask);
	return same_host(&ours, &its);
}

static char *subnet_name(const struct port *port)
{
	union rdsx_address subnet = subnet_of(port->address, port->mask);
	int length = 0;

	for (size_t i = 0; i < host_size(port->mask); i++)
		length += __builtin_popcount(host_bytes(port->mask)[i]);
	return format("%s/%d", host_name(&subnet).text, length);
}

static const char *find_sibling(const struct port *port)
{
	for (const struct ifaddrs *each = all_interfaces(); each; each = each->ifa_next)
		if (address_of(each) && !(each->ifa_flags & IFF_LOOPBACK) &&
		    is_in_subnet(port, address_of(each)) && strcmp(netdev_of(each), port->netdev))
			return netdev_of(each);
	return NULL;
}

static char *sharing(const struct port *port, const char *consequence)
{
	return format("%s shares %s with %s, %s", port->netdev, subnet_name(port), port->sibling,
		      consequence);
}

/* Asks for the route to some other host of the subnet. Nothing is sent. */
static bool leaves_by_own_link(const struct port *port)
{
	for (int flip = 1; flip <= NEIGHBOURS_TRIED; flip++) {
		union rdsx_address neighbour = {};
		int index;

		memcpy(&neighbour, port->address, rdsx_address_size(port->address));
		host_bytes(&neighbour)[host_size(&neighbour) - 1] ^= flip;
		if (!is_in_subnet(port, &neighbour))
			break;
		index = route_interface(port->address, &neighbour);
		if (index)
			return index == (int)if_nametoindex(port->netdev);
	}
	return true;
}

static bool check_source_route(const struct port *port)
{
	const char *ip = port->address->any.sa_family == AF_INET ? "ip" : "ip -6";
	unsigned int table = FIRST_TABLE + if_nametoindex(port->netdev);
	struct word name = host_name(port->address);

	return leaves_by_own_link(port) ||
	       found("routing", "no_source_route", .warning = true,
		     .detail = sharing(port, format("and packets from %s do not leave by it",
						    name.text)),
		     .cure = format("%s route replace %s dev %s table %u && %s", ip,
				    subnet_name(port), shell_word(port->netdev), table,
				    format("%s rule add from %s table %u", ip, name.text, table)));
}

static int read_setting(const char *netdev, const char *name)
{
	return atoi(read_file(format("/proc/sys/net/ipv4/conf/%s/%s", netdev, name)) ?: "0");
}

/* The kernel takes the greater of the interface's own and that for all. */
static int setting(const struct port *port, const char *name)
{
	int own = read_setting(port->netdev, name), all = read_setting("all", name);

	return MAX(own, all);
}

/* With slashes, as the name of a VLAN has a dot. */
static bool ask_for(const struct port *port, const char *name, int value, const char *harm)
{
	return found("routing", name, .warning = true, .detail = sharing(port, harm),
		     .cure = format("sysctl -w net/ipv4/conf/%s/%s=%d", shell_word(port->netdev),
				    name, value));
}

/* A strict rp_filter, like arp_filter, does the right thing once the routes are by source. */
static bool check_ipv4_settings(const struct port *port, bool routed)
{
	int ignore = setting(port, "arp_ignore");
	bool good = true;

	if (ignore != 1 && ignore != 2 && !(routed && setting(port, "arp_filter")))
		good = ask_for(port, "arp_ignore", 1, "and answers ARP for the addresses of both");
	if (setting(port, "arp_announce") != 2)
		good = ask_for(port, "arp_announce", 2, "and may ask ARP in the name of either");
	if (!routed && setting(port, "rp_filter") == 1)
		good = ask_for(port, "rp_filter", 2, "and its strict filter drops what arrives");
	return good;
}

/* Says nothing of a rail that has its subnet to itself. */
void check_routing(const union rdsx_address *rail)
{
	const struct ifaddrs *interface = interface_with(rail);
	struct port port = { .address = rail };
	bool good;

	if (!interface)
		return;
	port.mask = (void *)interface->ifa_netmask;
	port.netdev = netdev_of(interface);
	port.sibling = find_sibling(&port);
	if (!port.sibling)
		return;
	good = check_source_route(&port);
	if (rail->any.sa_family == AF_INET)
		good &= check_ipv4_settings(&port, good);
	if (good)
		found("routing", .detail = sharing(&port, "and keeps its traffic apart"));
}

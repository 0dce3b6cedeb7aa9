/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_DOCTOR_CHECKS_H
#define RDSX_DOCTOR_CHECKS_H

#include <ifaddrs.h>

#include "../cli/address.h"

/* Those that return false have found what makes further checks pointless. */
bool check_module(void);
void check_memlock(void);
void check_regions(void);
void check_rails(void);
void check_routing(const union rdsx_address *rail);

/* These open AF_RDS sockets, which loads rds.ko unless rdsx is there. */
bool check_address(const union rdsx_address *local);
void check_any_address(void);
void check_peer(const union rdsx_address *peer, const union rdsx_address *from, int timeout_ms);

const struct ifaddrs *all_interfaces(void);
const struct ifaddrs *interface_with(const union rdsx_address *address);
const union rdsx_address *address_of(const struct ifaddrs *interface);
char *netdev_of(const struct ifaddrs *interface);
char *refused_device_on(const char *netdev);

#endif

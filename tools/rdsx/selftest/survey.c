// SPDX-License-Identifier: GPL-2.0-only
/* Which devices there are, an address of each, and their shares of the time. */
#include <errno.h>
#include <glob.h>
#include <net/if.h>
#include <string.h>
#include <sys/param.h>

#include "../cli/report.h"
#include "../doctor/checks.h"
#include "apart.h"
#include "facts.h"
#include "plan.h"
#include "report.h"
#include "survey.h"

/* A sound adapter needs less. A device may take all the time that leaves the others this. */
#define LEAST_SHARE_MS	5000

static void bind_and_tell(void *context)
{
	json_object *news = new_object();
	struct rdsx_device_info device;
	int fd = open_bound(context), err = fd < 0 ? fd : rdsx_get_device(fd, &device);

	if (err)
		put_text(news, "error", explain(err));
	else
		put_text(news, "device", device.name);
	tell_parent(news);
}

/* Returns the "device" or an "error", or NULL. On iWARP, bind() waits for a connection. */
static json_object *ask_address(const struct trial *trial, union rdsx_address local,
				int64_t deadline_ms)
{
	deadline_ms = MIN(deadline_ms, rdsx_now_ms() + trial->patience_ms);
	return item_at(run_apart(bind_and_tell, &local, deadline_ms).news, 0);
}

static json_object *add_verdict(json_object *device)
{
	json_object *verdict = new_verdict("device");

	json_object_array_add(child_array(device, "checks"), verdict);
	return verdict;
}

static void test_device(struct trial *trial, json_object *device, int64_t deadline_ms)
{
	put_text(device, "local", host_name(&trial->association.local).text);
	if (trial->with_peer)
		put_text(device, "remote", host_name(&trial->association.remote).text);
	else
		trial->association.remote = trial->association.local;
	run_plan(trial, device, deadline_ms);
}

static void explain_untested(json_object *device, const char *stuck)
{
	if (get(device, "state") && !text_is(device, "state", "usable"))
		put_failed(add_verdict(device), "unusable_device", "a device that rdsx can use",
			   get_text(device, "state"));
	else if (stuck)
		put_failed(add_verdict(device), "out_of_time", "an address of this device",
			   format("none was found, and bind() to %s has not returned", stuck));
	else
		put_skipped(add_verdict(device),
			    "no running interface has an address of it; see 'rdsx doctor'");
}

static const char *refused_device_at(const union rdsx_address *local)
{
	const struct ifaddrs *interface = interface_with(local);

	return interface ? refused_device_on(netdev_of(interface)) : NULL;
}

json_object *test_address(struct trial *trial, int64_t deadline_ms)
{
	json_object *found = ask_address(trial, trial->association.local, deadline_ms);
	json_object *devices = new_array(), *device = new_object();
	struct word local = host_name(&trial->association.local);
	const char *name = get(found, "device") ? get_text(found, "device") :
						  refused_device_at(&trial->association.local);

	if (!name)
		die("cannot bind to %s: %s; ask 'rdsx doctor --from %s'", local.text,
		    found ? get_text(found, "error") : "the call does not return", local.text);
	put_device_facts(device, name);
	if (get(found, "device"))
		test_device(trial, device, deadline_ms);
	else
		explain_untested(device, NULL);
	json_object_array_add(devices, device);
	return devices;
}

/**
 * struct addresses - what binding to the first address of each interface has shown
 * @by_device: the first address of each device, as text
 * @stuck: one at which bind() has not returned, or NULL
 */
struct addresses {
	json_object *by_device;
	const char *stuck;
};

static struct addresses find_addresses(const struct trial *trial, int64_t deadline_ms)
{
	struct addresses addresses = { .by_device = new_object() };
	json_object *asked = new_object();

	for (const struct ifaddrs *each = all_interfaces(); each; each = each->ifa_next) {
		const union rdsx_address *local = address_of(each);
		json_object *found;

		if (!local || is_loopback(local) || !(each->ifa_flags & IFF_RUNNING) ||
		    get(asked, netdev_of(each)))
			continue;
		put_flag(asked, netdev_of(each), true);
		found = ask_address(trial, *local, deadline_ms);
		if (!found && !addresses.stuck)
			addresses.stuck = format("%s", host_name(local).text);
		if (get(found, "device") && !get(addresses.by_device, get_text(found, "device")))
			put_text(addresses.by_device, get_text(found, "device"),
				 host_name(local).text);
	}
	return addresses;
}

static int64_t end_of_share(int64_t deadline_ms, int devices_left)
{
	int64_t left = deadline_ms - rdsx_now_ms();

	return deadline_ms - (devices_left - 1) * MIN(LEAST_SHARE_MS, left / devices_left);
}

/* One after another, since the counters are the whole host's. */
json_object *test_every_device(struct trial *trial, int64_t deadline_ms)
{
	struct addresses addresses = find_addresses(trial, (rdsx_now_ms() + deadline_ms) / 2);
	int left = json_object_object_length(addresses.by_device);
	json_object *devices = new_array();
	glob_t folders;

	if (glob(DEVICES "*", 0, NULL, &folders))
		die("this host has no RDMA device; ask 'rdsx doctor'");
	for (size_t i = 0; i < folders.gl_pathc; i++) {
		const char *name = folders.gl_pathv[i] + strlen(DEVICES);
		json_object *device = new_object();

		put_device_facts(device, name);
		json_object_array_add(devices, device);
		if (!get(addresses.by_device, name)) {
			explain_untested(device, addresses.stuck);
			continue;
		}
		trial->association.local = parse_address(get_text(addresses.by_device, name),
							 PORT_REFUSED);
		test_device(trial, device, end_of_share(deadline_ms, left--));
	}
	globfree(&folders);
	return devices;
}

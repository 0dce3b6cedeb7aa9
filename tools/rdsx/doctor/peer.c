// SPDX-License-Identifier: GPL-2.0-only
/* Does the peer answer? If it does not, the association's last error says why. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../cli/report.h"
#include "../librdsx.h"
#include "../system/netlink.h"
#include "../transfer/ping.h"
#include "checks.h"
#include "finding.h"

#define LOOK_INTERVAL_MS 200

struct visit {
	union rdsx_address local;
	union rdsx_address peer;
	struct word name;
	int64_t started_ms;
	json_object *association;	/* as last seen, or NULL */
};

static void look_at_association(struct visit *visit)
{
	json_object *all = dump_records(RDSX_CMD_GET_PEERS);

	for (size_t i = 0; i < length_of(all); i++) {
		json_object *each = item_at(all, i);

		if (!text_is(each, "remote", visit->name.text) || get_number(each, "tos") ||
		    !text_is(each, "local", host_name(&visit->local).text))
			continue;
		json_object_put(visit->association);
		visit->association = json_object_get(each);
	}
	json_object_put(all);
}

/* An error from before the ping may have been mended since. */
static bool has_failed_with(const struct visit *visit, const char *cause)
{
	json_object *association = visit->association;

	return !text_is(association, "state", "up") && text_is(association, "error_cause", cause) &&
	       (int64_t)get_number(association, "error_age_ms") < rdsx_now_ms() - visit->started_ms;
}

/* Only a refusal ends it early: other errors may be of an attempt that began before us. */
static int ping(struct visit *visit, int fd, int timeout_ms)
{
	int err;

	visit->started_ms = rdsx_now_ms();
	err = ping_send(fd, &visit->peer, NULL, 0);
	if (err)
		return err;
	do {
		err = ping_wait(fd, LOOK_INTERVAL_MS);
		look_at_association(visit);
	} while (err == -ETIMEDOUT && rdsx_now_ms() - visit->started_ms < timeout_ms &&
		 !has_failed_with(visit, "no_listener"));
	return err;
}

/* Only the peer's own doctor can tell more. */
static bool refer(const struct visit *visit, const char *problem, const char *why)
{
	/* A scope is the name of an interface here. */
	const char *next = strchr(visit->name.text, '%') ? "rdsx doctor" :
			   format("rdsx doctor --from %s", visit->name.text);

	return found("peer", problem, .detail = format("%s %s", visit->name.text, why),
		     .next = next, .at_peer = true);
}

/* A connection to a dead peer is still up for a while, so that proves nothing. */
static bool all_acknowledged(int fd)
{
	json_object *ports = dump_records(RDSX_CMD_GET_PORTS);
	struct stat socket;

	if (fstat(fd, &socket))
		return false;
	for (size_t i = 0; i < length_of(ports); i++)
		if (get_number(item_at(ports, i), "inode") == socket.st_ino)
			return !get_number(item_at(ports, i), "send_messages");
	return false;
}

static bool explain_silence(const struct visit *visit, bool acknowledged)
{
	json_object *association = visit->association;
	const char *name = visit->name.text;

	if (acknowledged)
		return found("peer", .detail = format("%s is reached, but ignores pings", name));
	if (has_failed_with(visit, "no_listener"))
		return found("peer", "no_listener", .cure = "modprobe rdsx", .at_peer = true,
			     .detail = format("%s answers, but nobody listens for RDS there",
					      name));
	if (has_failed_with(visit, "unresolved"))
		return refer(visit, "unresolved",
			     "is not on the network: check the address, and that its link is up");
	if (has_failed_with(visit, "other"))
		return refer(visit, "cannot_connect",
			     format("does not connect: %s", get_text(association, "error")));
	return refer(visit, "no_answer",
		     "does not answer: it is down or has no RDMA device, or packets are dropped");
}

static bool check_answer(struct visit *visit, int timeout_ms)
{
	int fd = must_open_bound(&visit->local), err = ping(visit, fd, timeout_ms);
	bool acknowledged = err == -ETIMEDOUT && all_acknowledged(fd);

	close(fd);
	if (err == -ETIMEDOUT)
		return explain_silence(visit, acknowledged);
	if (err)
		return found("peer", "cannot_send", .next = "rdsx peers",
			     .detail = format("cannot send to %s: %s", visit->name.text,
					      explain(err)));
	return found("peer", .detail = format("%s answers (%s)", visit->name.text,
					      get_text(visit->association, "kind")));
}

static bool check_own_port(const struct visit *visit, const char *endpoint)
{
	json_object *ports = dump_records(RDSX_CMD_GET_PORTS);

	for (size_t i = 0; i < length_of(ports); i++) {
		json_object *port = item_at(ports, i);

		if (!text_is(port, "local", visit->name.text) ||
		    get_number(port, "local_port") != rdsx_address_port(&visit->peer))
			continue;
		if (get_flag(port, "congested"))
			return found("port", "congested", .next = "rdsx ports",
				     .detail = format("the program at %s does not read", endpoint));
		return found("port", .detail = format("%s is bound", endpoint));
	}
	return found("port", "not_bound", .next = "rdsx ports",
		     .detail = format("nobody listens on %s; start the program that should",
				      endpoint));
}

/* Of another host's port, RDS tells only whether it is congested. */
static bool check_remote_port(const struct visit *visit, const char *endpoint)
{
	json_object *congested = get(visit->association, "congested_ports");

	for (size_t i = 0; i < length_of(congested); i++)
		if (json_object_get_int(item_at(congested, i)) == rdsx_address_port(&visit->peer))
			return found("port", "congested", .next = "rdsx ports", .at_peer = true,
				     .detail = format("the program at %s does not read", endpoint));
	return found("port", .unknown = true, .at_peer = true,
		     .detail = format("only the peer knows whether %s is bound", endpoint),
		     .next = strchr(endpoint, '%') ? "rdsx ports" :
			     format("rdsx doctor %s", shell_word(endpoint)));
}

static bool check_route(struct visit *visit)
{
	int err = route_source(&visit->peer, &visit->local);

	return !err || found("peer", "no_route", .next = "ip route",
			     .detail = format("no route to %s: %s", visit->name.text,
					      strerror(-err)));
}

/* Without @from, the route chooses the local address. */
void check_peer(const union rdsx_address *peer, const union rdsx_address *from, int timeout_ms)
{
	struct visit visit = { .peer = *peer, .name = host_name(peer) };
	struct word endpoint = endpoint_name(peer);

	if (from)
		visit.local = *from;
	else if (!check_route(&visit))
		return;
	if (!check_address(&visit.local) || !check_answer(&visit, timeout_ms) ||
	    !rdsx_address_port(peer))
		return;
	if (is_loopback(peer) || interface_with(peer))
		check_own_port(&visit, endpoint.text);
	else
		check_remote_port(&visit, endpoint.text);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Conversations with the module and with routing. None of them can load any module. */
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "../cli/output.h"
#include "../cli/report.h"
#include "netlink.h"
#include "record.h"

/* The kernel fills a dump's datagrams to no more than this. */
#define BUFFER_BYTES		32768
/* The controller's one group has a fixed number. */
#define CONTROLLER_GROUP	GENL_ID_CTRL

#define TOO_OLD "the loaded module is older than this tool; reload rdsx"

struct family {
	uint16_t id;
	uint32_t group;
};

struct channel {
	struct mnl_socket *socket;
	struct family family;
	union {
		struct nlmsghdr aligned;
		char buffer[BUFFER_BYTES];
	};
};

struct follower {
	uint16_t family_id;
	bool (*take)(json_object *event, void *context);
	void *context;
};

static struct nlmsghdr *start_request(struct channel *channel, uint16_t family_id,
				      uint8_t command, uint16_t flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(channel->buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = family_id;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	header->cmd = command;
	header->version = RDSX_GENL_VERSION;
	return request;
}

/* An ack and the end of a dump both begin with an error number. */
static int take_end(const struct nlmsghdr *message, void *unused)
{
	const int *error = mnl_nlmsg_get_payload(message);

	(void)unused;
	errno = -*error;
	return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* Until @take or the kernel ends it. Returns 0 or a negative errno. */
static int receive(struct channel *channel, mnl_cb_t take, void *context)
{
	static mnl_cb_t ends[] = { [NLMSG_ERROR] = take_end, [NLMSG_DONE] = take_end };
	int result;

	do {
		result = mnl_socket_recvfrom(channel->socket, channel->buffer, BUFFER_BYTES);
		if (result >= 0)
			result = mnl_cb_run2(channel->buffer, result, 0, 0, take, context,
					     ends, MNL_ARRAY_SIZE(ends));
	} while (result == MNL_CB_OK);
	return result == MNL_CB_STOP ? 0 : -errno;
}

static int ask(struct channel *channel, const struct nlmsghdr *request, mnl_cb_t take,
	       void *context)
{
	if (mnl_socket_sendto(channel->socket, request, request->nlmsg_len) < 0)
		return -errno;
	return receive(channel, take, context);
}

static int take_group_field(const struct nlattr *attr, void *group)
{
	struct nlattr const **fields = group;

	if (mnl_attr_type_valid(attr, CTRL_ATTR_MCAST_GRP_MAX) > 0)
		fields[mnl_attr_get_type(attr)] = attr;
	return MNL_CB_OK;
}

static int take_group(const struct nlattr *attr, void *context)
{
	const struct nlattr *fields[CTRL_ATTR_MCAST_GRP_MAX + 1] = {};
	struct family *family = context;

	mnl_attr_parse_nested(attr, take_group_field, fields);
	if (!strcmp(mnl_attr_get_str(fields[CTRL_ATTR_MCAST_GRP_NAME]), RDSX_GENL_GROUP))
		family->group = mnl_attr_get_u32(fields[CTRL_ATTR_MCAST_GRP_ID]);
	return MNL_CB_OK;
}

static int take_family_field(const struct nlattr *attr, void *context)
{
	struct family *family = context;

	if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
		family->id = mnl_attr_get_u16(attr);
	if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GROUPS)
		mnl_attr_parse_nested(attr, take_group, family);
	return MNL_CB_OK;
}

static int take_family(const struct nlmsghdr *message, void *family)
{
	return mnl_attr_parse(message, GENL_HDRLEN, take_family_field, family);
}

static void open_socket(struct channel *channel, int protocol)
{
	channel->socket = mnl_socket_open2(protocol, SOCK_CLOEXEC);
	if (!channel->socket || mnl_socket_bind(channel->socket, 0, MNL_SOCKET_AUTOPID))
		die("cannot open a netlink socket: %s", strerror(errno));
}

/* The socket is open even if the family is not found. */
static bool find_family(struct channel *channel)
{
	struct nlmsghdr *request;
	int err;

	open_socket(channel, NETLINK_GENERIC);
	request = start_request(channel, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, RDSX_GENL_NAME);
	err = ask(channel, request, take_family, &channel->family);
	if (err && err != -ENOENT)
		die("cannot look for the rdsx module: %s", strerror(-err));
	return !err;
}

static void open_channel(struct channel *channel)
{
	if (!find_family(channel))
		die("the rdsx module is not loaded, or is too old; run 'rdsx doctor'");
}

bool rdsx_answers(void)
{
	struct channel channel = {};
	bool found = find_family(&channel);

	mnl_socket_close(channel.socket);
	return found;
}

/* Without it, opening an AF_RDS socket would load rds.ko. */
void require_rdsx(void)
{
	struct channel channel = {};

	open_channel(&channel);
	mnl_socket_close(channel.socket);
}

/* Generic netlink answers a command that the family lacks with EOPNOTSUPP. */
static const char *describe_error(int err)
{
	return err == -EOPNOTSUPP ? TOO_OLD : strerror(-err);
}

static int take_record(const struct nlmsghdr *message, void *records)
{
	json_object_array_add(records, parse_record(message));
	return MNL_CB_OK;
}

static json_object *dump(enum rdsx_command command, int harmless)
{
	json_object *records = new_array();
	struct channel channel = {};
	int err;

	open_channel(&channel);
	err = ask(&channel, start_request(&channel, channel.family.id, command, NLM_F_DUMP),
		  take_record, records);
	if (err && err != harmless)
		die("cannot read from the rdsx module: %s", describe_error(err));
	mnl_socket_close(channel.socket);
	return records;
}

/* Returns an array. */
json_object *dump_records(enum rdsx_command command)
{
	return dump(command, 0);
}

/* The same, but empty if the module is of a release that lacks @command. */
json_object *dump_if_known(enum rdsx_command command)
{
	return dump(command, -EOPNOTSUPP);
}

/* Returns 0 or a negative errno. */
int act_on_peer(enum rdsx_command command, const union rdsx_address *peer)
{
	struct channel channel = {};
	struct nlmsghdr *request;
	int err;

	open_channel(&channel);
	request = start_request(&channel, channel.family.id, command, NLM_F_ACK);
	mnl_attr_put(request, RDSX_A_REMOTE, rdsx_address_size(peer), peer);
	err = ask(&channel, request, NULL, NULL);
	mnl_socket_close(channel.socket);
	return err;
}

static void switch_on(struct channel *channel, int option)
{
	int on = 1;

	if (mnl_socket_setsockopt(channel->socket, option, &on, sizeof(on)))
		die("cannot set up a netlink socket: %s", strerror(errno));
}

static int take_words(const struct nlattr *attr, void *context)
{
	const char **words = context;

	if (mnl_attr_get_type(attr) == NLMSGERR_ATTR_MSG &&
	    !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING))
		*words = mnl_attr_get_str(attr);
	return MNL_CB_OK;
}

/* The kernel's own words, if the answer that is still in the buffer has any. */
static char *describe_refusal(const struct channel *channel, int err)
{
	const struct nlmsghdr *answer = &channel->aligned;
	const char *words = describe_error(err);

	if (answer->nlmsg_type == NLMSG_ERROR && answer->nlmsg_flags & NLM_F_ACK_TLVS)
		mnl_attr_parse(answer, sizeof(struct nlmsgerr), take_words, &words);
	return format("%s", words);
}

/* Returns 0, or a negative errno and in @why its cause, for people and for free(). */
int act_on_rail(enum rdsx_command command, const union rdsx_address *address,
		const union rdsx_address *rail, char **why)
{
	struct channel channel = {};
	struct nlmsghdr *request;
	int err;

	open_channel(&channel);
	switch_on(&channel, NETLINK_EXT_ACK);
	/* Or else a copy of the request would come before the words. */
	switch_on(&channel, NETLINK_CAP_ACK);
	request = start_request(&channel, channel.family.id, command, NLM_F_ACK);
	mnl_attr_put(request, RDSX_A_LOCAL, rdsx_address_size(address), address);
	mnl_attr_put(request, RDSX_A_RAIL, rdsx_address_size(rail), rail);
	err = ask(&channel, request, NULL, NULL);
	*why = err ? describe_refusal(&channel, err) : NULL;
	mnl_socket_close(channel.socket);
	return err;
}

static json_object *parse_event(const struct nlmsghdr *message, uint8_t command)
{
	json_object *event = parse_record(message);

	if (command == RDSX_CMD_PATH_EVENT)
		put_text(event, "event", "path");
	return event;
}

static int take_event(const struct nlmsghdr *message, void *context)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	struct follower *follower = context;
	struct family gone = {};

	if (message->nlmsg_type == follower->family_id &&
	    (header->cmd == RDSX_CMD_EVENT || header->cmd == RDSX_CMD_PATH_EVENT))
		return follower->take(parse_event(message, header->cmd), follower->context) ?
		       MNL_CB_OK : MNL_CB_STOP;
	if (message->nlmsg_type == GENL_ID_CTRL && header->cmd == CTRL_CMD_DELFAMILY)
		take_family(message, &gone);
	if (gone.id == follower->family_id)
		die("the rdsx module has been unloaded; load it and start again");
	return MNL_CB_OK;
}

static void join(struct channel *channel, uint32_t group)
{
	if (mnl_socket_setsockopt(channel->socket, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)))
		die("cannot subscribe to events: %s", strerror(errno));
}

/* Until @take, which owns each event, returns false. NULL stands for lost events. */
void follow_events(bool (*take)(json_object *event, void *context), void *context)
{
	struct follower follower = { .take = take, .context = context };
	struct channel channel = {};
	int err;

	open_channel(&channel);
	follower.family_id = channel.family.id;
	join(&channel, channel.family.group);
	/* Only the controller tells that no more will come. */
	join(&channel, CONTROLLER_GROUP);
	do
		err = receive(&channel, take_event, &follower);
	while (err == -ENOBUFS && take(NULL, context));
	if (err && err != -ENOBUFS)
		die("cannot read events: %s", strerror(-err));
	mnl_socket_close(channel.socket);
}

static int take_route_field(const struct nlattr *attr, void *index)
{
	if (mnl_attr_get_type(attr) == RTA_OIF)
		*(int *)index = mnl_attr_get_u32(attr);
	return MNL_CB_OK;
}

static int take_route(const struct nlmsghdr *message, void *index)
{
	const struct rtmsg *route = mnl_nlmsg_get_payload(message);

	if (route->rtm_type != RTN_UNICAST)
		return MNL_CB_OK;
	return mnl_attr_parse(message, sizeof(*route), take_route_field, index);
}

/* As 'ip route get TO from FROM'. Returns an index, 0 if @to is no other host, or -errno. */
int route_interface(const union rdsx_address *from, const union rdsx_address *to)
{
	struct channel channel = {};
	struct nlmsghdr *request = mnl_nlmsg_put_header(channel.buffer);
	struct rtmsg *route = mnl_nlmsg_put_extra_header(request, sizeof(*route));
	int index = 0, err;

	request->nlmsg_type = RTM_GETROUTE;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	route->rtm_family = to->any.sa_family;
	route->rtm_src_len = 8 * host_size(from);
	route->rtm_dst_len = 8 * host_size(to);
	mnl_attr_put(request, RTA_SRC, host_size(from), host_bytes(from));
	mnl_attr_put(request, RTA_DST, host_size(to), host_bytes(to));
	open_socket(&channel, NETLINK_ROUTE);
	err = ask(&channel, request, take_route, &index);
	mnl_socket_close(channel.socket);
	return err ?: index;
}

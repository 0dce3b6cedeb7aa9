// SPDX-License-Identifier: GPL-2.0-only
/* A netlink message of rdsx as a JSON object, with the keys of rdsx(8). */
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rdsx.h>
#include <linux/rdsx_netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../cli/address.h"
#include "../cli/output.h"
#include "../cli/report.h"
#include "record.h"

/* A list ends with a NULL text. */
struct name {
	uint32_t value;
	const char *text;
};

struct field {
	const char *key;
	enum mnl_attr_data_type type;
	void (*put)(json_object *record, const struct field *field, const struct nlattr *attr);
	const struct name *names;
};

static const struct name states[] = {
	{ RDSX_STATE_DOWN, "down" },
	{ RDSX_STATE_CONNECTING, "connecting" },
	{ RDSX_STATE_UP, "up" },
	{}
};

static const struct name path_states[] = {
	{ RDSX_PATH_IDLE, "idle" },
	{ RDSX_PATH_UP, "up" },
	{ RDSX_PATH_RESTING, "resting" },
	{ RDSX_PATH_DOWN, "down" },
	{}
};

static const struct name kinds[] = {
	{ RDSX_KIND_UNKNOWN, "unknown" },
	{ RDSX_KIND_MAINLINE, "mainline" },
	{ RDSX_KIND_RDSX, "rdsx" },
	{ RDSX_KIND_LOOPBACK, "loopback" },
	{ RDSX_KIND_ORACLE, "oracle" },
	{}
};

static const struct name causes[] = {
	{ RDSX_CAUSE_OTHER, "other" },
	{ RDSX_CAUSE_UNRESOLVED, "unresolved" },
	{ RDSX_CAUSE_NO_ANSWER, "no_answer" },
	{ RDSX_CAUSE_NO_LISTENER, "no_listener" },
	{ RDSX_CAUSE_OUR_BAD_COOKIE, "our_bad_cookie" },
	{ RDSX_CAUSE_PEER_BAD_COOKIE, "peer_bad_cookie" },
	{}
};

static const struct name events[] = {
	{ RDSX_PEER_UP, "up" },
	{ RDSX_PEER_DOWN, "down" },
	{ RDSX_PEER_RESTARTED, "restarted" },
	{ RDSX_PEER_UNREACHED, "unreached" },
	{}
};

static const struct name extensions[] = {
	{ RDSX_EXTENSION_LARGE_FRAMES, "large_frames" },
	{ RDSX_EXTENSION_PACKING, "packing" },
	{ RDSX_EXTENSION_INVALIDATION, "invalidation" },
	{ RDSX_EXTENSION_EVENTS, "events" },
	{ RDSX_EXTENSION_INCARNATION, "incarnation" },
	{ RDSX_EXTENSION_FLOWS, "flows" },
	{ RDSX_EXTENSION_CALLS, "calls" },
	{ RDSX_EXTENSION_RAILS, "rails" },
	{}
};

static const struct name region_flags[] = {
	{ RDSX_REGION_READ_ONLY, "read_only" },
	{ RDSX_REGION_WRITE_ONLY, "write_only" },
	{ RDSX_REGION_USE_ONCE, "use_once" },
	{ RDSX_REGION_EVENTS, "events" },
	{ RDSX_REGION_EVENT_RANGES, "event_ranges" },
	{}
};

static const struct name atomics[] = {
	{ RDSX_ATOMICS_NONE, "none" },
	{ RDSX_ATOMICS_BY_ADAPTER, "adapter" },
	{ RDSX_ATOMICS_BY_CPU, "cpu" },
	{}
};

static const struct name statuses[] = {
	{ RDS_RDMA_SUCCESS, "success" },
	{ RDS_RDMA_REMOTE_ERROR, "remote_error" },
	{ RDS_RDMA_CANCELED, "canceled" },
	{ RDS_RDMA_DROPPED, "dropped" },
	{ RDS_RDMA_OTHER_ERROR, "other_error" },
	{}
};

static const struct name reset_causes[] = {
	{ RDSX_RESET_OTHER, "other" },
	{ RDSX_RESET_SILENCE, "silence" },
	{ RDSX_RESET_TRANSPORT, "transport" },
	{ RDSX_RESET_DEVICE, "device" },
	{ RDSX_RESET_BY_PEER, "by_peer" },
	{ RDSX_RESET_ON_REQUEST, "on_request" },
	{ RDSX_RESET_OUR_BAD_COOKIE, "our_bad_cookie" },
	{ RDSX_RESET_PEER_BAD_COOKIE, "peer_bad_cookie" },
	{}
};

static uint64_t number_in(const struct field *field, const struct nlattr *attr)
{
	switch (field->type) {
	case MNL_TYPE_U8:
		return mnl_attr_get_u8(attr);
	case MNL_TYPE_U16:
		return mnl_attr_get_u16(attr);
	case MNL_TYPE_U32:
		return mnl_attr_get_u32(attr);
	default:
		return mnl_attr_get_u64(attr);
	}
}

/* A value of a later release shows as its number. */
static struct word name_of(const struct name *names, uint32_t value)
{
	struct word word;

	while (names->text && names->value != value)
		names++;
	if (names->text)
		snprintf(word.text, sizeof(word.text), "%s", names->text);
	else
		snprintf(word.text, sizeof(word.text), "%#x", value);
	return word;
}

static void as_number(json_object *record, const struct field *field, const struct nlattr *attr)
{
	put_number(record, field->key, number_in(field, attr));
}

static void as_item(json_object *record, const struct field *field, const struct nlattr *attr)
{
	json_object_array_add(child_array(record, field->key),
			      need(json_object_new_uint64(number_in(field, attr))));
}

static void as_name(json_object *record, const struct field *field, const struct nlattr *attr)
{
	put_text(record, field->key, name_of(field->names, number_in(field, attr)).text);
}

static void as_bits(json_object *record, const struct field *field, const struct nlattr *attr)
{
	json_object *list = child_array(record, field->key);

	for (uint32_t bit = 1; bit; bit <<= 1) {
		if (number_in(field, attr) & bit) {
			struct word name = name_of(field->names, bit);

			json_object_array_add(list, need(json_object_new_string(name.text)));
		}
	}
}

/* An array of 64-bit numbers, each under the name of its index. */
static void as_totals(json_object *record, const struct field *field, const struct nlattr *attr)
{
	json_object *totals = new_object();
	uint64_t total;

	for (size_t i = 0; i < mnl_attr_get_payload_len(attr) / sizeof(total); i++) {
		memcpy(&total, mnl_attr_get_payload(attr) + i * sizeof(total), sizeof(total));
		put_number(totals, name_of(field->names, i).text, total);
	}
	json_object_object_add(record, field->key, totals);
}

static void as_text(json_object *record, const struct field *field, const struct nlattr *attr)
{
	put_text(record, field->key, mnl_attr_get_str(attr));
}

static void as_flag(json_object *record, const struct field *field, const struct nlattr *attr)
{
	put_flag(record, field->key, attr);
}

static void as_address(json_object *record, const struct field *field, const struct nlattr *attr)
{
	char *port_key = format("%s_port", field->key);
	union rdsx_address address = {};

	memcpy(&address, mnl_attr_get_payload(attr),
	       MIN(mnl_attr_get_payload_len(attr), sizeof(address)));
	put_text(record, field->key, host_name(&address).text);
	if (rdsx_address_port(&address))
		put_number(record, port_key, rdsx_address_port(&address));
	free(port_key);
}

static const struct field fields[RDSX_A_MAX + 1] = {
	[RDSX_A_LOCAL]		 = { "local", MNL_TYPE_BINARY, as_address, NULL },
	[RDSX_A_REMOTE]		 = { "remote", MNL_TYPE_BINARY, as_address, NULL },
	[RDSX_A_TOS]		 = { "tos", MNL_TYPE_U8, as_number, NULL },
	[RDSX_A_DEVICE]		 = { "device", MNL_TYPE_NUL_STRING, as_text, NULL },
	[RDSX_A_STATE]		 = { "state", MNL_TYPE_U8, as_name, states },
	[RDSX_A_STATE_AGE_MS]	 = { "state_age_ms", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_KIND]		 = { "kind", MNL_TYPE_U8, as_name, kinds },
	[RDSX_A_EXTENSIONS]	 = { "extensions", MNL_TYPE_U32, as_bits, extensions },
	[RDSX_A_FRAME_BYTES]	 = { "frame_bytes", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_RECONNECTS]	 = { "reconnects", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_ERROR]		 = { "error", MNL_TYPE_NUL_STRING, as_text, NULL },
	[RDSX_A_ERROR_CAUSE]	 = { "error_cause", MNL_TYPE_U8, as_name, causes },
	[RDSX_A_ERROR_AGE_MS]	 = { "error_age_ms", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_RTT_US]		 = { "rtt_us", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_SOCKETS]	 = { "sockets", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_CONGESTED_COUNT] = { "congested_count", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_CONGESTED_PORT]	 = { "congested_ports", MNL_TYPE_U16, as_item, NULL },
	[RDSX_A_INODE]		 = { "inode", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_UID]		 = { "uid", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_SEND_BYTES]	 = { "send_bytes", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_SEND_LIMIT]	 = { "send_limit", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_SEND_MESSAGES]	 = { "send_messages", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_RECV_BYTES]	 = { "recv_bytes", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_RECV_LIMIT]	 = { "recv_limit", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_RECV_MEMORY]	 = { "recv_memory", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_CONGESTED]	 = { "congested", MNL_TYPE_FLAG, as_flag, NULL },
	[RDSX_A_HELD_UP]	 = { "held_up", MNL_TYPE_FLAG, as_flag, NULL },
	[RDSX_A_REGIONS]	 = { "regions", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_PINNED_BYTES]	 = { "pinned_bytes", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_PID]		 = { "pid", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_LENGTH]		 = { "length", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_REGION_FLAGS]	 = { "flags", MNL_TYPE_U32, as_bits, region_flags },
	[RDSX_A_NAME]		 = { "name", MNL_TYPE_NUL_STRING, as_text, NULL },
	[RDSX_A_VALUE]		 = { "value", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_EVENT]		 = { "event", MNL_TYPE_U8, as_name, events },
	[RDSX_A_ERROR_PORT]	 = { "error_port", MNL_TYPE_U16, as_number, NULL },
	[RDSX_A_LINGERING]	 = { "lingering", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_LINGERING_MEMORY] = { "lingering_memory", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_LANES]		 = { "lanes", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_FIRST_PART]	 = { "first_part_bytes", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_KEYS]		 = { "keys", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_ATOMICS]	 = { "atomics", MNL_TYPE_U8, as_name, atomics },
	[RDSX_A_RAIL]		 = { "rail", MNL_TYPE_BINARY, as_address, NULL },
	[RDSX_A_NUMA_NODE]	 = { "numa_node", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_REMOTE_RAIL]	 = { "remote_rail", MNL_TYPE_BINARY, as_address, NULL },
	[RDSX_A_PATH_STATE]	 = { "state", MNL_TYPE_U8, as_name, path_states },
	[RDSX_A_PATH_BYTES]	 = { "bytes", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_FAILURES]	 = { "failures", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_PATHS_UP]	 = { "paths_up", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_PATHS_DOWN]	 = { "paths_down", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_RAILS_LEFT]	 = { "rails_left", MNL_TYPE_U32, as_number, NULL },
	[RDSX_A_NAMESPACE_VALUE] = { "namespace_value", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_REGION_BYTES]	 = { "region_bytes", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_NEEDED]		 = { "needed", MNL_TYPE_FLAG, as_flag, NULL },
	[RDSX_A_BYTES_SENT]	 = { "bytes_sent", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_BYTES_RECEIVED]	 = { "bytes_received", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_BYTES_READ]	 = { "bytes_read", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_BYTES_WRITTEN]	 = { "bytes_written", MNL_TYPE_U64, as_number, NULL },
	[RDSX_A_OPERATIONS]	 = { "operations", MNL_TYPE_BINARY, as_totals, statuses },
	[RDSX_A_RESETS]		 = { "resets", MNL_TYPE_BINARY, as_totals, reset_causes },
	[RDSX_A_CONGESTED_MS]	 = { "congested_ms", MNL_TYPE_U64, as_number, NULL },
};

static int take_attribute(const struct nlattr *attr, void *record)
{
	unsigned int type = mnl_attr_get_type(attr);

	if (type > RDSX_A_MAX || !fields[type].key)
		return MNL_CB_OK;
	if (mnl_attr_validate(attr, fields[type].type))
		die("the kernel sent a malformed '%s'; use the tool of the module's release",
		    fields[type].key);
	fields[type].put(record, &fields[type], attr);
	return MNL_CB_OK;
}

struct json_object *parse_record(const struct nlmsghdr *message)
{
	json_object *record = new_object();

	mnl_attr_parse(message, GENL_HDRLEN, take_attribute, record);
	return record;
}

-- SPDX-License-Identifier: GPL-2.0-only
--
-- A Wireshark dissector for RDS over InfiniBand, RoCE and iWARP, with rdsx's extensions.
-- Documentation/wire.rst has the layouts, and Documentation/wireshark.rst is the manual.
--
-- It is a postdissector, which finds its bytes by the fields of Wireshark's own dissectors.
-- Those offer no hook for MPA's private data or for a reject, and another protocol's
-- heuristic may take a payload before ours is asked.
--
-- Offsets count from 0. No Lua number holds more than 32 bits, and there is no bit operator,
-- so that every version of Lua does the same. A section between `do` and `end` offers only the
-- names before its `do`: Lua allows 200 local names at a time.

local rdsx = Proto("rdsx", "Reliable Datagram Sockets over RDMA")

local CM_PORTS = { [18634] = true, [16385] = true }
local SIGNATURE = 0xd578
local VERSION_JOIN = 0x7801
local GREETING_MAGIC = 0x72647378
local HEADER_BYTES = 48
local FRAGMENT_BYTES = 4096
local MAP_BYTES = 8192
local MAX_DATAGRAM = (1024 + 64) * 1024
local CALL_SLOTS = 64
local CHART_WINDOWS = 128
local PSNS = 0x1000000

local PLAIN, PACKED, GREETING, EVENT, PROBE, PIECE, NOTE, CALL, ANSWER = 0, 1, 2, 3, 4, 5, 6, 7, 8
local FLAG_MAP, FLAG_RETRANSMITTED, FLAG_HEARTBEAT_PING, FLAG_HEARTBEAT_PONG = 1, 4, 8, 16

local function has_bit(value, bit)
	return value % (2 * bit) >= bit
end

local function append(list, value)
	list[#list + 1] = value
end

---------------------------------------------------------------------------------------------------
-- Views: some bytes of a packet. Of its `size` bytes the capture has the first `captured`.

local View = {}
View.__index = View

local function view_of(tvb, start, size)
	size = math.max(size, 0)
	local captured = math.max(math.min(size, tvb:len() - start), 0)
	return setmetatable({ tvb = tvb, start = start, size = size, captured = captured }, View)
end

function View:sub(offset, size)
	local rest = self.size - offset
	return view_of(self.tvb, self.start + offset, math.min(size or rest, rest))
end

function View:range(offset, size)
	if self.captured == 0 then
		return self.tvb(0, 0)
	end
	return self.tvb(self.start + (offset or 0), size or self.captured)
end

function View:uint(offset, size)
	return self:range(offset, size):uint()
end

function View:decimal64(offset)
	return tostring(self:range(offset, 8):uint64())
end

function View:raw()
	return self.captured > 0 and self:range():bytes():raw() or ""
end

-- Each chunk has a `size`, and its captured bytes in `raw`. Nothing counts behind a cut one.
local function join(chunks, title)
	local raws, size, whole = {}, 0, true
	for _, chunk in ipairs(chunks) do
		if whole then
			append(raws, chunk.raw)
		end
		whole = whole and #chunk.raw == chunk.size
		size = size + chunk.size
	end
	return ByteArray.new(table.concat(raws), true):tvb(title), size
end

---------------------------------------------------------------------------------------------------
-- Fields. A layout is a list of { offset, field }.

local proto_fields = {}
local UINT_OF_SIZE = { "uint8", "uint16", "uint24", "uint32", [7] = "uint64", [8] = "uint64" }

local function field(kind, name, label, size, ...)
	local proto = ProtoField[kind]("rdsx." .. name, label, ...)
	append(proto_fields, proto)
	return { proto = proto, size = size }
end

local function number(name, label, size, names)
	return field(UINT_OF_SIZE[size], name, label, size, base.DEC, names)
end

local function hex(name, label, size, names)
	return field(UINT_OF_SIZE[size], name, label, size, base.HEX, names)
end

local function link(name, label)
	return field("framenum", name, label)
end

-- A byte of flags, each { name, label }, from the lowest bit up.
local function flags(name, label, bits)
	local byte, mask = hex(name, label, 1), 1
	byte.bits = {}
	for _, bit in ipairs(bits) do
		append(byte.bits, field("bool", name .. "." .. bit[1], bit[2], 1, 8, nil, mask))
		mask = 2 * mask
	end
	return byte
end

local function add(tree, view, offset, what)
	local range = view:range(offset, what.size)
	local item = tree:add(what.proto, range)
	for _, bit in ipairs(what.bits or {}) do
		item:add(bit.proto, range)
	end
	return item
end

local function add_layout(tree, view, layout)
	for _, entry in ipairs(layout) do
		add(tree, view, entry[1], entry[2])
	end
end

local function add_derived(tree, what, value)
	if value then
		tree:add(what.proto, value):set_generated()
	end
end

local TYPE = field("string", "type", "Type")
local LANE = number("lane", "Lane", 1)
local TOS = number("tos", "Type of service", 1)
local KEY = hex("key", "Key", 4)
local ADDRESS = hex("address", "Address", 8)
local SIZE = number("size", "Size", 8)
local COOKIE_OFFSET = hex("cookie_offset", "Cookie's offset", 4)
local TICKET = hex("ticket", "Ticket", 8)
local REQUEST_IN = link("request_in", "Connection requested in")

-- The same field, where the wire has fewer bytes for it.
local function narrow(what, size)
	return { proto = what.proto, size = size }
end

-- For a table of things whose first element is their name.
local function names_of(things)
	local names = {}
	for code, thing in pairs(things) do
		names[code] = thing[1]
	end
	return names
end

local function problem(name, text, group, severity)
	return ProtoExpert.new("rdsx." .. name, text, expert.group[group], expert.severity[severity])
end

local MALFORMED = problem("malformed", "Malformed", "MALFORMED", "ERROR")
local BAD_CHECKSUM = problem("bad_checksum", "The header's checksum is wrong", "CHECKSUM", "ERROR")
local REFUSED = problem("refused", "Refused", "RESPONSE_CODE", "WARN")
local INCOMPLETE = problem("incomplete", "The capture lacks some bytes", "UNDECODED", "NOTE")
local REPEATED = problem("repeated", "The transport has sent this packet before", "SEQUENCE",
			 "NOTE")

-- The functions that add something to a tree return its summary, for the Info column.

local function malformed(tree, text, ...)
	text = text:format(...)
	tree:add_proto_expert_info(MALFORMED, text)
	return ("[Malformed: %s]"):format(text)
end

-- Returns a summary only if the view lacks some of its first `size` bytes.
local function lacks(tree, view, size, what)
	if view.size < size then
		return malformed(tree, "%s has %d bytes, but needs %d", what, view.size, size)
	elseif view.captured < size then
		tree:add_proto_expert_info(INCOMPLETE)
		return ("[The capture has cut %s short]"):format(what)
	end
end

local function named(tree, name)
	add_derived(tree, TYPE, name)
	return (name:gsub("^%l", string.upper))
end

local function refused(tree, summary)
	tree:add_proto_expert_info(REFUSED, summary)
	return summary
end

---------------------------------------------------------------------------------------------------
-- What is remembered of a capture. It changes only when a packet is first seen.

-- A flow is one direction of a connection. It is false if it is another protocol's.
local flows
-- Connection requests, by what their replies name them.
local requests
-- The latest call with each id.
local calls
-- TCP connections: the packet from which we split them into FPDUs, or false if Wireshark does.
local adopted
-- For each packet, what remember() was given.
local memory

function rdsx.init()
	flows, requests, calls, adopted, memory = {}, {}, {}, {}, {}
end

-- Not by pinfo.visited: a first pass that builds no tree shows us no fields.
local function remember(pinfo, name, find)
	local known = memory[pinfo.number] or {}
	memory[pinfo.number] = known
	if known[name] == nil then
		known[name] = find() or false
	end
	return known[name]
end

---------------------------------------------------------------------------------------------------
-- The handshake

local settings_of, is_signed, new_request, open_flows, add_private_data
do

local ADDRESSES = {
	[4] = {
		{ 0, field("ipv4", "handshake.sender", "Sender", 4) },
		{ 4, field("ipv4", "handshake.recipient", "Recipient", 4) },
	},
	[16] = {
		{ 0, field("ipv6", "handshake.sender6", "Sender", 16) },
		{ 16, field("ipv6", "handshake.recipient6", "Recipient", 16) },
	},
}
local VERSION = hex("handshake.version", "Version", 2, {
	[0x0301] = "3.1", [0x0400] = "4.0", [0x0401] = "4.1", [VERSION_JOIN] = "join",
})
local NOT_IN_A_JOIN = {
	{ 2, hex("handshake.minors", "Mask of minor versions", 2) },
	{ 6, number("handshake.fragment_size", "Fragment size", 2) },
}
local IN_ANY_HANDSHAKE = {
	{ 4, TOS },
	{ 16, number("handshake.credits", "Initial credits", 4) },
}
local WITH_THE_SIGNATURE = {
	{ 5, LANE },
	{ 12, hex("handshake.scratch_key", "Scratch key", 4) },
	{ 20, hex("handshake.signature", "Signature", 2) },
	{ 22, flags("handshake.features", "Features", {
		{ "packed", "Packed frames" }, { "invalidate", "Send with Invalidate" },
		{ "events", "Events" }, { "flows", "Flows" }, { "calls", "Calls" },
		{ "atomics", "Plain atomics" }, { "masked", "Masked atomics" }, { "rails", "Rails" },
	}) },
}
local FRAME_SIZE = number("handshake.frame_size", "Largest frame payload", 4)
local SOFTWARE = field("string", "handshake.software", "Software")
local REJECT_CODE = hex("reject.code", "Code", 4, { [0] = "none", [0x01000000] = "try again" })

-- What follows the two addresses.
function settings_of(private, address_size)
	return private:sub(2 * address_size)
end

function is_signed(settings)
	return settings.captured >= 24 and settings:uint(20, 2) == SIGNATURE
end

function new_request(pinfo, private, address_size)
	local settings = settings_of(private, address_size)
	local request = { packet = pinfo.number, address_size = address_size }
	if settings.captured >= 20 then
		request.tos = settings:uint(4, 1)
		request.lane = is_signed(settings) and settings:uint(5, 1) or 0
	end
	return request
end

-- The flows of an accepted request. `request` is false for another protocol's.
function open_flows(request, private, ...)
	local settings = request and settings_of(private, request.address_size)
	for _, name in ipairs({ ... }) do
		flows[name] = request and {
			request = request,
			parts = {},
			-- A reply is signed only if the request was.
			classic = settings.captured == settings.size and not is_signed(settings),
		}
	end
end

local function add_handshake(tree, name, private, request)
	local summary = named(tree, name)
	local settings = settings_of(private, request.address_size)
	local least = 2 * request.address_size + (settings.size >= 24 and 24 or 20)
	local lack = lacks(tree, private, least, "the private data")
	if lack then
		return summary .. " " .. lack
	end

	add_layout(tree, private, ADDRESSES[request.address_size])
	add(tree, settings, 0, VERSION)
	if settings:uint(0, 2) == VERSION_JOIN then
		local high = settings:uint(2, 2) * 0x10000 + settings:uint(6, 2)
		tree:add(TICKET.proto, settings:range(2, 10), UInt64.new(settings:uint(8, 4), high))
		summary = summary .. " join"
	else
		add_layout(tree, settings, NOT_IN_A_JOIN)
		summary = ("%s version=%d.%d"):format(summary, settings:uint(0, 1), settings:uint(1, 1))
	end
	add_layout(tree, settings, IN_ANY_HANDSHAKE)
	summary = ("%s tos=%d"):format(summary, settings:uint(4, 1))
	if not is_signed(settings) then
		local software = settings:uint(6, 2) == 0 and "mainline" or "Oracle"
		add_derived(tree, SOFTWARE, software)
		return ("%s (%s)"):format(summary, software)
	end

	local frame_size = settings:uint(23, 1) * FRAGMENT_BYTES
	add_layout(tree, settings, WITH_THE_SIGNATURE)
	tree:add(FRAME_SIZE.proto, settings:range(23, 1), frame_size)
	add_derived(tree, SOFTWARE, "rdsx")
	summary = ("%s lane=%d features=0x%02x"):format(summary, settings:uint(5, 1),
							settings:uint(22, 1))
	if frame_size == 0 then
		return summary .. " " .. malformed(tree, "the frame size is 0")
	end
	return summary
end

local function add_reject(tree, private)
	if private.captured >= REJECT_CODE.size then
		add(tree, private, 0, REJECT_CODE)
	end
	return refused(tree, named(tree, "reject"))
end

-- `name` is "request", "accept" or "reject".
function add_private_data(root, name, private, request)
	local tree = root:add(rdsx, private:range())
	if name ~= "request" then
		add_derived(tree, REQUEST_IN, request.packet)
	end
	local summary = name == "reject" and add_reject(tree, private) or
			add_handshake(tree, name, private, request)
	tree:append_text(", " .. summary)
	return summary
end

end

---------------------------------------------------------------------------------------------------
-- Extensions

local add_extensions
do

local NEAR_RANGE = { { 0, narrow(ADDRESS, 4) }, { 4, narrow(SIZE, 4) } }
local FAR_RANGE = { { 0, KEY }, { 4, narrow(ADDRESS, 7) }, { 11, narrow(SIZE, 4) } }
local EXTENSION_BODY = field("bytes", "extension.body", "Body")
local FIRST_OWN_EXTENSION = 16
-- { name, size of the body, its layout }
local EXTENSIONS = {
	{ "version", 4 },
	{ "operation", 4, { { 0, KEY } } },
	{ "cookie", 8, { { 0, KEY }, { 4, COOKIE_OFFSET } } },
	{ "operation bytes", 8 },
	{ "paths", 2 },
	{ "generation", 4 },
	{ "capabilities", 4, { { 0, hex("extension.capabilities", "Capabilities", 4) } } },
	{ "port index", 1 },
	{ "old payload checksum", 8 },
	{ "payload checksum", 2 },
	{ "unused 11", 0 }, { "unused 12", 0 }, { "unused 13", 0 }, { "unused 14", 0 },
	{ "unused 15", 0 },
	{ "wrote", 8, NEAR_RANGE },
	{ "read", 8, NEAR_RANGE },
	{ "atomic", 8, { { 0, KEY }, { 4, narrow(ADDRESS, 4) } } },
	{ "wrote after silent", 8, NEAR_RANGE },
	{ "far wrote", 15, FAR_RANGE },
	{ "far read", 15, FAR_RANGE },
	{ "far wrote after silent", 15, FAR_RANGE },
	{ "far atomic", 15, FAR_RANGE },
}

local EXTENSION = number("extension", "Extension", 1, names_of(EXTENSIONS))

function add_extensions(tree, view, classic)
	local summary = ""
	while view.size > 0 do
		local code = view:uint(0, 1)
		local extension = EXTENSIONS[code]
		if not extension or extension[2] >= view.size or
		   classic and code >= FIRST_OWN_EXTENSION then
			break
		end

		local item, body = add(tree, view, 0, EXTENSION), view:sub(1, extension[2])
		if extension[3] then
			add_layout(item, body, extension[3])
		elseif body.size > 0 then
			item:add(EXTENSION_BODY.proto, body:range())
		end
		summary = ("%s [%s]"):format(summary, extension[1])
		view = view:sub(1 + body.size)
	end
	return summary
end

end

---------------------------------------------------------------------------------------------------
-- Datagrams. A `frame` has the views `header` and `payload`, its `flow`, and its last `part`.

local add_plain, add_piece, add_packed
do

local SEQUENCE = number("seq", "Sequence number", 8)
local LENGTH = number("len", "Length of the datagram", 4)
local SOURCE_PORT = number("sport", "Source port", 2)
local DESTINATION_PORT = number("dport", "Destination port", 2)
local PORT = number("port", "Source or destination port", 2)
local FLAGS = flags("flags", "Flags", {
	{ "map", "Congestion map" }, { "ack_required", "Acknowledgement required" },
	{ "retransmitted", "Retransmitted" }, { "heartbeat_ping", "Heartbeat ping" },
	{ "heartbeat_pong", "Heartbeat pong" },
})
local DATA = field("bytes", "data", "Data")
local CONGESTED_PORT = number("map.port", "Congested port", 2)
local FRAGMENT_SIZE = number("fragment.size", "Size of this fragment", 4)
local FRAGMENT_IN = link("fragment.in", "Fragment in")
local DATAGRAM_IN = link("fragment.datagram_in", "Datagram complete in")
local PORTS_IN_A_SUMMARY = 8
local REMINDER_PORT, REMINDER_FLAGS = 1, 0x06

local function add_ports(tree, view, offset)
	add(tree, view, offset, SOURCE_PORT)
	add(tree, view, offset + 2, DESTINATION_PORT)
	add(tree, view, offset, PORT):set_hidden()
	add(tree, view, offset + 2, PORT):set_hidden()
	return view:uint(offset, 2), view:uint(offset + 2, 2)
end

local function add_map(tree, map)
	local summary = named(tree, "congestion map")
	if map.size ~= MAP_BYTES then
		return summary .. " " .. malformed(tree, "a map has %d bytes, not %d", MAP_BYTES, map.size)
	end

	local ports = {}
	for position, char in map:raw():gmatch("()([^\0])") do
		local offset, mask = position - 1, 1
		for port = 8 * offset, 8 * offset + 7 do
			if has_bit(char:byte(), mask) then
				tree:add(CONGESTED_PORT.proto, map:range(offset, 1), port)
				append(ports, port)
			end
			mask = 2 * mask
		end
	end
	local shown = table.concat(ports, ",", 1, math.min(#ports, PORTS_IN_A_SUMMARY))
	return summary .. " " .. (lacks(tree, map, MAP_BYTES, "the map") or
		#ports == 0 and "empty" or
		"ports=" .. shown .. (#ports > PORTS_IN_A_SUMMARY and ",..." or ""))
end

local function name_of_datagram(datagram)
	if datagram.sport == 0 and datagram.dport == REMINDER_PORT and datagram.len == 0 and
	   datagram.flags == REMINDER_FLAGS then
		return "reminder"
	elseif datagram.dport ~= 0 then
		return datagram.sport == 0 and "pong" or "datagram"
	elseif datagram.sport ~= 0 then
		return "ping"
	end
	return has_bit(datagram.flags, FLAG_HEARTBEAT_PING) and "heartbeat ping" or
	       has_bit(datagram.flags, FLAG_HEARTBEAT_PONG) and "heartbeat pong" or
	       datagram.len == 0 and "ack" or "datagram"
end

-- `datagram` has seq, len, sport, dport, flags and the summary of its extensions.
local function add_datagram(tree, datagram, data)
	if datagram.flags == FLAG_MAP then
		return add_map(tree, data)
	end

	local name = name_of_datagram(datagram)
	local summary = named(tree, name)
	if name == "ack" then
		return summary
	end
	if data.captured > 0 then
		tree:add(DATA.proto, data:range())
	end
	if data.captured < data.size then
		tree:add_proto_expert_info(INCOMPLETE)
	end
	return ("%s %d > %d len=%d seq=%s%s%s"):format(
		summary, datagram.sport, datagram.dport, datagram.len, datagram.seq, datagram.extensions,
		has_bit(datagram.flags, FLAG_RETRANSMITTED) and " [retransmitted]" or "")
end

-- Returns the list of fragments that this one belongs to. A piece has no `datagram.seq`.
local function collect_fragment(frame, datagram)
	local flow, part = frame.flow, frame.part
	local shape = ("%d %d %d"):format(datagram.len, datagram.sport, datagram.dport)
	local fragments = flow.fragments
	if not fragments or fragments.shape ~= shape or
	   fragments.seq and fragments.seq ~= datagram.seq then
		fragments = { shape = shape, seq = datagram.seq, size = 0, number = part.number }
	end

	-- After a loss, a fragment can be seen later than the one that follows it.
	fragments.disordered = fragments.disordered or
			       (part.number - fragments.number) % PSNS >= PSNS / 2
	fragments.number = part.number
	fragments.size = fragments.size + frame.payload.size
	append(fragments, { packet = part.packet, size = frame.payload.size,
			    raw = frame.payload:raw() })

	local ends = datagram.seq and (fragments.size >= datagram.len or not fragments.seq)
	flow.fragments = not ends and fragments or nil
	if ends and fragments.size >= datagram.len and not fragments.disordered then
		fragments.last = part
	end
	return fragments
end

local function add_fragment(tree, frame, datagram)
	local part, size = frame.part, frame.payload.size
	part.fragments = part.fragments or collect_fragment(frame, datagram)
	local last = part.fragments.last

	local summary = named(tree, datagram.seq and "fragment" or "piece")
	add_derived(tree, FRAGMENT_SIZE, size)
	if last ~= part then
		add_derived(tree, DATAGRAM_IN, last and last.packet)
		return ("%s %d > %d, %d of %d bytes"):format(summary, datagram.sport, datagram.dport,
							     size, datagram.len)
	end

	for _, fragment in ipairs(part.fragments) do
		add_derived(tree, FRAGMENT_IN, fragment.packet)
	end
	local data = view_of(join(part.fragments, "RDS datagram"), 0, datagram.len)
	return ("%s [%d fragments]"):format(add_datagram(tree, datagram, data), #part.fragments)
end

-- What plain frames and pieces have in common.
local function add_length_and_ports(tree, header)
	local datagram = { len = header:uint(16, 4) }
	add(tree, header, 16, LENGTH)
	datagram.sport, datagram.dport = add_ports(tree, header, 20)
	if datagram.len > MAX_DATAGRAM then
		return datagram, malformed(tree, "a datagram has at most %d bytes", MAX_DATAGRAM)
	end
	return datagram
end

function add_plain(tree, frame)
	local header, payload = frame.header, frame.payload
	add(tree, header, 0, SEQUENCE)
	local datagram, fault = add_length_and_ports(tree, header)
	add(tree, header, 24, FLAGS)
	datagram.seq, datagram.flags = header:decimal64(0), header:uint(24, 1)
	datagram.extensions = add_extensions(tree, header:sub(32), frame.flow.classic)

	if fault then
		return fault
	elseif payload.size >= datagram.len then
		return add_datagram(tree, datagram, payload:sub(0, datagram.len))
	elseif payload.size > 0 then
		return add_fragment(tree, frame, datagram)
	elseif datagram.sport == 0 and datagram.dport == 0 then
		return named(tree, "ack")
	end
	return malformed(tree, "a fragment is empty")
end

function add_piece(tree, frame)
	local datagram, fault = add_length_and_ports(tree, frame.header)
	local size = frame.payload.size
	if size == 0 or size % FRAGMENT_BYTES ~= 0 or size >= datagram.len then
		return malformed(tree, "%d bytes are no piece of %d", size, datagram.len)
	end
	return fault or add_fragment(tree, frame, datagram)
end

local PACKED_LENGTH = number("packed.len", "Length of the records", 4)
local RECORDS = number("packed.records", "Records", 2)
local RECORD = field("none", "record", "Record")
local RECORD_BYTES = 12

-- Returns the record's size, or nil and the summary of what is wrong.
local function add_record(frame_tree, view, first_seq)
	local fault = lacks(frame_tree, view, RECORD_BYTES, "a record")
	if fault then
		return nil, fault
	end
	local datagram = { len = view:uint(4, 2), flags = view:uint(10, 1) }
	local extensions = view:sub(RECORD_BYTES, view:uint(11, 1))
	local size = RECORD_BYTES + view:uint(11, 1) + datagram.len
	if view:uint(11, 1) > 16 then
		return nil, malformed(frame_tree, "a record has more than 16 bytes of extensions")
	elseif datagram.flags == FLAG_MAP then
		return nil, malformed(frame_tree, "a record is a congestion map")
	end
	fault = lacks(frame_tree, view, size, "a record")
	if fault then
		return nil, fault
	end

	local tree = frame_tree:add(RECORD.proto, view:range(0, size))
	local seq = first_seq + UInt64.new(view:uint(0, 4))
	tree:add(SEQUENCE.proto, view:range(0, 4), seq)
	add(tree, view, 4, narrow(LENGTH, 2))
	datagram.sport, datagram.dport = add_ports(tree, view, 6)
	add(tree, view, 10, FLAGS)
	datagram.seq, datagram.extensions = tostring(seq), add_extensions(tree, extensions)
	tree:append_text(": " ..
			 add_datagram(tree, datagram, view:sub(size - datagram.len, datagram.len)))
	return size
end

function add_packed(tree, frame)
	local summary, header, rest = named(tree, "packed"), frame.header, frame.payload
	add(tree, header, 16, PACKED_LENGTH)
	if header:uint(16, 4) ~= rest.size then
		return summary .. " " .. malformed(tree, "it states %d bytes, but has %d",
						   header:uint(16, 4), rest.size)
	end

	local records = 0
	while rest.size > 0 do
		local size, fault = add_record(tree, rest, header:range(0, 8):uint64())
		if fault then
			return summary .. " " .. fault
		end
		records, rest = records + 1, rest:sub(size)
	end
	add_derived(tree, RECORDS, records)
	return ("%s records=%d seq=%s"):format(summary, records, header:decimal64(0))
end

end

---------------------------------------------------------------------------------------------------
-- Frames without a datagram

local add_greeting, add_event, add_probe, add_note, add_call, add_answer
do

local GREETING_HEADER = {
	{ 0, hex("greeting.incarnation", "Incarnation", 8) },
	{ 16, hex("greeting.magic", "Magic number", 4) },
}
local GREETING_PAYLOAD = {
	{ 0, number("greeting.age", "Milliseconds since the module was loaded", 8) },
	{ 8, number("greeting.port", "Port that used a bad cookie", 2) },
	{ 10, number("greeting.culprit", "Who ended the last connection", 1,
		     { [0] = "nobody", "sender", "recipient" }) },
	{ 11, flags("greeting.flags", "Flags", { { "flows", "Flows" }, { "indirect", "Indirect" } }) },
	{ 12, hex("greeting.refused_key", "Refused key", 4) },
}
local NEWS = {
	{ 16, TICKET },
	{ 24, number("news.edition", "Edition", 4) },
	{ 28, hex("news.given_up", "Paths given up", 2) },
	{ 30, hex("news.set", "Slots with a rail", 1) },
	{ 31, hex("news.up", "Slots whose rail is up", 1) },
}
local RAIL = field("ipv4", "news.rail", "Rail", 4)
local RAIL6 = field("ipv6", "news.rail6", "Rail", 16)
local V4_MAPPED = ("\0"):rep(10) .. "\255\255"
local GREETING_BYTES, WITH_NEWS_BYTES = 16, 80

local function add_news(tree, payload)
	add_layout(tree, payload, NEWS)
	for slot, bit in ipairs({ 2, 4, 8 }) do
		local rail = payload:sub(16 + 16 * slot, 16)
		if has_bit(payload:uint(30, 1), bit) then
			local item = rail:sub(0, 12):raw() == V4_MAPPED and add(tree, rail, 12, RAIL) or
				     add(tree, rail, 0, RAIL6)
			item:append_text((" (slot %d, %s)"):format(
				slot, has_bit(payload:uint(31, 1), bit) and "up" or "down"))
		end
	end
end

function add_greeting(tree, frame)
	local header, payload = frame.header, frame.payload
	local summary = ("%s incarnation=0x%08x%08x"):format(named(tree, "greeting"),
							     header:uint(0, 4), header:uint(4, 4))
	add_layout(tree, header, GREETING_HEADER)
	if header:uint(16, 4) ~= GREETING_MAGIC then
		return summary .. " " .. malformed(tree, "the magic number is wrong")
	end

	if payload.captured >= GREETING_BYTES then
		add_layout(tree, payload, GREETING_PAYLOAD)
	end
	if payload.captured >= WITH_NEWS_BYTES then
		add_news(tree, payload)
	end
	local lack = lacks(tree, payload, math.min(payload.size, WITH_NEWS_BYTES), "the greeting")
	return lack and summary .. " " .. lack or summary
end

function add_event(tree, frame)
	local summary = ("%s key=0x%08x"):format(named(tree, "event"), frame.header:uint(16, 4))
	add(tree, frame.header, 16, KEY)
	return summary .. add_extensions(tree, frame.header:sub(32))
end

function add_probe(tree)
	return named(tree, "probe")
end

-- { name, layout, a function for the rest of the summary }
local NOTES = {
	{ "report", {
		{ 1, flags("report.flags", "Flags", {
			{ "refused", "The last QP refused a request" }, { "key_alive", "Key alive" },
		}) },
		{ 8, number("report.taken", "Taken", 8) },
		{ 16, number("report.arrived", "Arrived", 8) },
	}, function(_, note)
		return (" taken=%s arrived=%s"):format(note:decimal64(8), note:decimal64(16))
	end },
	{ "refusal", { { 2, number("refusal.port", "Port", 2) } }, function(tree, note)
		refused(tree, "The receiver drops datagrams until a resume")
		return (" port=%d"):format(note:uint(2, 2))
	end },
	{ "resume", {} },
	{ "check", {
		{ 1, flags("check.flags", "Flags", { { "reads", "Reads" }, { "writes", "Writes" } }) },
		{ 4, KEY }, { 8, ADDRESS }, { 16, SIZE },
	}, function(_, note)
		return (" key=0x%08x size=%s"):format(note:uint(4, 4), note:decimal64(16))
	end },
	{ "verdict", {
		{ 1, flags("verdict.flags", "Flags", { { "allowed", "Allowed" } }) },
	}, function(tree, note)
		if has_bit(note:uint(1, 1), 1) then
			return " allowed"
		end
		refused(tree, "The operation would be refused")
		return " refused"
	end },
	{ "ack now", {} },
}
local NOTE_TYPE = number("note.type", "Type of note", 1, names_of(NOTES))

function add_note(tree, frame)
	local summary, payload = named(tree, "note"), frame.payload
	local lack = lacks(tree, payload, 24, "the note")
	if lack then
		return summary .. " " .. lack
	end

	add(tree, payload, 0, NOTE_TYPE)
	local note = NOTES[payload:uint(0, 1)]
	if not note then
		return summary .. " " .. malformed(tree, "the note's type is unknown")
	end
	add_layout(tree, payload, note[2])
	return summary .. " " .. note[1] .. (note[3] and note[3](tree, payload) or "")
end

local OLD_VALUE = { { 16, hex("answer.old_value", "Old value", 8) } }
local CHART = {
	{ 2, flags("chart.flags", "Flags", {
		{ "reads", "Allows Reads" }, { "writes", "Allows Writes" }, { "ranges", "Wants ranges" },
		{ "once", "Serves once" }, { "syncs", "Writes end with a sync" },
	}) },
	{ 3, number("chart.windows", "Windows", 1) },
	{ 16, hex("chart.cookie_address", "Far address of the cookie's offset", 8) },
	{ 24, hex("chart.start", "Far address of the first window", 8) },
	{ 32, hex("chart.end", "Far address after the region", 8) },
}
local WINDOW = field("none", "window", "Window", 8)
local WINDOW_LAYOUT = {
	{ 0, number("window.size", "Size", 4) },
	{ 4, hex("window.key", "Key", 4) },
}
local LOOKUP = 1
-- { name, layout, the layout of its answer }
local CALLS = {
	{ "lookup", {
		{ 16, number("call.distance", "Distance from the cookie's offset", 8) },
		{ 28, COOKIE_OFFSET },
		{ 36, number("call.span", "Span", 4) },
	}, CHART },
	{ "add", {
		{ 16, ADDRESS },
		{ 24, number("call.addend", "Addend", 8) },
		{ 32, hex("call.no_carry_mask", "No-carry mask", 8) },
	}, OLD_VALUE },
	{ "swap", {
		{ 16, ADDRESS },
		{ 24, hex("call.compare", "Value to compare", 8) },
		{ 32, hex("call.compare_mask", "Compare mask", 8) },
		{ 40, hex("call.store", "Value to store", 8) },
		{ 48, hex("call.store_mask", "Store mask", 8) },
	}, OLD_VALUE },
	{ "sync", { { 16, ADDRESS }, { 28, narrow(SIZE, 4) } }, {} },
}
local CALL_TYPE = number("call.type", "Type of call", 1, names_of(CALLS))
local SLOT_AND_ID = { { 1, number("call.slot", "Slot", 1) }, { 8, hex("call.id", "Id", 8) } }
local STATUSES = { [0] = "done", "refused", "failed", "lost" }
local STATUS = number("answer.status", "Status", 1, STATUSES)
local CALL_IN = link("answer.call_in", "Call in")
local ANSWER_IN = link("call.answer_in", "Answer in")
local CALL_BYTES, ANSWER_BYTES = 56, 40

function add_call(tree, frame)
	local summary, payload, part = named(tree, "call"), frame.payload, frame.part
	local lack = lacks(tree, payload, CALL_BYTES, "the call")
	if lack then
		return summary .. " " .. lack
	end

	add_layout(tree, payload, { { 0, CALL_TYPE }, { 4, KEY } })
	add_layout(tree, payload, SLOT_AND_ID)
	local call, slot = CALLS[payload:uint(0, 1)], payload:uint(1, 1)
	if not call or slot >= CALL_SLOTS then
		return summary .. " " .. malformed(tree, "the call's type or slot is unknown")
	end
	add_layout(tree, payload, call[2])

	if not part.call then
		part.call = { packet = part.packet, type = payload:uint(0, 1) }
		calls[payload:decimal64(8)] = part.call
	end
	add_derived(tree, ANSWER_IN, part.call.answer_packet)
	return ("%s %s slot=%d key=0x%08x"):format(summary, call[1], slot, payload:uint(4, 4))
end

function add_answer(tree, frame)
	local summary, payload, part = named(tree, "answer"), frame.payload, frame.part
	local windows = payload.captured > 3 and payload:uint(3, 1) or 0
	local lack = lacks(tree, payload, ANSWER_BYTES + windows * WINDOW.size, "the answer")
	if lack then
		return summary .. " " .. lack
	end

	add(tree, payload, 0, STATUS)
	add_layout(tree, payload, SLOT_AND_ID)
	local status, slot = STATUSES[payload:uint(0, 1)], payload:uint(1, 1)
	if not status or slot >= CALL_SLOTS or windows > CHART_WINDOWS then
		return summary .. " " ..
		       malformed(tree, "the answer's status, slot or number of windows is too high")
	end

	if part.call == nil then
		part.call = calls[payload:decimal64(8)] or false
	end
	local call = part.call or { type = windows > 0 and LOOKUP or nil }
	call.answer_packet = call.answer_packet or part.packet
	add_derived(tree, CALL_IN, call.packet)
	add_derived(tree, CALL_TYPE, call.type)
	summary = ("%s %s%s slot=%d"):format(summary, call.type and CALLS[call.type][1] .. " " or "",
					     status, slot)
	if status ~= "done" then
		return refused(tree, summary)
	end

	add_layout(tree, payload, call.type and CALLS[call.type][3] or OLD_VALUE)
	for index = 0, windows - 1 do
		local window = payload:sub(ANSWER_BYTES + index * WINDOW.size)
		add_layout(add(tree, window, 0, WINDOW), window, WINDOW_LAYOUT)
	end
	return windows > 0 and ("%s windows=%d"):format(summary, windows) or summary
end

end

---------------------------------------------------------------------------------------------------
-- Frames

local begins_a_frame, add_frame
do

local KINDS = {
	[PLAIN] = { "plain", add_plain },
	[PACKED] = { "packed", add_packed },
	[GREETING] = { "greeting", add_greeting },
	[EVENT] = { "event", add_event },
	[PROBE] = { "probe", add_probe },
	[PIECE] = { "piece", add_piece },
	[NOTE] = { "note", add_note },
	[CALL] = { "call", add_call },
	[ANSWER] = { "answer", add_answer },
}
local KIND = number("kind", "Kind", 1, names_of(KINDS))
local IN_ANY_HEADER = {
	{ 8, number("ack", "Acknowledgement", 8) },
	{ 25, number("credits", "Credits granted", 1) },
	{ 30, hex("checksum", "Checksum", 2) },
}
local CHECKSUM_BAD, CHECKSUM_GOOD, CHECKSUM_ABSENT = 0, 1, 2
local CHECKSUM_STATUS = number("checksum.status", "Checksum status", 1, {
	[CHECKSUM_BAD] = "bad", [CHECKSUM_GOOD] = "good", [CHECKSUM_ABSENT] = "absent",
})

local function checksum_status(header)
	if header:uint(30, 2) == 0 then
		return CHECKSUM_ABSENT
	end
	local sum = 0
	for high, low in header:sub(0, HEADER_BYTES):raw():gmatch("(.)(.)") do
		sum = sum + 256 * high:byte() + low:byte()
	end
	return sum % 0xffff == 0 and CHECKSUM_GOOD or CHECKSUM_BAD
end

-- The evidence for a connection whose handshake is not in the capture.
function begins_a_frame(view)
	if view.captured < HEADER_BYTES or view:uint(27, 3) ~= 0 then
		return false
	end
	local kind, len, flag_bits = view:uint(26, 1), view:uint(16, 4), view:uint(24, 1)
	local fits = kind == GREETING and len == GREETING_MAGIC or kind == EVENT or
		     KINDS[kind] ~= nil and len <= MAX_DATAGRAM
	return fits and flag_bits < (kind == PLAIN and 0x20 or 1) and
	       checksum_status(view) == CHECKSUM_GOOD
end

function add_frame(tree, view, flow, part)
	local lack = lacks(tree, view, HEADER_BYTES, "the header")
	if lack then
		return lack
	end

	local header, kind = view:sub(0, HEADER_BYTES), PLAIN
	if not flow.classic then
		kind = header:uint(26, 1)
		add(tree, header, 26, KIND)
	end
	add_layout(tree, header, IN_ANY_HEADER)
	local checksum = checksum_status(header)
	add_derived(tree, CHECKSUM_STATUS, checksum)

	local frame = { header = header, payload = view:sub(HEADER_BYTES), flow = flow, part = part }
	local summary = KINDS[kind] and KINDS[kind][2](tree, frame) or
			malformed(tree, "kind %d is unknown", kind)
	if header:decimal64(8) ~= "0" then
		summary = summary .. " ack=" .. header:decimal64(8)
	end
	if header:uint(25, 1) ~= 0 then
		summary = ("%s credits=%d"):format(summary, header:uint(25, 1))
	end
	if checksum == CHECKSUM_BAD then
		tree:add_proto_expert_info(BAD_CHECKSUM)
		summary = summary .. " [Bad checksum]"
	end
	return summary
end

end

---------------------------------------------------------------------------------------------------
-- Parts. The transport cuts a frame into parts: packets, or DDP segments. It describes each by
--   flow     the name of its flow
--   view     its payload
--   number   its PSN or MSN
--   id       what tells it from the flow's other parts
--   follows  the id of the part before it, unless it is the first
--   last     whether it ends the frame
--   invalidates  the view of a Send with Invalidate's key

local add_connection, add_send
do

local PART_OFFSET = number("part.offset", "Offset in the frame", 4)
local PART_IN = link("part.in", "Part in")
local FRAME_IN = link("part.frame_in", "Frame complete in")
local INVALIDATED = hex("invalidated_key", "Invalidated key", 4)

local function collect_part(pinfo, send)
	if flows[send.flow] == nil and not send.follows and begins_a_frame(send.view) then
		flows[send.flow] = { request = {}, parts = {} }
	end
	local flow = flows[send.flow]
	if not flow then
		return nil
	end

	local raw, earlier = send.view:raw(), flow.parts[send.id]
	if earlier and earlier.offset and earlier.raw == raw then
		return earlier
	end
	local part = { flow = flow, packet = pinfo.number, number = send.number, raw = raw,
		       size = send.view.size, last = send.last }
	local before = flow.parts[send.follows]
	if not send.follows then
		part.offset, part.siblings = 0, {}
	elseif before and before.offset and not before.last and
	       before.siblings[#before.siblings] == before then
		part.offset, part.siblings = before.offset + before.size, before.siblings
	end
	if part.siblings then
		append(part.siblings, part)
	end
	flow.parts[send.id] = part
	return part
end

local function add_part(tree, view, part)
	if not part.offset then
		tree:add_proto_expert_info(INCOMPLETE)
		return named(tree, "part") .. " of a frame whose earlier parts the capture lacks"
	elseif not part.last then
		local latest = part.siblings[#part.siblings]
		add_derived(tree, PART_OFFSET, part.offset)
		add_derived(tree, FRAME_IN, latest.last and latest.packet)
		return ("%s of a frame, %d bytes at %d"):format(named(tree, "part"), part.size,
								part.offset)
	elseif #part.siblings > 1 then
		for _, sibling in ipairs(part.siblings) do
			add_derived(tree, PART_IN, sibling.packet)
		end
		local tvb, size = join(part.siblings, "RDS frame")
		view = view_of(tvb, 0, size)
	end
	return add_frame(tree, view, part.flow, part)
end

function add_connection(tree, flow)
	add_derived(tree, REQUEST_IN, flow.request.packet)
	add_derived(tree, LANE, flow.request.lane)
	add_derived(tree, TOS, flow.request.tos)
end

function add_send(root, pinfo, send)
	local part = remember(pinfo, send.id, function() return collect_part(pinfo, send) end)
	if not part then
		return nil
	end

	local tree = root:add(rdsx, send.view:range())
	local summary = add_part(tree, send.view, part)
	if send.invalidates then
		add(tree, send.invalidates, 0, INVALIDATED)
	end
	add_connection(tree, part.flow)
	if part.packet ~= pinfo.number then
		tree:add_proto_expert_info(REPEATED)
		summary = summary .. " [repeated]"
	end
	tree:append_text(", " .. summary)
	return summary
end

end

---------------------------------------------------------------------------------------------------
-- What the transports share

local function fields_named(...)
	local fields = {}
	for _, name in ipairs({ ... }) do
		append(fields, Field.new(name))
	end
	return fields
end

-- Of several fields, the occurrence nearest to the payload: a mirror may send through a tunnel.
local function innermost(fields)
	local found
	for _, extract in ipairs(fields) do
		for _, info in ipairs({ extract() }) do
			found = (not found or info.offset > found.offset) and info or found
		end
	end
	return found
end

local SOURCES = fields_named("ip.src", "ipv6.src", "infiniband.lrh.slid", "infiniband.grh.sgid")
local DESTINATIONS = fields_named("ip.dst", "ipv6.dst", "infiniband.lrh.dlid",
				  "infiniband.grh.dgid")
-- An ICMP error quotes a packet.
local QUOTERS = fields_named("icmp.type", "icmpv6.type")

local function host(fields)
	local address = innermost(fields)
	return address and view_of(address.source, address.offset, address.len):raw() or ""
end

-- Takes a payload of one of our connections, or other protocols' heuristics would guess at it.
-- The postdissector decodes it later. `name` is that of its flow, or nil if there is no tree.
local function guard(tvb, pinfo, root, name, is_send)
	local function looks_ours()
		return begins_a_frame(view_of(tvb, 0, tvb:reported_len()))
	end

	if not name then
		return looks_ours()
	end
	local ours = remember(pinfo, "guarded", function()
		return flows[name] or flows[name] == nil and is_send and looks_ours()
	end)
	if ours and not is_send then
		Dissector.get("data"):call(tvb, pinfo, root)
	end
	return ours ~= false
end

---------------------------------------------------------------------------------------------------
-- InfiniBand and RoCE

local infiniband_packet, add_infiniband, guard_infiniband
do

local BTH = Field.new("infiniband.bth.opcode")
local LENGTHS = fields_named("udp.length", "infiniband.lrh.pktlen", "infiniband.grh.paylen")
local BTH_BYTES, DETH_BYTES, RETH_BYTES, MAD_HEADER_BYTES, ICRC_BYTES = 12, 8, 16, 24, 4
local SENDS = {
	[0x00] = { first = true },
	[0x01] = {},
	[0x02] = { last = true },
	[0x04] = { first = true, last = true },
	[0x16] = { last = true, invalidates = true },
	[0x17] = { first = true, last = true, invalidates = true },
}
-- Where a Write has its immediate.
local IMMEDIATES = { [0x09] = BTH_BYTES, [0x0b] = BTH_BYTES + RETH_BYTES }
local UD_SEND, CM_CLASS = 0x64, 0x07
local CM_REQUEST, CM_REJECT, CM_REPLY = 0x10, 0x12, 0x13
-- The service ID of RDMA_PS_TCP, which the port follows.
local TCP_SERVICE = "\0\0\0\0\1\6"

-- From the base transport header to the end of the payload.
function infiniband_packet()
	local bth = BTH()
	local length = bth and innermost(LENGTHS)
	if not length then
		return nil
	end

	local size = length.value
	if length.name == "udp.length" then
		size = size - 8
	elseif length.name == "infiniband.lrh.pktlen" then
		size = 4 * size - 8
	end
	local packet = view_of(bth.source, bth.offset, size - ICRC_BYTES)
	if packet.captured >= BTH_BYTES then
		return packet:sub(0, math.max(packet.size - math.floor(packet:uint(1, 1) / 16) % 4,
					      BTH_BYTES))
	end
end

local function qp_flow(address, view, offset)
	return address .. view:sub(offset, 3):raw()
end

local function flow_name(packet)
	return qp_flow(host(DESTINATIONS), packet, 5)
end

local function add_cm_request(root, pinfo, message)
	local private = message:sub(176)
	local request = remember(pinfo, "request", function()
		local name = host(DESTINATIONS) .. message:sub(0, 4):raw()
		local ours = message:sub(8, 6):raw() == TCP_SERVICE and CM_PORTS[message:uint(14, 2)]
		local address_size = message.captured > 141 and message:uint(141, 1) >= 0x60 and 16 or 4
		requests[name] = {
			ours = ours and new_request(pinfo, private, address_size) or false,
			flow = qp_flow(host(SOURCES), message, 32),
		}
		return requests[name].ours
	end)
	return request and add_private_data(root, "request", private, request)
end

local function add_cm_reply(root, pinfo, message)
	local private = message:sub(36)
	local request = remember(pinfo, "request", function()
		local asked = requests[host(SOURCES) .. message:sub(4, 4):raw()]
		-- A reply is repeated until it is confirmed, perhaps after the first frames.
		if asked and not asked.accepted then
			asked.accepted = true
			open_flows(asked.ours, private, asked.flow, qp_flow(host(SOURCES), message, 12))
		end
		return asked and asked.ours
	end)
	return request and add_private_data(root, "accept", private, request)
end

local function add_cm_reject(root, pinfo, message)
	local request = remember(pinfo, "request", function()
		-- The requester itself rejects when it gives up.
		local asked = requests[host(SOURCES) .. message:sub(4, 4):raw()] or
			      requests[host(DESTINATIONS) .. message:sub(0, 4):raw()]
		return asked and asked.ours
	end)
	return request and add_private_data(root, "reject", message:sub(84), request)
end

local CM_MESSAGES = {
	[CM_REQUEST] = add_cm_request, [CM_REPLY] = add_cm_reply, [CM_REJECT] = add_cm_reject,
}
-- Enough for the IDs, the service and the QP number of each of those.
local CM_LEAST_BYTES = 36

local function add_mad(root, pinfo, mad)
	local message = mad:sub(MAD_HEADER_BYTES)
	local add_message = message.captured >= CM_LEAST_BYTES and mad:uint(1, 1) == CM_CLASS and
			    CM_MESSAGES[mad:uint(16, 2)]
	return add_message and add_message(root, pinfo, message)
end

local function add_immediate(root, key, flow)
	local tree = root:add(rdsx, key:range())
	local summary = ("%s key=0x%08x"):format(named(tree, "immediate write"), key:uint(0, 4))
	add(tree, key, 0, KEY)
	add_connection(tree, flow)
	tree:append_text(", " .. summary)
	return summary
end

function add_infiniband(root, pinfo, packet)
	local opcode, psn = packet:uint(0, 1), packet:uint(9, 3)
	local send = SENDS[opcode]
	if send then
		local key = packet:sub(BTH_BYTES, send.invalidates and 4 or 0)
		return add_send(root, pinfo, {
			flow = flow_name(packet),
			view = packet:sub(BTH_BYTES + key.size),
			number = psn,
			id = psn,
			follows = not send.first and (psn - 1) % PSNS,
			last = send.last,
			invalidates = key.captured == 4 and key,
		})
	elseif IMMEDIATES[opcode] then
		local key = packet:sub(IMMEDIATES[opcode], 4)
		local flow = remember(pinfo, "flow", function() return flows[flow_name(packet)] end)
		return flow and key.captured == 4 and add_immediate(root, key, flow)
	elseif opcode == UD_SEND and packet:uint(5, 3) == 1 then
		return add_mad(root, pinfo, packet:sub(BTH_BYTES + DETH_BYTES))
	end
end

function guard_infiniband(tvb, pinfo, root)
	local packet = infiniband_packet()
	return guard(tvb, pinfo, root, packet and flow_name(packet), packet and SENDS[packet:uint(0, 1)])
end

end

---------------------------------------------------------------------------------------------------
-- iWARP

local add_iwarp, guard_iwarp, split_fpdus
do

local MPA_REQUEST = Field.new("iwarp_mpa.key.req")
local MPA_REPLY = Field.new("iwarp_mpa.key.rep")
local DDP = Field.new("iwarp_ddp.dv")
local MPA_HEADER_BYTES, MPA_REJECTED, MPA_ENHANCED = 20, 0x20, 0x10
local DDP_HEADER_BYTES, DDP_TAGGED, DDP_LAST = 18, 0x80, 0x40
-- RDMAP's opcodes of Sends, and whether they invalidate.
local RDMAP_SENDS = { [3] = false, [4] = true, [5] = false, [6] = true }

-- Returns the name of the packet's flow, and of the opposite one.
local function tcp_flows(pinfo)
	local from, to = host(SOURCES) .. pinfo.src_port, host(DESTINATIONS) .. pinfo.dst_port
	return from .. " " .. to, to .. " " .. from
end

local function add_mpa(root, pinfo)
	local is_request, key = MPA_REQUEST() ~= nil, MPA_REQUEST() or MPA_REPLY()
	local header = key and view_of(key.source, key.offset, MPA_HEADER_BYTES)
	if not header or header.captured < MPA_HEADER_BYTES then
		return nil
	end
	local private = view_of(key.source, key.offset + MPA_HEADER_BYTES, header:uint(18, 2))
	if header:uint(17, 1) >= 2 and has_bit(header:uint(16, 1), MPA_ENHANCED) then
		-- The depths of the Read queues come first (RFC 6581).
		private = private:sub(4)
	end

	local name = is_request and "request" or
		     has_bit(header:uint(16, 1), MPA_REJECTED) and "reject" or "accept"
	local request = remember(pinfo, "request", function()
		local flow, opposite = tcp_flows(pinfo)
		if is_request then
			-- A port mapper may have moved the listener to any port.
			local address_size = #host(SOURCES) == 16 and 16 or 4
			local ours = CM_PORTS[pinfo.dst_port] or is_signed(settings_of(private, address_size))
			requests[opposite] = ours and new_request(pinfo, private, address_size)
			return requests[opposite]
		elseif name == "accept" and requests[flow] ~= nil then
			open_flows(requests[flow], private, flow, opposite)
		end
		return requests[flow]
	end)
	return request and add_private_data(root, name, private, request)
end

-- The DDP segment of the FPDU at that offset, if it is part of a Send.
local function send_segment(tvb, offset)
	if offset < 0 or tvb:len() < offset + 2 then
		return nil
	end
	local segment = view_of(tvb, offset + 2, tvb(offset, 2):uint())
	if segment.captured >= DDP_HEADER_BYTES and not has_bit(segment:uint(0, 1), DDP_TAGGED) and
	   RDMAP_SENDS[segment:uint(1, 1) % 16] ~= nil and segment:uint(6, 4) == 0 then
		return segment
	end
end

local function add_ddp(root, pinfo, segment)
	local view = segment:sub(DDP_HEADER_BYTES)
	local msn, offset = segment:uint(10, 4), segment:uint(14, 4)
	local last = has_bit(segment:uint(0, 1), DDP_LAST)
	return add_send(root, pinfo, {
		flow = tcp_flows(pinfo),
		view = view,
		number = msn,
		id = msn .. ":" .. (last and "last" or offset + view.size),
		follows = offset > 0 and msn .. ":" .. offset,
		last = last,
		invalidates = last and RDMAP_SENDS[segment:uint(1, 1) % 16] and segment:sub(2, 4),
	})
end

-- Returns a list of summaries, since a TCP segment can hold several frames.
function add_iwarp(root, pinfo)
	local summaries = { add_mpa(root, pinfo) or nil }
	for _, control in ipairs({ DDP() }) do
		local segment = send_segment(control.source, control.offset - 2)
		append(summaries, segment and add_ddp(root, pinfo, segment))
	end
	return summaries
end

function guard_iwarp(tvb, pinfo, root)
	local controls = { DDP() }
	local control = controls[#controls]
	return guard(tvb, pinfo, root, control and tcp_flows(pinfo),
		     control and send_segment(control.source, control.offset - 2))
end

-- Wireshark decodes MPA only after its handshake. Without one, this finds the FPDUs of a
-- connection from the first TCP segment that starts with a frame, and has DDP decode them.
function split_fpdus(tvb, pinfo, root)
	local name = ("%s %d %s %d"):format(tostring(pinfo.src), pinfo.src_port,
					    tostring(pinfo.dst), pinfo.dst_port)
	if adopted[name] == nil then
		local segment = send_segment(tvb, 0)
		if tvb:len() >= MPA_HEADER_BYTES and tvb:raw(0, 9) == "MPA ID Re" then
			adopted[name] = false
		elseif segment and segment:uint(14, 4) == 0 and
		       begins_a_frame(segment:sub(DDP_HEADER_BYTES)) then
			adopted[name] = pinfo.number
		end
	end
	if not adopted[name] or pinfo.number < adopted[name] then
		return false
	end

	local offset = 0
	while offset < tvb:len() do
		local rest = tvb:reported_len() - offset
		local length = tvb:len() - offset >= 2 and tvb(offset, 2):uint()
		-- The length field, the segment, padding to 4 bytes, and a CRC.
		local size = length and 2 + length + (2 - length) % 4 + 4
		if (not size or size > rest) and pinfo.can_desegment > 0 then
			pinfo.desegment_offset = offset
			pinfo.desegment_len = size and size - rest or DESEGMENT_ONE_MORE_SEGMENT
			break
		end
		local segment = view_of(tvb, offset + 2, length or 0)
		if segment.captured == 0 then
			break
		end
		-- What DDP finds wrong, it reports in the tree before it raises an error.
		local ddp = Dissector.get("iwarp_ddp_rdmap")
		pcall(ddp.call, ddp, segment:range():tvb(), pinfo, root)
		offset = offset + size
	end
	return true
end

end

---------------------------------------------------------------------------------------------------

function rdsx.dissector(tvb, pinfo, root)
	if innermost(QUOTERS) then
		return 0
	end
	local packet = infiniband_packet()
	local summaries = packet and { add_infiniband(root, pinfo, packet) or nil } or
			  add_iwarp(root, pinfo)
	if #summaries == 0 then
		return 0
	end

	pinfo.cols.protocol:clear_fence()
	pinfo.cols.protocol:set("RDSX")
	pinfo.cols.info:clear_fence()
	pinfo.cols.info:set(table.concat(summaries, "; "))
	return tvb:len()
end

rdsx.fields = proto_fields
rdsx.experts = { MALFORMED, BAD_CHECKSUM, REFUSED, INCOMPLETE, REPEATED }
rdsx:register_heuristic("infiniband.payload", guard_infiniband)
rdsx:register_heuristic("iwarp_ddp_rdmap", guard_iwarp)
rdsx:register_heuristic("tcp", split_fpdus)
register_postdissector(rdsx)

-- SPDX-License-Identifier: GPL-2.0-only
-- Only what every version of Lua has: Wireshark comes with 5.2, 5.3 or 5.4.
std = "min"
max_line_length = 100
read_globals = {
	"ByteArray", "DESEGMENT_ONE_MORE_SEGMENT", "Dissector", "Field", "Proto", "ProtoExpert",
	"ProtoField", "UInt64", "base", "expert", "register_postdissector",
}

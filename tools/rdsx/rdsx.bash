# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Completion for rdsx(8), to be loaded by bash-completion.

_rdsx_options()
{
	case $1 in
	'') echo --version ;;
	metrics) echo --count --help; return ;;
	peers) echo --brief ;;
	ports | reset | forget | rail) ;;
	regions) echo --all ;;
	stats) echo --all --count ;;
	monitor) echo --count ;;
	ping) echo --count --interval --size --tos --from --timeout ;;
	perf) echo --listen --once --mode --size --sockets --duration --from --timeout ;;
	doctor) echo --from --timeout ;;
	selftest) echo --listen --from --tos --size --timeout ;;
	send) echo --write --read --from --timeout ;;
	recv) echo --timeout ;;
	publish) echo --count --from --timeout ;;
	watch) echo --once --timeout ;;
	esac
	echo --json --help
}

_rdsx_peers()
{
	"$1" peers 2>/dev/null | awk '$1 == "peer" { print $2 }'
}

_rdsx_ports()
{
	"$1" ports 2>/dev/null | awk 'sub(".*:", "", $1) { print $1 }'
}

_rdsx_addresses()
{
	ip -o address show scope global 2>/dev/null | awk '{ sub("/.*", "", $4); print $4 }'
}

# Not compgen -W, which would expand what an interface's name has brought in.
_rdsx_offer()
{
	local word choices

	read -r -d '' -a choices <<< "$1"
	for word in "${choices[@]}"; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done
	__ltrim_colon_completions "$cur"
}

# The arguments are the action, and how many operands are complete.
_rdsx_rail()
{
	case $1:$2 in
	:0) _rdsx_offer "add del list restore" ;;
	add:[12] | del:[12]) _rdsx_offer "$(_rdsx_addresses)" ;;
	restore:1) _filedir ;;
	esac
}

_rdsx()
{
	local cur prev words cword command='' first='' listening='' operands=0 i

	_init_completion -n := || return
	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		-[cdfimnQst] | --count | --duration | --from | --interval | --mode | --size | \
		--sockets | --timeout | --tos)
			((++i < cword)) || operands=value ;;
		-l | --listen) listening=1 ;;
		-*) ;;
		*)
			if [[ $command ]]; then ((++operands)); else command=${words[i]}; fi
			((operands != 1)) || first=${words[i]} ;;
		esac
	done

	case $command:$operands:$prev:$cur in
	*:value:-f:* | *:value:--from:*) _rdsx_offer "$(_rdsx_addresses)" ;;
	*:value:-m:* | *:value:--mode:*) _rdsx_offer "latency rate write read add swap" ;;
	*:value:*) ;;
	*:"$prev":-*) _rdsx_offer "$(_rdsx_options "$command")" ;;
	:*) _rdsx_offer "peers ports regions stats metrics monitor ping perf reset forget rail
			 doctor selftest send recv publish watch" ;;
	rail:*) _rdsx_rail "$first" "$operands" ;;
	send:1:* | recv:1:* | metrics:0:*) _filedir ;;
	ports:0:*) _rdsx_offer "$(_rdsx_ports "$1")" ;;
	ports:* | regions:* | stats:* | metrics:*) ;;
	recv:0:* | watch:0:*) _rdsx_offer "$(_rdsx_addresses)" ;;
	*:0:"$prev":*)
		if [[ $listening ]]; then
			_rdsx_offer "$(_rdsx_addresses)"
		else
			_rdsx_offer "$(_rdsx_peers "$1")"
		fi ;;
	esac
}

complete -F _rdsx rdsx

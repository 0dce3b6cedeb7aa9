// SPDX-License-Identifier: GPL-2.0-only
#include "../cli/report.h"
#include "../transfer/stream.h"

static bool sender_has_called(struct link *link, struct link_input *hello)
{
	while (link_receive(link, hello)) {
		if (hello->frame.type != FRAME_HELLO)
			continue;
		if (hello->frame.index == PURPOSE_WRITE || hello->frame.index == PURPOSE_READ)
			return true;
		link_refuse(link, hello, "'rdsx recv' is here; use 'rdsx send'");
	}
	return false;
}

static void wait_for_sender(struct link *link, int timeout_ms, struct link_input *hello)
{
	int64_t deadline = rdsx_now_ms() + timeout_ms;

	while (!sender_has_called(link, hello)) {
		int64_t left = timeout_ms ? deadline - rdsx_now_ms() : -1;

		if (timeout_ms && left <= 0)
			die("no sender in %g s; start 'rdsx send', or raise --timeout",
			    timeout_ms / 1e3);
		link_wait(link, -1, left);
	}
}

static void run_recv(const struct options *options)
{
	struct link_input hello;
	struct link link;
	struct file file;

	link_open_listener(&link, options);
	file_open(&file, options->file, false);
	link_catch_signals(&link);
	wait_for_sender(&link, options->timeout_ms, &hello);
	link_accept(&link, &hello, &(struct frame){});
	stream_run(&link, &file, hello.frame.index, hello.frame.value);
}

const struct command recv_command = {
	.name = "recv",
	.summary = "receive a file by RDMA",
	.synopsis = "[--timeout SECONDS] LOCAL:PORT [FILE]",
	.help = "Waits for one 'rdsx send' and writes its data to FILE, or standard output.\n"
		"An old FILE stays until the new one is whole and on the disk.\n"
		"LOCAL is the address of an RDMA device of this host.\n\n"
		"  -t, --timeout  give up on an absent or silent sender (default: wait for\n"
		"                 ever for it to call, and then allow 30)\n",
	.letters = "t",
	.min_operands = 1,
	.max_operands = 2,
	.run = run_recv,
};

# SPDX-License-Identifier: GPL-2.0-only
"""What needs no guests of the manual's code. manual_cases.py runs it."""

import unittest

import manual

# What the guide's fragments take for granted.
CONTEXT = """
#include <liburing.h>
#include <poll.h>

int fd;
union rdsx_address peer;
rds_rdma_cookie_t cookie;
char buffer[65536];
struct rdsx_arrival arrival;
struct io_uring ring;

void handle(const struct rdsx_arrival *arrival, const void *payload);
void look_at(const void *bytes, size_t length);
void forget_cookies_of(const union rdsx_address *host);
void reuse_buffer(uint32_t completion);
"""


class Guide(unittest.TestCase):
    def test_all_code_compiles(self):
        program, *fragments = manual.guide_code()
        self.assertTrue(fragments)
        manual.gcc("fragments", program + CONTEXT + "".join(
            f"void fragment{number}(void)\n{{\n{fragment}}}\n"
            for number, fragment in enumerate(fragments)), "-fsyntax-only")


class Tutorial(unittest.TestCase):
    def test_every_prompt_is_a_step(self):
        prompts = [line.split()[0] for line
                   in manual.page("tutorial.rst").splitlines()
                   if line.startswith(("  a#", "  b#"))]
        self.assertTrue(prompts)
        self.assertEqual(
            [f"{step.guest}#" for step in manual.tutorial_steps()], prompts)

    def test_nothing_is_typed_while_a_program_runs(self):
        busy = set()
        for step in manual.tutorial_steps():
            self.assertEqual(step.guest in busy, not step.command, step)
            (busy.discard if step.ends else busy.add)(step.guest)
        self.assertFalse(busy)

    def test_only_what_is_marked_may_vary(self):
        shown = "seq 1. time <n> ms\n  ...\n"
        self.assertTrue(manual.match(shown, "seq 1. time 0.5 ms\n  a\n  b\n"))
        for output in ("seq 2. time 0.5 ms\n  a\n", "seq 10 time 5 ms\n  a\n",
                       "seq 1. time no ms\n  a\n", "seq 1. time 0.5 ms\n"):
            self.assertFalse(manual.match(shown, output), output)
        self.assertFalse(manual.match("done\n", "done\nTraceback\n"))

# SPDX-License-Identifier: GPL-2.0-only
"""A prompt on each of the two guests, with the module loaded."""

import argparse
import os
import select
import shlex
import socket
import sys
import termios
import tty

import lab
import python_package
from guest import Guest
from host import LabError

SWITCH = b"\x1d"
FOLDER = "/run/tmp"


def prompt_setup(guest: Guest) -> str:
    """The lines that run before the prompt, which the tutorial relies on."""
    return f"""
        cd {FOLDER}
        export CHECKOUT={shlex.quote(guest.tree)}
        export PATH="$CHECKOUT/tools/rdsx:$PATH"
        export PYTHONPATH={shlex.quote(str(python_package.installed()))}
        """


def open_prompt(guest: Guest) -> socket.socket:
    guest.use("rdsx")
    terminal = socket.socket(socket.AF_UNIX)
    terminal.connect(str(guest.terminal))
    guest.start(f"""{prompt_setup(guest)}
        export PS1='{guest.name}# ' TERM=vt100
        setsid -w -c bash --norc <>/dev/ttyS1 >&0 2>&0
        echo o > /proc/sysrq-trigger""")
    return terminal


def relay(terminals: list[socket.socket]) -> None:
    """Join our terminal to the first of them, until its guest is gone."""
    while True:
        ready = select.select([0, terminals[0].fileno()], [], [])[0]
        data = os.read(ready[0], 4096)
        if not data:
            return
        if ready[0]:
            os.write(1, data)
        elif data == SWITCH:
            terminals.reverse()
            terminals[0].sendall(b"\r")
        else:
            terminals[0].sendall(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    lab.add_device_option(parser, "rxe")
    device = parser.parse_args().device
    if not os.isatty(0):
        raise LabError("a prompt needs a terminal on standard input")

    with lab.boot(device) as (a, b):
        terminals = [open_prompt(a), open_prompt(b)]
        print(f"Guest a is {a.address} and guest b is {b.address}. "
              "Ctrl-] goes to the other one; exit ends both.\n"
              f"You can write in {FOLDER}. The checkout is in $CHECKOUT, and "
              "is read-only.")
        settings = termios.tcgetattr(0)
        tty.setraw(0)
        try:
            relay(terminals)
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, settings)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"shell: {error}")

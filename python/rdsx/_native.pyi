# SPDX-License-Identifier: GPL-2.0-only
# Made by cffi from build_native.py, and checked by the C compiler.
from typing import Any

ffi: Any
lib: Any

# SPDX-License-Identifier: GPL-2.0-only
"""What pyproject.toml cannot say of the Python package."""

from pathlib import Path

from setuptools import Extension, setup

setup(
    version=Path("version.mk").read_text().split()[-1],
    cffi_modules=["python/build_native.py:builder"],
    ext_modules=[Extension("rdsx._memory", ["python/memory.c"])],
    # The lab has the rest of build/. Compiling afresh takes seconds, and
    # setuptools would not notice that a header has changed.
    options={"build": {"build_base": "build/python", "force": True}},
)

# SPDX-License-Identifier: GPL-2.0-only
"""Has Prometheus's own promtool judge metrics and alert rules."""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import kernel
from debian import Archive
from host import TREE, LabError
from local import call

RULES = TREE / "tools/rdsx/metrics/rdsx.rules.yml"


def promtool() -> Path:
    """Installing Debian's package would start a server, so it is unpacked."""
    if installed := shutil.which("promtool"):
        return Path(installed)
    program = kernel.cache() / "promtool"
    if not program.exists():
        if not kernel.is_debians():
            raise LabError("no promtool: install Prometheus")
        archive = Archive(kernel.cache() / "prometheus")
        archive.unpack("prometheus")
        (archive.root / "usr/bin/promtool").rename(program)
        shutil.rmtree(archive.root)
    return program


def series_in(metrics: str) -> dict[str, str]:
    """Each series as it is written, with its value."""
    pairs = [line.rpartition(" ") for line in metrics.split("\n")
             if line and not line.startswith("#")]
    series = {name: value for name, _, value in pairs}
    if len(series) != len(pairs):
        raise LabError(f"a series appears twice in:\n{metrics}")
    return series


def check_metrics(metrics: str) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(metrics)
        file.flush()
        call("sh", "-c", '"$0" check metrics < "$1"', promtool(), file.name)
    series_in(metrics)


def alerts(scrapes: Sequence[str]) -> set[str]:
    """Those that fire at the last of these, which are a minute apart.

    promtool only compares, so it is told to expect none, and names them.
    """
    values = [series_in(metrics) for metrics in scrapes]
    test = {"rule_files": [str(RULES)], "tests": [{
        "interval": "1m",
        "input_series": [
            {"series": name,
             "values": " ".join(each.get(name, "stale") for each in values)}
            for name in set().union(*values)],
        "promql_expr_test": [{"expr": 'ALERTS{alertstate="firing"}',
                              "eval_time": f"{len(scrapes) - 1}m",
                              "exp_samples": []}]}]}
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(test, file)
        file.flush()
        try:
            call(promtool(), "test", "rules", file.name)
        except LabError as error:
            if names := re.findall(r'alertname="(\w+)"', str(error)):
                return set(names)
            raise
    return set()

# SPDX-License-Identifier: GPL-2.0-only
"""rdsx metrics for a peer with two rails."""

import rails
from metrics_cases import of_peer, scrape, without_time
from prometheus import alerts, check_metrics
from rail_support import Load, all_up, awaits, carry_load, path_becomes, railed


def by_path(host):
    """For each link, what of_peer() gives."""
    seen = of_peer(host, host.partner, "path")
    ends = {link: f" {host.address_on(link)} {host.partner.address_on(link)}"
            for link in rails.LINKS}
    return {link: {name.replace(pair, ""): value
                   for name, value in seen.items() if pair in name}
            for link, pair in ends.items()}


def paths_add_up(a, b):
    def difference():
        paths = by_path(a).values()
        return {name: missing for name, value in of_peer(a, b).items()
                if "_total" in name and "congested" not in name
                and (missing := value - sum(path[name] for path in paths))}
    awaits(a, "the paths to add up", difference, lambda missing: not missing)


def test_each_path_has_its_share(a, b):
    with railed(a, b), Load(a) as load:
        all_up(a, b)
        carry_load(a)
        load.advances()
        load.pause()
        paths_add_up(a, b)
        before = by_path(a)
        for path in before.values():
            assert path["written_bytes_total"] and path["read_bytes_total"]
            assert path["state up"] and path["round_trip_seconds"], path
        well = without_time(scrape(a))

        load.resume()
        with rails.carrier(a, rails.SECOND):
            path_becomes(a, rails.SECOND, "down")
            load.advances()
            load.pause()
            paths_add_up(a, b)
            after, cut = by_path(a), without_time(scrape(a))
    for link in rails.LINKS:
        assert all(after[link][name] >= value for name, value
                   in before[link].items() if "_total" in name), after
    # A connection may meet the lost link before the module hears of it.
    assert sum(after[rails.SECOND][name] - before[rails.SECOND][name] for name
               in ("resets_total device", "resets_total transport")), after
    check_metrics(cut)
    assert alerts([well] * 4) == set()
    assert alerts([well, cut, cut, cut]) == {"RdsxRailDown", "RdsxPathDown"}

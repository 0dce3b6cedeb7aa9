# SPDX-License-Identifier: GPL-2.0-only
"""The cases of the examples in which syncs and the device's statuses count."""

import example_cases as cases
import python_cases

test_blocks_outlast_restarts = cases.test_blocks_outlast_restarts
test_pool_loses_no_update = cases.test_pool_loses_no_update
test_request_of_a_dead_client = cases.test_request_of_a_dead_client
test_python_scenarios = python_cases.test_scenarios
test_snapshots_reach_the_watcher = (
    python_cases.test_snapshots_reach_the_watcher)

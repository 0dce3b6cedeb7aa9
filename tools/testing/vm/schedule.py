# SPDX-License-Identifier: GPL-2.0-only
"""Which tests run on which setup: in make test-all, and in the quick suite."""

from models import PROFILES
from suite import Setup


def some(file: str, tests: str) -> list[str]:
    return [f"{file}/{test}" for test in tests.split()]


RDMA = ("rdma", "ownership", "silent", "dma_sync", "reads", "atomic",
        "snapshot", "spec_regions", "order", "cookies", "races")
CONFORMANCE = ("spec_calls", "spec_messages", "spec_regions", "spec_info",
               "spec_hosts", "spec_messages32")
# For every device, and the first three under force_mr too. The other tests of
# these programs are for few.
LARGE = (*some("transfers", """one_operation_moves_16_mib
    long_transfer_has_many_vectors"""), *some("large", """
    large_region_is_the_local_side
    small_pages_across_every_boundary huge_pages_across_every_boundary
    release_kills_every_key message_uses_it_up
    events_tell_the_range sync_costs_what_was_touched"""))
MORE_LARGE = (*some("transfers", """
    little_is_pinned_at_once others_take_turns_beside_a_long_write
    hole_ends_a_long_transfer_and_nothing_else cancel_stops_a_long_write
    long_write_ends_with_its_process long_read_goes_on_after_a_break
    half_a_write_undoes_no_later_store"""), *some("large", """
    rights_are_checked ranges_merge_but_miss_nothing
    event_without_a_range_covers_it_all
    failure_half_way_leaves_nothing_pinned"""))
TAKEN_BACK = "transfers/half_a_write_that_is_taken_back_undoes_no_store"
CALLS = tuple(f"calls/{test}" for test in """both_kinds_share_a_word
    lost_answer_is_given_again reads_and_writes_keep_their_order
    last_word_of_a_large_region""".split())
OLDER_INITIATOR = "large/older_initiator_reaches_the_first_part"
SELFTEST = "selftest_cases/passes_alone_and_with_a_peer"
# races, hazards and limits leave connections to come up that would disturb
# the counters, so they are the last before the module is reloaded.
ANY_DEVICE = ("datagram", "connection", "fastpath", *RDMA[:-1], "peers",
              "spec_messages", "spec_hosts", "oracle", "closing", "breaks",
              "lanes", "neighbours", "slices", "busy_poll", "buffers",
              "library",
              "calls", *LARGE, *MORE_LARGE,
              "races", "hazards", "limits", "module_cases", SELFTEST)
# The device changes nothing for these.
ONE_DEVICE = ("spec_calls", "spec_info", "spec_messages32", "async",
              "packing", "tool_cases", "limit_cases", "dropin_cases",
              "upgrade_cases", "namespace_cases", "example_cases",
              "admin_cases", "doctor_cases", "probe_cases", "lane_cases",
              "scale_cases", "metrics_cases", "python_cases", "manual_cases")
# A model has its own limit on the segments of a request.
SHAPES = "zerocopy/any_shape_arrives_as_it_was_sent"
ON_A_MODEL = ("datagram", SHAPES, *CALLS, *LARGE, *RDMA, "hazards",
              SELFTEST)
# For one model that names the request that was refused, and one that does not.
WITH_REFUSALS = ("datagram", SHAPES, *RDMA[:-1], "breaks", "neighbours",
                 "slices", "calls", *LARGE, "races", "hazards",
                 SELFTEST)
# The models mend this race of rxe's by themselves.
LATE_PACKET = "module_cases/packet_that_meets_the_reset_of_its_qp"
# Mainline runs on rxe only.
LANES_TO_RELEASE = "lane_cases/queued_data_falls_back_for_the_release"
# An older sender cannot hold a backlog back, so these need rdsx on guest a.
STOPPED_READER = ("neighbours/stopped_reader_of_200_sockets",
                  "neighbours/stopped_reader_of_a_large_send_buffer")
BAD_OFFSETS = "neighbours/bad_offsets_reach_any_peer_ever_less_often"
WITH_MAINLINE = ("datagram", "connection", "rdma", "peers", "spec_hosts",
                 "order", "closing")
WITH_RELEASE = ("datagram", "connection", "rdma", "atomic", "snapshot",
                "peers", "spec_hosts")
# Boots of their own: after these tests mainline's rmmod can hang.
TO_MAINLINE = Setup("rxe", modules=("rdsx", "mainline"))
FROM_MAINLINE = Setup("rxe", modules=("mainline", "rdsx"))
MAINLINE = Setup("rxe", modules=("mainline", "mainline"))

CAPTURE = "capture_cases/each_kind_of_frame"
THREE_FAILURES = "rail_cases/three_failures_in_a_row"

# A name is that of a program or a file of cases, or PROGRAM/TEST.
Schedule = dict[Setup, tuple[str, ...]]

EVERYTHING: Schedule = {
    Setup("rxe"): ("zerocopy", "large", "transfers", *ANY_DEVICE, *ONE_DEVICE,
                   "operator_cases", "insight_cases", "release_cases",
                   "rogue_cases", "oracle_peer_cases", "ofed_cases",
                   "capture_cases"),
    Setup("bounce"): ("zerocopy", *ANY_DEVICE, "example_device_cases",
                      TAKEN_BACK, LANES_TO_RELEASE, "bounce_cases"),
    Setup("siw"): (SHAPES, *ANY_DEVICE, "insight_cases",
                   "example_device_cases", "operator_cases", "rogue_cases",
                   LANES_TO_RELEASE, "capture_cases"),
    **{Setup(device): ON_A_MODEL for device in PROFILES},
    Setup("iommu"): ("buffers", *ON_A_MODEL, "iommu_cases"),
    Setup("mlx5"): (*WITH_REFUSALS, LATE_PACKET, "model_cases",
                    "selftest_cases"),
    Setup("mlx4"): (*ON_A_MODEL,
                    "large/idle_windows_leave_room_for_small_keys"),
    Setup("irdma"): WITH_REFUSALS,
    # force_mr changes nothing for the other programs.
    **{Setup(device, force_mr=True): (*LARGE[:3], *RDMA)
       for device in ("rxe", "siw")},
    Setup("bounce", force_mr=True): (*LARGE[:3], *RDMA, "force_mr_cases"),
    Setup("rxe", rails=True): ("rail_cases", "rail_admin_cases",
                               "rail_metrics_cases",
                               *some("selftest_cases", """
                               rails_carry_operations dead_rail_is_named"""),
                               "rail_mainline_cases"),
    **{Setup(device, rails=True): ("rail_cases",)
       for device in ("bounce", "siw")},
    Setup("mlx5", rails=True): (THREE_FAILURES,),
    Setup("rxe", rails=True, single_port=True): ("single_port_cases",),
    TO_MAINLINE: (*WITH_MAINLINE, *STOPPED_READER, "zerocopy"),
    FROM_MAINLINE: (*WITH_MAINLINE, OLDER_INITIATOR),
    **{Setup(device, modules=("release", "rdsx")):
       (*WITH_RELEASE, OLDER_INITIATOR) for device in ("rxe", "siw")},
    **{Setup(device, modules=("rdsx", "release")):
       (*WITH_RELEASE, *STOPPED_READER, BAD_OFFSETS)
       for device in ("rxe", "siw")},
    Setup("mlx5", modules=("rdsx", "release")):
        ("transfers/long_transfer_needs_no_chart",),
    Setup("irdma", modules=("rdsx", "release")): (BAD_OFFSETS,),
    MAINLINE: CONFORMANCE,
}

# Each test where it is most likely to fail. Of the case files that start many
# programs or reload modules, one case or a few for each feature.
QUICK: Schedule = {
    Setup("rxe"): (
        "datagram", "connection", "fastpath", "silent", "atomic", "peers",
        "order/status_of_an_atomic_comes_before_the_answer",
        *CONFORMANCE[:-1], "oracle", "closing",
        *some("breaks", """operations_behind_a_refused_write_run
            write_whose_message_arrived_has_succeeded lost_read_is_repeated
            only_a_write_can_be_repeatable
            read_does_not_see_the_write_that_follows_it"""),
        *some("lanes", """status_comes_before_an_answer_on_another_lane
            resets_lose_nothing_on_either_lane"""),
        *some("neighbours", """stopped_reader_at_its_cap
            only_a_congested_port_is_overtaken
            write_to_a_bad_offset_fails_alone
            write_whose_refusal_is_late_fails_alone
            writes_to_a_killed_owner_stop_breaking_the_connection"""),
        *some("slices", """small_datagram_overtakes_large_writes
            half_sent_datagram_outlives_a_break
            half_sent_datagram_arrives_whole_if_cancelled"""),
        *some("large", """rights_are_checked whole_cookie_is_checked
            many_lookups_break_nothing"""),
        *some("transfers", """long_transfer_has_many_vectors
            little_is_pinned_at_once
            hole_ends_a_long_transfer_and_nothing_else"""),
        *some("calls", "both_kinds_share_a_word many_keep_their_order"),
        "busy_poll", "async", "buffers", "packing", "library", "hazards",
        "limits",
        *some("module_cases", """unload_leaves_nothing peer_is_reloaded
            refuses_to_load_beside_mainline socket_call_cannot_load_it
            device_removal_does_not_wait_for_programs
            device_removal_does_not_wait_for_a_page_fault"""),
        "insight_cases", "limit_cases", "metrics_cases",
        *some("tool_cases", """mode_chooses_the_operation receiver_killed
            bad_arguments publish_counter
            old_file_stays_until_the_new_one_is_whole"""),
        *some("dropin_cases", "ping_enable_stops_pongs"),
        *some("upgrade_cases", """frames_fall_back_for_mainline
            reload_is_reported_as_restart
            operation_for_an_earlier_life_is_never_posted"""),
        "namespace_cases", "operator_cases", CAPTURE,
        "example_cases/wrong_requests_change_nothing",
        *some("manual_cases", "tutorial program_of_the_guide"),
        *some("python_cases", "scenarios pool_over_ipv6"),
        *some("admin_cases", """peers_reset_and_forget peers_over_ipv6
            congestion_shows_at_both_ends processes_and_their_regions
            unprivileged_user_may_look_but_not_act"""),
        *some("doctor_cases", "all_is_well nobody_on_the_port"),
        *some("probe_cases", """ping perf_reports_what_the_kernel_moved
            perf_with_atomics perf_on_several_sockets snapshots_over_ipv6"""),
        *some("rogue_cases", "frames keys flows calls rails"),
        *some("oracle_peer_cases", """heartbeats lengths extensions fragments
            crossing rdma resets""")),
    Setup("mlx5"): (
        "datagram", "transfers/one_operation_moves_16_mib",
        "large/release_kills_every_key",
        *some("calls", """refusal_breaks_nothing
        lost_answer_is_given_again reads_and_writes_keep_their_order
        """), *RDMA, LATE_PACKET, *some("model_cases", """
        atomic_right_is_withheld adapter_with_atomics_asks_one_without
        adapter_recycles_an_ordinary_region shared_queue_is_refused
        device_pages_smaller_than_the_kernels tos_0_is_the_administrators
        iwarp_without_a_self_connection_is_refused
        hns_releases_without_invalidating devices_go_under_their_listeners
        ipv6_is_refused_by_a_device_that_comes_later
        ipv6_listeners_follow_addresses_and_devices"""),
        SELFTEST, "selftest_cases/swapped_atomics_are_named"),
    Setup("bounce"): ("datagram", "rdma", "dma_sync", "atomic/fetch_and_add",
                      "atomic/plain_ack_is_no_answer", "zerocopy",
                      "large/sync_costs_what_was_touched",
                      "large/large_region_is_the_local_side",
                      "buffers/no_byte_shows_in_another_sockets_datagram",
                      "module_cases/unread_datagrams_outlast_their_device",
                      LATE_PACKET),
    Setup("siw"): ("datagram", "connection", "rdma", "ownership", "silent",
                   "reads", "cookies", "spec_hosts",
                   "atomic/masked_operations", "large/events_tell_the_range",
                   CAPTURE),
    Setup("bounce", rails=True): (THREE_FAILURES,),
    TO_MAINLINE: ("datagram", SHAPES, "rdma"),
    FROM_MAINLINE: ("datagram", "rdma"),
}

# Left out where the quick suite names a whole file: they wait out time-outs.
SLOW = (
    *some("connection", "outage unheard_disconnect"),
    *some("ownership", "cancel_during_outage"),
    *some("peers", """only_heartbeat_notices_silence
        healthy_idle_link_stays_up"""),
    *some("insight_cases", "tuning_under_load_loses_nothing"),
    *some("operator_cases",
          """closed_sockets_get_a_sixteenth_of_the_memory
          last_release_gets_no_cookie_of_a_region_left_behind"""),
    *some("order", """program_that_has_heard_of_the_loss_goes_on
        message_does_not_announce_a_lost_write
        pipeline_recovers_from_a_lost_write
        program_without_statuses_loses_one_message"""),
    *some("closing", """datagrams_stay_when_that_time_is_up
        they_are_given_up_in_time limit_cuts_off_the_tail
        nothing_follows_a_dropped_operation dead_cookie_is_not_delivered
        nothing_follows_a_cancelled_operation
        failure_that_was_heard_of_discards_nothing"""),
    *some("async", "congested_port_withholds_pollout_for_a_while"),
    *some("slices", "slices_shrink_after_a_slow_start"),
    *some("buffers", "idle_host_gives_its_blocks_back"),
    *some("zerocopy", "cancelled_send_lets_go_of_its_pages_first"),
    *some("limit_cases", """unreachable_peer_is_tried_only_while_needed
        unsent_datagrams_are_charged_to_the_cgroup
        half_read_frame_is_refunded_at_close"""),
)

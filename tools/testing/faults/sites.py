# SPDX-License-Identifier: GPL-2.0-only
"""Finds the module's fallible calls, and wraps each in a copy of its source.

Run by itself, it lists them, and fails on a call that it cannot place.
"""

import dataclasses
import re
import sys

from host import TREE, LabError

MODULE = TREE / "net/rdsx"

# By the macro of kernel/fault.h that gives their result.
FALLIBLE = {call: failure for failure, calls in {
    "FAILS_WITH_NULL": """
        alloc_page alloc_pages_node alloc_percpu_gfp alloc_skb alloc_workqueue
        genlmsg_new kmalloc kmalloc_node kvcalloc kvmalloc_array kvzalloc
        kvzalloc_node kzalloc kzalloc_node
        register_net_sysctl_sz sk_alloc""",
    "FAILS_WITH_ERR_PTR": """
        debugfs_create_dir debugfs_create_file ib_alloc_cq ib_alloc_cq_any
        ib_alloc_mr ib_alloc_pd ib_create_srq kthread_create rdma_create_id
        vmemdup_user""",
    "FAILS_WITH_ERRNO": """
        genl_register_family sysfs_create_group
        ib_map_mr_sg ib_modify_qp ib_register_client pin_user_pages_fast
        proto_register rdma_accept rdma_bind_addr rdma_connect rdma_create_qp
        rdma_listen rdma_resolve_addr rdma_resolve_route rdma_rw_ctx_init
        rdma_set_ack_timeout rdma_set_afonly
        ib_query_port register_netdevice_notifier
        register_pernet_subsys rhashtable_init rhashtable_insert_fast
        rhashtable_lookup_insert_fast sock_register xa_insert
        dma_map_sgtable sg_alloc_table_from_pages_segment xa_alloc_cyclic""",
    "FAILS_WITH_ZERO": "__sk_mem_schedule ib_dma_map_sg",
    "FAILS_WITH_XA_ERROR": "xa_store",
    "FAILS_WITH_BAD_ADDRESS": """
        dma_map_page_attrs ib_dma_map_page ib_dma_map_single""",
    "FAILS_WITH_BAD_WR": "ib_post_recv ib_post_send ib_post_srq_recv",
}.items() for call in calls.split()}

INFALLIBLE = set((
    # These return nothing.
    """dma_sync_single_for_cpu dma_sync_single_for_device
    dma_unmap_page_attrs ib_dma_sync_single_for_cpu
    ib_dma_sync_single_for_device ib_dma_unmap_page ib_dma_unmap_single
    dma_unmap_sgtable dma_unmap_single_attrs ib_dma_unmap_sg
    ib_drain_sq ib_free_cq ib_set_client_data ib_unregister_client
    ib_register_event_handler ib_unregister_event_handler
    ib_update_fast_reg_key rdma_destroy_id rdma_lock_handler rdma_read_gids
    rdma_rw_ctx_destroy rdma_set_service_type rdma_unlock_handler
    rhashtable_destroy sk_mem_charge xa_destroy xa_init
    xa_set_mark kthread_use_mm kthread_unuse_mm """
    # These compute, or look something up.
    """dma_get_cache_alignment dma_max_mapping_size dma_need_sync
    ib_dma_mapping_error ib_dma_max_seg_size ib_event_msg ib_inc_rkey
    ib_process_cq_direct rdma_for_each_port rdma_protocol_roce rdma_wr
    ib_uses_virt_dma ib_wc_status_msg kmalloc_size_roundup rdma_event_msg
    rdma_protocol_iwarp rdma_rw_ctx_wrs rdma_start_port rhashtable_lookup
    rhashtable_lookup_fast xa_err xa_for_each xa_for_each_marked xa_get_mark
    xa_is_err xa_load rdma_consumer_reject_data """
    # It fails only for a block that is on the chain already.
    """atomic_notifier_chain_register blocking_notifier_chain_register
    register_inet6addr_notifier register_inetaddr_notifier """
    # The CM holds the device while it has the id, so this succeeds.
    """ib_device_put ib_device_try_get """
    # If it fails, destroying the id rejects the request.
    """rdma_reject """
    # Its result is the thread's own.
    """kthread_stop """
    # The module only removes entries with these.
    """rhashtable_remove_fast xa_cmpxchg xa_erase """
    # A failure leaves the object to the device, and the caller nothing to do.
    """ib_dealloc_pd ib_dereg_mr ib_destroy_qp ib_destroy_srq""").split())

# A call of the kernel with such a name has to be in one of the two lists.
SUSPECT = re.compile(r"^(ib|rdma|dma|xa|idr|ida|rhashtable)_|alloc|create|"
                     r"(mem|str)n?dup|charge|mem_schedule|"
                     r"get_\w*(free|zeroed|user)_page|"
                     r"(^|_)(register|pin|vmap|kthread)(_|$)")
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"', re.S)
CALL = re.compile(r"(?<![\w.])(?<!->)([a-z_]\w*)\(")
DEFINITION = re.compile(r"(?m)^(?:\w[^(\n]*[ *]|#define )?(\w+)\(")


@dataclasses.dataclass(frozen=True)
class Site:
    number: int
    file: str  # within net/rdsx
    line: int
    call: str
    offset: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.call}"


def source_files() -> list[str]:
    return [str(path.relative_to(MODULE))
            for path in sorted(MODULE.rglob("*.[ch]"))
            if not path.name.endswith(".mod.c")]


def code_of(file: str) -> str:
    """Blanks out comments and strings, so that offsets and lines hold."""
    return COMMENT_OR_STRING.sub(lambda match: re.sub(".", " ", match[0]),
                                 (MODULE / file).read_text())


def find() -> list[Site]:
    # compat.h only renames calls, and those are found where they are made.
    # Those of probes.c are never made.
    code = {file: code_of(file) for file in source_files()
            if file not in ("base/compat.h", "base/probes.c")}
    ours = {name for text in code.values()
            for name in DEFINITION.findall(text)}
    sites: list[Site] = []
    unknown = []
    for file, text in code.items():
        for match in CALL.finditer(text):
            site = Site(len(sites), file,
                        1 + text.count("\n", 0, match.start()), match[1],
                        match.start())
            if site.call in FALLIBLE:
                sites.append(site)
            elif (SUSPECT.search(site.call) and site.call not in INFALLIBLE
                  and site.call not in ours):
                unknown.append(str(site))
    if unknown:
        raise LabError(f"may be able to fail: {', '.join(unknown)}: add each "
                       "to FALLIBLE or INFALLIBLE in sites.py")
    return sites


def wrapped(file: str, sites: list[Site]) -> str:
    """The text of a file in the variant. Its lines keep their numbers."""
    text = (MODULE / file).read_text()
    for site in reversed(sites):
        if site.file == file:
            text = (f"{text[:site.offset]}RDSX_FAULT({site.number}, "
                    f"{FALLIBLE[site.call]}, {site.call}, "
                    + text[site.offset + len(site.call) + 1:])
    text = text.replace("ib_dma_mapping_error(", "rdsx_fault_mapping_error(")
    # Reports and coverage then name the real file.
    return f'#line 1 "{MODULE / file}"\n{text}'


if __name__ == "__main__":
    try:
        print(*find(), sep="\n")
    except LabError as error:
        sys.exit(f"sites: {error}")

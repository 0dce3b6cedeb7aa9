# SPDX-License-Identifier: GPL-2.0-only
"""rdsx._native: librdsx, compiled into the package.

These are the parts of librdsx.h that the package uses. The compiler checks
them against that header, and fills in each "...".
"""

from glob import glob

from cffi import FFI

CONSTANTS = """
    AF_INET AF_INET6 MSG_DONTWAIT MSG_PEEK MSG_ZEROCOPY IOV_MAX
    RDSX_ADDRESS_TEXT RDSX_SNAPSHOT_MAX_CAPACITY
    RDS_RDMA_SUCCESS RDS_RDMA_REMOTE_ERROR RDS_RDMA_CANCELED RDS_RDMA_DROPPED
    RDSX_NOTIFY RDSX_SILENT RDSX_REMOTE_COMPLETE RDSX_IMMEDIATE
    RDSX_REPEATABLE
    RDSX_REGION_READ_ONLY RDSX_REGION_WRITE_ONLY RDSX_REGION_USE_ONCE
    RDSX_REGION_EVENT_RANGES RDSX_SYNC_FOR_CPU RDSX_SYNC_FOR_DEVICE
    RDSX_DEVICE_IWARP RDSX_DEVICE_ATOMICS RDSX_DEVICE_MASKED_ATOMICS
    RDSX_DEVICE_CPU_ATOMICS
    RDSX_PEER_EVENTS RDSX_PEER_UP RDSX_PEER_DOWN RDSX_PEER_RESTARTED
"""

DECLARATIONS = """
struct iovec { void *iov_base; size_t iov_len; };
struct in6_addr { uint8_t s6_addr[16]; ...; };
struct sockaddr_in6 {
    unsigned short sin6_family; struct in6_addr sin6_addr;
    uint32_t sin6_scope_id; ...;
};
union rdsx_address { struct sockaddr_in6 v6; ...; };

int rdsx_address_parse(const char *, unsigned int, union rdsx_address *);
char *rdsx_address_format(const union rdsx_address *, char *);
uint16_t rdsx_address_port(const union rdsx_address *);
void rdsx_address_set_port(union rdsx_address *, uint16_t);

enum rdsx_option {
    RDSX_OPTION_TOS, RDSX_OPTION_SEND_BUFFER, RDSX_OPTION_RECEIVE_BUFFER,
    RDSX_OPTION_SEND_TIMEOUT_MS, RDSX_OPTION_LINGER_S, RDSX_OPTION_ZEROCOPY,
    RDSX_OPTION_CONGESTION_MONITOR, RDSX_OPTION_TIMESTAMPS, ...
};
struct rdsx_device_info {
    char name[...]; uint32_t flags, max_transfer_bytes;
    unsigned long long max_region_bytes; ...;
};

int rdsx_socket(union rdsx_address *);
int rdsx_set_option(int, enum rdsx_option, int);
int rdsx_get_device(int, struct rdsx_device_info *);
int rdsx_connect_peer(int, const union rdsx_address *, unsigned int);
int rdsx_cancel(int, const union rdsx_address *);

typedef unsigned long long rds_rdma_cookie_t;
int rdsx_register(int, void *, size_t, unsigned int, rds_rdma_cookie_t *);
int rdsx_free(int, rds_rdma_cookie_t);
int rdsx_sync(int, rds_rdma_cookie_t, size_t, size_t, unsigned int);

enum rdsx_request_kind {
    RDSX_DATAGRAM, RDSX_READ, RDSX_WRITE, RDSX_FETCH_ADD, RDSX_COMPARE_SWAP,
    RDSX_MASKED_FETCH_ADD, RDSX_MASKED_COMPARE_SWAP, ...
};
struct rds_iovec { unsigned long long addr, bytes; };
struct rdsx_request {
    enum rdsx_request_kind kind; unsigned int flags;
    const union rdsx_address *to; uint64_t token; uint32_t completion;
    const struct iovec *data_vectors; size_t data_count;
    rds_rdma_cookie_t cookie; uint64_t offset;
    const struct rds_iovec *local_vectors; size_t local_count;
    rds_rdma_cookie_t local_cookie; uint64_t local_offset; size_t local_length;
    uint64_t *old_value;
    uint64_t add, nocarry_mask, compare, compare_mask, swap, swap_mask; ...;
};

int rdsx_submit_batch(int, const struct rdsx_request *, unsigned int, int);

enum rdsx_item_kind {
    RDSX_ITEM_DATAGRAM, RDSX_ITEM_STATUSES, RDSX_ITEM_EVENTS, RDSX_ITEM_PEERS,
    RDSX_ITEM_CONGESTION, RDSX_ITEM_COMPLETIONS, ...
};
struct rds_rdma_notify { unsigned long long user_token; int status; ...; };
struct rdsx_region_event { unsigned long long cookie, offset, length; ...; };
struct rdsx_peer_news { union rdsx_address address; unsigned int event; ...; };
struct rdsx_arrival {
    enum rdsx_item_kind kind; unsigned int count;
    union rdsx_address from; size_t length; rds_rdma_cookie_t cookie;
    int64_t time_ns;
    struct rds_rdma_notify statuses[...];
    struct rdsx_region_event events[...];
    struct rdsx_peer_news peers[...];
    uint32_t completions[...]; ...;
};

int rdsx_collect(int, void *, size_t, struct rdsx_arrival *, int);
int rdsx_collect_vectors(int, const struct iovec *, size_t, int,
                         struct rdsx_arrival *, int);
const char *rdsx_status_name(int);

struct rdsx_snapshot { uint64_t sequence; const void *data; size_t length; };
struct rdsx_writer_config {
    rds_rdma_cookie_t cookie; size_t capacity; uint64_t after; int timeout_ms;
    ...;
};

int rdsx_reader_open(int, size_t, struct rdsx_reader **);
rds_rdma_cookie_t rdsx_reader_cookie(const struct rdsx_reader *);
int rdsx_reader_read(struct rdsx_reader *, struct rdsx_snapshot *);
void rdsx_reader_close(struct rdsx_reader *);
int rdsx_writer_open_to(int, const union rdsx_address *,
                        const struct rdsx_writer_config *,
                        struct rdsx_writer **);
int rdsx_writer_publish(struct rdsx_writer *, const void *, size_t);
int rdsx_writer_flush(struct rdsx_writer *);
void rdsx_writer_close(struct rdsx_writer *);
"""

builder = FFI()
builder.cdef("".join(f"#define {name} ...\n" for name in CONSTANTS.split()))
builder.cdef(DECLARATIONS)
builder.set_source(
    "rdsx._native", "#include <librdsx.h>",
    sources=sorted(glob("tools/rdsx/lib/*.c")),
    include_dirs=["tools/rdsx", "include/uapi"],
    define_macros=[("_GNU_SOURCE", "1")],
    # Hidden, so that a librdsx.so in the same process is not called instead.
    extra_compile_args=["-fvisibility=hidden",
                        "-Werror=incompatible-pointer-types"])

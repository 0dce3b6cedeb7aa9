/* SPDX-License-Identifier: GPL-2.0-only */
/* What the conformance tests share. They pass on mainline and on rdsx. */
#ifndef RDSX_TEST_SPEC_H
#define RDSX_TEST_SPEC_H

#include "link.h"
#include "pair.h"

enum difference {
#define DIFFERENCE(id, ...) DIFFERENCE_##id,
#include "differences.h"
#undef DIFFERENCE
};

/* True where rdsx's side of a row of differences.h applies. */
#define differs(id)	((void)DIFFERENCE_##id, pair.rdsx)
/* For a row whose other side would wedge mainline. Both sides call it. */
#define need_rdsx_for(id) \
	skip_unless(differs(id), "rdsx on both hosts: this is unsafe on mainline")

/* The receive limit that fill_port() and drain_port() count on. */
#define PORT_LIMIT	(16 * KIB)

union name {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* All that one recvmsg() gives. */
struct received {
	struct msghdr header;
	struct iovec payload;
	union name from;
	__u8 data[256];
	__u64 control[32];
};

/* Both sides call these together. */
const char *need_variable(const char *variable);
struct link tos_link(int tos);
struct link stalled_link(void);
struct link congested_link(void);

union name name_of(const char *address, int port);
union name scoped_name(const char *address, int port, int scope);
union name mapped_name(struct sockaddr_in address);
socklen_t name_size(union name name);
void check_name(union name seen, union name wanted);
union name own_name(int fd);
int try_bind(int fd, union name name);
int try_connect(int fd, union name name);
int bound_socket(union name name);
struct link memory_link(const char *address);
struct link sibling_link(const struct link *link);
bool knows_of_congestion(const struct link *link);
struct link overfill(const struct link *reader);
void read_ballast(struct link reader, const struct link *from);

int get_option(int fd, int level, int name);
int try_option(int fd, int name, int value);
int try_tos(int fd, __u8 tos);
int unused_tos(void);
void *read_table(int name, size_t record_size, int *count);
bool find_connection(struct in_addr local, struct in_addr remote, int tos,
		     struct rds_info_connection *found);

ssize_t try_send_to(int fd, union name to, size_t length);
void expect_from(int fd, union name from, size_t length);
void received_init(struct received *received);
ssize_t receive(int fd, struct received *received, int flags);
int count_cmsgs(struct received *received);
void copy_cmsg(struct received *received, int index, int level, int type,
	       void *body, size_t size);
void await_datagram(const struct link *link);
struct rds_zcopy_cookies take_completions(const struct link *link, int flags);
void expect_completions(const struct link *link, __u32 first, int count);

bool is_refused(const struct link *link);
void reach_port_limit(const struct link *link);
void fill_port(const struct link *link);
void drain_port(const struct link *link);

__u8 *before_a_hole(size_t length);
void *forbidden_page(void);
void drop_capability(int capability);
void start_signals(void (*handler)(int), int flags, int milliseconds);
void stop_signals(void);

#endif

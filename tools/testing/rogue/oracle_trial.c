// SPDX-License-Identifier: GPL-2.0-only

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "oracle_trial.h"

struct model lower, higher;
static struct model * const models[] = { &lower, &higher };
static int app;
static bool app_has_answered;

/* What has been sent and not yet collected. That is with one model at a time. */
static struct awaited {
	struct digest datagrams[BACKLOG];
	__u32 count;
} at_app, at_model;

/* Takes one step, or sleeps until there may be one. Returns false after @deadline. */
bool serve(int64_t deadline)
{
	struct pollfd fds[1 + ARRAY_SIZE(models) * MODEL_FDS] = { { app, POLLIN, 0 } };
	int64_t until = deadline, now;

	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		int64_t due = model_work(models[i], fds + 1 + i * MODEL_FDS);

		until = due < until ? due : until;
	}
	now = rdsx_now_ms();
	check(poll(fds, ARRAY_SIZE(fds), until > now ? until - now : 0) >= 0, "poll: %m");
	app_has_answered = fds[0].revents;
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		model_wake(models[i], fds + 1 + i * MODEL_FDS);
	return now < deadline;
}

/* Unless @order names a peer, that is the socket of @model, if any. */
struct result try_order(const struct model *model, struct order order)
{
	struct result result;

	if (model && !order.peer.sin_family)
		order.peer = with_port(model->qp.local, MODEL_PORT);
	check(send(app, &order, sizeof(order), MSG_NOSIGNAL) == sizeof(order),
	      "the application takes no order: %m");
	app_has_answered = false;
	UNTIL(app_has_answered);
	check(recv(app, &result, sizeof(result), MSG_WAITALL) == sizeof(result),
	      "the application has gone");
	check(!result.restarts, "rdsx reports that the peer has restarted");
	return result;
}

struct result give_order(const struct model *model, struct order order)
{
	static const char * const names[] = {
		[APP_OPEN] = "open", [APP_CLOSE] = "close", [APP_RCVBUF] = "set a buffer",
		[APP_SUBSCRIBE] = "subscribe", [APP_RESET] = "reset", [APP_SEND] = "send",
		[APP_RECEIVE] = "receive", [APP_LEND] = "lend a region", [APP_FREE] = "free",
		[APP_OPERATE] = "read or write",
	};
	struct result result = try_order(model, order);

	check(!result.error, "the application cannot %s (%u bytes): %s", names[order.task],
	      order.len, strerror(-result.error));
	return result;
}

void app_do(const struct model *model, enum task task)
{
	give_order(model, (struct order) { .task = task });
}

static void expect(struct awaited *awaited, struct digest digest, const void *bytes)
{
	check(awaited->count < BACKLOG, "the case sends too much at once");
	digest.hash = hash_of(bytes, digest.len);
	awaited->datagrams[awaited->count++] = digest;
}

void expect_at_app(const struct model *model, __u16 port, const void *bytes, __u32 len,
		   __u64 cookie)
{
	expect(&at_app, (struct digest) { model->qp.local.sin_addr, port, len, 0, cookie, 0 },
	       bytes);
}

void expect_at_model(__u16 port, const void *bytes, __u32 len, __u64 cookie, __u32 key)
{
	expect(&at_model, (struct digest) { lower.qp.remote.sin_addr, port, len, 0, cookie, key },
	       bytes);
}

/* @cookie is 0, or goes behind the extensions that @datagram has. */
void send_to_app(struct model *model, struct frame datagram, __u64 cookie)
{
	if (cookie)
		extension_add(&datagram, EXT_COOKIE, cookie << 32 | cookie >> 32);
	expect_at_app(model, MODEL_PORT, datagram.payload, datagram.len, cookie);
	model_send(model, datagram);
}

static void compare(const char *where, const struct awaited *awaited, __u32 i,
		    const struct digest *got)
{
	const struct digest *sent = &awaited->datagrams[i];
	char which[64];

	snprintf(which, sizeof(which), "at the %s, datagram %u of %u", where, i + 1,
		 awaited->count);
	check(got->from.s_addr == sent->from.s_addr, "%s is from %s", which, inet_ntoa(got->from));
	check(got->port == sent->port && got->len == sent->len,
	      "%s has %u bytes from port %u, not %u from %u", which, got->len, got->port,
	      sent->len, sent->port);
	check(got->hash == sent->hash, "%s has other bytes than the %u sent", which, sent->len);
	check(got->cookie == sent->cookie, "%s has the cookie %#llx, not %#llx", which,
	      got->cookie, sent->cookie);
	check(got->key == sent->key, "%s announces the key %#x, not %#x", which, got->key,
	      sent->key);
}

void collect(struct model *model)
{
	for (__u32 i = 0; i < at_app.count; i++) {
		struct order order = { .task = APP_RECEIVE, .len = at_app.datagrams[i].len };
		struct result result = give_order(NULL, order);

		compare("socket", &at_app, i, &result.datagram);
	}
	at_app.count = 0;

	for (__u32 i = 0; i < at_model.count; i++) {
		UNTIL(model->delivered > model->read);
		compare("model", &at_model, i, &model->inbox[model->read++ % BACKLOG]);
	}
	at_model.count = 0;
}

/* On return rdsx has dealt with every frame so far, and each end has the other's ack. */
void settle(struct model *model)
{
	struct frame last = model_datagram(model, NULL, 0);

	collect(model);
	UNTIL(model_is_quiet(model));
	last.flags = ACK_REQUIRED;
	send_to_app(model, last, 0);
	collect(model);
	UNTIL(model_is_quiet(model));
}

/* The socket reads its events too. */
struct result check_nothing_more(void)
{
	struct order order = { .task = APP_RECEIVE, .flags = MSG_DONTWAIT };
	struct result result = try_order(NULL, order);

	check(result.error, "the socket has got a stray datagram of %u bytes from port %u",
	      result.datagram.len, result.datagram.port);
	check(result.error == -ETIMEDOUT, "the socket gives: %s", strerror(-result.error));
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		const struct model *model = models[i];
		const struct digest *next = &model->inbox[model->read % BACKLOG];

		check(model->read == model->delivered,
		      "the model has got a stray datagram of %u bytes from port %u", next->len,
		      next->port);
	}
	return result;
}

/* Without heartbeats or sums, so that a case fails only by what it turns on. */
void oracle_trial_begin(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		models[i]->settings = (struct settings) {
			.yield_after_ms = YIELD_AFTER_MS,
			.version = VERSION_4_1,
			.largest_fragment = LARGEST_FRAGMENT,
		};
	app_do(NULL, APP_OPEN);
}

/* Leaves rdsx no reason to connect, so that the next case decides who does. */
void oracle_trial_end(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		models[i]->settings.ping_interval_ms = 0;
		if (models[i]->connect_at)
			settle(models[i]);
	}
	check_nothing_more();
	app_do(NULL, APP_CLOSE);
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		model_stop(models[i]);
}

void oracle_trials_begin(struct sockaddr_in target, struct sockaddr_in low,
			 struct sockaddr_in high)
{
	struct sockaddr_in name = with_port(target, ORDERS_TCP_PORT);

	model_init(&lower, "lower", low, target);
	model_init(&higher, "higher", high, target);
	app = socket(AF_INET, SOCK_STREAM, 0);
	check(app >= 0 && !connect(app, (struct sockaddr *)&name, sizeof(name)),
	      "start oracle_app at the target: %m");
}

void describe_models(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(models) && models[i]->name; i++) {
		const struct model *model = models[i];
		const struct session *session = &model->session;

		printf("# %s: %s, by %s request, fragments of %u; %u connections, %u rejected\n",
		       model->name, session->up ? "up" : model->qp.open.id ? "connecting" : "down",
		       session->ours ? "its" : "rdsx's", session->fragment, model->connections,
		       model->rejected);
		printf("#   queued %llu, posted %llu, acknowledged %llu; %u pings, %u pongs\n",
		       model->next_seq - 1, model->posted, model->acked, model->pings,
		       model->pongs);
		printf("#   expects %llu; %u delivered, %u read, %u duplicates, %u maps\n",
		       model->expected, model->delivered, model->read, model->duplicates,
		       session->maps);
	}
}

// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <string.h>
#include <time.h>

#include "meter.h"

#define COUNTERS_PATH "/sys/kernel/debug/rdsx/counters"
#define SOFTIRQS_PATH "/proc/softirqs"

static bool has_address(const struct ifaddrs *interface, struct in_addr address)
{
	const struct sockaddr_in *own = (const struct sockaddr_in *)interface->ifa_addr;

	return own && own->sin_family == AF_INET && own->sin_addr.s_addr == address.s_addr;
}

/* An adapter's RDMA traffic bypasses its netdev; that of rxe and siw does not. */
static void find_packet_counter(struct meter *meter, const char *label)
{
	int length = strcspn(label, ":");
	char *path = meter->packets_path;
	glob_t found;

	snprintf(path, PATH_MAX,
		 "/sys/class/net/%.*s/device/infiniband/*/ports/1/counters/port_xmit_packets",
		 length, label);
	if (glob(path, 0, NULL, &found))
		snprintf(path, PATH_MAX, "/sys/class/net/%.*s/statistics/tx_packets",
			 length, label);
	else
		snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
	globfree(&found);
}

void meter_open(struct meter *meter, const struct options *options, struct in_addr local)
{
	struct ifaddrs *all, *interface;

	if (getifaddrs(&all))
		err(1, "list the network interfaces");
	interface = all;
	while (interface && !has_address(interface, local))
		interface = interface->ifa_next;
	if (!interface)
		errx(1, "no interface has the address %s", inet_ntoa(local));
	find_packet_counter(meter, interface->ifa_name);
	freeifaddrs(all);
	if (options->probe == UNMAPS)
		tracepoint_open(&meter->unmaps, "iommu/unmap");
	meter->timed_tasks = options->workload == MIXED ? MIXED_TASKS : 0;
	meter->operation_bytes = options->size;
	if (options->workload == PINGPONG || options->workload == REQUESTS)
		meter->operation_bytes += options->size + options->rdma;
}

static void read_counters(struct reading *reading)
{
	FILE *file = fopen(COUNTERS_PATH, "r");
	unsigned int n = 0;

	reading->count = 0;
	/* Mainline has none. */
	if (!file && errno == ENOENT)
		return;
	if (!file)
		err(1, COUNTERS_PATH);
	while (n < MAX_COUNTERS && fscanf(file, "%47s %llu", reading->counters[n].name,
					  &reading->counters[n].value) == 2)
		n++;
	reading->count = n;
	fclose(file);
}

/* The interrupt of each of rdsx's completion queues raises IRQ_POLL, on rxe too. */
static __u64 read_interrupts(void)
{
	FILE *file = fopen(SOFTIRQS_PATH, "r");
	__u64 sum = 0, on_one_cpu;
	char word[32];

	if (!file)
		err(1, SOFTIRQS_PATH);
	while (fscanf(file, "%31s", word) == 1 && strcmp(word, "IRQ_POLL:"))
		;
	while (fscanf(file, "%llu", &on_one_cpu) == 1)
		sum += on_one_cpu;
	fclose(file);
	return sum;
}

void meter_read(const struct meter *meter, struct crew *crew, struct reading *reading)
{
	FILE *file = fopen(meter->packets_path, "r");
	struct timespec now;

	if (!file || fscanf(file, "%llu", &reading->packets) != 1)
		err(1, "%s", meter->packets_path);
	reading->operations = crew_operations(crew);
	reading->bulk_writes = crew_bulk_writes(crew);
	reading->dropped = crew_dropped(crew);
	for (unsigned int i = 0; i < meter->timed_tasks; i++) {
		reading->pauses_ms[i] = task_longest_pause_ms(&crew->tasks[i]);
		task_forget_pauses(&crew->tasks[i]);
	}
	reading->unmaps = tracepoint_hits(&meter->unmaps);
	clock_gettime(CLOCK_MONOTONIC, &now);
	reading->seconds = now.tv_sec + now.tv_nsec / 1e9;
	read_counters(reading);
	reading->interrupts = read_interrupts();
	fclose(file);
}

/* As a JSON object. "packets" are those sent, and "pauses" are in ms. */
void meter_print(const struct meter *meter, FILE *out)
{
	const struct reading *begin = &meter->begin, *end = &meter->end;
	__u64 operations = end->operations - begin->operations;

	fprintf(out, "{\"operations\": %llu, \"bytes\": %llu", operations,
		operations * meter->operation_bytes);
	fprintf(out, ", \"bulk writes\": %llu", end->bulk_writes - begin->bulk_writes);
	fprintf(out, ", \"unmaps\": %llu", end->unmaps - begin->unmaps);
	fprintf(out, ", \"interrupts\": %llu", end->interrupts - begin->interrupts);
	fprintf(out, ", \"dropped\": %llu, \"pauses\": [", end->dropped - begin->dropped);
	for (unsigned int i = 0; i < meter->timed_tasks; i++)
		fprintf(out, "%s%lld", i ? ", " : "", end->pauses_ms[i]);
	fprintf(out, "], \"seconds\": %.6f, \"packets\": %llu, \"counters\": {",
		end->seconds - begin->seconds, end->packets - begin->packets);
	for (unsigned int i = 0; i < begin->count && i < end->count; i++)
		fprintf(out, "%s\"%s\": %llu", i ? ", " : "", end->counters[i].name,
			end->counters[i].value - begin->counters[i].value);
	fputs("}}", out);
}

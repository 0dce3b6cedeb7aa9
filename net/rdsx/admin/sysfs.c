// SPDX-License-Identifier: GPL-2.0-only
/* A folder in each RDMA device: what we found there, and what a new connection gets. */

#include <linux/sysfs.h>

#include "admin/sysfs.h"
#include "memory/operation.h"
#include "verbs/client.h"
#include "verbs/sizing.h"
#include "wire/header.h"

struct fact {
	struct device_attribute attribute;
	int (*emit)(const struct rdsx_device *device, char *text);
};

static struct ib_device *ib_of(struct device *dev)
{
	return container_of(dev, struct ib_device, dev);
}

static ssize_t state_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	const char *why = rdsx_device_refusal(ib_of(dev));

	return why ? sysfs_emit(text, "unusable: %s\n", why) : sysfs_emit(text, "usable\n");
}
static DEVICE_ATTR_RO(state);

/* The folder goes before the device does, so its ib_device can be read. */
static ssize_t fact_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	struct rdsx_device *device = rdsx_device_of(ib_of(dev));
	int len;

	if (!device)
		return -ENODEV;
	len = container_of(attribute, struct fact, attribute)->emit(device, text);
	rdsx_device_put(device);
	return len;
}

static int emit_protocol(const struct rdsx_device *device, char *text)
{
	bool roce = rdma_protocol_roce(device->ib, rdma_start_port(device->ib));

	return sysfs_emit(text, "%s\n", device->iwarp ? "iWARP" : roce ? "RoCE" : "InfiniBand");
}

static int emit_atomics(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%s\n", device->masked_atomics ? "masked" :
					device->atomics ? "plain" : "none");
}

static int emit_max_region_pages(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%u\n", device->max_region_pages);
}

static int emit_region_atomics(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%s\n", device->atomics ? "adapter" : "cpu");
}

static int emit_max_region_bytes(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%llu\n", rdsx_max_region_bytes(device));
}

static int emit_max_transfer_bytes(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%u\n", RDSX_MAX_TRANSFER);
}

static int emit_reads(const struct rdsx_device *device, char *text)
{
	u32 most = device->max_direct_read;

	if (most && most != U32_MAX)
		return sysfs_emit(text, "direct up to %u segments\n", most);
	return sysfs_emit(text, "%s\n", most ? "direct" : "registered");
}

static int emit_recv_queue(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%s\n", rdsx_shares_recv(device) ? "shared" : "own");
}

static struct rdsx_recv_shape shape_on(const struct rdsx_device *device)
{
	return rdsx_recv_shape(device, rdsx_shares_recv(device), RDSX_HEADER_BYTES);
}

static int emit_recv_depth(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%u\n", shape_on(device).depth);
}

static int emit_frame_bytes(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%u\n", shape_on(device).body_bytes);
}

static int emit_send_depth(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%u\n", rdsx_send_depth(device));
}

static int emit_inline_bytes(const struct rdsx_device *device, char *text)
{
	return sysfs_emit(text, "%u\n", rdsx_inline_bytes(device));
}

static int emit_quirks(const struct rdsx_device *device, char *text)
{
	return rdsx_quirks_emit(device->quirks, text);
}

#define FACT(name) \
	(&((struct fact) { __ATTR(name, 0444, fact_show, NULL), emit_##name }).attribute.attr)

static struct attribute *attributes[] = {
	&dev_attr_state.attr,
	FACT(protocol),
	FACT(atomics),
	FACT(region_atomics),
	FACT(max_region_pages),
	FACT(max_region_bytes),
	FACT(max_transfer_bytes),
	FACT(reads),
	FACT(recv_queue),
	FACT(recv_depth),
	FACT(send_depth),
	FACT(frame_bytes),
	FACT(inline_bytes),
	FACT(quirks),
	NULL
};

static const struct attribute_group group = {
	.name = KBUILD_MODNAME,
	.attrs = attributes,
};

static int add_folder(struct ib_device *ib)
{
	return sysfs_create_group(&ib->dev.kobj, &group);
}

static void remove_folder(struct ib_device *ib, void *client_data)
{
	sysfs_remove_group(&ib->dev.kobj, &group);
}

/* A client of its own, since a device that we cannot use has a folder too. */
static struct ib_client client = {
	.name	= "rdsx_sysfs",
	.add	= add_folder,
	.remove	= remove_folder,
	.no_kverbs_req = true,
};

int rdsx_sysfs_init(void)
{
	return ib_register_client(&client);
}

void rdsx_sysfs_exit(void)
{
	ib_unregister_client(&client);
}

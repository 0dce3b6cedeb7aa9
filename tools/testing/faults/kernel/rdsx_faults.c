// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides which call of the variant fails. It is a module of its own so that it
 * can be armed before the variant loads, and read after a load has failed.
 *
 * In debugfs, "arm" takes a site, a hit and an errno, and restarts the counts;
 * hit 0 fails nothing. "hits" is the counts, as an int for each site.
 */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/spinlock.h>
#include <linux/uaccess.h>

#include "fault.h"

struct target {
	unsigned int site;
	int hit;
	int error;
};

static DEFINE_SPINLOCK(lock);
static struct target target;
static int hits[RDSX_FAULT_MAX_SITES];

static struct debugfs_blob_wrapper hits_blob = { hits, sizeof(hits) };
static struct dentry *directory;

int rdsx_fault(unsigned int site)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&lock, flags);
	if (++hits[site] == target.hit && site == target.site)
		err = -target.error;
	spin_unlock_irqrestore(&lock, flags);
	return err;
}
EXPORT_SYMBOL_GPL(rdsx_fault);

static ssize_t arm_write(struct file *file, const char __user *from, size_t len,
			 loff_t *position)
{
	struct target wanted;
	char text[40] = "";

	if (len >= sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, from, len))
		return -EFAULT;
	if (sscanf(text, "%u %d %d", &wanted.site, &wanted.hit, &wanted.error) != 3 ||
	    wanted.site >= RDSX_FAULT_MAX_SITES ||
	    wanted.error <= 0 || wanted.error > MAX_ERRNO)
		return -EINVAL;

	spin_lock_irq(&lock);
	target = wanted;
	memset(hits, 0, sizeof(hits));
	spin_unlock_irq(&lock);
	return len;
}

static const struct file_operations arm_fops = {
	.owner = THIS_MODULE,
	.write = arm_write,
};

static int __init faults_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("arm", 0200, directory, NULL, &arm_fops);
	debugfs_create_blob("hits", 0400, directory, &hits_blob);
	return PTR_ERR_OR_ZERO(directory);
}

static void __exit faults_exit(void)
{
	debugfs_remove(directory);
}

module_init(faults_init);
module_exit(faults_exit);

MODULE_DESCRIPTION("Fails chosen calls of a test variant of rdsx");
MODULE_LICENSE("GPL");

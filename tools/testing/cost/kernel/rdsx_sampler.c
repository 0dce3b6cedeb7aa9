// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples the stack of a guest that has one CPU, and whose nanoseconds are
 * instructions. Every step of time has the same chance of a sample, whenever
 * the last one was. A fixed period, as perf has, can fall into step with the
 * guest's loops, and never sees work that its own interrupt sets off.
 */

#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/random.h>
#include <linux/vmalloc.h>
#include <asm/irq_regs.h>
#include <asm/unwind.h>

#define STEP		1000
#define MEAN_STEPS	30
#define MAX_SAMPLES	1000000
#define YARDSTICK	30000000UL

/* Only a stack with a module on it makes one. */
struct sample {
	u64 running;
	u64 in_module;
};

static unsigned int period;
module_param(period, uint, 0444);
MODULE_PARM_DESC(period, "Instructions that a sample stands for, as measured at load");

static struct debugfs_blob_wrapper samples;
static struct rnd_state dice;
static unsigned long steps;
static struct hrtimer timer;
static struct dentry *file;

/* The innermost address of the stack that lies in a module, or 0. */
static unsigned long address_in_module(struct pt_regs *regs)
{
	struct unwind_state state;

	if (regs->ip >= MODULES_VADDR)
		return regs->ip;
	for (unwind_start(&state, current, regs, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		unsigned long address = unwind_get_return_address(&state);

		if (address >= MODULES_VADDR)
			return address;
	}
	return 0;
}

static void record(const struct sample *sample)
{
	if (WARN_ONCE(samples.size == MAX_SAMPLES * sizeof(*sample), "too many samples"))
		return;
	memcpy(samples.data + samples.size, sample, sizeof(*sample));
	WRITE_ONCE(samples.size, samples.size + sizeof(*sample));
}

static ktime_t random_interval(void)
{
	unsigned int count = 1;

	while (prandom_u32_state(&dice) % MEAN_STEPS)
		count++;
	WRITE_ONCE(steps, steps + count);
	return count * STEP;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	ktime_t now = ktime_get(), due = hrtimer_get_expires(timer);
	struct pt_regs *regs = get_irq_regs();
	struct sample sample = {};

	if (regs && !user_mode(regs))
		sample = (struct sample) { regs->ip, address_in_module(regs) };
	/* Who has kept interrupts off for several intervals gets a sample for each. */
	do {
		if (sample.in_module)
			record(&sample);
		due += random_interval();
	} while (due <= now);

	/* The walk of a deep stack must not shorten the next interval. */
	hrtimer_set_expires(timer, due + ktime_get() - now);
	return HRTIMER_RESTART;
}

/* The way into the interrupt and out again takes a part of each interval. */
static unsigned int measure_period(void)
{
	unsigned long rounds = YARDSTICK / 2;

	asm volatile("1: dec %0; jnz 1b" : "+r" (rounds) : : "cc", "memory");
	WRITE_ONCE(samples.size, 0);
	return YARDSTICK * MEAN_STEPS / READ_ONCE(steps);
}

static int __init sampler_init(void)
{
	samples.data = vmalloc(array_size(MAX_SAMPLES, sizeof(struct sample)));
	if (!samples.data)
		return -ENOMEM;
	prandom_seed_state(&dice, get_random_u64());
#if HAS_HRTIMER_INIT
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	timer.function = tick;
#else
	hrtimer_setup(&timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
#endif
	hrtimer_start(&timer, random_interval(), HRTIMER_MODE_REL);
	period = measure_period();
	file = debugfs_create_blob("rdsx_samples", 0400, NULL, &samples);
	return 0;
}

static void __exit sampler_exit(void)
{
	debugfs_remove(file);
	hrtimer_cancel(&timer);
	vfree(samples.data);
}

module_init(sampler_init);
module_exit(sampler_exit);
MODULE_DESCRIPTION("Samples stacks for make cost");
MODULE_LICENSE("GPL");

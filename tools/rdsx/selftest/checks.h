/* SPDX-License-Identifier: GPL-2.0-only */
/* Each gives the trial a verdict, and so returns false. */
#ifndef RDSX_SELFTEST_CHECKS_H
#define RDSX_SELFTEST_CHECKS_H

#include "trial.h"

bool try_self_connection(struct trial *trial);
bool try_connection(struct trial *trial);
bool try_datagrams(struct trial *trial);
bool try_registration(struct trial *trial);
void say_goodbye(struct trial *trial);

bool try_write_message(struct trial *trial);
bool try_write_list(struct trial *trial);
bool try_write_silent(struct trial *trial);
bool try_write_event(struct trial *trial);
bool try_write_range(struct trial *trial);
bool try_write_once(struct trial *trial);

bool try_read(struct trial *trial);
bool try_read_short_list(struct trial *trial);
bool try_read_long_list(struct trial *trial);
bool try_read_page_list(struct trial *trial);
bool try_local_region(struct trial *trial);
bool try_large_region(struct trial *trial);
bool try_huge_pages(struct trial *trial);

bool try_atomic_add(struct trial *trial);
bool try_atomic_swap(struct trial *trial);
bool try_atomic_masked(struct trial *trial);

bool try_rails(struct trial *trial);

bool try_freed_key(struct trial *trial);
bool try_spent_key(struct trial *trial);
bool try_rights(struct trial *trial);
bool try_bounds(struct trial *trial);

#endif

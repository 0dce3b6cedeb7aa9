// SPDX-License-Identifier: GPL-2.0-only

#include "message/datagram.h"

atomic_t rdsx_tracing_sockets __read_mostly;

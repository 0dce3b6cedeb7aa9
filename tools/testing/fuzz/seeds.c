// SPDX-License-Identifier: GPL-2.0-only
/* Writes a fuzzer's first inputs. The Makefile sets SAMPLE to one parser's sample_*(). */

#include <err.h>
#include <limits.h>
#include <stdio.h>

#include "wire_samples.h"

#define SEEDS	64

int main(int argc, char **argv)
{
	u8 input[SAMPLE_BYTES];
	char path[PATH_MAX];

	if (argc != 2)
		errx(2, "name the folder to write to");
	random_seed(1);
	for (int i = 0; i < SEEDS; i++) {
		size_t len = SAMPLE(input);
		FILE *file;

		snprintf(path, sizeof(path), "%s/seed-%d", argv[1], i);
		file = fopen(path, "wb");
		if (!file || fwrite(input, 1, len, file) != len || fclose(file))
			err(1, "cannot write %s", path);
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* rail add, del, list and restore. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/report.h"
#include "../cli/table.h"
#include "../system/netlink.h"

#define DEFAULT_FILE	"/etc/rdsx/rails.conf"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define BLANKS		" \t\r\n"

struct rail {
	union rdsx_address address;
	union rdsx_address other;
	size_t line;
};

struct rail_file {
	const char *path;
	struct rail *rails;
	size_t count;
	bool failed;
};

struct action {
	const char *name;
	const char *synopsis;
	int min_operands;
	int max_operands;
	void (*run)(char *const *operands);
};

/* No names: one may stand for several ports. Returns what is wrong, for free(), or NULL. */
static char *parse_rail(const char *address, const char *other, struct rail *rail)
{
	return parse_numeric(address, &rail->address) ?: parse_numeric(other, &rail->other);
}

/* Returns why not, for free(), or NULL. The error @harmless counts as success. */
static char *request(enum rdsx_command command, const struct rail *rail, int harmless)
{
	char *why, *fault = NULL;
	int err = act_on_rail(command, &rail->address, &rail->other, &why);
	bool adding = command == RDSX_CMD_ADD_RAIL;

	/* Every other line of a file would meet the same. */
	if (err == -EPERM)
		die("cannot change rails: " NEEDS_ADMIN);
	if (err && err != harmless)
		fault = format("cannot %s rail %s %s %s: %s", adding ? "add" : "delete",
			       host_name(&rail->other).text, adding ? "to" : "of",
			       host_name(&rail->address).text, why);
	free(why);
	return fault;
}

static void change_one(enum rdsx_command command, char *const *operands)
{
	struct rail rail;
	char *fault = parse_rail(operands[0], operands[1], &rail);

	if (fault)
		die_usage("%s", fault);
	fault = request(command, &rail, 0);
	if (fault)
		die("%s", fault);
}

static void run_add(char *const *operands)
{
	change_one(RDSX_CMD_ADD_RAIL, operands);
}

static void run_del(char *const *operands)
{
	change_one(RDSX_CMD_DEL_RAIL, operands);
}

static void print_rails(json_object *rails)
{
	static const char *const keys[] = { "address", "rail", "state", "device", "numa_node", 0 };
	struct table table;

	table_start(&table, "ADDRESS RAIL STATE DEVICE NUMA");
	for (size_t i = 0; i < length_of(rails); i++)
		for (int column = 0; keys[column]; column++)
			table_add(&table, get_text(item_at(rails, i), keys[column]));
	table_finish(&table);
}

static void run_list(char *const *unused)
{
	json_object *rails = dump_records(RDSX_CMD_GET_RAILS);

	(void)unused;
	for (size_t i = 0; i < length_of(rails); i++) {
		json_object *rail = item_at(rails, i);

		put_text(rail, "address", get_text(rail, "local"));
		json_object_object_del(rail, "local");
	}
	show(rails, print_rails);
}

/* Frees @fault, which is NULL for a good line. */
static void blame(struct rail_file *file, size_t line, char *fault)
{
	char *message;

	if (!fault)
		return;
	message = format("%s:%zu: %s", file->path, line, fault);
	complain(message);
	file->failed = true;
	free(message);
	free(fault);
}

/* Cuts up @text. Returns what is wrong, for free(), or NULL. */
static char *take_line(struct rail_file *file, size_t line, char *text, size_t length)
{
	struct rail rail = { .line = line };
	char *address, *other, *fault;

	if (strlen(text) != length)
		return format("the line has a NUL byte; save the file as UTF-8");
	/* On any line, as files get joined. */
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	address = strtok(strsep(&text, "#"), BLANKS);
	if (!address)
		return NULL;
	other = strtok(NULL, BLANKS);
	if (!other || strtok(NULL, BLANKS))
		return format("give two addresses on a line: ADDRESS OTHER");
	fault = parse_rail(address, other, &rail);
	if (fault)
		return fault;
	file->rails = need(reallocarray(file->rails, file->count + 1, sizeof(rail)));
	file->rails[file->count++] = rail;
	return NULL;
}

static void read_rails(struct rail_file *file)
{
	FILE *stream = fopen(file->path, "re");
	size_t size = 0, line = 0;
	char *text = NULL;
	ssize_t length;

	while (stream && (length = getline(&text, &size, stream)) >= 0) {
		line++;
		blame(file, line, take_line(file, line, text, length));
	}
	if (!stream || !feof(stream))
		die("cannot read %s: %s", file->path, strerror(errno));
	fclose(stream);
	free(text);
}

/* It reads all first, so that typing errors show even without the module or privilege. */
static void run_restore(char *const *operands)
{
	struct rail_file file = { .path = operands[0] ?: DEFAULT_FILE };

	read_rails(&file);
	for (size_t i = 0; i < file.count; i++)
		blame(&file, file.rails[i].line,
		      request(RDSX_CMD_ADD_RAIL, &file.rails[i], -EEXIST));
	free(file.rails);
	if (file.failed)
		exit(1);
}

static const struct action *find_action(const char *name)
{
	static const struct action actions[] = {
		{ "add", " ADDRESS OTHER", 2, 2, run_add },
		{ "del", " ADDRESS OTHER", 2, 2, run_del },
		{ "list", "", 0, 0, run_list },
		{ "restore", " [FILE]", 0, 1, run_restore },
		{}
	};

	for (const struct action *action = actions; action->name; action++)
		if (!strcasecmp(action->name, name))
			return action;
	die_usage("unknown action '%s'; give add, del, list or restore", name);
}

static void run_rail(const struct options *options)
{
	const struct action *action = find_action(options->operand);
	char *const *operands = options->operands + 1;
	int count = 0;

	while (operands[count])
		count++;
	if (count < action->min_operands || count > action->max_operands)
		die_usage("usage: rdsx rail %s%s", action->name, action->synopsis);
	action->run(operands);
}

const struct command rail_command = {
	.name = "rail",
	.summary = "let another address of this host carry an address's traffic",
	.synopsis = "add ADDRESS OTHER | del ADDRESS OTHER | list | restore [FILE]",
	.help = "A rail of ADDRESS is an address of this host, OTHER, that shares its load and\n"
		"takes over when its link fails. All but 'list' need CAP_NET_ADMIN, and print\n"
		"nothing on success.\n\n"
		"  add            make OTHER a rail of ADDRESS, until the module is unloaded\n"
		"  del            undo that\n"
		"  list           show the rails of this network namespace\n"
		"  restore        add each line 'ADDRESS OTHER' of FILE\n"
		"                 (default: " DEFAULT_FILE ")\n\n",
	.letters = "",
	.min_operands = 1,
	.max_operands = 3,
	.run = run_rail,
};

#include "user/cli/table_options.h"

#include "user/cli/values.h"

int parse_tally_key(const char *text, void *field)
{
	int choice = parse_choice(text, tally_key_names);

	*(enum tally_key *)field = choice < 0 ? BY_FUNCTION : (enum tally_key)choice;
	return choice < 0 ? -1 : 0;
}

int parse_tally_order(const char *text, void *field)
{
	int choice = parse_choice(text, tally_order_names);

	*(enum tally_order *)field = choice < 0 ? ORDER_SELF : (enum tally_order)choice;
	return choice < 0 ? -1 : 0;
}

int parse_limit(const char *text, void *field)
{
	uint32_t limit = 0;
	int result = parse_number(text, 0, INT32_MAX, &limit);

	*(size_t *)field = limit ? limit : SIZE_MAX;
	return result;
}

const struct option_spec table_options[] = {
	{ "by", 0, "KEY", parse_tally_key, TABLE(key),
	  "function (the default), line, file, module, thread, process or container" },
	{ "sort", 0, "ORDER", parse_tally_order, TABLE(order),
	  "self (the default), total or name" },
	{ 0 },
};

#include "tests/support/unit.h"
#include "user/base/fit.h"
#include "user/base/ghc_span.h"
#include "user/base/text.h"
#include "user/cli/values.h"

static void assert_escaped(enum text_syntax syntax, const char *text, const char *expected)
{
	AUTO_BUFFER byte_vec out = { 0 };

	put_escaped(&out, syntax, text);
	assert_string_equal(buffer_string(&out), expected);
}

static void each_syntax_keeps_names_as_text(void **state)
{
	const char *name = "<a;\"&\\\n\033é\xc2\x9b";

	assert_escaped(TEXT_UTF8, name, name);
	assert_escaped(TEXT_PLAIN, name, "<a;\"&\\\\x0a\\x1bé\\x9b");
	assert_escaped(TEXT_FOLDED, name, "<a:\"&\\\\x0a\\x1bé\\x9b");
	assert_escaped(TEXT_XML, name, "&lt;a;&quot;&amp;\\\\x0a\\x1bé\\x9b");
	assert_escaped(TEXT_JSON, name, "\\u003ca;\\\"&\\\\\\u000a\\u001bé\\u009b");
}

static void bytes_that_are_not_utf8_are_replaced(void **state)
{
	assert_escaped(TEXT_UTF8, "a\xc3", "a�");
	assert_escaped(TEXT_UTF8, "\xc0\xaf", "��");
	assert_escaped(TEXT_UTF8, "\xed\xa0\x80", "���");
	assert_escaped(TEXT_UTF8, "\xf4\x90\x80\x80", "����");
}

static void messages_are_defused_in_place(void **state)
{
	char text[] = "é\033\xc2\x9b\xff.";

	text_defuse(text);
	assert_string_equal(text, "é????.");
}

static void assert_fitted(const char *text, enum text_role role, int width, const char *expected)
{
	AUTO_BUFFER byte_vec out = { 0 };

	assert_int_equal(put_fitted(&out, text, role, width), text_width(expected));
	assert_string_equal(buffer_string(&out), expected);
}

static void long_names_lose_their_least_telling_parts(void **state)
{
	const char *cpp =
		"std::map<int, std::vector<char, std::allocator<char> > >::find(int const&)";

	assert_fitted(cpp, ROLE_FUNCTION, 80, cpp);
	assert_fitted(cpp, ROLE_FUNCTION, 50, "std::map<int, std::vector<…> >::find(int const&)");
	assert_fitted(cpp, ROLE_FUNCTION, 30, "std::map<…>::find(…)");
	assert_fitted("ns::operator<<(std::ostream&, Thing)", ROLE_FUNCTION, 20,
		      "ns::operator<<(…)");
	assert_fitted("<Vec<alloc::string::String> as Drop>::drop", ROLE_FUNCTION, 30,
		      "<Vec<…> as Drop>::drop");
	assert_fitted("a_very_long_module::function", ROLE_FUNCTION, 16, "a_ver…::function");
	assert_fitted("/usr/src/project/main.c", ROLE_PATH, 8, "…/main.c");
	assert_fitted("日本語の名前", ROLE_PROSE, 6, "日本…");
}

static void fitted_text_never_overflows(void **state)
{
	static const char *const parts[] = { "<",  ">",	 "(", ")",    "operator",
					     "->", "語", "a", "\033", "\xff" };
	unsigned short random[3] = { 1, 2, 3 };

	for (int round = 0; round < 3000; round++) {
		AUTO_BUFFER byte_vec name = { 0 };
		AUTO_BUFFER byte_vec out = { 0 };
		int width = round % 23;

		for (long count = nrand48(random) % 30; count; count--)
			put_string(&name, parts[(size_t)nrand48(random) % ARRAY_SIZE(parts)]);

		int used = put_fitted(&out, buffer_string(&name), round % 3, width);

		assert_true(used <= width);
		assert_int_equal(used, text_width(buffer_string(&out)));
	}
}

static void assert_span(const char *text, size_t file_length, uint32_t line, uint32_t column)
{
	struct ghc_span span = ghc_span_parse(text);

	assert_int_equal(span.file_length, file_length);
	assert_int_equal(span.line, line);
	assert_int_equal(span.column, column);
}

static void ghc_spans_are_read_from_the_right(void **state)
{
	assert_span("A.hs:7:3", 4, 7, 3);
	assert_span("C:/x.hs:7:3-19", 7, 7, 3);
	assert_span("A.hs:(3,5)-(4,9)", 4, 3, 5);
	assert_span("A.hs:", 4, 0, 0);
	assert_span(":", 0, 0, 0);
	assert_span("<built-in>", 0, 0, 0);
	assert_span("A.hs:7", 0, 0, 0);
}

static void assert_parsed(int (*parse)(const char *, void *), const char *text, uint64_t expected)
{
	uint64_t value = 0;

	assert_int_equal(parse(text, &value), expected ? 0 : -1);
	assert_int_equal(value, expected);
}

static void durations_and_sizes_take_units(void **state)
{
	static const char *const bad[] = { "",	"0", "-1",  "1e3", "1.2.3",
					   ".", "s", "5 x", "nan", "99999999999999999999" };

	assert_parsed(parse_duration, "30", 30000000000);
	assert_parsed(parse_duration, "2.5", 2500000000);
	assert_parsed(parse_duration, "500ms", 500000000);
	assert_parsed(parse_duration, "5m", 300000000000);
	assert_parsed(parse_duration, "1h", 3600000000000);
	assert_parsed(parse_size, "4096", 4096);
	assert_parsed(parse_size, "1.5G", 3 << 29);
	assert_parsed(parse_size, "256mb", 256 << 20);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_parsed(parse_duration, bad[i], 0);
		assert_parsed(parse_size, bad[i], 0);
	}
}

static void pid_lists_take_what_pidof_and_pgrep_print(void **state)
{
	pid_list pids = { 0 };

	assert_int_equal(parse_pids("1,2 3\n4", &pids), 0);
	assert_int_equal(pids.count, 4);
	assert_int_equal(pids.items[3], 4);
	assert_int_equal(parse_pids("", &pids), -1);
	assert_int_equal(parse_pids("nginx", &pids), -1);
	assert_int_equal(parse_pids("4294967297", &pids), -1);
	vec_free(&pids);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_syntax_keeps_names_as_text),
		cmocka_unit_test(bytes_that_are_not_utf8_are_replaced),
		cmocka_unit_test(messages_are_defused_in_place),
		cmocka_unit_test(long_names_lose_their_least_telling_parts),
		cmocka_unit_test(fitted_text_never_overflows),
		cmocka_unit_test(ghc_spans_are_read_from_the_right),
		cmocka_unit_test(durations_and_sizes_take_units),
		cmocka_unit_test(pid_lists_take_what_pidof_and_pgrep_print),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

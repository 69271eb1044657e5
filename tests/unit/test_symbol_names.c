#include "symbolize/demangle.h"
#include "symbolize/ghc.h"
#include "tests/support/unit.h"

static void symbols_become_readable(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "__GI___fork", "__fork" },
		{ "parse.isra.0.cold", "parse" },
		{ "parse.constprop.3", "parse" },
		{ "camlList.map_301", "camlList.map_301" },
		{ "parse.cold.localalias", "parse" },
		{ "main.partition", "main.partition" },
		{ "cache.hot.insert", "cache.hot.insert" },
		{ "cache.hot.insert.cold", "cache.hot.insert" },
		{ "_ZN53_$LT$r..cold..Store$u20$as$u20$core..fmt..Display$GT$3fmt17h3a21201448b9e21fE",
		  "<r::cold::Store as core::fmt::Display>::fmt" },
		{ "_ZN2ns3BoxIiE4growEi.part.0", "ns::Box<int>::grow" },
		{ "_ZN2ns3BoxD2Ev", "ns::Box::~Box" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
		{ "_RNvNtCs1234_5shape4area5total", "shape::area::total" },
		{ "_RNvNtCs4xFGb2cDe3q_5shape4area5total", "shape::area::total" },
		{ "_RNvNtCs1234_5shape4area13HJ_CFGNode_at", "shape::area::HJ_CFGNode_at" },
		{ "_Znonsense", "_Znonsense" },
		{ "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c", "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1c" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = readable_name(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void long_symbols_are_demangled(void **state)
{
	AUTO_FREE char *symbol = xasprintf("_ZN2ns2000x%01999dE", 0);
	AUTO_FREE char *name = readable_name(symbol);

	assert_int_equal(strlen(name), strlen("ns::") + 2000);
}

/* Each argument names the one before it twice, so the full name would take gigabytes. */
static void an_exploding_name_is_cut(void **state)
{
	char symbol[512] = "_Z1fI1pIiiE";

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTU"; *id; id++)
		sprintf(strchr(symbol, 0), "S0_IS%c_S%c_E", *id, *id);
	sprintf(strchr(symbol, 0), "Evv");

	AUTO_FREE char *name = readable_name(symbol);

	assert_int_equal(strlen(name), MAX_NAME_LENGTH);
}

static void haskell_symbols_are_decoded(void **state)
{
	static const char *const cases[][2] = {
		{ "Main_zdwfib_info", "Main:$wfib" },
		{ "ZCMain_main_info", ":Main:main" },
		{ "Main_go_s2ab_info", "Main:go" },
		{ "base_GHCziBase_zgzgze_info", "GHC.Base:>>=" },
		{ "QuickCheckzm2zi14_TestziQuickCheck_sizzezq_slow", "Test.QuickCheck:size'" },
		{ "ghczmprim_GHCziTuple_Z3T_con_info", "GHC.Tuple:(,,)" },
		{ "unit_M_Z2Hz3bbUz2218U_info", "M:(#,#)λ∘" },
		{ "stg_PAP_apply_info", "" },
		{ "get_device_info", "" },
		{ "Main_info", "" },
		{ "Main_main_closure", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = haskell_name(cases[i][0], NULL);

		assert_string_equal(name ?: "", cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_become_readable),
		cmocka_unit_test(long_symbols_are_demangled),
		cmocka_unit_test(an_exploding_name_is_cut),
		cmocka_unit_test(haskell_symbols_are_decoded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

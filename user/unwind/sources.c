#include "user/unwind/sources.h"

#include <elf.h>
#include <sys/param.h>

#include "symbolize/ghc.h"
#include "symbolize/symbol_by_name.h"
#include "user/unwind/cfi_rules.h"
#include "user/unwind/code_scan.h"
#include "user/unwind/go_rules.h"
#include "user/unwind/haskell_code.h"
#include "user/unwind/instruction.h"

enum {
	LARGEST_ALIGNMENT = 64,
	SCAN_BUDGET = 16 << 20, /* Bytes of one file. */
	SMALLEST_V8_BLOB = 256 << 10,
	LARGEST_STUB = 16,
	LARGEST_LIBC = 4 << 20,
};

struct gatherer {
	const struct image *image;
	struct rows *rows;
	struct rule_sources *sources;
	VEC(struct image_span) code; /* In address order. */
	size_t next_code;
	uint64_t described;  /* Everything below has been dealt with. */
	uint64_t last_start; /* Of the function that ends there. */
	uint64_t context_start;
	size_t scan_budget;
	bool has_unwind_data;
	bool is_from_ghc;
};

static int compare_spans(const void *left, const void *right)
{
	return COMPARE(((const struct image_span *)left)->address,
		       ((const struct image_span *)right)->address);
}

/* An executable segment may hold data too, so sections are the better guide. */
static void find_code(struct gatherer *gatherer)
{
	struct section_header section;

	for (size_t i = 0; image_section_header(gatherer->image, i, &section); i++)
		if (section.flags & SHF_EXECINSTR)
			vec_push(&gatherer->code,
				 (struct image_span){ section.bytes, section.address });
	if (!gatherer->code.count)
		vec_push(&gatherer->code, image_span_at(gatherer->image, gatherer->rows->start));
	vec_sort(&gatherer->code, compare_spans);
}

/*
 * makecontext() makes a coroutine return to the first byte of a trampoline. On x86-64 nothing
 * marks that as the root, and stripping removes its name, but makecontext() takes its address.
 */
static uint64_t find_context_start(const struct image *image)
{
	struct elf_symbol symbol;
	bool is_static = !image_dynamic_value(image, DT_NEEDED);

	if (!symbol_by_name(image, SHT_DYNSYM, "makecontext", &symbol) &&
	    !(is_static && symbol_by_name(image, SHT_SYMTAB, "makecontext", &symbol)))
		return 0;

	struct cursor rest = image_span_at(image, symbol.address).bytes;
	struct cursor code = cursor_split(&rest, MIN(symbol.size, LARGEST_SCANNED_SPAN));

	for (uint64_t address = symbol.address; cursor_left(&code);) {
		struct instruction instruction = instruction_decode(&code);

		if (instruction.effect == EFFECT_TAKE_ADDRESS)
			return address + (uint64_t)(int64_t)instruction.target;
		address += instruction.size;
	}
	return 0;
}

/* V8's built-in functions are generated code that was linked in: frame pointers link them. */
static bool is_v8_blob(const struct image *image, uint64_t size)
{
	static const char name[] = "_ZN2v87Isolate10GetCurrentEv";
	struct elf_symbol symbol;

	return size >= SMALLEST_V8_BLOB && (symbol_by_name(image, SHT_DYNSYM, name, &symbol) ||
					    symbol_by_name(image, SHT_SYMTAB, name, &symbol));
}

/*
 * glibc leaves the instructions from clone()'s system call on undescribed, as the caller and the
 * new thread both run them. Only the call's result tells the two apart.
 */
static bool is_in_clone(struct image_span gap)
{
	static const char call_and_test[] = "\x0f\x05\x48\x85\xc0";
	struct cursor code = gap.bytes;
	const void *bytes = cursor_take(&code, strlen(call_and_test));

	return cursor_left(&gap.bytes) < 16 && bytes &&
	       !memcmp(bytes, call_and_test, strlen(call_and_test));
}

static void describe_gap(struct gatherer *gatherer, struct image_span gap)
{
	struct rule_sources *sources = gatherer->sources;
	size_t size = cursor_left(&gap.bytes);
	/* Beside described code, a long gap is assembly. In a file with none, it is compiled. */
	bool can_scan = size <= gatherer->scan_budget &&
			(size <= LARGEST_SCANNED_SPAN || gatherer->has_unwind_data);

	if (gatherer->is_from_ghc && holds_haskell_code(gap)) {
		rows_add_kind(gatherer->rows, gap.address, RULE_RUNTIME, false);
		rows_add_kind(gatherer->rows, gap.address + size, RULE_NONE, false);
		sources->haskell += size;
	} else if (is_in_clone(gap)) {
		rows_add_kind(gatherer->rows, gap.address, RULE_CLONE, false);
	} else if ((!can_scan && !gatherer->has_unwind_data) || is_v8_blob(gatherer->image, size)) {
		rows_add_kind(gatherer->rows, gap.address, RULE_FP_CHAIN, false);
		rows_add_kind(gatherer->rows, gap.address + size, RULE_NONE, false);
		sources->frame_pointers += size;
	} else if (can_scan) {
		gatherer->scan_budget -= size;
		sources->instructions +=
			code_scan_add_rows(gap, image_entry(gatherer->image), gatherer->rows);
	} else {
		sources->none += size;
	}
}

/* Reading the padding between functions would bring in every page of a large file. */
static bool is_padding(uint64_t start, uint64_t end)
{
	return end - start < MIN(end & -end, LARGEST_ALIGNMENT) && end % 16 == 0;
}

/* glibc's __memcpy_chk and its like are stubs that run on through the padding into a function. */
static void describe_padding(struct gatherer *gatherer, struct image_span padding)
{
	struct rows *rows = gatherer->rows;

	if (image_machine(gatherer->image) == EM_X86_64 && rows->end - rows->start < LARGEST_LIBC &&
	    padding.address - gatherer->last_start < LARGEST_STUB &&
	    instruction_decode(&padding.bytes).flow == FLOW_PADDING)
		rows_add(rows, padding.address, rule_from_offsets(RULE_SP, 8, -8, 0), false);
}

static void describe_gaps_before(struct gatherer *gatherer, uint64_t limit)
{
	for (; gatherer->next_code < gatherer->code.count; gatherer->next_code++) {
		const struct image_span *code = &gatherer->code.items[gatherer->next_code];
		uint64_t code_end = code->address + cursor_left(&code->bytes);
		uint64_t start = MAX(gatherer->described, code->address);
		uint64_t end = MIN(limit, code_end);

		if (start < end) {
			struct cursor rest = cursor_from(code->bytes, start - code->address);
			struct image_span gap = { cursor_split(&rest, end - start), start };

			if (end != code_end && is_padding(start, end) &&
			    start != image_entry(gatherer->image))
				describe_padding(gatherer, gap);
			else
				describe_gap(gatherer, gap);
		}
		if (code_end > limit)
			break;
	}
}

/* False if the function overlaps one that came before. */
static bool begin_function(struct gatherer *gatherer, uint64_t start)
{
	if (start < gatherer->described || start >= gatherer->rows->end)
		return false;
	describe_gaps_before(gatherer, start);
	gatherer->described = gatherer->last_start = start;
	if (start == gatherer->context_start)
		rows_add_kind(gatherer->rows, start - 1, RULE_PLANTED_ROOT, false);
	return true;
}

static void add_go_functions_before(struct gatherer *gatherer, const struct go_table *table,
				    size_t *next, uint64_t limit)
{
	struct go_function function;

	for (; *next < table->function_count; ++*next) {
		if (!go_table_function(table, *next, &function))
			continue;
		if (function.entry > limit)
			break;
		if (!begin_function(gatherer, function.entry))
			continue;
		gatherer->described = go_add_rows(table, &function, gatherer->rows);
		gatherer->sources->go_table += gatherer->described - function.entry;
	}
}

void sources_add_rows(const struct image *image, struct rows *rows, struct rule_sources *sources)
{
	struct gatherer gatherer = {
		.image = image,
		.rows = rows,
		.sources = sources,
		.described = rows->start,
		.context_start = find_context_start(image),
		.scan_budget = SCAN_BUDGET,
	};
	AUTO_FREE struct cfi_program *program = xcalloc(1, sizeof(*program));
	struct go_table go;
	size_t next_go = 0;
	struct cfi cfi;

	if (!go_table_open(image, &go))
		go.function_count = 0;
	gatherer.is_from_ghc = image_is_from_ghc(image);
	/* GHC's .debug_frame describes the Haskell stack, and not the one that is unwound here. */
	cfi_read(&cfi, image, !go.function_count && !gatherer.is_from_ghc);
	gatherer.has_unwind_data = cfi.functions.count || go.function_count;
	find_code(&gatherer);
	vec_for_each(function, &cfi.functions) {
		cfi_leave_behind(&cfi, function);
		add_go_functions_before(&gatherer, &go, &next_go, function->start);
		if (!begin_function(&gatherer, function->start))
			continue;
		cfi_program_start(program, &cfi, function);
		cfi_add_rows(program, rows);
		gatherer.described += function->size;
		*(function->is_from_debug_frame ? &sources->debug_frame : &sources->eh_frame) +=
			function->size;
	}
	add_go_functions_before(&gatherer, &go, &next_go, UINT64_MAX);
	describe_gaps_before(&gatherer, rows->end);
	vec_free(&gatherer.code);
	cfi_free(&cfi);
}

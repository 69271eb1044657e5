#include "user/capture/python_binary.h"

#include <elf.h>
#include <sys/param.h>

#include "symbolize/symbol_by_name.h"
#include "symbolize/text.h"
#include "user/capture/python_layouts.h"
#include "user/unwind/references.h"

enum {
	FIRST_RELEASE_CANDIDATE = 0xc0, /* Layouts may change until then. */
	FEWEST_JUMPS_TO_FRAGMENT = 8,
	MOST_RANGES = 1 << 14,
	LAYOUT_FIELDS = sizeof(struct python_layout) / sizeof(uint16_t),
};

struct inspection {
	struct unwind_table *table;
	uint32_t symbols; /* SHT_DYNSYM or SHT_SYMTAB */
	struct elf_symbol runtime;
	VEC(struct python_range) ranges;
};

static bool find(const struct inspection *inspection, const char *name, struct elf_symbol *symbol)
{
	return symbol_by_name(inspection->table->image, inspection->symbols, name, symbol);
}

/* 0 if it is unknown. Before 3.11 no symbol holds it, but each version added functions. */
static unsigned int minor_version(const struct inspection *inspection)
{
	struct elf_symbol symbol;

	if (!find(inspection, "Py_Version", &symbol)) {
		if (find(inspection, "Py_NewRef", &symbol))
			return 10;
		return find(inspection, "PyFrame_GetCode", &symbol) ? 9 : 0;
	}

	struct cursor bytes = image_span_at(inspection->table->image, symbol.address).bytes;
	uint32_t version = cursor_le32(&bytes);

	return version >> 24 == 3 && (uint8_t)version >= FIRST_RELEASE_CANDIDATE
		       ? (uint8_t)(version >> 16)
		       : 0;
}

/* From 3.13 on, _PyRuntime starts with a table of offsets, which the file holds as well. */
static bool read_layout(const struct inspection *inspection, struct python_settings *settings)
{
	struct cursor table =
		image_span_at(inspection->table->image, inspection->runtime.address).bytes;
	struct cursor heading = table;
	const void *cookie = cursor_take(&heading, strlen("xdebugpy"));
	bool has_table = cookie && !memcmp(cookie, "xdebugpy", strlen("xdebugpy"));
	bool is_free_threaded = has_table && cursor_le64(&heading) && cursor_le64(&heading);
	const struct python_build *build = python_builds;
	uint16_t values[LAYOUT_FIELDS];
	uint16_t places[LAYOUT_FIELDS];

	while (build->minor_version != settings->minor_version ||
	       build->is_free_threaded != is_free_threaded)
		if (++build == python_builds + ARRAY_SIZE(python_builds))
			return false;
	memcpy(values, &build->values, sizeof(values));
	memcpy(places, &build->places, sizeof(places));
	for (size_t i = 0; i < LAYOUT_FIELDS; i++) {
		struct cursor entry = cursor_from(table, places[i]);
		uint64_t value = cursor_le64(&entry);

		if (places[i] && (!has_table || entry.failed || value > UINT16_MAX))
			return false;
		if (places[i])
			values[i] = value;
	}
	memcpy(&settings->layout, values, sizeof(values));
	return true;
}

static unsigned int largest(const uint16_t *offsets, size_t count)
{
	unsigned int result = 0;

	for (size_t i = 0; i < count; i++)
		result = MAX(result, offsets[i]);
	return result;
}

static bool read_settings(const struct inspection *inspection, struct python_settings *settings)
{
	const struct python_layout *layout = &settings->layout;
	struct elf_symbol symbol;

	settings->runtime = inspection->runtime.address;
	settings->code_type = find(inspection, "PyCode_Type", &symbol) ? symbol.address : 0;
	settings->minor_version = minor_version(inspection);
	/* Until 3.13, tracing references makes every object longer. */
	if (!settings->runtime || !read_layout(inspection, settings) ||
	    find(inspection, "PyModule_Create2TraceRefs", &symbol))
		return false;

	const uint16_t frame[] = { layout->frame_previous, layout->frame_code,
				   layout->frame_instruction, layout->frame_entry,
				   layout->frame_copy };
	const uint16_t code[] = { layout->object_type, layout->code_name, layout->code_file,
				  layout->code_first_line, layout->code_lines };
	unsigned int frame_size = largest(frame, ARRAY_SIZE(frame)) + sizeof(uint64_t);
	unsigned int code_size = largest(code, ARRAY_SIZE(code)) + sizeof(uint64_t);

	settings->frame_size = frame_size;
	settings->code_size = code_size;
	return MAX(frame_size, code_size) < PYTHON_OBJECT_SIZE &&
	       layout->string_ascii_data < PYTHON_OBJECT_SIZE;
}

static void add_range(struct inspection *inspection, uint64_t start, uint64_t size,
		      enum python_role role)
{
	if (size && inspection->ranges.count < MOST_RANGES)
		vec_push(&inspection->ranges, (struct python_range){ start, start + size, role });
}

/* A function starts with nothing of its own on the stack; a piece that was moved out does not. */
static bool is_fragment(const struct unwind_table *table, uint64_t start)
{
	struct rule rule = unwind_table_rule(table, start);

	return rule.kind == RULE_FP || (rule.kind == RULE_SP && rule.offset > 8);
}

/* Optimised builds move the evaluator's rare paths elsewhere, and stripping leaves them no name. */
static void add_evaluator(struct inspection *inspection, const struct elf_symbol *evaluator)
{
	struct unwind_table *table = inspection->table;
	reference_vec references = { 0 };
	struct intmap jumps = { 0 };

	add_range(inspection, evaluator->address, evaluator->size, PYTHON_EVALUATOR);
	references_find(table->image, evaluator->address, evaluator->size, &references);
	vec_for_each(to, &references) {
		if (*to - evaluator->address < evaluator->size || *to < table->start ||
		    *to >= table->end)
			continue;

		const struct cfi_function *function = cfi_find(unwind_table_cfi(table), *to);
		uint64_t count = function ? intmap_get(&jumps, function->start) + 1 : 0;

		if (count)
			intmap_put(&jumps, function->start, count);
		if (count == FEWEST_JUMPS_TO_FRAGMENT && is_fragment(table, function->start))
			add_range(inspection, function->start, function->size, PYTHON_EVALUATOR);
	}
	intmap_free(&jumps);
	vec_free(&references);
}

bool python_only_passes_calls_on(const char *name)
{
	static const char *const beginnings[] = {
		"PyEval_Eval",	       "PyEval_Vector",		 "PyFunction_Vectorcall",
		"PyObject_Call",       "PyObject_FastCall",	 "PyObject_MakeTpCall",
		"PyObject_Vectorcall", "PyVectorcall_Call",	 "TAIL_CALL_",
		"call_function",       "cfunction_call",	 "cfunction_vectorcall",
		"do_call_core",	       "function_code_fastcall", "gen_send_ex",
		"method_vectorcall",   "object_vacall",		 "slot_tp_call",
		"vectorcall_method",
	};

	name += *name == '_';
	for (size_t i = 0; i < ARRAY_SIZE(beginnings); i++)
		if (*name == *beginnings[i] && starts_with(name, beginnings[i]))
			return !strstr(name, "Calloc");
	return false;
}

static void add_callers(struct inspection *inspection, const char *evaluator)
{
	const struct image *image = inspection->table->image;
	struct symbol_table table = symbol_table_find(image, SHT_SYMTAB);

	if (!symbol_table_count(&table))
		table = symbol_table_find(image, SHT_DYNSYM);
	for (size_t i = 0; i < symbol_table_count(&table); i++) {
		struct elf_symbol symbol = symbol_table_get(&table, i);

		if (symbol.type != STT_FUNC)
			continue;
		if (starts_with(symbol.name, evaluator))
			add_range(inspection, symbol.address, symbol.size, PYTHON_EVALUATOR);
		else if (python_only_passes_calls_on(symbol.name))
			add_range(inspection, symbol.address, symbol.size, PYTHON_CALLER);
	}
}

static int compare_ranges(const void *left, const void *right)
{
	return COMPARE(((const struct python_range *)left)->start,
		       ((const struct python_range *)right)->start);
}

struct python_binary *python_binary_create(struct unwind_table *table, const char **note)
{
	static const char evaluator_name[] = "_PyEval_EvalFrameDefault";
	bool is_static = !image_dynamic_value(table->image, DT_NEEDED);
	struct inspection inspection = { table, .symbols = is_static ? SHT_SYMTAB : SHT_DYNSYM };
	struct python_settings settings = { 0 };
	struct elf_symbol evaluator;

	if (!find(&inspection, "PyEval_EvalFrameEx", &evaluator))
		return NULL;
	if (!find(&inspection, "_PyRuntime", &inspection.runtime) ||
	    !find(&inspection, evaluator_name, &evaluator) ||
	    !read_settings(&inspection, &settings)) {
		*note = "Python functions are shown for releases of CPython 3.9 to 3.14; this version or build has native frames only";
		return NULL;
	}
	add_evaluator(&inspection, &evaluator);
	add_callers(&inspection, evaluator_name);
	vec_sort(&inspection.ranges, compare_ranges);

	size_t size = inspection.ranges.count * sizeof(struct python_range);
	struct python_binary *python = xcalloc(1, sizeof(*python) + size);

	python->settings = settings;
	python->count = inspection.ranges.count;
	if (size)
		memcpy(python->ranges, inspection.ranges.items, size);
	vec_free(&inspection.ranges);
	return python;
}

static int compare_address(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct python_range *range = element;

	return address < range->start ? -1 : address >= range->end;
}

enum python_role python_binary_role(const struct python_binary *python, uint64_t address)
{
	const struct python_range *range =
		bsearch(&address, python->ranges, python->count, sizeof(*range), compare_address);

	return range ? range->role : PYTHON_OTHER;
}

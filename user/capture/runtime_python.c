/*
 * Puts Python frames in the place of the native frames that evaluate them. Each call of the
 * evaluator runs a group of Python frames, the last of which is marked as the entry from C, so the
 * two stacks are matched group by group from the leaf.
 */
#include "user/base/text.h"
#include "user/capture/python_binary.h"
#include "user/capture/python_code.h"
#include "user/capture/python_source.h"
#include "user/capture/runtime.h"

enum {
	FIRST_WITH_QUALIFIED_NAMES = 11,
	LARGEST_SOURCE = 1 << 20,
};

struct python_state {
	struct python_functions functions;
	uint64_t sample; /* Counts up. */
	VEC(struct python_frame) frames;
	size_t next_frame;
};

static void destroy_state(void *pointer)
{
	struct python_state *state = pointer;

	python_functions_deinit(&state->functions);
	vec_free(&state->frames);
	free(state);
}

static void *recognise(struct binary *binary)
{
	return python_binary_create(&binary->table, &binary->note);
}

static bool is_likely(const char *path, const struct image *image, const char *first_line)
{
	return strstr(path_base(path), "python") || strstr(first_line, "python");
}

static void configure(const struct binary *binary, struct runtime_settings *settings)
{
	const struct python_binary *python = binary->runtime_facts;

	memcpy(settings->words, &python->settings, sizeof(python->settings));
}

static void qualify_name(struct splice *splice, struct python_function *function)
{
	if (*function->file != '/' || *function->name == '<')
		return;

	AUTO_CLOSE int fd = root_open_file(splice->root(splice->context), function->file);
	AUTO_FREE char *source = xreallocarray(NULL, LARGEST_SOURCE, 1);
	ssize_t size = fd < 0 ? -1 : read(fd, source, LARGEST_SOURCE);
	char *name = size > 0 ? python_qualified_name(cursor_over(source, size), function->name,
						      function->first_line)
			      : NULL;

	if (name) {
		free(function->name);
		function->name = name;
	}
}

static void take_description(struct python_state *state, struct splice *splice,
			     const struct runtime_part *part)
{
	struct code_description description = { 0 };
	AUTO_BUFFER byte_vec lines = { 0 };

	part_copy(part->bytes, &description.code, sizeof(description.code));
	while (++part <= vec_last(&splice->parts) && part->type > PYTHON_CODE) {
		if (part->type == PYTHON_NAME)
			description.name = part->bytes;
		else if (part->type == PYTHON_FILE)
			description.file = part->bytes;
		else
			put_bytes(&lines, part->bytes.at, cursor_left(&part->bytes));
	}
	description.lines = cursor_over(lines.items, lines.count);
	description.code.has_lines &= lines.count == description.code.lines_size;
	if (python_functions_find(&state->functions, description.code.hash))
		return;

	struct python_function *function = python_function_create(&description);

	if (description.code.minor_version < FIRST_WITH_QUALIFIED_NAMES)
		qualify_name(splice, function);
	python_functions_add(&state->functions, description.code.hash, function);
}

static void take_parts(struct python_state *state, struct splice *splice)
{
	state->sample++;
	state->frames.count = state->next_frame = 0;
	vec_for_each(part, &splice->parts) {
		if (part->type == PYTHON_CODE)
			take_description(state, splice, part);
		else if (part->type == PART_FRAMES)
			vec_append(&state->frames, part->bytes.at,
				   cursor_left(&part->bytes) / sizeof(struct python_frame));
	}
}

/* 3.13 and later put a frame of their own around a call of __init__. */
static bool is_trampoline(const struct python_function *function)
{
	return !strcmp(function->file, "__init__") && !strcmp(function->name, "__init__");
}

static void add_frame(struct python_state *state, struct splice *splice,
		      const struct python_frame *frame)
{
	struct python_function *function =
		python_functions_find(&state->functions, frame->code_hash);

	if (!function || !*function->name) {
		vec_push(&splice->frames, splice_name(splice, FRAME_PYTHON, "[unknown]", ""));
		return;
	}
	if (is_trampoline(function))
		return;
	if (function->sample != state->sample)
		function->text_offset =
			splice_name(splice, FRAME_PYTHON, function->name, function->file).address;
	function->sample = state->sample;
	vec_push(&splice->frames,
		 (struct raw_frame){ function->text_offset, .kind = RAW_NAMED,
				     .line = python_function_line(function, frame->instruction) });
}

/* False if the frames run out before an entry from C. */
static bool add_group(struct python_state *state, struct splice *splice)
{
	while (state->next_frame < state->frames.count) {
		const struct python_frame *frame = &state->frames.items[state->next_frame++];

		if (frame->code_hash)
			add_frame(state, splice, frame);
		if (frame->is_entry)
			return true;
	}
	return false;
}

static enum python_role role_of(const struct raw_frame *frame)
{
	const struct python_binary *python = runtime_facts(frame, &python_runtime);

	return python ? python_binary_role(python, frame->address) : PYTHON_OTHER;
}

/* A greenlet has Python frames of its own, on top of the C stack of whichever one started it. */
static size_t count_evaluators(const struct splice *splice)
{
	size_t count = 0;

	for (size_t i = 0; i < splice->native_count; i++) {
		const struct raw_frame *frame = &splice->native[i];

		if (frame->binary && frame->binary->runtime)
			count += role_of(frame) == PYTHON_EVALUATOR;
		else if (count && frame->binary && strstr(frame->binary->path, "/_greenlet."))
			break;
	}
	return count;
}

/* Unwinding generated code by frame pointers that it does not keep can skip an evaluator. */
static void cut_after_generated_code(struct splice *splice)
{
	for (size_t i = 0; i < splice->native_count; i++) {
		if (splice->native[i].kind == RAW_GENERATED) {
			splice->native_count = i + 1;
			splice->sample->status = WALK_BAD_FRAME;
		}
	}
}

/* A child of posix_spawn() is not, though its parent's thread state seems to be its own. */
static bool is_in_interpreter(const struct splice *splice)
{
	for (size_t i = 0; i < splice->native_count; i++)
		if (runtime_facts(&splice->native[i], &python_runtime))
			return true;
	return false;
}

static size_t count_groups(const struct python_state *state)
{
	size_t count = 0;

	vec_for_each(frame, &state->frames)
		count += frame->is_entry;
	return count;
}

static void splice_python(void **pointer, struct splice *splice)
{
	struct python_state *state = *pointer = *pointer ?: xcalloc(1, sizeof(*state));
	enum walk_status *status = &splice->sample->status;

	take_parts(state, splice);

	size_t groups = count_groups(state);

	if (*status == WALK_WHOLE && groups > count_evaluators(splice))
		cut_after_generated_code(splice);

	size_t evaluators = count_evaluators(splice);
	enum walk_status python_status =
		splice->parts.count ? splice->runtime_status : WALK_IN_RUNTIME;
	/* The innermost evaluator has no frame yet, or none any more. */
	size_t idle = python_status == WALK_WHOLE && evaluators == groups + 1;

	for (size_t i = 0, seen = 0; i < splice->native_count; i++) {
		enum python_role role = role_of(&splice->native[i]);

		if (role == PYTHON_EVALUATOR && ++seen > idle && seen <= evaluators) {
			bool is_complete = add_group(state, splice);

			/* A frame that is thrown into is on the stack without an evaluator. */
			while (seen == 1 && *status == WALK_WHOLE && groups-- > evaluators)
				add_group(state, splice);
			if (!is_complete) {
				if (!splice->parts.count)
					vec_append(&splice->frames, &splice->native[i],
						   splice->native_count - i);
				*status = python_status == WALK_WHOLE ? WALK_BAD_FRAME
								      : python_status;
				return;
			}
		}
		if (role == PYTHON_OTHER || splice->shows_interpreter)
			vec_push(&splice->frames, splice->native[i]);
	}
	if (*status == WALK_WHOLE && groups && !evaluators && is_in_interpreter(splice))
		*status = WALK_BAD_FRAME;
	/* Where the native stack is cut, the Python frames beyond it are still worth having. */
	while (*status != WALK_WHOLE && add_group(state, splice))
		continue;
}

const struct runtime python_runtime = {
	.kind = RUNTIME_PYTHON,
	.recognise = recognise,
	.is_likely = is_likely,
	.hides_inlined = python_only_passes_calls_on,
	.configure = configure,
	.splice = splice_python,
	.destroy_state = destroy_state,
};

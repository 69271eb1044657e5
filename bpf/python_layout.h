/* Where CPython keeps what a stack walk needs, and what the kernel sends of it. */
#pragma once

#include "bpf/abi.h"

/* Offsets in bytes, unless said otherwise. Each field that a build lacks is 0. */
struct python_layout {
	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame; /* In 3.11 and 3.12 it points at a structure that holds the frame. */
	__u16 holder_frame;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction; /* A number until 3.10, and then a pointer. */
	__u16 frame_entry;	 /* In 3.11 a flag, and then the frame's owner. */
	__u16 frame_copy;	 /* Free-threaded 3.14: which copy of the bytecode it runs. */
	__u16 entry_owner;	 /* Owners from this value on mark an entry from C. */
	__u16 code_name;
	__u16 code_file;
	__u16 code_first_line;
	__u16 code_lines;
	__u16 code_instructions;
	__u16 code_copies;
	__u16 object_type;
	__u16 type_name;
	__u16 bytes_size;
	__u16 bytes_data;
	__u16 string_length;
	__u16 string_state;
	__u16 string_kind_bit; /* Three bits of width, then "compact", then "ASCII". */
	__u16 string_ascii_data;
	__u16 string_wide_extra; /* Other text starts this much further on. */
};

enum {
	PYTHON_OBJECT_SIZE = 256, /* The fields of frames, code and strings lie below this. */
};

struct python_settings {
	__u64 runtime; /* The addresses of _PyRuntime and PyCode_Type in their file. */
	__u64 code_type;
	__u16 minor_version;
	__u16 frame_size; /* These two cover just the fields that are read. */
	__u16 code_size;
	struct python_layout layout;
};

_Static_assert(sizeof(struct python_settings) <= sizeof(((struct runtime_settings *)0)->words),
	       "it must fit");

/*
 * Code is known by a hash of its name, file and lines, and never by its address, which the next
 * code object may have. Each CPU describes it along with the first sample that has it.
 */
enum python_part {
	PYTHON_CODE = FIRST_OWN_PART,
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES, /* Any number of these. */
};

struct python_code {
	__u64 hash;
	__s32 first_line;
	__u32 lines_size;
	__u8 minor_version;
	__u8 has_lines;
	__u8 name_width; /* Bytes in a character. */
	__u8 file_width;
};

/* Two words of PART_FRAMES. */
struct python_frame {
	__u64 code_hash;   /* 0 for a frame that only marks an entry from C. */
	__s32 instruction; /* In bytes; below 0 before the first. */
	__u32 is_entry;	   /* The frames after it belong to an outer call of the evaluator. */
};

/* Reduces call-frame information to the rules that the unwind step knows. */
#pragma once

#include "user/unwind/cfi_program.h"
#include "user/unwind/rows.h"

/* Adds the rows of the function that `program` was started on. */
void cfi_add_rows(struct cfi_program *program, struct rows *rows);

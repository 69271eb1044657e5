/* Python before 3.11 keeps no qualified name with its code, but the source file implies one. */
#pragma once

#include "user/base/cursor.h"

/*
 * "Class.method" or "outer.<locals>.inner", for the caller to free. NULL unless the source defines
 * just that name at that line, or after decorators that start there.
 */
char *python_qualified_name(struct cursor source, const char *name, uint32_t first_line);

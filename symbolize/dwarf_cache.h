/*
 * The indexes of the units that were used last, of all files together. A unit that is too large is
 * indexed for a window of addresses at a time.
 */
#pragma once

#include "symbolize/dwarf_lines.h"

struct dwarf_cache *dwarf_cache_create(size_t limit);
/* Every unit must have been forgotten. */
void dwarf_cache_destroy(struct dwarf_cache *cache);
size_t dwarf_cache_memory(const struct dwarf_cache *cache);

/* What is asked for from here on covers `address`, and stays until the next look-up begins. */
void dwarf_cache_begin_lookup(struct dwarf_cache *cache, uint64_t address);
void dwarf_cache_trim(struct dwarf_cache *cache, size_t memory);

/* Each is empty if it cannot be read, of which the unit's origin is told. */
const struct dwarf_scopes *dwarf_unit_scopes(struct dwarf_unit *unit);
const struct dwarf_lines *dwarf_unit_lines(struct dwarf_unit *unit);
/* For a unit that is about to go. */
void dwarf_unit_forget(struct dwarf_unit *unit);

/* Tells the origin what error_message() says. */
void dwarf_note_unreadable(const struct dwarf_context *context);

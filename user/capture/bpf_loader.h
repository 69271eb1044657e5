/*
 * Loads a BPF object with the kernel doing its CO-RE relocations. libbpf would otherwise read the
 * kernel's BTF, which takes more time and more memory than all the rest of a short recording.
 */
#pragma once

#include <bpf/libbpf.h>

struct loaded_object;

struct loaded_object *loaded_object_create(struct bpf_object *object);
/* Leaves the descriptors open: they are the caller's. */
void loaded_object_destroy(struct loaded_object *loaded);

int loaded_object_map(const struct loaded_object *loaded, const struct bpf_map *map);
int loaded_object_program(const struct loaded_object *loaded, const struct bpf_program *program);

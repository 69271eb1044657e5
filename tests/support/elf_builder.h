/* Makes small ELF images in memory, so that odd input needs no special compiler. */
#pragma once

#include <elf.h>

#include "symbolize/image.h"

struct test_section {
	const char *name;
	uint64_t address; /* If not zero, the section gets a segment of its own. */
	uint32_t segment_flags;
	const void *bytes;
	size_t size;
};

static inline uint64_t append_aligned(byte_vec *file, const void *bytes, size_t size)
{
	while (file->count % 8)
		vec_push(file, 0);
	vec_append(file, bytes, size);
	return file->count - size;
}

static inline struct image *build_image(const struct test_section *sections, size_t count)
{
	VEC(Elf64_Shdr) headers = { 0 };
	VEC(Elf64_Phdr) segments = { 0 };
	byte_vec names = { 0 };
	byte_vec file = { 0 };
	Elf64_Ehdr header = { .e_ident = ELFMAG "\2\1\1", .e_machine = EM_X86_64 };

	append_aligned(&file, &header, sizeof(header));
	vec_push(&headers, { 0 });
	vec_push(&names, 0);
	for (const struct test_section *section = sections; section < sections + count; section++) {
		uint64_t offset = append_aligned(&file, section->bytes, section->size);

		vec_push(&headers, { .sh_name = (uint32_t)names.count,
				     .sh_type = SHT_PROGBITS,
				     .sh_addr = section->address,
				     .sh_offset = offset,
				     .sh_size = section->size });
		vec_append(&names, section->name, strlen(section->name) + 1);
		if (section->address)
			vec_push(&segments, { .p_type = PT_LOAD,
					      .p_flags = section->segment_flags,
					      .p_offset = offset,
					      .p_vaddr = section->address,
					      .p_filesz = section->size,
					      .p_memsz = section->size });
	}
	header.e_shstrndx = (uint16_t)headers.count;
	vec_push(&headers, { .sh_type = SHT_STRTAB,
			     .sh_size = names.count,
			     .sh_offset = append_aligned(&file, names.items, names.count) });
	header.e_shnum = (uint16_t)headers.count;
	header.e_shoff = append_aligned(&file, headers.items, headers.count * sizeof(Elf64_Shdr));
	header.e_phnum = (uint16_t)segments.count;
	header.e_phoff = append_aligned(&file, segments.items, segments.count * sizeof(Elf64_Phdr));
	memcpy(file.items, &header, sizeof(header));

	struct image *image = image_from_memory(file.items, file.count);

	vec_free(&headers);
	vec_free(&segments);
	vec_free(&names);
	vec_free(&file);
	return image;
}

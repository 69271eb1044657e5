# make tidy: clang-tidy over all C, again only for the files that have changed.
TIDY := clang-tidy --quiet
TIDY_COMPILED := $(OBJECTS:.o=.tidy) $(addsuffix .tidy,$(UNIT_TESTS) $(TEST_TOOLS) $(FUZZERS))
TIDY_BPF := $(patsubst %.c,$(BUILD)/%.tidy,$(wildcard bpf/*.c))
TIDY_STANDALONE := $(patsubst %.c,$(BUILD)/%.tidy,$(wildcard examples/*.c tests/programs/*.c \
	tests/programs/*/*.c tests/guest/*.c))

# Its count of the warnings that it suppressed in system headers is shown only on failure.
tidy_with = mkdir -p $(@D); $(TIDY) $< -- $(1) >$@ 2>&1 || { cat $@; false; }

.PHONY: tidy
tidy: $(TIDY_COMPILED) $(TIDY_BPF) $(TIDY_STANDALONE)

# Depending on the object brings in the headers that the file includes.
$(TIDY_COMPILED): $(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@$(call tidy_with,$(ALL_CPPFLAGS) -std=gnu17)

$(TIDY_BPF): $(BUILD)/%.tidy: %.c $(wildcard bpf/*.h) .clang-tidy
	@$(call tidy_with,$(BPF_CFLAGS))

$(TIDY_STANDALONE): $(BUILD)/%.tidy: %.c .clang-tidy
	@$(call tidy_with,-D_GNU_SOURCE -iquote .)

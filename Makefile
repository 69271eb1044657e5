# make [SANITIZE=address,undefined] [CROSS_COMPILE=aarch64-linux-gnu-] [BUILD=build]
VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wundef -Wmissing-prototypes \
	-Wstrict-prototypes -Wwrite-strings -Wimplicit-fallthrough -Wno-unused-parameter
WERROR ?= -Werror
CFLAGS ?= -O2 -g
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
ALL_CPPFLAGS := -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -iquote . -isystem $(BUILD)/generated \
	$(CPPFLAGS)
ALL_CFLAGS := -std=gnu17 -pthread $(WARNINGS) $(WERROR) $(SANITIZER_FLAGS) $(CFLAGS)
LDLIBS := -Wl,--as-needed
LDLIBS += -lmd -lbpf $(if $(filter x86_64,$(ARCH)),-lZydis)
LDLIBS += -lelf -liberty -llzma -ldeflate -lisal
LDLIBS += -lzstd -lm
LDLIBS += -lncursesw

BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu17 $(WARNINGS) -Wno-missing-prototypes \
	-Wno-missing-field-initializers $(WERROR) -D__TARGET_ARCH_$(ARCH) -iquote . \
	-idirafter /usr/include/$(shell gcc -print-multiarch)

PROGRAM := $(BUILD)/stackprof-bpf
LIBRARY := $(BUILD)/libstackprof.a
SOURCES := $(wildcard user/*/*.c symbolize/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MAIN := $(BUILD)/user/cli/main.o
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: all unit-tests test-tools install deb clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAM)

unit-tests: $(UNIT_TESTS)

test-tools: $(TEST_TOOLS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c $< -o $@

# The assembler embeds these, so the compiler does not list them.
$(BUILD)/user/export/html.o: $(wildcard user/export/page/*.*)
$(BUILD)/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(BUILD)/user/capture/sampler.o: $(BUILD)/generated/sampler.skel.h
$(BUILD)/user/capture/runtime_loader.o: $(BUILD)/generated/runtimes.skel.h

$(LIBRARY): $(filter-out $(MAIN),$(OBJECTS))
	$(RM) $@
	$(AR) rcsT $@ $^

$(PROGRAM): $(MAIN) $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(UNIT_TESTS) $(TEST_TOOLS): %: %.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lcmocka -ldw -o $@

$(FUZZERS): %: %.o $(LIBRARY)
	$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LDLIBS) -o $@

install: $(PROGRAM)
	install -D -m 755 $(PROGRAM) $(DESTDIR)$(PREFIX)/bin/stackprof-bpf
	install -D -m 644 docs/stackprof-bpf.1 $(DESTDIR)$(PREFIX)/share/man/man1/stackprof-bpf.1
	install -D -m 644 scripts/completion/stackprof-bpf.bash \
		$(DESTDIR)$(PREFIX)/share/bash-completion/completions/stackprof-bpf
	install -D -m 644 scripts/completion/_stackprof-bpf \
		$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_stackprof-bpf

deb: $(PROGRAM)
	$(RM) -r $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr
	scripts/deploy/make-deb $(BUILD) $(VERSION)

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d) $(UNIT_TESTS:=.d) $(TEST_TOOLS:=.d) $(FUZZERS:=.d) \
	$(wildcard $(BUILD)/bpf/*.d)

include scripts/lib/tidy.mk

/* usage: busy sort|clock|read|signal|bpf. Spins under main -> outer -> middle until killed. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink;
static volatile int keep_going = 1;
static int numbers[1 << 14];

NOINLINE static int compare(const void *a, const void *b)
{
	for (int i = 0; i < 50; i++)
		sink++;
	return *(const int *)a - *(const int *)b;
}

NOINLINE static void on_signal(int number)
{
	while (keep_going)
		sink += number;
}

static int load_counting_program(void)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV },
		{ .code = BPF_ALU64 | BPF_ADD, .imm = 1 },
		{ .code = BPF_JMP | BPF_JLT, .off = -2, .imm = 400 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr load;

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = sizeof(code) / sizeof(code[0]);
	load.insns = (unsigned long)code;
	load.license = (unsigned long)"";
	memcpy(load.prog_name, "counting", sizeof("counting"));
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

static long run_program(int fd)
{
	union bpf_attr run;

	memset(&run, 0, sizeof(run));
	run.test.prog_fd = fd;
	run.test.data_in = (unsigned long)numbers;
	run.test.data_size_in = 64;
	run.test.repeat = 10000;
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run));
}

NOINLINE static int middle(const char *work)
{
	int fd = strcmp(work, "bpf") ? open("/dev/zero", O_RDONLY) : load_counting_program();
	struct timespec now;
	long status = 0;

	signal(SIGUSR1, on_signal);
	while (fd >= 0 && status >= 0) {
		if (!strcmp(work, "clock"))
			status = clock_gettime(CLOCK_MONOTONIC, &now);
		else if (!strcmp(work, "read"))
			status = read(fd, numbers, sizeof(numbers));
		else if (!strcmp(work, "signal"))
			status = raise(SIGUSR1);
		else if (!strcmp(work, "bpf"))
			status = run_program(fd);
		else
			qsort(numbers, sizeof(numbers) / sizeof(numbers[0]), sizeof(numbers[0]),
			      compare);
	}
	perror(work);
	return sink;
}

NOINLINE static int outer(const char *work)
{
	return middle(work) + sink;
}

int main(int argc, char **argv)
{
	prctl(PR_SET_NAME, argv[argc - 1]);
	return outer(argv[argc - 1]) + sink + 1;
}

/* assembly KIND [SECONDS]: calls leaf() through hand-written code. */
#include <string.h>

#include "burn.h"

void leaf(void);
void by_other_register(void);
void undescribed(void);
void hopeless(void);
void huge_frame(void);
void leaf_by_register(void);
void leaf_by_index(void);
void runs_into_padding(void);
void unaligned(void);
void unaligned_later(void);
void fp_moved_away(void);
void sp_in_slot(void);
void sp_put_away(void);
void sp_in_register(void);

static double seconds;

FRAME void leaf(void)
{
	burn(seconds);
}

#define FUNCTION(name, body)                                                             \
	__asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" body \
		".size " #name ", .-" #name "\n")

#ifdef __x86_64__
FUNCTION(by_other_register, ".cfi_startproc\n push %r12\n .cfi_def_cfa_offset 16\n"
			    ".cfi_offset r12, -16\n mov %rsp, %r12\n .cfi_def_cfa_register r12\n"
			    "sub $100, %rsp\n and $-32, %rsp\n call leaf\n mov %r12, %rsp\n"
			    "pop %r12\n .cfi_def_cfa rsp, 8\n ret\n .cfi_endproc\n");
FUNCTION(undescribed, "push %rbx\n push %rbp\n sub $40, %rsp\n mov $1, %ebp\n call leaf\n"
		      "add $40, %rsp\n pop %rbp\n pop %rbx\n ret\n");
FUNCTION(hopeless, "push %r12\n mov %rsp, %r12\n sub $100, %rsp\n and $-32, %rsp\n call leaf\n"
		   "mov %r12, %rsp\n pop %r12\n ret\n");
FUNCTION(huge_frame, "sub $0x1000000, %rsp\n xor %eax, %eax\n mov $400000000, %ecx\n"
		     "1: dec %ecx\n jnz 1b\n add $0x1000000, %rsp\n ret\n");
FUNCTION(leaf_by_register, ".cfi_startproc\n lea -24(%rsp), %r9\n .cfi_def_cfa r9, 32\n"
			   "sub $100, %rsp\n and $-32, %rsp\n 1: jmp 1b\n .cfi_endproc\n");
__asm__(".text\n.balign 64\n");
FUNCTION(runs_into_padding, ".cfi_startproc\n cmp %rdx, %rcx\n .cfi_endproc\n");
__asm__(".balign 64, 0x90\n");
FUNCTION(after_padding, ".cfi_startproc\n jmp runs_into_padding\n .cfi_endproc\n");
/* As in video codecs: no unwind data, and only a table of pointers leads to the functions. */
#ifdef FAR_ON
__asm__(".text\n.rept 200000\n .fill 3, 4, 0xc0580f66\n ret\n .balign 16\n .endr\n");
#endif
#define COUNT_DOWN "mov $20000, %edx\n 1: dec %edx\n jnz 1b\n"
FUNCTION(helper, COUNT_DOWN "ret\n");
FUNCTION(described_helper, ".cfi_startproc\n" COUNT_DOWN "ret\n .cfi_endproc\n");
FUNCTION(near_helper, COUNT_DOWN "ret\n");
FUNCTION(unaligned,
	 "call near_helper\n push %rbx\n push %r12\n call helper\n pop %r12\n pop %rbx\n" COUNT_DOWN
	 "ret\n");
FUNCTION(
	sp_in_slot,
	"push %rbx\n push %rbp\n mov %rsp, %rax\n and $-64, %rsp\n sub $128, %rsp\n"
	"mov %rax, 96(%rsp)\n xor %eax, %eax\n mov $1, %ebp\n sub $64, %rsp\n call described_helper\n add $64, %rsp\n" COUNT_DOWN
	"mov 96(%rsp), %rsp\n pop %rbp\n pop %rbx\n ret\n");
FUNCTION(unaligned_later,
	 "push %rbx\n call helper\n push %r12\n call helper\n pop %r12\n" COUNT_DOWN
	 "pop %rbx\n mov near_helper@GOTPCREL(%rip), %rax\n jmp *%rax\n");
FUNCTION(fp_moved_away, "sub $216, %rsp\n mov %rbp, 104(%rsp)\n xor %ebp, %ebp\n" COUNT_DOWN
			"mov 104(%rsp), %rbp\n add $216, %rsp\n ret\n");
FUNCTION(makes_them_entries, "call unaligned_later\n call fp_moved_away\n ret\n");
/* Its register points at a return address that is not its own. */
FUNCTION(
	sp_put_away,
	"mov %rsp, %r10\n and $-32, %rsp\n push %r10\n mov leaf@GOTPCREL(%rip), %rax\n inc %rax\n push %rax\n mov %rsp, %r10\n" COUNT_DOWN
	"pop %rax\n pop %r10\n mov %r10, %rsp\n ret\n");
FUNCTION(sp_in_register,
	 "mov %rsp, %rcx\n and $-64, %rsp\n sub $128, %rsp\n call near_helper\n" COUNT_DOWN
	 "mov %rcx, %rsp\n ret\n");

static FRAME void repeat(void (*function)(void))
{
	for_seconds(seconds) for (int i = 0; i < 100; i++) function();
}

/* The escape is "CFA = *(rsp + 16 + 8 * r10) + 8". */
FUNCTION(leaf_by_index, ".cfi_startproc\n mov %rsp, %rax\n sub $100, %rsp\n and $-32, %rsp\n"
			"mov $3, %r10\n mov %rax, 16(%rsp, %r10, 8)\n"
			".cfi_escape 0x0f, 10, 0x77, 16, 0x7a, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
			"1: jmp 1b\n .cfi_endproc\n");
#else
FUNCTION(by_other_register, ".cfi_startproc\n stp x19, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n"
			    ".cfi_offset x19, -16\n .cfi_offset x30, -8\n mov x19, sp\n"
			    ".cfi_def_cfa_register x19\n sub sp, sp, 96\n bl leaf\n mov sp, x19\n"
			    "ldp x19, x30, [sp], 16\n ret\n .cfi_endproc\n");
FUNCTION(undescribed, "sub sp, sp, 48\n stp x29, x30, [sp, 16]\n mov x29, 1\n bl leaf\n"
		      "ldp x29, x30, [sp, 16]\n add sp, sp, 48\n ret\n");
FUNCTION(hopeless, "stp x19, x30, [sp, -16]!\n mov x19, sp\n sub x0, x19, 100\n"
		   "and sp, x0, -32\n bl leaf\n mov sp, x19\n ldp x19, x30, [sp], 16\n ret\n");
FUNCTION(huge_frame, "sub sp, sp, 0x800, lsl 12\n mov x0, 0\n mov x1, 0x18000000\n"
		     "1: subs x1, x1, 1\n b.ne 1b\n add sp, sp, 0x800, lsl 12\n ret\n");
FUNCTION(leaf_by_register, ".cfi_startproc\n sub x9, sp, 32\n .cfi_def_cfa x9, 32\n"
			   "sub sp, sp, 96\n 1: b 1b\n .cfi_endproc\n");
/* The escape is "CFA = *(sp + 16 + 8 * x10) + 8". */
FUNCTION(leaf_by_index, ".cfi_startproc\n sub x0, sp, 8\n sub sp, sp, 96\n mov x10, 3\n"
			"str x0, [sp, 40]\n"
			".cfi_escape 0x0f, 10, 0x8f, 16, 0x7a, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
			"1: b 1b\n .cfi_endproc\n");
#endif

/* No ring has room for a copy of this stack, so only the kernel side can unwind it. */
static FRAME void under_large_frame(void (*function)(void))
{
	volatile char large[4 << 20];

	large[0] = 0;
	function();
	seconds += large[0];
}

FRAME int main(int argc, char **argv)
{
	seconds = seconds_in(argc, argv, 2);
	if (!strcmp(argv[1], "by_other_register"))
		by_other_register();
	else if (!strcmp(argv[1], "undescribed"))
		undescribed();
	else if (!strcmp(argv[1], "huge_frame"))
		huge_frame();
	else if (!strcmp(argv[1], "leaf_by_register"))
		under_large_frame(leaf_by_register);
	else if (!strcmp(argv[1], "leaf_by_index"))
		under_large_frame(leaf_by_index);
#ifdef __x86_64__
	else if (!strcmp(argv[1], "runs_into_padding"))
		runs_into_padding();
	else if (!strcmp(argv[1], "unaligned"))
		repeat(unaligned);
	else if (!strcmp(argv[1], "unaligned_later"))
		repeat(unaligned_later);
	else if (!strcmp(argv[1], "sp_put_away"))
		repeat(sp_put_away);
	else if (!strcmp(argv[1], "fp_moved_away"))
		repeat(fp_moved_away);
	else if (!strcmp(argv[1], "sp_in_slot"))
		repeat(sp_in_slot);
	else if (!strcmp(argv[1], "sp_in_register"))
		repeat(sp_in_register);
#endif
	else
		hopeless();
	return 0;
}

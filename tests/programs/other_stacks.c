/* other_stacks SHAPE SECONDS: frames whose callers do not lie right above sp. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

static double seconds;

KEEP static void leaf(void)
{
	SPIN(seconds);
}

/* Calls the function on the stack with that top. Its CFI leads back, as that of a coroutine's or a
 * fiber's library does. */
void call_on_stack(void (*function)(void), void *top);
__asm__(".text\n.type call_on_stack, @function\ncall_on_stack:\n"
        ".cfi_startproc\n"
        "mov %rsp, -16(%rsi)\n"
        "lea -16(%rsi), %rsp\n"
        ".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8\n"
        "call *%rdi\n"
        "mov (%rsp), %rsp\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n.size call_on_stack, . - call_on_stack");

/* Counts down with its caller's sp kept below its own, as OpenSSL's SHA-2 does. */
void below_sp(long count);
__asm__(".text\n.type below_sp, @function\nbelow_sp:\n"
        ".cfi_startproc\n"
        "mov %rsp, %rax\n"
        ".cfi_def_cfa %rax, 8\n"
        "sub $256, %rsp\n"
        "and $-256, %rsp\n"
        "mov %rax, -8(%rsp)\n"
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
        "1: dec %rdi\n"
        "jnz 1b\n"
        "mov -8(%rsp), %rsp\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n.size below_sp, . - below_sp");

KEEP static void *switches(void *unused)
{
	static _Alignas(16) char stack[65536];

	call_on_stack(leaf, stack + sizeof(stack));
	STAY();
	return unused;
}

KEEP static void red_zone(void)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds)
		below_sp(1000000);
}

KEEP static void untouched(void)
{
	volatile char buffer[32768];

	buffer[0] = 0;
	leaf();
	(void)buffer[0];
}

KEEP static void deep(void)
{
	char buffer[100000];

	memset(buffer, 1, sizeof(buffer));
	__asm__ volatile("" : : "r"(buffer) : "memory");
	leaf();
	STAY();
}

int main(int count, char **words)
{
	pthread_t thread;

	if (count != 3)
		return 2;
	seconds = atof(words[2]);
	if (strcmp(words[1], "switches") == 0)
		switches(NULL);
	else if (strcmp(words[1], "red_zone") == 0)
		red_zone();
	else if (strcmp(words[1], "untouched") == 0)
		untouched();
	else if (strcmp(words[1], "deep") == 0)
		deep();
	else
		return pthread_create(&thread, NULL, switches, NULL) || pthread_join(thread, NULL);
	STAY();
	return 0;
}

/* no_frame_pointer SHAPE: generated code that keeps no frame pointer. It prints the ids of its
 * processes. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SECONDS 0.3

typedef void generated(long count, void (*callee)(void));

/* Each has a frame that it never writes to, and takes rbp for its own use. */
extern const char counts[], counts_end[], jumps_back[], jumps_back_end[];
__asm__(".section .rodata\n"
        "counts: push %rbp\n sub $208, %rsp\n mov %rdi, %rbp\n"
        "1: dec %rbp\n jnz 1b\n"
        "call *%rsi\n add $208, %rsp\n pop %rbp\n ret\n"
        "counts_end:\n"
        "jumps_back: sub $32, %rsp\n"
        "1: dec %rbp\n jnz 1b\n"
        "add $32, %rsp\n jmp *%rbx\n"
        "jumps_back_end:\n");

/* Like an interpreter, it has the code run on its own frame. */
void interprets(long count, generated *const *code);
__asm__(".text\n.type interprets, @function\ninterprets:\n"
        ".cfi_startproc\n"
        "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
        "push %rbx\n .cfi_def_cfa_offset 24\n .cfi_offset %rbx, -24\n"
        "mov %rdi, %rbp\n lea 1f(%rip), %rbx\n jmp *(%rsi)\n"
        "1: pop %rbx\n .cfi_def_cfa_offset 16\n pop %rbp\n .cfi_def_cfa_offset 8\n ret\n"
        ".cfi_endproc\n.size interprets, . - interprets");

KEEP static void leaf(void)
{
	COUNT_TO(300000);
}

KEEP static void nothing(void)
{
}

/* It leaves behind the return address of a call through a pointer. */
KEEP static void earlier(void (*callee)(void))
{
	volatile char room[72];

	room[0] = 0;
	callee();
	(void)room[0];
}

static generated *generate(const char *start, const char *end, int fd)
{
	size_t size = (size_t)(end - start);

	if (fd >= 0 && write(fd, start, size) < 0)
		exit(1);
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	return (generated *)memcpy(code, start, size);
}

KEEP static void calls(generated *code)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < SECONDS) {
		earlier(nothing);
		code(300000, leaf);
	}
}

KEEP static void jumps(generated *code)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < SECONDS)
		interprets(300000, &code);
}

static void name_in_map(generated *code, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");
	fprintf(map, "%lx %lx %s\n", (uintptr_t)code, counts_end - counts, name);
	fclose(map);
	dprintf(1, "%d\n", getpid());
}

static void name_in_dump(generated *code, const char name[16])
{
	uint64_t now_ns = (uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9);
	uint64_t size = (uint64_t)(counts_end - counts);
	uint64_t pid = (uint64_t)getpid();
	uint64_t header[] = { 0x14a695444, 62ULL << 32 | 40, pid << 32, now_ns, 0 };
	uint64_t load[] = {
		(72 + size) << 32, now_ns, pid << 32 | pid, (uintptr_t)code, (uintptr_t)code, size, 1
	};
	char path[64];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	FILE *dump = fopen(path, "w+");
	fwrite(header, sizeof(header), 1, dump);
	fwrite(load, sizeof(load), 1, dump);
	fwrite(name, 16, 1, dump);
	fwrite(counts, size, 1, dump);
	fflush(dump);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
}

int main(int count, char **words)
{
	const char *shape = count == 2 ? words[1] : "";
	int fd = strcmp(shape, "file") ? -1 : open("code.dll", O_RDWR | O_CREAT, 0644);
	generated *code = generate(counts, counts_end, fd);

	if (strstr(shape, "dump"))
		name_in_dump(code, (char[16]){ "inherited" });
	else if (fd >= 0 || strstr(shape, "map"))
		name_in_map(code, fd >= 0 ? "from_file" : "inherited");
	/* Its files are then older than the child. */
	if (strstr(shape, "forks") && (usleep(150000) || fork()))
		return wait(NULL) < 0;
	if (strcmp(shape, "jumps") == 0)
		jumps(generate(jumps_back, jumps_back_end, -1));
	else
		calls(code);
	STAY();
	return 0;
}

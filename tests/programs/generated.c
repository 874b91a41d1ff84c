/* generated early|late [COUNT]: a JIT compiler that writes its perf map before or after its code
 * runs. The second function takes the first one's place. Each call counts down from COUNT. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char count_down[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static long count = 1000000;

static void publish(const void *code, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");
	if (!map)
		return;
	fprintf(map, "%lx 40 %s\n", (unsigned long)code, name);
	fclose(map);
}

static KEEP void run(void *code)
{
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.3;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (long done = 0; done < 1000000; done += count)
			((void (*)(long))code)(count);
}

static KEEP void runs_first(void *code)
{
	run(code);
	usleep(300000);
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	void *code =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc < 2 || code == MAP_FAILED)
		return 2;
	count = argc > 2 ? atol(argv[2]) : count;
	memcpy(code, count_down, sizeof(count_down));
	printf("%d\n", getpid());
	if (strcmp(argv[1], "late") == 0) {
		runs_first(code);
		publish(code, "first");
		return 0;
	}
	publish(code, "first");
	runs_first(code);
	publish(code, "second");
	run(code);
	return 0;
}

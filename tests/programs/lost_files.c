/* lost_files HOW [PLUGIN.so]...: runs code whose file is gone, moved, or no longer mapped. A plugin
 * is a build of plugin.c. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

extern char _init[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

static void check(int is_fine)
{
	if (!is_fine)
		exit(1);
}

KEEP static void leaf(void)
{
	SPIN(0.3);
}

/* As a loader does for huge pages. */
KEEP static void moves_its_code(void)
{
	char *start = (char *)((uintptr_t)_init & ~4095UL);
	size_t size = (size_t)(etext - start + 4095) & ~4095UL;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	check(!mprotect(copy, size, PROT_READ | PROT_EXEC) &&
	      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start &&
	      !mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC));
	leaf();
	STAY();
}

/* Generated code takes the place of a library's. */
KEEP static void reuses_its_place(void *plugin)
{
	static const char counts_down[] = "\x48\xff\xcf\x75\xfb\xc3";
	char *code = dlsym(plugin, "run");
	char *page = (char *)((uintptr_t)code & ~4095UL);

	usleep(50000);
	dlclose(plugin);
	check(mmap(page, 8192, PROT_READ | PROT_WRITE | PROT_EXEC,
	           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
	memcpy(code, counts_down, sizeof(counts_down));
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.3)
		((void (*)(long))code)(1000000);
}

static void *load(const char *how, const char *original)
{
	char path[64] = "./loaded.so";
	int is_memfd = strcmp(how, "memfd") == 0;
	int from = open(original, O_RDONLY);
	int to = is_memfd ? memfd_create("plugin", 0) : creat(path, 0755);

	check(sendfile(to, from, NULL, 1 << 20) > 0);
	if (is_memfd)
		snprintf(path, sizeof(path), "/proc/self/fd/%d", to);
	else
		close(to);
	void *plugin = dlopen(path, RTLD_NOW);
	check(plugin != NULL);
	if (strcmp(how, "deleted") == 0)
		unlink(path);
	if (strcmp(how, "renamed") == 0)
		check(rename(path, "renamed.so") == 0);
	return plugin;
}

KEEP static void uses(void *plugin)
{
	((void (*)(double))dlsym(plugin, "run"))(0.3);
	dlclose(plugin);
}

int main(int count, char **words)
{
	if (count == 2)
		moves_its_code();
	for (int i = 2; i < count; i++)
		(strcmp(words[1], "reused") ? uses : reuses_its_place)(load(words[1], words[i]));
	return 0;
}

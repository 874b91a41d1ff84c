/* new_plugins ROUNDS PLUGIN.so: each round loads a copy of the plugin at a new address, runs it,
 * unloads it, and prints a line. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define PLUGIN_SIZE (5 << 12)

static void use_copy(int from, const char *path)
{
	int to = creat(path, 0755);
	Dl_info place;

	sendfile(to, from, &(off_t){ 0 }, 1 << 20);
	close(to);
	void *plugin = dlopen(path, RTLD_NOW);
	void (*run)(double) = plugin ? dlsym(plugin, "run") : NULL;
	if (!run || !dladdr(run, &place))
		exit(1);
	run(0.0005);
	dlclose(plugin);
	if (mmap(place.dli_fbase, PLUGIN_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	    MAP_FAILED)
		exit(1);
}

int main(int argc, char **argv)
{
	int from = argc > 2 ? open(argv[2], O_RDONLY) : -1;
	char path[64];

	for (long round = 0; from >= 0 && round < strtol(argv[1], NULL, 10); round++) {
		snprintf(path, sizeof(path), "./plugin-%ld.so", round);
		use_copy(from, path);
		dprintf(STDOUT_FILENO, "%ld\n", round);
		usleep(2000);
	}
	return from < 0;
}

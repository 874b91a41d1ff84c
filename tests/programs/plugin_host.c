/* plugin_host ROUNDS FIRST.so SECOND.so: loads, runs and unloads the two by turns. */
#include <dlfcn.h>
#include <stdlib.h>

#include "spin.h"

INLINE void use(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	if (!plugin)
		exit(1);
	((void (*)(double))dlsym(plugin, "run"))(0.0015);
	dlclose(plugin);
}

static KEEP void use_first(const char *path)
{
	use(path);
	STAY();
}

static KEEP void use_second(const char *path)
{
	use(path);
	STAY();
}

int main(int argc, char **argv)
{
	for (long round = argc > 3 ? strtol(argv[1], NULL, 10) : 0; round > 0; round--) {
		use_first(argv[2]);
		use_second(argv[3]);
	}
	return 0;
}

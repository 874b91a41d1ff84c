/* plugin_reload COPY FIRST.so SECOND.so: hot reloading. It installs each at one path with the
 * command COPY, and runs it. Built with PROFILES_ITSELF, it writes takibi.tkb through libtakibi. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

#ifdef PROFILES_ITSELF
#include <takibi.h>
#endif

INLINE void use(const char *copy, const char *path)
{
	char command[4096];

	snprintf(command, sizeof(command), "%s %s plugin.so", copy, path);
	void *plugin = system(command) == 0 ? dlopen("./plugin.so", RTLD_NOW) : NULL;
	if (!plugin)
		exit(1);
	((void (*)(double))dlsym(plugin, "run"))(0.4);
	dlclose(plugin);
}

static KEEP void use_first(const char *copy, const char *path)
{
	use(copy, path);
	STAY();
}

static KEEP void use_second(const char *copy, const char *path)
{
	use(copy, path);
	STAY();
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
#ifdef PROFILES_ITSELF
	if (!tk_start(NULL))
		return 1;
#endif
	use_first(argv[1], argv[2]);
	use_second(argv[1], argv[3]);
#ifdef PROFILES_ITSELF
	return !tk_write(tk_stop(), "takibi.tkb");
#else
	return 0;
#endif
}

/* plugin_reload write|backdate|link FIRST.so SECOND.so: hot reloading. It puts each at one path,
 * and runs it. Built with PROFILES_ITSELF, it writes takibi.tkb through libtakibi. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spin.h"

#ifdef PROFILES_ITSELF
#include <takibi.h>
#endif

/* With no child and no sleep, so that a profiler seldom sees the moment without a plugin. */
static bool install(const char *way, const char *path)
{
	if (strcmp(way, "link") == 0) {
		unlink("plugin.so");
		return link(path, "plugin.so") == 0;
	}
	int from = open(path, O_RDONLY);
	int to = open("plugin.so", O_WRONLY | O_CREAT, 0755);
	bool ok = from >= 0 && to >= 0 && sendfile(to, from, NULL, 1 << 20) > 0 &&
	          (strcmp(way, "backdate") != 0 || futimens(to, (struct timespec[2]){ 0 }) == 0);

	close(from);
	close(to);
	return ok;
}

INLINE void use(const char *way, const char *path)
{
	void *plugin = install(way, path) ? dlopen("./plugin.so", RTLD_NOW) : NULL;

	if (!plugin)
		exit(1);
	((void (*)(double))dlsym(plugin, "run"))(0.4);
	dlclose(plugin);
}

static KEEP void use_first(const char *way, const char *path)
{
	use(way, path);
	STAY();
}

static KEEP void use_second(const char *way, const char *path)
{
	use(way, path);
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

/* Debug files from a debuginfod server. The client library brings libcurl and a TLS stack, which
 * take longer to load than all of takibi, so it is loaded only when there is a server to ask. */
#include "object/debug_file.h"

#if TK_HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#define LOOK_UP(library, name) ((__typeof__(name) *)dlsym(library, #name))

struct request {
	const _Atomic bool *give_up;
};

static void *load_library(void)
{
	return dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
}

static int should_stop(debuginfod_client *client, long done, long total)
{
	void *library = load_library();
	const struct request *request = LOOK_UP(library, debuginfod_get_user_data)(client);

	(void)done;
	(void)total;
	dlclose(library);
	return request->give_up && *request->give_up;
}

static int fetch(void *library, const char *build_id, struct request *request)
{
	debuginfod_client *client = LOOK_UP(library, debuginfod_begin)();

	if (!client)
		return -1;
	LOOK_UP(library, debuginfod_set_user_data)(client, request);
	LOOK_UP(library, debuginfod_set_progressfn)(client, should_stop);
	int fd = LOOK_UP(library, debuginfod_find_debuginfo)(client, (const unsigned char *)build_id, 0,
	                                                     NULL);
	LOOK_UP(library, debuginfod_end)(client);
	return fd;
}

struct tk_elf *tk_debug_file_download(const char *build_id, const _Atomic bool *give_up)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct request request = { give_up };

	if (!urls || !*urls || !*build_id || (give_up && *give_up))
		return NULL;
	void *library = load_library();
	if (!library)
		return NULL;
	int fd = fetch(library, build_id, &request);
	dlclose(library);
	return tk_debug_file_adopt(fd, build_id);
}
#else
struct tk_elf *tk_debug_file_download(const char *build_id, const _Atomic bool *give_up)
{
	(void)build_id;
	(void)give_up;
	return NULL;
}
#endif

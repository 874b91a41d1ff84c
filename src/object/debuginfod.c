/* Debug files from a debuginfod server. The client library brings libcurl and a TLS stack, which
 * take longer to load than all of takibi, so it is loaded only when there is a server to ask. */
#include "object/debug_file.h"

#include "base/slice.h"

#define URLS "DEBUGINFOD_URLS"

/* A URL can have a password before its host, and a token after it. */
void tk_downloads_explain(struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer hosts = { 0 };

	for (struct tk_slice rest = tk_slice_of(getenv(URLS) ?: ""); rest.len;) {
		struct tk_slice url = tk_slice_take(&rest, ' ');
		const char *scheme_end = tk_slice_find(url, "://");

		url = tk_slice_between(scheme_end ? scheme_end + strlen("://") : url.at, tk_slice_end(url));
		while (tk_slice_find(url, "@"))
			tk_slice_take(&url, '@');
		struct tk_slice host = tk_slice_take(&url, '/');
		host = tk_slice_take(&host, '?');
		if (host.len)
			tk_buffer_printf(&hosts, "%s%.*s", hosts.len ? " or " : "", TK_SLICE_ARGS(host));
	}
	tk_error_set(err, 0, "gave up on debuginfod at %s, which is silent or too slow",
	             tk_buffer_string(&hosts));
	tk_error_advise(err, "Some names may be missing. To ask no server, unset " URLS ".");
}

#if TK_HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/loader.h"

/* A request may take a second, and longer for as long as bytes come at this rate. All time beyond
 * that comes out of one allowance. With the time to stop, a silent server costs under 10 s. */
#define FREE_NS TK_SECOND
#define SLOWEST_BYTES_A_SECOND (32 * TK_KIB)
#define ALLOWANCE_NS (6500 * TK_MS)
/* The library asks about once a second whether it should stop. */
#define STOPPING_NS (1200 * TK_MS)
#define GLANCE_NS (50 * TK_MS)

/* It runs on a thread of its own, since nothing can stop the library while it resolves a name. */
struct request {
	char build_id[TK_BUILD_ID_HEX_SIZE];
	void *library;
	_Atomic long bytes;
	_Atomic bool should_stop;
	_Atomic int owners;
	int fd;
};

static void *load_library(void)
{
	return tk_load_library("libdebuginfod.so.1");
}

static void release(struct request *request)
{
	if (atomic_fetch_sub(&request->owners, 1) != 1)
		return;
	tk_close(&request->fd);
	free(request);
}

static int note_progress(debuginfod_client *client, long done, __attribute__((unused)) long total)
{
	void *library = load_library();
	struct request *request = TK_LOOK_UP(library, debuginfod_get_user_data)(client);

	request->bytes = done;
	return request->should_stop;
}

static void *fetch(void *argument)
{
	struct request *request = argument;
	void *library = request->library;
	debuginfod_client *client = TK_LOOK_UP(library, debuginfod_begin)();

	if (client) {
		TK_LOOK_UP(library, debuginfod_set_user_data)(client, request);
		TK_LOOK_UP(library, debuginfod_set_progressfn)(client, note_progress);
		request->fd = TK_LOOK_UP(library, debuginfod_find_debuginfo)(
			client, (const unsigned char *)request->build_id, 0, NULL);
		TK_LOOK_UP(library, debuginfod_end)(client);
	}
	release(request);
	return NULL;
}

static bool may_download(const struct tk_debug_search *search)
{
	return search->downloads && !search->downloads->has_given_up &&
	       !(search->give_up && *search->give_up);
}

static bool has_ended_within(pthread_t thread, uint64_t ns)
{
	struct timespec until = tk_timespec(tk_clock_ns(CLOCK_REALTIME) + ns);

	return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

/* False if the thread has been left to itself. */
static bool await(pthread_t thread, struct request *request, const struct tk_debug_search *search)
{
	struct tk_downloads *downloads = search->downloads;
	uint64_t credit_ns = FREE_NS;
	long bytes = 0;

	while (may_download(search)) {
		uint64_t began_ns = tk_now_ns();

		if (has_ended_within(thread, GLANCE_NS))
			return true;
		uint64_t spent_ns = tk_now_ns() - began_ns;
		long now = request->bytes;
		if (now > bytes)
			credit_ns += (uint64_t)(now - bytes) * (TK_SECOND / SLOWEST_BYTES_A_SECOND);
		bytes = now;
		/* A fast start does not pay for a stall later on. */
		credit_ns = TK_MIN(credit_ns, FREE_NS);
		downloads->wasted_ns += spent_ns - TK_MIN(credit_ns, spent_ns);
		credit_ns -= TK_MIN(credit_ns, spent_ns);
		downloads->has_given_up = downloads->wasted_ns >= ALLOWANCE_NS;
	}
	request->should_stop = true;
	return has_ended_within(thread, STOPPING_NS) || pthread_detach(thread) != 0;
}

struct tk_elf *tk_debug_file_download(const struct tk_debug_search *search, const char *build_id)
{
	if (!*(getenv(URLS) ?: "") || !*build_id || !may_download(search))
		return NULL;
	struct request *request = malloc(sizeof(*request));
	void *library = request ? load_library() : NULL;
	pthread_t thread;
	int fd = -1;

	if (!library) {
		free(request);
		return NULL;
	}
	*request = (struct request){ .library = library, .owners = 2, .fd = -1 };
	snprintf(request->build_id, sizeof(request->build_id), "%s", build_id);
	if (pthread_create(&thread, NULL, fetch, request) != 0)
		request->owners = 1;
	else if (await(thread, request, search))
		fd = tk_move_fd(&request->fd);
	release(request);
	return tk_debug_file_adopt(fd, build_id);
}
#else
struct tk_elf *tk_debug_file_download(const struct tk_debug_search *search, const char *build_id)
{
	(void)search, (void)build_id;
	return NULL;
}
#endif

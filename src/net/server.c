#include "net/server.h"

#if TK_HAVE_MICROHTTPD && TK_HAVE_JSON
#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/random.h>

#include "base/json_value.h"
#include "base/loader.h"
#include "base/text.h"

#define FIREFOX_PROFILER "https://profiler.firefox.com"
#define LONGEST_REQUEST (64 * TK_KIB)
#define IDLE_SECONDS 60
#define SONAME "libmicrohttpd.so.12"
/* Only once a server has loaded it. */
#define CALL(name) TK_LOOK_UP(tk_load_library(SONAME), name)

struct tk_server {
	struct tk_server_options options;
	struct MHD_Daemon *daemon;
	char prefix[40];
	char url[160];
};

const char *tk_request_value(const struct tk_request *request, const char *key)
{
	return request->connection
	           ? CALL(MHD_lookup_connection_value)(request->connection, MHD_GET_ARGUMENT_KIND, key)
	           : NULL;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, unsigned status,
                                  struct tk_reply *reply)
{
	struct MHD_Response *response = CALL(MHD_create_response_from_buffer)(
		reply->body.len, reply->body.data, MHD_RESPMEM_MUST_COPY);
	const char *const headers[][2] = {
		{ "Content-Type", reply->type ?: "text/plain; charset=utf-8" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Cache-Control", "no-store" },
		{ "Referrer-Policy", "no-referrer" },
		{ "Access-Control-Allow-Origin", FIREFOX_PROFILER },
		{ "Access-Control-Allow-Headers", "Content-Type" },
		{ "Access-Control-Allow-Private-Network", "true" },
	};

	if (!response)
		return MHD_NO;
	for (size_t i = 0; i < TK_COUNT(headers); i++)
		CALL(MHD_add_response_header)(response, headers[i][0], headers[i][1]);
	enum MHD_Result result = CALL(MHD_queue_response)(connection, status, response);
	CALL(MHD_destroy_response)(response);
	return result;
}

/* It posts {"file": PATH}, and wants {"source": TEXT}. */
static bool answer_firefox(const struct tk_server *server, struct tk_buffer *request,
                           struct tk_reply *reply, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };

	tk_json_add_member(&file, tk_buffer_string(request), "file");
	bool ok = server->options.answer(server->options.context,
	                                 &(struct tk_request){ "source", tk_buffer_string(&file) },
	                                 reply, err);
	if (ok && reply->type) {
		tk_auto(tk_buffer_clear) struct tk_buffer source = reply->body;

		reply->body = (struct tk_buffer){ .failed = source.failed };
		reply->type = TK_TYPE_JSON;
		tk_buffer_add_string(&reply->body, "{\"source\":");
		tk_json_add_string(&reply->body, tk_buffer_string(&source));
		tk_buffer_add_string(&reply->body, "}");
	}
	return ok;
}

static unsigned route(const struct tk_server *server, struct MHD_Connection *connection,
                      const char *url, const char *method, struct tk_buffer *request,
                      struct tk_reply *reply)
{
	const char *path = tk_starts_with(url, server->prefix) ? url + strlen(server->prefix) : NULL;
	struct tk_error err = { 0 };
	bool ok = true;

	if (!path || (*path && *path++ != '/'))
		return MHD_HTTP_NOT_FOUND;
	struct tk_request asked = { path, .connection = connection };
	asked.file = tk_request_value(&asked, "file");
	if (strcmp(method, "OPTIONS") == 0)
		return MHD_HTTP_NO_CONTENT;
	if (strcmp(method, "POST") == 0 && strcmp(path, "source/v1") == 0)
		ok = answer_firefox(server, request, reply, &err);
	else if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
		ok = server->options.answer(server->options.context, &asked, reply, &err);
	else
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	if (ok && !reply->body.failed)
		return reply->type ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND;
	tk_buffer_clear(&reply->body);
	reply->type = NULL;
	tk_buffer_printf(&reply->body, "%s\n", ok ? "out of memory" : err.message);
	return MHD_HTTP_SERVICE_UNAVAILABLE;
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *url,
                                  const char *method, __attribute__((unused)) const char *version,
                                  const char *data, size_t *len, void **state)
{
	struct tk_buffer *request = *state;
	struct tk_reply reply = { 0 };

	if (!request)
		return (*state = calloc(1, sizeof(*request))) ? MHD_YES : MHD_NO;
	if (*len) {
		tk_buffer_add(request, data, *len);
		*len = 0;
		return request->len <= LONGEST_REQUEST ? MHD_YES : MHD_NO;
	}
	enum MHD_Result result =
		send_reply(connection, route(server, connection, url, method, request, &reply), &reply);
	tk_buffer_clear(&reply.body);
	return result;
}

static void on_end(__attribute__((unused)) void *server,
                   __attribute__((unused)) struct MHD_Connection *connection, void **state,
                   __attribute__((unused)) enum MHD_RequestTerminationCode code)
{
	if (*state)
		tk_buffer_clear(*state);
	free(*state);
}

/* Fills in the URL. */
static int listen_on(struct tk_server *server, struct tk_error *err)
{
	const char *address = server->options.address;
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
		                      .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	char port[8];

	snprintf(port, sizeof(port), "%u", server->options.port);
	if (getaddrinfo(address, port, &hints, &found) != 0) {
		tk_error_set(err, 0, "'%s' is no IP address", address);
		return -1;
	}
	tk_auto_close int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	          bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
	          getsockname(fd, found->ai_addr, &found->ai_addrlen) == 0 &&
	          getnameinfo(found->ai_addr, found->ai_addrlen, NULL, 0, port, sizeof(port),
	                      NI_NUMERICSERV) == 0;
	if (!ok)
		tk_error_set(err, errno, "cannot listen on %s, port %s", address, port);
	snprintf(server->url, sizeof(server->url),
	         found->ai_family == AF_INET6 ? "http://[%s]:%s%s" : "http://%s:%s%s", address, port,
	         server->prefix);
	freeaddrinfo(found);
	return ok ? tk_move_fd(&fd) : -1;
}

struct tk_server *tk_server_new(const struct tk_server_options *options, struct tk_error *err)
{
	tk_auto_free struct tk_server *server = calloc(1, sizeof(*server));
	uint64_t secret[2];

	if (!server || getrandom(secret, sizeof(secret), 0) != sizeof(secret)) {
		tk_error_set(err, errno, "cannot set up a server");
		return NULL;
	}
	if (!tk_load_library(SONAME)) {
		tk_error_set(err, 0, "cannot load libmicrohttpd, which serving needs");
		tk_error_advise(err,
		                "Install it: on Debian and Ubuntu, 'sudo apt install libmicrohttpd12'.");
		return NULL;
	}
	server->options = *options;
	if (!options->is_public)
		snprintf(server->prefix, sizeof(server->prefix), "/%016" PRIx64 "%016" PRIx64, secret[0],
		         secret[1]);
	int fd = listen_on(server, err);
	if (fd < 0)
		return NULL;
	server->daemon =
		CALL(MHD_start_daemon)(MHD_USE_AUTO, 0, NULL, NULL, on_request, server,
	                           MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, on_end,
	                           NULL, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		tk_error_set(err, errno, "cannot start a server");
	return server->daemon ? tk_move(server) : NULL;
}

void tk_server_free(struct tk_server *server)
{
	if (server)
		CALL(MHD_stop_daemon)(server->daemon);
	free(server);
}

const char *tk_server_url(const struct tk_server *server)
{
	return server->url;
}

void tk_server_work(struct tk_server *server, int timeout_ms)
{
	CALL(MHD_run_wait)(server->daemon, timeout_ms);
}
#else
const char *tk_request_value(__attribute__((unused)) const struct tk_request *request,
                             __attribute__((unused)) const char *key)
{
	return NULL;
}

struct tk_server *tk_server_new(const struct tk_server_options *options, struct tk_error *err)
{
	tk_error_set(err, 0,
	             "this takibi was built without libmicrohttpd and json-c, and cannot serve");
	tk_error_advise(err, options->is_public
	                         ? "--metrics-file writes the counters to a file."
	                         : "'takibi report -o takibi.html' writes the viewer as a file.");
	return NULL;
}

void tk_server_free(__attribute__((unused)) struct tk_server *server)
{
}

const char *tk_server_url(__attribute__((unused)) const struct tk_server *server)
{
	return "";
}

void tk_server_work(__attribute__((unused)) struct tk_server *server,
                    __attribute__((unused)) int timeout_ms)
{
}
#endif

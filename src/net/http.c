#include "net/http.h"

#if TK_HAVE_CURL
#include <curl/curl.h>

#include "base/clock.h"
#include "base/loader.h"
#include "base/text.h"

#define CONNECT_TIMEOUT_MS 10000L

#define LOOK_UP(http, member, name) ((http)->member = TK_LOOK_UP(library, name))

struct tk_http {
	struct tk_http_options options;
	CURL *handle;
	char cause[CURL_ERROR_SIZE];
	__typeof__(curl_easy_init) *init;
	__typeof__(curl_easy_setopt) *set;
	__typeof__(curl_easy_perform) *perform;
	__typeof__(curl_easy_getinfo) *get;
	__typeof__(curl_easy_strerror) *explain;
	__typeof__(curl_easy_cleanup) *cleanup;
	__typeof__(curl_slist_append) *append;
	__typeof__(curl_slist_free_all) *free_list;
};

static bool load(struct tk_http *http, struct tk_error *err)
{
	void *library = tk_load_library("libcurl.so.4") ?: tk_load_library("libcurl-gnutls.so.4");

	if (library && LOOK_UP(http, init, curl_easy_init) && LOOK_UP(http, set, curl_easy_setopt) &&
	    LOOK_UP(http, perform, curl_easy_perform) && LOOK_UP(http, get, curl_easy_getinfo) &&
	    LOOK_UP(http, explain, curl_easy_strerror) && LOOK_UP(http, cleanup, curl_easy_cleanup) &&
	    LOOK_UP(http, append, curl_slist_append) && LOOK_UP(http, free_list, curl_slist_free_all))
		return true;
	tk_error_set(err, 0, "cannot load libcurl, which pushing needs");
	tk_error_advise(err, "Install it: on Debian and Ubuntu, 'sudo apt install libcurl4'.");
	return false;
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct tk_buffer *body = context;

	tk_buffer_add(body, bytes, TK_MIN(size * count, TK_HTTP_LONGEST_ANSWER - body->len));
	return size * count;
}

static int should_stop(void *context, __attribute__((unused)) curl_off_t to_get,
                       __attribute__((unused)) curl_off_t got,
                       __attribute__((unused)) curl_off_t to_send,
                       __attribute__((unused)) curl_off_t sent)
{
	const struct tk_http *http = context;

	return http->options.deadline_ns && tk_now_ns() > *http->options.deadline_ns;
}

static void configure(struct tk_http *http)
{
	const struct tk_http_options *options = &http->options;
	CURL *handle = http->handle;

	http->set(handle, CURLOPT_URL, options->url);
	http->set(handle, CURLOPT_USERAGENT, "takibi/" TK_VERSION);
	http->set(handle, CURLOPT_NOSIGNAL, 1L);
	http->set(handle, CURLOPT_ERRORBUFFER, http->cause);
	http->set(handle, CURLOPT_WRITEFUNCTION, take_answer);
	http->set(handle, CURLOPT_ACCEPT_ENCODING, "");
	http->set(handle, CURLOPT_XFERINFOFUNCTION, should_stop);
	http->set(handle, CURLOPT_XFERINFODATA, http);
	http->set(handle, CURLOPT_NOPROGRESS, 0L);
	http->set(handle, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	http->set(handle, CURLOPT_TIMEOUT_MS, (long)(options->timeout_ns / TK_MS ?: 1));
	http->set(handle, CURLOPT_SSLCERT, options->certificate_file);
	http->set(handle, CURLOPT_SSLKEY, options->key_file);
	if (options->ca_file)
		http->set(handle, CURLOPT_CAINFO, options->ca_file);
}

struct tk_http *tk_http_new(const struct tk_http_options *options, struct tk_error *err)
{
	tk_auto_free struct tk_http *http = calloc(1, sizeof(*http));

	if (http && !load(http, err))
		return NULL;
	if (!http || !(http->handle = http->init())) {
		tk_fail_memory(err);
		return NULL;
	}
	http->options = *options;
	configure(http);
	return tk_move(http);
}

void tk_http_free(struct tk_http *http)
{
	if (http)
		http->cleanup(http->handle);
	free(http);
}

static bool add_header(const struct tk_http *http, struct curl_slist **list, const char *start,
                       const char *rest)
{
	tk_auto(tk_buffer_clear) struct tk_buffer line = { 0 };

	if (!rest)
		return true;
	tk_buffer_printf(&line, "%s%s", start, rest);
	struct curl_slist *longer = line.failed ? NULL : http->append(*list, tk_buffer_string(&line));
	*list = longer ?: *list;
	return longer;
}

static CURLcode perform(struct tk_http *http, const struct tk_http_request *request,
                        struct tk_buffer *answer)
{
	struct curl_slist *headers = NULL;
	bool ok = add_header(http, &headers, "Expect:", "") &&
	          add_header(http, &headers, "X-Scope-OrgID: ", request->tenant) &&
	          add_header(http, &headers, "Authorization: Bearer ", request->bearer);

	for (size_t i = 0; request->headers[i]; i++)
		ok &= add_header(http, &headers, "", request->headers[i]);
	http->set(http->handle, CURLOPT_HTTPHEADER, headers);
	http->set(http->handle, CURLOPT_USERPWD, request->basic);
	http->set(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->len);
	http->set(http->handle, CURLOPT_POSTFIELDS, request->body->data);
	http->set(http->handle, CURLOPT_WRITEDATA, answer);
	*http->cause = '\0';
	CURLcode code = ok ? http->perform(http->handle) : CURLE_OUT_OF_MEMORY;
	http->set(http->handle, CURLOPT_HTTPHEADER, NULL);
	http->free_list(headers);
	return code;
}

bool tk_http_post(struct tk_http *http, const struct tk_http_request *request,
                  struct tk_http_answer *answer, struct tk_error *err)
{
	CURLcode code = perform(http, request, &answer->body);
	curl_off_t seconds = 0;
	const char *type = NULL;
	long status = 0;

	answer->is_distrusted = code == CURLE_PEER_FAILED_VERIFICATION ||
	                        code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE;
	if (code)
		return tk_fail(err, 0, "%s", *http->cause ? http->cause : http->explain(code));
	http->get(http->handle, CURLINFO_RESPONSE_CODE, &status);
	http->get(http->handle, CURLINFO_RETRY_AFTER, &seconds);
	http->get(http->handle, CURLINFO_CONTENT_TYPE, &type);
	answer->status = (unsigned)status;
	answer->retry_after_ns = (uint64_t)TK_MIN(TK_MAX(seconds, 0), INT32_MAX) * TK_SECOND;
	answer->is_html = type && tk_starts_with(type, "text/html");
	return true;
}
#else
struct tk_http *tk_http_new(__attribute__((unused)) const struct tk_http_options *options,
                            struct tk_error *err)
{
	tk_error_set(err, 0, "this takibi was built without libcurl, and cannot push");
	tk_error_advise(err, "Record to a folder with this one, and 'takibi push' it with another.");
	return NULL;
}

void tk_http_free(__attribute__((unused)) struct tk_http *http)
{
}

bool tk_http_post(__attribute__((unused)) struct tk_http *http,
                  __attribute__((unused)) const struct tk_http_request *request,
                  __attribute__((unused)) struct tk_http_answer *answer, struct tk_error *err)
{
	return tk_fail(err, ENOSYS, "cannot push");
}
#endif

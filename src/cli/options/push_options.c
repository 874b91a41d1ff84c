#include "cli/options/push_options.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/say.h"

#define DEFAULT_TIMEOUT_NS (30 * TK_SECOND)
#define BASIC_VARIABLE "TAKIBI_BASIC_AUTH"
#define BEARER_VARIABLE "TAKIBI_BEARER_TOKEN"
#define OTLP_PORT ":4318"

enum {
	PROTOCOL = TK_LONG_ONLY,
	TENANT,
	BASIC_FILE,
	BEARER_FILE,
	CA_FILE,
	CERTIFICATE_FILE,
	KEY_FILE,
	TIMEOUT,
	MAX_AGE,
};

static const struct tk_protocol *const protocols[] = { &tk_protocol_pyroscope, &tk_protocol_otlp };

static const struct tk_option options[] = {
	{ PROTOCOL, "protocol", "pyroscope|otlp", "by default pyroscope, and otlp for port 4318" },
	{ TENANT, "tenant", "ID", "send this as X-Scope-OrgID" },
	{ BASIC_FILE, "basic-auth-file", "FILE", "holds USER:PASSWORD (default: $" BASIC_VARIABLE ")" },
	{ BEARER_FILE, "bearer-token-file", "FILE", "holds a token (default: $" BEARER_VARIABLE ")" },
	{ CA_FILE, "ca-file", "FILE", "trust the authorities in it" },
	{ CERTIFICATE_FILE, "cert-file", "FILE", "a client certificate" },
	{ KEY_FILE, "key-file", "FILE", "and its key" },
	{ TIMEOUT, "timeout", "SECONDS", "for each request (default: 30)" },
	{ MAX_AGE, "push-max-age", "TIME",
	  "leave a folder's older recordings (default: 1h for pyroscope)" },
	{ 0 },
};

void tk_push_choice_clear(struct tk_push_choice *choice)
{
	tk_buffer_clear(&choice->url);
	for (size_t i = 0; i < TK_COUNT(choice->secrets); i++)
		free(choice->secrets[i]);
}

static bool take_protocol(struct tk_push_options *wanted, const char *name, struct tk_error *err)
{
	const char *names[TK_COUNT(protocols) + 1] = { 0 };
	unsigned index;

	for (size_t i = 0; i < TK_COUNT(protocols); i++)
		names[i] = protocols[i]->name;
	return tk_parse_choice(name, names, &index, err) && (wanted->protocol = protocols[index]);
}

static bool is_one_word(const char *text)
{
	for (const char *at = text; *at; at++) {
		if ((uint8_t)*at <= ' ')
			return false;
	}
	return *text;
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_push_choice *choice = context;
	struct tk_push_options *wanted = &choice->options;
	const char **files[] = { &wanted->basic.file, &wanted->bearer.file, &wanted->http.ca_file,
		                     &wanted->http.certificate_file, &wanted->http.key_file };

	choice->has_any = true;
	switch (id) {
	case PROTOCOL:
		return take_protocol(wanted, argument, err);
	case TENANT:
		return is_one_word(wanted->tenant = argument) || tk_fail(err, 0, "it must be one word");
	case TIMEOUT:
		return tk_parse_span(argument, &wanted->http.timeout_ns, err);
	case MAX_AGE:
		return choice->has_max_age = tk_parse_duration(argument, &wanted->max_age_ns, err);
	default:
		*files[id - BASIC_FILE] = argument;
		return access(argument, R_OK) == 0 || tk_fail(err, errno, "cannot read %s", argument);
	}
}

struct tk_option_group tk_push_choice_options(struct tk_push_choice *choice)
{
	return (struct tk_option_group){ options, take, choice };
}

static char *take_variable(const char *name)
{
	const char *value = getenv(name);
	char *copy = value && *value ? strdup(value) : NULL;

	unsetenv(name);
	return copy;
}

static bool is_loopback(const char *host)
{
	size_t len = strcspn(host, ":/?#");

	return tk_starts_with(host, "[::1]") ||
	       (len == strlen("localhost") && tk_starts_with(host, "localhost")) ||
	       (tk_starts_with(host, "127.") && strspn(host, "0123456789.") == len);
}

/* A file overrules the environment. */
static bool settle_credentials(struct tk_push_choice *choice, const char *url, struct tk_error *err)
{
	struct tk_push_options *wanted = &choice->options;

	if (!wanted->basic.file && !wanted->bearer.file) {
		wanted->basic.text = choice->secrets[0];
		wanted->bearer.text = choice->secrets[1];
	}
	int count =
		(wanted->basic.file || wanted->basic.text) + (wanted->bearer.file || wanted->bearer.text);
	if (count && tk_starts_with(url, "http://") && !is_loopback(url + strlen("http://")))
		tk_say("warning: without https, the credentials cross the network in the clear");
	return count < 2 || tk_fail(err, 0, "give either basic or bearer credentials, not both");
}

/* The path is added to an address that does not end with it. */
static bool settle_url(struct tk_push_choice *choice, const char *url, struct tk_error *err)
{
	struct tk_push_options *wanted = &choice->options;
	const char *host = tk_starts_with(url, "http://") || tk_starts_with(url, "https://")
	                       ? strchr(url, '/') + 2
	                       : "";
	size_t host_len = strcspn(host, "/?#");
	size_t len = strcspn(url, "?#");
	const struct tk_protocol *likely =
		memmem(host, host_len, OTLP_PORT, strlen(OTLP_PORT)) == host + host_len - strlen(OTLP_PORT)
			? &tk_protocol_otlp
			: &tk_protocol_pyroscope;

	if (memchr(host, '@', host_len))
		return tk_fail(
			err, 0,
			"any user can read a password in a URL\nUse --basic-auth-file, or $" BASIC_VARIABLE
			".");
	if (!host_len || !is_one_word(url))
		return tk_fail(err, 0, "'%s' is not a URL such as http://localhost:4040", url);
	while (url[len - 1] == '/')
		len--;
	tk_buffer_add(&choice->url, url, len);
	for (size_t i = 0; i < TK_COUNT(protocols); i++)
		likely = tk_ends_with(tk_buffer_string(&choice->url), protocols[i]->path) ? protocols[i]
		                                                                          : likely;
	wanted->protocol = wanted->protocol ?: likely;
	if (!tk_ends_with(tk_buffer_string(&choice->url), wanted->protocol->path))
		tk_buffer_add_string(&choice->url, wanted->protocol->path);
	tk_buffer_add_string(&choice->url, url + strcspn(url, "?#"));
	wanted->http.url = tk_buffer_string(&choice->url);
	return !choice->url.failed || tk_fail_memory(err);
}

bool tk_push_choice_settle(struct tk_push_choice *choice, const char *url, struct tk_error *err)
{
	struct tk_push_options *wanted = &choice->options;

	choice->secrets[0] = take_variable(BASIC_VARIABLE);
	choice->secrets[1] = take_variable(BEARER_VARIABLE);
	if (!url)
		return true;
	if (!settle_url(choice, url, err) || !settle_credentials(choice, url, err))
		return false;
	wanted->http.timeout_ns = wanted->http.timeout_ns ?: DEFAULT_TIMEOUT_NS;
	if (!choice->has_max_age)
		wanted->max_age_ns = wanted->protocol->max_age_ns;
	return true;
}

void tk_say_notices(struct tk_pusher *pusher)
{
	for (struct tk_error notice; tk_pusher_take_notice(pusher, &notice);)
		tk_complain(&notice);
}

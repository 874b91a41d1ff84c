#include "net/pusher.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/progress.h"

/* Pyroscope takes 16,000 samples in a profile, and never more than 2 MB at once. */
#define MOST_SAMPLES 16000
#define MOST_BYTES TK_MIB
#define FEWEST_BYTES TK_KIB
#define FIRST_PAUSE_NS (500 * TK_MS)
#define LONGEST_PAUSE_NS (60 * TK_SECOND)
#define LONGEST_ASKED_PAUSE_NS (3600 * TK_SECOND)
/* A hiccup is not worth a line in the log. */
#define QUIET_FAILURES 2
#define LONGEST_SECRET (16 * TK_KIB)
#define LONGEST_QUOTE 300
#define MOST_NOTICES 100
/* In ten seconds of samples. With more requests than this, a far backend could not keep up. */
#define MOST_LONE_SERIES 32
#define WARY_NS (600 * TK_SECOND)
#define INVALID "code = InvalidArgument"

struct tk_pusher {
	const struct tk_push_options *options;
	struct tk_http *http;
	size_t most_bytes;
	struct tk_push_progress progress;
	unsigned failures; /* in a row */
	uint64_t asked_pause_ns;
	uint64_t wary_until_ns; /* after a rate limit */
	struct tk_error failure;
	struct tk_strings told;          /* keys of notices */
	struct tk_strings told_failures; /* likewise, since the last success */
	_Atomic uint64_t deadline_ns;

	pthread_mutex_t lock; /* for the rest */
	struct tk_push_counts counts;
	TK_VEC(char *) notices;
};

/* Yields NULL in *value if there is none. It must fit in a header. */
static bool read_secret(const struct tk_secret *secret, struct tk_buffer *text, const char **value,
                        struct tk_error *err)
{
	*value = NULL;
	if (secret->file && !tk_buffer_add_file(text, secret->file))
		return tk_fail(err, errno, "cannot read the credentials in %s", secret->file);
	if (!secret->file && !secret->text)
		return true;
	tk_buffer_add_string(text, secret->file ? "" : secret->text);
	while (text->len && strchr("\r\n", text->data[text->len - 1]))
		text->len--;
	*value = tk_buffer_string(text);
	if (text->len && text->len <= LONGEST_SECRET && strcspn(*value, "\r\n") == text->len)
		return true;
	return tk_fail(err, 0, "the credentials in %s must be one line",
	               secret->file ?: "the environment");
}

struct credentials {
	struct tk_buffer basic, bearer;
};

static void credentials_clear(struct credentials *credentials)
{
	tk_buffer_clear(&credentials->basic);
	tk_buffer_clear(&credentials->bearer);
}

static bool add_credentials(const struct tk_push_options *options, struct credentials *texts,
                            struct tk_http_request *request, struct tk_error *err)
{
	return read_secret(&options->basic, &texts->basic, &request->basic, err) &&
	       read_secret(&options->bearer, &texts->bearer, &request->bearer, err) &&
	       (!request->basic || strchr(request->basic, ':') ||
	        tk_fail(err, 0, "the credentials in %s must be USER:PASSWORD",
	                options->basic.file ?: "the environment"));
}

struct tk_pusher *tk_pusher_new(const struct tk_push_options *options, struct tk_error *err)
{
	tk_auto_free struct tk_pusher *pusher = calloc(1, sizeof(*pusher));
	tk_auto(credentials_clear) struct credentials credentials = { 0 };
	struct tk_http_options http = options->http;

	if (!pusher) {
		tk_fail_memory(err);
		return NULL;
	}
	*pusher = (struct tk_pusher){ options, .most_bytes = MOST_BYTES, .deadline_ns = UINT64_MAX,
		                          .lock = PTHREAD_MUTEX_INITIALIZER };
	http.deadline_ns = &pusher->deadline_ns;
	if (!add_credentials(options, &credentials, &(struct tk_http_request){ 0 }, err) ||
	    !(pusher->http = tk_http_new(&http, err)))
		return NULL;
	return tk_move(pusher);
}

void tk_pusher_free(struct tk_pusher *pusher)
{
	if (!pusher)
		return;
	tk_http_free(pusher->http);
	tk_push_progress_clear(&pusher->progress);
	tk_strings_clear(&pusher->told);
	tk_strings_clear(&pusher->told_failures);
	for (size_t i = 0; i < pusher->notices.len; i++)
		free(pusher->notices.at[i]);
	tk_vec_clear(&pusher->notices);
	free(pusher);
}

const struct tk_push_options *tk_pusher_options(const struct tk_pusher *pusher)
{
	return pusher->options;
}

static void add_notice(struct tk_pusher *pusher, const char *text)
{
	char *copy = strdup(text);

	pthread_mutex_lock(&pusher->lock);
	if (!copy || pusher->notices.len >= MOST_NOTICES || !tk_vec_push(&pusher->notices, copy))
		free(copy);
	pthread_mutex_unlock(&pusher->lock);
}

static bool is_new(struct tk_strings *told, const char *key)
{
	size_t count = tk_strings_count(told);

	return count <= MOST_NOTICES && tk_strings_intern(told, key, strlen(key)) == count;
}

void tk_pusher_notify(struct tk_pusher *pusher, const char *key, const struct tk_error *notice)
{
	if (is_new(&pusher->told, key))
		add_notice(pusher, notice->message);
}

bool tk_pusher_take_notice(struct tk_pusher *pusher, struct tk_error *err)
{
	pthread_mutex_lock(&pusher->lock);
	tk_auto_free char *notice = pusher->notices.len ? pusher->notices.at[0] : NULL;
	if (notice)
		memmove(pusher->notices.at, pusher->notices.at + 1, --pusher->notices.len * sizeof(char *));
	pthread_mutex_unlock(&pusher->lock);
	if (notice)
		tk_error_set(err, 0, "%s", notice);
	return notice;
}

/* OTLP would have a batch dropped on a 500 or a 401. With a spool, it costs nothing to keep it. */
static enum tk_push_result judge(const struct tk_http_answer *answer)
{
	switch (answer->status) {
	case 0:
		return answer->is_distrusted ? TK_PUSH_BLOCKED : TK_PUSH_LATER;
	case 400:
		return answer->is_html ? TK_PUSH_BLOCKED : TK_PUSH_DONE;
	case 413:
	case 422:
		return TK_PUSH_DONE;
	case 408:
	case 429:
	case 502:
	case 503:
	case 504:
		return TK_PUSH_LATER;
	default:
		/* A web application answers any path with its page. */
		if (answer->status / 100 == 2)
			return answer->is_html ? TK_PUSH_BLOCKED : TK_PUSH_DONE;
		/* Pyroscope answers 500 for OTLP that it cannot convert, and names gRPC's code for that. */
		if (answer->status == 500 && answer->body.len &&
		    memmem(answer->body.data, answer->body.len, INVALID, strlen(INVALID)))
			return TK_PUSH_DONE;
		return answer->status >= 500 ? TK_PUSH_CHOKED : TK_PUSH_BLOCKED;
	}
}

/* The body may be text, JSON or a protobuf, in each of which the words can be read. */
static void describe(const struct tk_http_answer *answer, struct tk_error *err)
{
	char quote[LONGEST_QUOTE + 1];
	size_t len = 0;

	for (size_t i = 0; !answer->is_html && i < answer->body.len && len < LONGEST_QUOTE; i++) {
		if (answer->body.data[i] >= ' ' && answer->body.data[i] <= '~')
			quote[len++] = (char)answer->body.data[i];
	}
	tk_error_set(err, 0, "it answered %u%s%.*s", answer->status,
	             answer->is_html ? ", with a web page"
	             : len           ? ": "
	                             : "",
	             (int)len, quote);
}

static void advise(const struct tk_http_answer *answer, struct tk_error *err)
{
	if (answer->is_distrusted)
		tk_error_advise(err, "Name the certificate's authority with --ca-file.");
	else if (answer->status == 401 || answer->status == 403)
		tk_error_advise(err, "Check --basic-auth-file or --bearer-token-file, and --tenant.");
	else if (answer->status)
		tk_error_advise(err, "Check the URL, and --protocol.");
}

static bool is_overdue(const struct tk_pusher *pusher)
{
	return tk_now_ns() > pusher->deadline_ns;
}

static void note_failure(struct tk_pusher *pusher, enum tk_push_result result,
                         const struct tk_http_answer *answer)
{
	char key[32];

	pusher->failures++;
	if (answer->status == 429)
		pusher->wary_until_ns = tk_now_ns() + WARY_NS;
	pusher->asked_pause_ns = TK_MIN(answer->retry_after_ns, LONGEST_ASKED_PAUSE_NS);
	tk_error_wrap(&pusher->failure, "cannot push to %s", pusher->options->http.url);
	if (result == TK_PUSH_BLOCKED)
		advise(answer, &pusher->failure);
	snprintf(key, sizeof(key), "%d %u", result, answer->status);
	if ((result == TK_PUSH_BLOCKED || pusher->failures > QUIET_FAILURES) && !is_overdue(pusher) &&
	    is_new(&pusher->told_failures, key))
		add_notice(pusher, pusher->failure.message);
	pthread_mutex_lock(&pusher->lock);
	pusher->counts.failed_batches++;
	pthread_mutex_unlock(&pusher->lock);
}

static void note_ending(struct tk_pusher *pusher, const struct tk_http_answer *answer,
                        uint64_t ticks, size_t bytes)
{
	const struct tk_protocol *protocol = pusher->options->protocol;
	struct tk_error why = pusher->failure;
	bool is_refused =
		answer->status / 100 != 2 ||
		(protocol->is_partial && protocol->is_partial(tk_buffer_reader(&answer->body), &why));
	char key[32];

	if (tk_strings_count(&pusher->told_failures) > 1)
		add_notice(pusher, "pushing works again");
	tk_strings_clear(&pusher->told_failures);
	pusher->failures = 0;
	if (is_refused) {
		snprintf(key, sizeof(key), "%u", answer->status);
		tk_error_wrap(&why, "%s refused a batch, which will not be sent again",
		              pusher->options->http.url);
		tk_pusher_notify(pusher, key, &why);
	}
	pthread_mutex_lock(&pusher->lock);
	*(is_refused ? &pusher->counts.refused_batches : &pusher->counts.sent_batches) += 1;
	*(is_refused ? &pusher->counts.refused_samples : &pusher->counts.sent_samples) += ticks;
	pusher->counts.sent_bytes += bytes;
	if (!is_refused)
		pusher->counts.last_success_unix_ns = tk_clock_ns(CLOCK_REALTIME);
	pthread_mutex_unlock(&pusher->lock);
}

static enum tk_push_result post(struct tk_pusher *pusher, const struct tk_buffer *body,
                                struct tk_http_answer *answer)
{
	const struct tk_push_options *options = pusher->options;
	tk_auto(credentials_clear) struct credentials credentials = { 0 };
	struct tk_http_request request = { options->protocol->headers, options->tenant, .body = body };

	if (body->failed || is_overdue(pusher)) {
		tk_error_set(&pusher->failure, 0, body->failed ? "out of memory" : "time ran out");
		return TK_PUSH_LATER;
	}
	if (!add_credentials(options, &credentials, &request, &pusher->failure))
		return TK_PUSH_BLOCKED;
	if (tk_http_post(pusher->http, &request, answer, &pusher->failure))
		describe(answer, &pusher->failure);
	return judge(answer);
}

/* Where a part could be taken unseen, and then be sent again, each series is a batch. */
static size_t longest_end(const struct tk_pusher *pusher, const struct tk_batches *batches,
                          size_t first)
{
	const struct tk_flat_sample *samples = batches->flat.samples.at;
	size_t end = tk_batches_end_of(batches, first, MOST_SAMPLES);
	bool are_few = samples[end - 1].key - samples[first].key < MOST_LONE_SERIES;

	if (pusher->options->protocol->hides_what_it_took &&
	    (are_few || tk_now_ns() < pusher->wary_until_ns))
		return tk_batches_series(batches, first, end).end;
	return end;
}

/* Halves the batch until it fits. Returns its size. */
static size_t encode(const struct tk_pusher *pusher, const struct tk_batches *batches, size_t first,
                     size_t *end, struct tk_buffer *body)
{
	size_t known_end = tk_push_part_at(&pusher->progress, batches, first).end;

	for (*end = known_end ?: longest_end(pusher, batches, first);; *end = (first + *end) / 2) {
		body->len = 0;
		size_t size = pusher->options->protocol->encode(batches, first, *end, body);
		if (size <= pusher->most_bytes || *end == first + 1)
			return size;
	}
}

static uint64_t ticks_in(const struct tk_batches *batches, size_t first, size_t end)
{
	uint64_t ticks = 0;

	while (first < end)
		ticks += batches->flat.samples.at[first++].sample->ticks;
	return ticks;
}

/* One try of a batch. */
struct attempt {
	size_t end;
	enum tk_push_result result;
	struct tk_http_answer answer;
	struct tk_buffer body;
};

static void attempt_clear(struct attempt *attempt)
{
	tk_buffer_clear(&attempt->answer.body);
	tk_buffer_clear(&attempt->body);
}

/* A proxy may take less than the backend would. */
static void try_batch(struct tk_pusher *pusher, const struct tk_batches *batches, size_t first,
                      struct attempt *attempt)
{
	for (;; attempt->answer = (struct tk_http_answer){ 0 }) {
		size_t size = encode(pusher, batches, first, &attempt->end, &attempt->body);

		attempt->result = post(pusher, &attempt->body, &attempt->answer);
		if (attempt->answer.status != 413 || attempt->end == first + 1 || size / 2 < FEWEST_BYTES)
			return;
		pusher->most_bytes = size / 2;
		tk_buffer_clear(&attempt->answer.body);
	}
}

/* Sends the next batch from `first` on that has not been taken, out of its turn. */
static void try_another(struct tk_pusher *pusher, const struct tk_batches *batches, size_t first)
{
	tk_auto(attempt_clear) struct attempt attempt = { 0 };
	size_t len = batches->flat.samples.len;

	while (first < len && tk_push_part_at(&pusher->progress, batches, first).is_taken)
		first = tk_push_part_at(&pusher->progress, batches, first).end;
	if (first == len)
		return;
	try_batch(pusher, batches, first, &attempt);
	if (attempt.answer.status / 100 != 2 || attempt.result != TK_PUSH_DONE)
		return;
	note_ending(pusher, &attempt.answer, ticks_in(batches, first, attempt.end), attempt.body.len);
	tk_push_note_part(&pusher->progress, batches, first,
	                  (struct tk_push_part){ attempt.end, .is_taken = true });
}

/* Pyroscope judges each series alone, and over OTLP names those that failed. Those that it took are
 * counted, and each of the others will be sent as a batch of its own. False unless the answer is
 * such a one. */
static bool split(struct tk_pusher *pusher, const struct tk_batches *batches, size_t first,
                  struct attempt *attempt)
{
	uint64_t ticks = 0;

	if (attempt->answer.status < 400 || attempt->answer.body.len >= TK_HTTP_LONGEST_ANSWER ||
	    tk_batches_series(batches, first, attempt->end).end == attempt->end ||
	    !tk_push_note_failed_series(&pusher->progress, batches, first, attempt->end,
	                                tk_buffer_string(&attempt->answer.body)))
		return false;
	for (struct tk_push_part part; first < attempt->end; first = part.end) {
		if (!(part = tk_push_part_at(&pusher->progress, batches, first)).end)
			break;
		ticks += part.is_taken ? ticks_in(batches, first, part.end) : 0;
	}
	pthread_mutex_lock(&pusher->lock);
	pusher->counts.sent_samples += ticks;
	pthread_mutex_unlock(&pusher->lock);
	return true;
}

enum tk_push_result tk_pusher_send(struct tk_pusher *pusher, const struct tk_batches *batches,
                                   size_t *done)
{
	tk_auto(attempt_clear) struct attempt attempt = { 0 };
	struct tk_push_progress *progress = &pusher->progress;
	size_t first = *done;
	struct tk_push_part known = tk_push_part_at(progress, batches, first);
	enum tk_choke choke = TK_CHOKE_UNCLEAR;

	if (known.is_taken) {
		tk_push_forget_part(progress, batches, first);
		*done = known.end;
		return TK_PUSH_DONE;
	}
	try_batch(pusher, batches, first, &attempt);
	bool is_split = split(pusher, batches, first, &attempt);
	if (is_split && attempt.result == TK_PUSH_DONE)
		return TK_PUSH_DONE;
	if (!is_split && attempt.result == TK_PUSH_CHOKED)
		choke = tk_push_note_choke(progress, batches, first, tk_pusher_counts(pusher).sent_batches);
	if (attempt.result != TK_PUSH_DONE && choke != TK_CHOKE_HOPELESS) {
		note_failure(pusher, attempt.result, &attempt.answer);
		if (choke == TK_CHOKE_TRY_ANOTHER)
			try_another(pusher, batches, attempt.end);
		return attempt.result;
	}
	note_ending(pusher, &attempt.answer, ticks_in(batches, first, attempt.end), attempt.body.len);
	tk_push_forget_part(progress, batches, first);
	/* What is left of a part that had to be halved is still not to run into the next. */
	if (attempt.end < known.end)
		tk_push_note_part(progress, batches, attempt.end, known);
	*done = attempt.end;
	return TK_PUSH_DONE;
}

/* A fleet that failed together must not come back together. */
uint64_t tk_pusher_pause_ns(const struct tk_pusher *pusher)
{
	unsigned doublings = TK_MIN(pusher->failures ?: 1, 16) - 1;
	uint64_t most_ns = TK_MIN(FIRST_PAUSE_NS << doublings, LONGEST_PAUSE_NS);
	uint64_t pause_ns = most_ns - tk_hash_u64(tk_now_ns()) % (most_ns / 4);

	return TK_MAX(pause_ns, pusher->asked_pause_ns);
}

const char *tk_pusher_failure(const struct tk_pusher *pusher)
{
	return pusher->failure.message;
}

void tk_pusher_count(struct tk_pusher *pusher, uint64_t expired, uint64_t unreadable,
                     uint64_t waiting)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->counts.expired_recordings += expired;
	pusher->counts.unreadable_recordings += unreadable;
	pusher->counts.waiting_recordings = waiting;
	pthread_mutex_unlock(&pusher->lock);
}

void tk_pusher_set_deadline(struct tk_pusher *pusher, uint64_t deadline_ns)
{
	pusher->deadline_ns = deadline_ns;
}

struct tk_push_counts tk_pusher_counts(struct tk_pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);
	struct tk_push_counts counts = pusher->counts;
	pthread_mutex_unlock(&pusher->lock);
	return counts;
}

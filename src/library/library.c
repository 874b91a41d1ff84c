/* The public API of include/takibi.h. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <takibi.h>

#include "base/clock.h"
#include "format/format.h"
#include "process/root.h"
#include "record/recorder.h"
#include "sampler/self.h"

#define MOST_FREQUENCY_HZ 10000

struct tk_recording {
	struct tk_profile *profile;
};

struct session {
	struct tk_scope scope;
	struct tk_record_options options;
	struct tk_recorder *recorder;
	struct tk_error err;
};

/* A process has one signal handler, and so one session. */
static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static struct session *current;
static _Thread_local struct tk_error last_error;

static void free_session(struct session *session)
{
	if (!session)
		return;
	tk_recorder_free(session->recorder);
	tk_scope_clear(&session->scope);
	free(session);
}
TK_DEFINE_AUTO(free_session, struct session)

/* The session's threads are not in the child, and what they held cannot be freed. */
static void after_fork(void)
{
	pthread_mutex_init(&session_lock, NULL);
	current = NULL;
	tk_self_after_fork();
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork);
}

/* The recorder's threads inherit this one's name, by which the sampler leaves them out. */
static void *begin(void *argument)
{
	struct session *session = argument;

	prctl(PR_SET_NAME, TK_OWN_THREAD_NAME);
	session->recorder = tk_recorder_new(&session->options, &session->err);
	if (session->recorder && !tk_recorder_start(session->recorder, -1, &session->err))
		tk_recorder_free(tk_move(session->recorder));
	return NULL;
}

/* None of the program's signals may go to a thread of ours. */
static bool begin_apart(struct session *session, struct tk_error *err)
{
	sigset_t all;
	sigset_t before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&thread, NULL, begin, session);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return tk_fail(err, code, "cannot start a thread");
	pthread_join(thread, NULL);
	if (!session->recorder)
		*err = session->err;
	return session->recorder;
}

static bool take_options(struct tk_record_options *wanted, const struct tk_options *options,
                         struct tk_error *err)
{
	struct tk_options given = TK_OPTIONS;

	if (options && options->size < sizeof(options->size))
		return tk_fail(err, 0, "the options have no size\nStart them as TK_OPTIONS.");
	for (size_t i = sizeof(given); options && i < options->size; i++) {
		if (((const char *)options)[i])
			return tk_fail(err, 0, "an option is set that libtakibi " TK_VERSION " does not have");
	}
	if (options)
		memcpy(&given, options, TK_MIN(options->size, sizeof(given)));
	if (given.time > TK_TIME_WALL || given.frequency_hz > MOST_FREQUENCY_HZ)
		return tk_fail(err, 0,
		               "the time must be TK_TIME_CPU or TK_TIME_WALL, and the frequency at most %d",
		               MOST_FREQUENCY_HZ);
	wanted->mode = given.time == TK_TIME_WALL ? TK_MODE_WALL : TK_MODE_CPU;
	wanted->sampling.frequency_hz = given.frequency_hz;
	return tk_counter_find(&wanted->sampling.counter, "cpu-clock", err);
}

static bool start_locked(const struct tk_options *options, struct tk_error *err)
{
	tk_auto(free_session_local) struct session *session = calloc(1, sizeof(*session));

	if (current)
		return tk_fail(err, 0, "a recording is going already\nEnd it with tk_stop() first.");
	if (!session || !tk_vec_push(&session->scope.pids, getpid()))
		return tk_fail_memory(err);
	session->scope.kind = TK_SCOPE_SELF;
	session->options = (struct tk_record_options){
		.sampler = &tk_sampler_signal,
		.scope = &session->scope,
		.target = program_invocation_short_name,
		.version = TK_VERSION,
	};
	if (!take_options(&session->options, options, err) || !begin_apart(session, err))
		return false;
	current = tk_move(session);
	return true;
}

bool tk_start(const struct tk_options *options)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&session_lock);
	bool ok = start_locked(options, &last_error);
	pthread_mutex_unlock(&session_lock);
	return ok;
}

static struct tk_recording *stop_locked(struct tk_error *err)
{
	tk_auto(free_session_local) struct session *session = tk_move(current);
	tk_auto_free struct tk_recording *recording = malloc(sizeof(*recording));

	if (!session || !recording) {
		tk_error_set(err, 0, session ? "out of memory" : "no recording is going in this process");
		return NULL;
	}
	tk_recorder_hurry(session->recorder);
	if (!tk_recorder_finish(session->recorder, err))
		return NULL;
	recording->profile = tk_recorder_take_profile(session->recorder);
	return tk_move(recording);
}

struct tk_recording *tk_stop(void)
{
	pthread_mutex_lock(&session_lock);
	struct tk_recording *recording = stop_locked(&last_error);
	pthread_mutex_unlock(&session_lock);
	return recording;
}

void tk_label(const char *key, const char *value)
{
	if (key && *key)
		tk_self_note(TK_EVENT_LABEL, key, value ?: "", 0);
}

void tk_mark(const char *name, uint64_t since_ns)
{
	if (name)
		tk_self_note(TK_EVENT_MARK, name, "", since_ns);
}

uint64_t tk_time_ns(void)
{
	return tk_now_ns();
}

bool tk_write(const struct tk_recording *recording, const char *path)
{
	struct tk_opener own = tk_host_opener();
	struct tk_write_options options = { .sources = { own.open, own.context } };
	struct tk_error *err = &last_error;

	if (!recording || !path)
		return tk_fail(err, 0, "tk_write() needs a recording and a path");
	const struct tk_format *format = tk_format_for_path(path, err);
	tk_auto_fclose FILE *out = format ? fopen(path, "we") : NULL;
	if (!out)
		return format && tk_fail(err, errno, "cannot write %s", path);
	if (!tk_format_write(format, path, recording->profile, &options, out, err))
		return false;
	return (fflush(out) == 0 && !ferror(out) && fclose(tk_move(out)) == 0) ||
	       tk_fail(err, errno, "cannot write %s", path);
}

void tk_recording_free(struct tk_recording *recording)
{
	if (recording)
		tk_profile_free(recording->profile);
	free(recording);
}

const char *tk_last_error(void)
{
	return last_error.message;
}

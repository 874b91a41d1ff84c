#include "library/session.h"

#include <signal.h>
#include <sys/prctl.h>

#include "process/command_line.h"
#include "process/own_memory.h"
#include "record/cache.h"
#include "source/notes.h"
#include "source/signal/self.h"
#include "store/roller.h"

struct session {
	const struct tk_session_options *wanted; /* until it has begun */
	struct tk_scope scope;
	struct tk_record_options options;
	struct tk_store folder;
	struct tk_rolling rolling;
	struct tk_recorder *recorder;
	struct tk_error err;
};

/* A process has one signal handler, and so one session. */
static struct {
	pthread_mutex_t lock;
	struct session *session;
	struct tk_record_cache *cache;
} shared = { PTHREAD_MUTEX_INITIALIZER };

static void free_session(struct session *session)
{
	if (!session)
		return;
	tk_recorder_free(session->recorder);
	tk_store_close(&session->folder);
	tk_scope_clear(&session->scope);
	tk_vec_clear(&session->options.owners);
	tk_own_memory_close();
	free(session);
}
TK_DEFINE_AUTO(free_session, struct session)

/* The session's threads are not in the child, and what they held cannot be freed. */
static void after_fork(void)
{
	if (pthread_mutex_trylock(&shared.lock) != 0 || shared.session)
		shared.cache = NULL;
	pthread_mutex_init(&shared.lock, NULL);
	shared.session = NULL;
	tk_own_memory_close();
	tk_self_after_fork();
	tk_notes_after_fork();
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork);
}

static bool start_recorder(struct session *session, struct tk_error *err)
{
	const struct tk_session_options *wanted = session->wanted;

	if (wanted->needs_recipe && !tk_recorder_has_recipe(session->recorder, getpid()))
		return tk_fail(err, ENOTSUP, "cannot read the runtime's frames");
	if (!wanted->folder)
		return tk_recorder_start(session->recorder, wanted->fd, err);
	session->folder.max_age_ns = wanted->max_age_ns;
	session->folder.max_bytes = wanted->max_bytes;
	session->rolling = (struct tk_rolling){ &session->folder, wanted->interval_ns, wanted->labels };
	return tk_store_open_to_write(&session->folder, wanted->folder, err) &&
	       tk_roller_start(&session->rolling, session->recorder, err);
}

/* The recorder's threads inherit this one's name, by which the sampler leaves them out. */
static void *begin(void *argument)
{
	struct session *session = argument;

	prctl(PR_SET_NAME, TK_OWN_THREAD_NAME);
	session->recorder = tk_recorder_new(&session->options, &session->err);
	if (session->recorder && !start_recorder(session, &session->err))
		tk_recorder_free(tk_move(session->recorder));
	return NULL;
}

/* None of the program's signals go to the recorder's threads. */
static bool begin_apart(struct session *session, struct tk_error *err)
{
	pthread_t thread;
	sigset_t all;
	sigset_t before;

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

static bool describe(struct session *session, struct tk_error *err)
{
	const struct tk_session_options *wanted = session->wanted;
	bool ok = tk_vec_push(&session->scope.pids, getpid());

	if (!shared.cache)
		ok &= (shared.cache = calloc(1, sizeof(*shared.cache))) != NULL;
	session->scope.kind = TK_SCOPE_SELF;
	session->options = (struct tk_record_options){
		.sampler = wanted->sampler ?: &tk_sampler_signal,
		.further_sources = { { &tk_source_notes } },
		.further_source_count = 1 + wanted->source_count,
		.frequency_hz = wanted->frequency_hz,
		.avoids_signal_stack = wanted->avoids_signal_stack,
		.mode = wanted->mode,
		.scope = &session->scope,
		.target = wanted->target ?: tk_own_program_name(),
		.version = TK_VERSION,
		.is_rolling = wanted->folder,
		/* A rolling recorder forgets what it no longer needs. */
		.cache = wanted->folder ? NULL : shared.cache,
	};
	if ((session->options.alloc = wanted->alloc)) {
		tk_counter_find(&session->options.events[0].counter, "cpu-clock", NULL);
		session->options.events[1].counter = TK_COUNTER_ALLOC;
		session->options.event_count = 2;
	}
	for (size_t i = 0; i < wanted->source_count; i++)
		session->options.further_sources[1 + i] = wanted->sources[i];
	for (size_t i = 0; ok && i < wanted->owners.len; i++)
		ok = tk_vec_push(&session->options.owners, wanted->owners.at[i]);
	return ok || tk_fail_memory(err);
}

static bool start_locked(const struct tk_session_options *options, struct tk_error *err)
{
	if (shared.session)
		return tk_fail(err, 0, "a recording is going already\nEnd it with tk_stop() first.");
	tk_auto(free_session_local) struct session *session = malloc(sizeof(*session));
	if (!session)
		return tk_fail_memory(err);
	*session = (struct session){ options, .folder = TK_STORE_CLOSED };
	if (((!options->sampler || options->alloc) && !tk_own_memory_open(err)) ||
	    !describe(session, err) || !begin_apart(session, err))
		return false;
	shared.session = tk_move(session);
	return true;
}

bool tk_session_start(const struct tk_session_options *options, struct tk_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&shared.lock);
	bool ok = start_locked(options, err);
	pthread_mutex_unlock(&shared.lock);
	return ok;
}

static bool stop_locked(struct tk_profile **profile, struct tk_error *err)
{
	tk_auto(free_session_local) struct session *session = tk_move(shared.session);

	if (!session)
		return tk_fail(err, 0, "no recording is going in this process");
	if (!tk_recorder_finish(session->recorder, err))
		return false;
	*profile = session->rolling.folder ? NULL : tk_recorder_take_profile(session->recorder);
	return true;
}

bool tk_session_stop(struct tk_profile **profile, struct tk_error *err)
{
	pthread_mutex_lock(&shared.lock);
	bool ok = stop_locked(profile, err);
	pthread_mutex_unlock(&shared.lock);
	return ok;
}

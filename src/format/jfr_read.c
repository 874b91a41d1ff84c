/* The events of a JFR file as samples, whether a JDK, async-profiler or takibi wrote it. */
#include "format/jfr_read.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/given.h"
#include "format/jfr_constants.h"
#include "format/jfr_layout.h"
#include "profile/heap.h"
#include "profile/labels.h"
#include "profile/metrics.h"

/* What async-profiler takes where its setting is 0. */
#define USUAL_CPU_PERIOD_NS (10 * TK_MS)
#define USUAL_WALL_PERIOD_NS (50 * TK_MS)

/* The profile's metrics, by their ids. The first that has samples is the one shown. */
enum metric {
	CPU_TIME = 1,
	CPU,
	WALL,
	ALLOC,
	ALLOC_TLAB,
	WAITS,
	NATIVE,
};

/* What the settings have said so far. They stand until a later chunk changes them. */
struct settings {
	uint64_t period;
	uint64_t native_period_ns;
	uint64_t wall_period_ns;
	bool has_wall;  /* beside another event */
	uint32_t event; /* a string: what async-profiler samples. 0 for a JDK's recording. */
	uint32_t pid;
};

struct reader {
	struct tk_profile *profile;
	struct tk_jfr_chunk chunk;
	struct tk_jfr_constants constants;
	struct settings settings;
	struct tk_given_period period;
	uint64_t periods[NATIVE + 1]; /* of each metric's samples so far */
	uint64_t lost;
	bool has_cut_stacks;
	struct tk_buffer text;
};

struct handler {
	const char *event;
	void (*take)(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason);
	enum tk_reason reason;
	bool is_setting;
};

static void reader_clear(struct reader *r)
{
	tk_jfr_constants_clear(&r->constants);
	tk_jfr_chunk_clear(&r->chunk);
	tk_buffer_clear(&r->text);
}

static const char *text_of(struct reader *r, const struct tk_jfr_record *event,
                           enum tk_jfr_name name)
{
	return tk_profile_text(r->profile, tk_jfr_string(&r->constants, event->of[name]));
}

static uint64_t amount_of(const struct tk_jfr_record *event, enum tk_jfr_name name)
{
	return (uint64_t)TK_MAX((int64_t)event->of[name].number, 0);
}

static uint64_t bounded(__int128 time_ns)
{
	return time_ns < 0 ? 0 : (uint64_t)TK_MIN(time_ns, INT64_MAX / 2);
}

static __int128 ns_of(const struct reader *r, uint64_t ticks)
{
	return (__int128)(int64_t)ticks * TK_SECOND / r->chunk.ticks_per_second;
}

static uint64_t time_of(const struct reader *r, const struct tk_jfr_record *event)
{
	return bounded(r->chunk.start_unix_ns +
	               ns_of(r, event->of[TK_JFR_START_TIME].number - r->chunk.start_ticks));
}

static uint64_t duration_of(const struct reader *r, const struct tk_jfr_record *event)
{
	return bounded(ns_of(r, event->of[TK_JFR_DURATION].number));
}

static void add_sample(struct reader *r, const struct tk_jfr_record *event, struct tk_sample sample)
{
	sample.time_ns = time_of(r, event);
	sample.ticks = sample.ticks ?: 1;
	sample.thread = tk_jfr_thread(&r->constants, event->of[TK_JFR_THREAD]);
	sample.stack = tk_jfr_stack(&r->constants, event->of[TK_JFR_STACK_TRACE]);
	r->profile->failed |= sample.weight && !tk_vec_push(&r->profile->samples, sample);
}

static void add_tick(struct reader *r, const struct tk_jfr_record *event, struct tk_sample sample,
                     uint64_t period)
{
	uint64_t *known = &r->periods[sample.metric];

	r->profile->metrics.at[sample.metric].has_mixed_rates |= *known && *known != period;
	*known = period;
	sample.ticks = sample.ticks ?: 1;
	sample.weight = bounded((__int128)(period ?: 1) * sample.ticks);
	add_sample(r, event, sample);
}

static bool samples_event(const struct reader *r, const char *name)
{
	return strcmp(tk_profile_text(r->profile, r->settings.event), name) == 0;
}

static bool samples_cpu_time(const struct reader *r)
{
	return !r->settings.event || samples_event(r, "cpu") || samples_event(r, "cpu-clock") ||
	       samples_event(r, "itimer") || samples_event(r, "ctimer");
}

static void take_wall(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	const struct settings *set = &r->settings;
	bool sleeps = strcmp(text_of(r, event, TK_JFR_STATE), "STATE_SLEEPING") == 0;
	struct tk_sample sample = { .ticks = (uint32_t)event->of[TK_JFR_SAMPLES].number,
		                        .metric = WALL,
		                        .state = sleeps ? TK_STATE_BLOCKED : TK_STATE_RUNNING };

	(void)reason;
	add_tick(r, event, sample,
	         set->wall_period_ns ?: (set->has_wall ? 0 : set->period) ?: USUAL_WALL_PERIOD_NS);
}

/* async-profiler uses this event for wall time too, and then gives it a state. */
static void take_execution(struct reader *r, const struct tk_jfr_record *event,
                           enum tk_reason reason)
{
	const struct settings *set = &r->settings;

	if (samples_event(r, "wall") ||
	    (set->has_wall && strcmp(text_of(r, event, TK_JFR_STATE), "STATE_DEFAULT") != 0))
		take_wall(r, event, reason);
	else
		add_tick(r, event, (struct tk_sample){ .metric = CPU },
		         set->period
		             ?: set->event && samples_cpu_time(r) ? USUAL_CPU_PERIOD_NS
		                                                  : 0);
}

static void take_native(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	(void)reason;
	add_tick(r, event, (struct tk_sample){ .metric = NATIVE }, r->settings.native_period_ns);
}

static void take_cpu_time(struct reader *r, const struct tk_jfr_record *event,
                          enum tk_reason reason)
{
	(void)reason;
	add_tick(r, event, (struct tk_sample){ .metric = CPU_TIME }, duration_of(r, event) ?: 1);
}

static void take_losses(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	(void)reason;
	r->lost += (uint32_t)event->of[TK_JFR_SAMPLES].number;
}

/* An object that starts a thread's new buffer stands for all of that buffer. */
static void take_allocation(struct reader *r, const struct tk_jfr_record *event,
                            enum tk_reason reason)
{
	uint32_t class = tk_jfr_class(&r->constants, event->of[TK_JFR_CLASS]);
	struct tk_sample sample = {
		.weight = amount_of(event, TK_JFR_WEIGHT)
		              ?: amount_of(event, TK_JFR_TLAB_SIZE)
		                     ?: amount_of(event, TK_JFR_ALLOCATION_SIZE),
		.metric = event->of[TK_JFR_WEIGHT].type ? ALLOC : ALLOC_TLAB,
	};

	(void)reason;
	if (class)
		sample.labels = tk_profile_intern(r->profile, labels, 0,
		                                  tk_profile_string(r->profile, TK_LABEL_CLASS), class);
	add_sample(r, event, sample);
}

/* A thread that waits for a lock is parked for an inner class of it. Gives the lock's, or 0. */
static uint32_t lock_among(struct reader *r, uint32_t class)
{
	static const char *const locks[] = { "locks.ReentrantLock", "locks.ReentrantReadWriteLock",
		                                 "locks.StampedLock", "Semaphore" };
	struct tk_slice name = tk_slice_of(tk_profile_text(r->profile, class));
	struct tk_slice outer = tk_slice_take(&name, '$');

	name = outer;
	if (!tk_slice_drop_prefix(&name, "java.util.concurrent."))
		return 0;
	for (size_t i = 0; i < TK_COUNT(locks); i++) {
		if (tk_slice_is(name, locks[i]))
			return tk_profile_slice(r->profile, outer);
	}
	return 0;
}

static void take_wait(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	uint32_t on = tk_jfr_class(&r->constants, event->of[TK_JFR_CLASS])
	                  ?: tk_jfr_string(&r->constants, event->of[TK_JFR_PATH]);
	struct tk_sample sample = { .metric = WAITS, .state = TK_STATE_BLOCKED };
	char address[sizeof("0x0123456789abcdef")] = "";

	if (reason == TK_REASON_IDLE && lock_among(r, on)) {
		reason = TK_REASON_LOCK;
		on = lock_among(r, on);
	}
	if (event->of[TK_JFR_ADDRESS].number)
		snprintf(address, sizeof(address), "0x%llx",
		         (unsigned long long)event->of[TK_JFR_ADDRESS].number);
	sample.labels =
		tk_profile_label_wait(r->profile, 0, reason, tk_profile_text(r->profile, on), address);
	sample.weight = sample.duration_ns = duration_of(r, event);
	add_sample(r, event, sample);
}

static void take_pause(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	struct tk_marker marker = { time_of(r, event), duration_of(r, event),
		                        tk_jfr_thread(&r->constants, event->of[TK_JFR_THREAD]) };

	(void)reason;
	tk_profile_add_marker(r->profile, marker, text_of(r, event, TK_JFR_NAME), "");
}

static void take_own(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	const char *name = text_of(r, event, TK_JFR_NAME);
	const char *unit = text_of(r, event, TK_JFR_UNIT);
	struct tk_metric metric = { .kind = TK_METRIC_COUNT,
		                        .has_mixed_rates = strcmp(unit, TK_UNIT_TIME) == 0 };
	struct tk_sample sample = { .weight = amount_of(event, TK_JFR_WEIGHT),
		                        .ticks = amount_of(event, TK_JFR_SAMPLES) };

	(void)reason;
	for (uint32_t kind = TK_METRIC_BLOCKING; kind; kind--) {
		if (strcmp(text_of(r, event, TK_JFR_KIND), tk_metric_kind_name(kind)) == 0)
			metric.kind = kind;
	}
	sample.state = metric.kind == TK_METRIC_WAITING ? TK_STATE_BLOCKED : TK_STATE_RUNNING;
	sample.metric = tk_given_metric(r->profile, tk_slice_of(*name ? name : TK_METRIC_SAMPLES),
	                                *unit ? unit : TK_UNIT_EVENTS, metric);
	add_sample(r, event, sample);
}

/* "20 ms", or a bare number. */
static uint64_t period_in(const char *text)
{
	static const struct {
		const char *unit;
		uint64_t ns;
	} units[] = { { "", 1 }, { "ns", 1 }, { "us", 1000 }, { "ms", TK_MS }, { "s", TK_SECOND } };
	char *rest;
	uint64_t number = strtoull(text, &rest, 10);

	for (size_t i = 0; i < TK_COUNT(units); i++) {
		if (strcmp(rest + strspn(rest, " "), units[i].unit) == 0)
			return bounded((__int128)number * units[i].ns);
	}
	return 0;
}

/* Its texts are not interned, since one can be a path or a filter that the profile has no use for.
 */
static void take_setting(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	uint32_t type = (uint32_t)tk_map_get(&r->chunk.by_id, event->of[TK_JFR_ID].number);
	const char *of = tk_jfr_type_name(&r->chunk, type);
	bool is_of_execution = strcmp(of, "jdk.ExecutionSample") == 0;
	struct settings *set = &r->settings;
	char name[16];

	(void)reason;
	snprintf(name, sizeof(name), "%s", tk_jfr_text(&r->chunk, event->of[TK_JFR_NAME], &r->text));
	const char *value = tk_jfr_text(&r->chunk, event->of[TK_JFR_VALUE], &r->text);
	if (is_of_execution && (strcmp(name, "period") == 0 || strcmp(name, "interval") == 0)) {
		set->period = period_in(value) ?: set->period;
	} else if (is_of_execution && strcmp(name, "wall") == 0) {
		set->has_wall = true;
		set->wall_period_ns = period_in(value);
	} else if (strcmp(of, "jdk.NativeMethodSample") == 0 && strcmp(name, "period") == 0) {
		set->native_period_ns = period_in(value) ?: set->native_period_ns;
	} else if (strcmp(of, "jdk.ActiveRecording") == 0 && strcmp(name, "event") == 0) {
		set->event = tk_profile_string(r->profile, value);
	}
}

/* Of the command only the main class or the jar is kept, since arguments can be secrets. */
static void take_jvm(struct reader *r, const struct tk_jfr_record *event, enum tk_reason reason)
{
	const char *command = tk_jfr_text(&r->chunk, event->of[TK_JFR_JAVA_ARGUMENTS], &r->text);
	char title[256];

	(void)reason;
	r->settings.pid = (uint32_t)event->of[TK_JFR_PID].number;
	snprintf(title, sizeof(title), "java %.*s", (int)strcspn(command, " "), command);
	if (*command && !*tk_profile_fact_text(r->profile, TK_FACT_TARGET))
		tk_profile_set_text(r->profile, TK_FACT_TARGET, title);
}

static const struct handler *handler_for(const char *name)
{
	static const struct handler handlers[] = {
		{ "jdk.ActiveSetting", take_setting, .is_setting = true },
		{ "jdk.JVMInformation", take_jvm, .is_setting = true },
		{ "jdk.ExecutionSample", take_execution },
		{ "jdk.NativeMethodSample", take_native },
		{ "jdk.CPUTimeSample", take_cpu_time },
		{ "jdk.CPUTimeSamplesLost", take_losses },
		{ "profiler.WallClockSample", take_wall },
		{ "jdk.ObjectAllocationSample", take_allocation },
		{ "jdk.ObjectAllocationInNewTLAB", take_allocation },
		{ "jdk.ObjectAllocationOutsideTLAB", take_allocation },
		{ "jdk.JavaMonitorEnter", take_wait, TK_REASON_LOCK },
		{ "jdk.JavaMonitorWait", take_wait, TK_REASON_IDLE },
		{ "jdk.ThreadPark", take_wait, TK_REASON_IDLE },
		{ "jdk.ThreadSleep", take_wait, TK_REASON_SLEEP },
		{ "jdk.SocketRead", take_wait, TK_REASON_NETWORK },
		{ "jdk.SocketWrite", take_wait, TK_REASON_NETWORK },
		{ "jdk.FileRead", take_wait, TK_REASON_DISK },
		{ "jdk.FileWrite", take_wait, TK_REASON_DISK },
		{ "jdk.FileForce", take_wait, TK_REASON_DISK },
		{ "jdk.GCPhasePause", take_pause },
		{ TK_JFR_OWN_SAMPLE, take_own },
	};

	for (size_t i = 0; i < TK_COUNT(handlers); i++) {
		if (strcmp(name, handlers[i].event) == 0)
			return &handlers[i];
	}
	return NULL;
}

static void take_events(struct reader *r, bool takes_settings)
{
	struct tk_jfr_chunk *chunk = &r->chunk;
	tk_auto(tk_vec_clear) TK_VEC(const struct handler *) handlers = { 0 };
	struct tk_jfr_record record;

	for (uint32_t type = 0; type < chunk->types.len; type++)
		chunk->failed |= !tk_vec_push(&handlers, handler_for(tk_jfr_type_name(chunk, type)));
	for (struct tk_jfr_event event = { 0 };
	     !r->profile->failed && tk_jfr_next_event(chunk, &event);) {
		const struct handler *handler =
			event.type_id > TK_JFR_CHECKPOINT_EVENT ? handlers.at[event.type] : NULL;

		if (!handler || handler->is_setting != takes_settings)
			continue;
		tk_jfr_read_record(chunk, event.type, &event.fields, &record);
		if (!chunk->is_bad)
			handler->take(r, &record, handler->reason);
	}
}

static bool read_chunk(struct reader *r, struct tk_reader *file, struct tk_error *err)
{
	size_t samples_before = r->profile->samples.len;

	tk_jfr_constants_clear(&r->constants);
	tk_jfr_chunk_clear(&r->chunk);
	if (!tk_jfr_chunk_open(&r->chunk, file, err))
		return false;
	take_events(r, true);
	r->constants = (struct tk_jfr_constants){ r->profile, &r->chunk, r->settings.pid };
	take_events(r, false);
	r->has_cut_stacks |= r->constants.has_cut_stacks;
	r->profile->failed |= r->chunk.failed;
	if (r->chunk.is_bad) {
		r->profile->samples.len = samples_before;
		return tk_fail(err, 0, "this JFR file is damaged");
	}
	uint64_t start_ns = bounded(r->chunk.start_unix_ns);
	r->period.start_ns = r->period.end_ns ? TK_MIN(r->period.start_ns, start_ns) : start_ns;
	r->period.end_ns = TK_MAX(r->period.end_ns, start_ns + bounded(r->chunk.duration_ns));
	r->period.is_dated |= start_ns > 0;
	return !r->profile->failed || tk_fail_memory(err);
}

static void add_metrics(struct tk_profile *profile)
{
	static const struct {
		const char *name;
		const char *unit;
		enum tk_metric_kind kind;
	} metrics[] = {
		[CPU_TIME] = { "cpu-time", TK_UNIT_TIME, TK_METRIC_CPU_TIME },
		[CPU] = { "cpu", TK_UNIT_TIME, TK_METRIC_CPU_TIME },
		[WALL] = { "wall", TK_UNIT_TIME, TK_METRIC_WALL_TIME },
		[ALLOC] = { TK_METRIC_ALLOC, TK_UNIT_BYTES, TK_METRIC_BYTES_ALLOCATED },
		[ALLOC_TLAB] = { "alloc-tlab", TK_UNIT_BYTES, TK_METRIC_BYTES_ALLOCATED },
		[WAITS] = { "waits", TK_UNIT_TIME, TK_METRIC_WAITING },
		[NATIVE] = { "native", TK_UNIT_TIME, TK_METRIC_WALL_TIME },
	};

	for (size_t id = 1; id < TK_COUNT(metrics); id++)
		tk_profile_append(profile, metrics, tk_profile_string(profile, metrics[id].name),
		                  tk_profile_string(profile, metrics[id].unit), metrics[id].kind,
		                  .has_mixed_rates = id == WAITS);
}

/* Samples whose period is not known, or is no time, can only be counted. */
static void describe_metrics(struct reader *r)
{
	struct tk_profile *profile = r->profile;
	struct tk_metric *metrics = profile->metrics.at;
	uint32_t events = tk_profile_string(profile, TK_UNIT_EVENTS);

	tk_given_find_waits(profile, WALL, true);
	tk_given_find_waits(profile, NATIVE, false);
	for (size_t id = 1; id < TK_COUNT(r->periods); id++) {
		if (r->periods[id] && !metrics[id].has_mixed_rates)
			metrics[id].frequency_hz = (TK_SECOND + r->periods[id] / 2) / r->periods[id];
	}
	if (!r->periods[CPU] || !samples_cpu_time(r))
		metrics[CPU] =
			(struct tk_metric){ r->settings.event ?: tk_profile_string(profile, TK_METRIC_SAMPLES),
			                    events, TK_METRIC_COUNT, .period = r->periods[CPU] };
	if (!r->periods[NATIVE])
		metrics[NATIVE] = (struct tk_metric){ metrics[NATIVE].name, events, TK_METRIC_COUNT };
	if (!tk_profile_has_samples_of(profile, ALLOC))
		metrics[ALLOC_TLAB].name = metrics[ALLOC].name;
	/* A JDK times every wait that passes its threshold. async-profiler samples them. */
	metrics[WAITS].is_exact = !r->settings.event;
}

enum tk_read_result tk_jfr_read(struct tk_profile *empty, struct tk_reader bytes,
                                struct tk_error *err)
{
	tk_auto(reader_clear) struct reader r = { empty, .constants = { empty, &r.chunk } };
	bool ok = true;

	add_metrics(empty);
	/* An unfinished chunk goes on beyond the size that its header had at the last flush. */
	while (ok && !empty->failed &&
	       (r.chunk.is_unfinished ? tk_jfr_recognises(bytes) : tk_reader_left(&bytes) > 0))
		ok = read_chunk(&r, &bytes, err);
	if (!empty->failed && empty->samples.len < 2) {
		if (ok)
			tk_error_set(err, 0,
			             "this JFR file has no samples, allocations or waits\nRecord for longer, "
			             "or with settings=profile.");
		return TK_READ_FAILED;
	}
	if (!empty->failed) {
		describe_metrics(&r);
		tk_given_drop_unused_metrics(empty);
	}
	if (r.has_cut_stacks)
		tk_profile_warn(empty, "JFR has cut some stacks\nIt keeps 64 frames, unless the JVM gets "
		                       "-XX:FlightRecorderOptions:stackdepth=2048.");
	if (r.lost)
		tk_profile_set_number(empty, TK_FACT_LOST_SAMPLES, r.lost);
	if (!tk_given_finish(empty, r.period, err))
		return TK_READ_FAILED;
	if (ok && r.chunk.is_unfinished)
		tk_error_set(err, 0, "this JFR file is unfinished: its JVM is running, or was killed");
	return !ok ? TK_READ_DAMAGED : r.chunk.is_unfinished ? TK_READ_UNFINISHED : TK_READ_WHOLE;
}

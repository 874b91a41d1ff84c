/* The rows and tables of a profile, as plain data. profile.h explains and fills them. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "base/util.h"

/* The numbers in these enums are stored in recordings. */
enum tk_kind {
	TK_KIND_NATIVE = 0,
	TK_KIND_KERNEL = 1,
	TK_KIND_JIT = 2,           /* code that no file backs */
	TK_KIND_INCOMPLETE = 3,    /* the root of a stack that was cut */
	TK_KIND_NO_USER_STACK = 4, /* the root of a sample taken in exec or exit */
	TK_KIND_THREAD = 5,        /* only in call trees */
	TK_KIND_RUNNABLE = 6,      /* likewise */
	TK_KIND_BLOCKED = 7,       /* likewise */
	TK_KIND_RUBY = 8,
	TK_KIND_RUNTIME_STATE = 9, /* such as [garbage collection] */
	TK_KIND_JAVA = 10,
	TK_KIND_WAKER = 11, /* the root of a waker's stack */
	TK_KIND_PYTHON = 12,
	TK_KIND_JAVASCRIPT = 13,
	TK_KIND_COUNT
};

/* How a runtime ran a frame, where it has several ways. */
enum tk_tier {
	TK_TIER_NONE = 0,
	TK_TIER_INTERPRETED = 1,
	TK_TIER_BASELINE = 2, /* compiled quickly, as by C1 */
	TK_TIER_OPTIMISED = 3,
};

/* Whose code a binary or a source file is. */
enum tk_origin {
	TK_ORIGIN_NONE = 0, /* a native library; or as stored, any native code */
	TK_ORIGIN_APP = 1,
	TK_ORIGIN_GEM = 2, /* or any other package */
	TK_ORIGIN_STANDARD_LIBRARY = 3,
	TK_ORIGIN_VM = 4,
	TK_ORIGIN_EXTENSION = 5,
	TK_ORIGIN_KERNEL = 6, /* never stored: the kind says that */
	TK_ORIGIN_COUNT
};

enum tk_state {
	TK_STATE_RUNNING = 0,
	TK_STATE_RUNNABLE = 1,
	TK_STATE_BLOCKED = 2,
	TK_STATE_COUNT
};

/* Which states are sampled. */
enum tk_mode {
	TK_MODE_CPU = 0,
	TK_MODE_WALL = 1,
	TK_MODE_OFF_CPU = 2,
};

enum tk_function_flag {
	TK_FUNCTION_UNNAMED = 1,  /* the name is a stand-in, such as file+0xSTART */
	TK_FUNCTION_PLUMBING = 2, /* it only passes a runtime's calls on */
	TK_FUNCTION_MAPPED = 4,   /* a perf map or a jitdump file has named it */
};

/* Something known about the whole recording. Of rows with one key the last counts, but each
 * "warning" stands. */
struct tk_fact {
	uint32_t key;
	uint32_t text;
	uint64_t number;
};

#define TK_FACT_VERSION "takibi_version"
#define TK_FACT_TARGET "target"
#define TK_FACT_SAMPLER "sampler"
#define TK_FACT_SAMPLER_REASON "sampler_reason"
#define TK_FACT_ALL_PROCESSES "all_processes"
#define TK_FACT_START_UNIX "start_unix_ns"
#define TK_FACT_START_MONOTONIC "start_monotonic_ns"
#define TK_FACT_DURATION "duration_ns"
#define TK_FACT_CPU_TIME "cpu_time_ns"
#define TK_FACT_USER_ONLY "user_only"
#define TK_FACT_LOST_SAMPLES "lost_samples"
#define TK_FACT_LOST_EVENTS "lost_side_events"
#define TK_FACT_THROTTLED "throttled"
#define TK_FACT_SKIPPED_TICKS "skipped_ticks" /* that other samples count for */
#define TK_FACT_UNSTEADY "unsteady"
#define TK_FACT_STACKS_AS_GIVEN \
	"stacks_as_given" /* by another tool, so a cut one need not say so */
#define TK_FACT_TIME_LIMITED \
	"time_limited"                      /* its length does not follow from the target's work \
	                                     */
#define TK_FACT_PARTIAL "partial"       /* only some of the CPU time was to be sampled */
#define TK_FACT_HAS_BLOCKS "has_blocks" /* it is a profile of memory, even if it has none */
/* Those of rights.h. */
#define TK_FACT_USERS "users"
#define TK_FACT_UID "uid"
#define TK_FACT_GID "gid"
#define TK_FACT_ROOTS "roots"
#define TK_FACT_WARNING "warning"

/* The sampler of a perf.data file. */
#define TK_SAMPLER_IMPORTED "perf record"

/* Only metrics of one kind may be added up. */
enum tk_metric_kind {
	TK_METRIC_UNKNOWN = 0, /* in a recording of 0.1, until it has been read */
	TK_METRIC_CPU_TIME = 1,
	TK_METRIC_WALL_TIME = 2,
	TK_METRIC_WAITING = 3,
	TK_METRIC_BYTES_ALLOCATED = 4,
	TK_METRIC_BYTES_HELD = 5,
	TK_METRIC_COUNT = 6,
	TK_METRIC_BLOCKING = 7, /* the time that other threads waited for the sample's */
};

/* What a sample's weight measures. Users call it an event. */
struct tk_metric {
	uint32_t name; /* "cpu-clock" */
	uint32_t unit; /* TK_UNIT_TIME, TK_UNIT_EVENTS, "bytes" */
	uint32_t kind;
	uint32_t is_exact; /* every event was counted */
	/* Its rate, of which at most one is set: samples a second, or its unit between two samples. */
	uint64_t frequency_hz;
	uint64_t period;
	uint64_t has_mixed_rates; /* so its ticks are not alike, and only its weights add up */
};

/* The name of a metric that is a plain count. */
#define TK_METRIC_SAMPLES "samples"
#define TK_UNIT_TIME "nanoseconds"
#define TK_UNIT_EVENTS "events"
#define TK_UNIT_BYTES "bytes"
#define TK_UNIT_OBJECTS "objects"

/* A set of labels is a list, named by its last row. */
struct tk_label {
	uint32_t rest;
	uint32_t key;
	uint32_t value;
};

#define TK_LABEL_CONTAINER "container"
#define TK_LABEL_DETAIL "detail"

/* One program run by one process: an exec starts a new row. */
struct tk_program {
	uint64_t start_ns;
	uint32_t pid;
	uint32_t execs;
	uint32_t name;
	uint32_t labels;
};

/* A thread under one name: a rename starts a new row. */
struct tk_thread {
	uint32_t program;
	uint32_t tid;
	uint32_t name;
};

/* A file of machine code, or of a runtime's source. */
struct tk_binary {
	uint32_t path;
	uint32_t build_id; /* in hex */
	uint32_t kind;
	uint32_t origin;
	uint32_t package; /* a gem's name, or a VM's */
};

struct tk_function {
	uint32_t name;
	uint32_t binary;
	uint32_t kind;
	uint32_t flags;
	/* These tell it from others of its name in that binary. */
	uint32_t parameters; /* "(int, char*)", in a language with overloads */
	uint32_t local_file; /* that defines it, if no other file can call it */
};

/* A place in a function. inlined_into is the frame of the call that the compiler dissolved. */
struct tk_frame {
	uint32_t function;
	uint32_t file;
	uint32_t line;
	uint32_t inlined_into;
	uint32_t tier;
};

/* For a caller, elf_addr lies inside the call instruction. frame is set where the name was known
 * from the start. In generated code the address is that in memory, or 0. */
struct tk_location {
	uint64_t elf_addr;
	uint32_t binary;
	uint32_t frame;
	uint64_t code_key; /* of the generated code that it is in, which a tk_code_copy may hold */
};

/* Gives a location its innermost frame. The last one counts. */
struct tk_naming {
	uint32_t location;
	uint32_t frame;
};

/* A leaf and the stack that called it. */
struct tk_stack {
	uint32_t caller;
	uint32_t location;
};

struct tk_sample {
	uint64_t time_ns; /* since the start of the recording */
	uint64_t weight;  /* in the metric's unit */
	uint64_t ticks;   /* the number of sampling ticks that it stands for */
	uint32_t thread;
	uint32_t stack;
	uint32_t labels;
	uint32_t metric;
	uint32_t state; /* an enum tk_state */
	uint32_t waker; /* the stack that ended a wait, under a root that names its thread; or 0 */
	uint64_t duration_ns; /* that it lasts from its time on, as a wait does; 0 for an instant */
};

struct tk_marker {
	uint64_t time_ns;
	uint64_t duration_ns;
	uint32_t thread;
	uint32_t name;
	uint32_t labels;
	uint32_t stack;
};

/* The start of a long sleep. When it ends, a sample with the same time and thread follows. */
struct tk_sleep {
	uint64_t time_ns;
	uint64_t period_ns;
	uint32_t thread;
	uint32_t stack;
	uint64_t labels; /* as wide as leaves the row no padding */
};

/* What became of a block of memory. */
enum tk_fate {
	TK_FATE_KEPT = 0, /* never freed. With an end, its process exited then. */
	TK_FATE_FREED = 1,
	TK_FATE_UNKNOWN = 2, /* its free could not have been seen */
};

enum tk_block_flag {
	TK_BLOCK_IS_ONLY_HELD = 1, /* its allocation is counted in another row, or came earlier */
	TK_BLOCK_IS_MAPPING = 2,
	TK_BLOCK_IS_PAGES = 4, /* that were touched for the first time; the allocator was not seen */
};

/* Memory that one stack allocated at about one time. See heap.h. */
struct tk_block {
	uint64_t time_ns;
	uint64_t end_ns;
	uint64_t bytes;
	uint64_t ticks;
	uint64_t objects;
	uint32_t fate;
	/* A recorder writes a block before its end is known. A later row then gives some of it an end
	 * and a fate, and has no time and none of the columns that follow. */
	uint32_t part_of;
	uint32_t thread;
	uint32_t stack;
	uint32_t labels;
	uint32_t flags;
};

/* What a source file held while it was recorded, or the stamp of a binary that has no build-id. A
 * path can have several rows. */
struct tk_digest {
	uint32_t path;
	uint32_t hex; /* the start of its SHA-256 */
};

/* The machine code that a JIT compiler made for one function. */
struct tk_code_copy {
	uint64_t key;
	uint64_t mem_addr;
	uint32_t machine; /* as in an ELF header */
	uint32_t hex;
};

/* What describe.h works out about a function. It is never stored. */
struct tk_description {
	uint32_t same;   /* the first function with its full name, binary and local file */
	uint32_t origin; /* an enum tk_origin */
	uint32_t file;   /* of its source: one of the profile's strings, or 0 */
	/* These are in description_texts. */
	uint32_t package;
	uint32_t full_name;
	uint32_t short_name;
	bool has_namesake; /* in another source file */
};

struct tk_profile {
	struct tk_strings strings;
	TK_TABLE(struct tk_fact) facts;
	TK_TABLE(struct tk_metric) metrics;
	TK_TABLE(struct tk_label) labels;
	TK_TABLE(struct tk_program) programs;
	TK_TABLE(struct tk_thread) threads;
	TK_TABLE(struct tk_binary) binaries;
	TK_TABLE(struct tk_function) functions;
	TK_TABLE(struct tk_frame) frames;
	TK_TABLE(struct tk_location) locations;
	TK_TABLE(struct tk_naming) namings;
	TK_TABLE(struct tk_stack) stacks;
	TK_TABLE(struct tk_sample) samples;
	TK_TABLE(struct tk_marker) markers;
	TK_TABLE(struct tk_sleep) sleeps;
	TK_TABLE(struct tk_digest) digests;
	TK_TABLE(struct tk_block) blocks;
	TK_TABLE(struct tk_code_copy) code_copies;
	TK_VEC(struct tk_description) descriptions; /* by function; later functions have none */
	struct tk_strings description_texts;
	/* The index of stacks: the first of each chain (see chains.h), by caller and location. */
	struct tk_map chain_firsts;
	size_t indexed_stacks;
	size_t first_open_block; /* for merge.c: those before it have all ended */
	bool failed;
};

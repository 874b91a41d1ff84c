/* libtakibi: a program profiles itself, with no privileges and no helper process.
 *
 *     tk_start(NULL);
 *     work();
 *     struct tk_recording *recording = tk_stop();
 *     tk_write(recording, "work.html");
 *     tk_recording_free(recording);
 *
 * Any thread may call these, but no signal handler. A call that fails returns false or NULL, and
 * tk_last_error() says why. A process has one recording going at a time, and a forked child has
 * none. */
#ifndef TAKIBI_H
#define TAKIBI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum tk_time {
	TK_TIME_CPU = 0,
	TK_TIME_WALL = 1, /* also of threads that wait */
};

/* Start it as TK_OPTIONS. Later releases add members at its end, for which 0 is the default. */
struct tk_options {
	size_t size;
	uint32_t time;         /* an enum tk_time */
	uint32_t frequency_hz; /* samples a second for each thread; 0 for the default */
};

/* clang-format off */
#define TK_OPTIONS { sizeof(struct tk_options), TK_TIME_CPU, 0 }
/* clang-format on */

struct tk_recording;

/* Begins to sample every thread, present and future. options may be NULL. */
bool tk_start(const struct tk_options *options);

/* Ends that, and returns what was recorded. */
struct tk_recording *tk_stop(void);

/* Gives this thread's samples a label from now on, in place of any with that key. A NULL value
 * takes it away. Like tk_mark(), it does nothing while there is no recording. */
void tk_label(const char *key, const char *value);

/* Puts a marker on this thread's timeline, from a time that tk_time_ns() gave until now. With 0 it
 * is an instant. */
void tk_mark(const char *name, uint64_t since_ns);
uint64_t tk_time_ns(void);

/* Writes a file in the format that its extension names, as for `takibi report -o`. */
bool tk_write(const struct tk_recording *recording, const char *path);

/* Accepts NULL. */
void tk_recording_free(struct tk_recording *recording);

/* Of this thread's last call that failed. */
const char *tk_last_error(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif

/* The types of the JFR files that takibi writes, and the encoding of their values. One thread per
 * buffer. */
#pragma once

#include "base/buffer.h"

/* jfr_types.c lists the fields of each, which a value has in that order. */
enum tk_jfr_type_id {
	TK_JFR_BOOLEAN_TYPE = 4,
	TK_JFR_INT_TYPE,
	TK_JFR_LONG_TYPE,
	TK_JFR_STRING_TYPE,
	TK_JFR_THREAD_TYPE,
	TK_JFR_CLASS_TYPE,
	TK_JFR_CLASS_LOADER_TYPE,
	TK_JFR_PACKAGE_TYPE,
	TK_JFR_SYMBOL_TYPE,
	TK_JFR_METHOD_TYPE,
	TK_JFR_STACK_TRACE_TYPE,
	TK_JFR_STACK_FRAME_TYPE,
	TK_JFR_FRAME_KIND_TYPE,
	TK_JFR_THREAD_STATE_TYPE,
	TK_JFR_CONTENT_ANNOTATION,
	TK_JFR_LABEL_ANNOTATION,
	TK_JFR_TIMESTAMP_ANNOTATION,
	TK_JFR_TIMESPAN_ANNOTATION,
	TK_JFR_AMOUNT_ANNOTATION,
	TK_JFR_EXECUTION_EVENT,
	TK_JFR_ALLOCATION_EVENT,
	TK_JFR_MONITOR_EVENT,
	TK_JFR_PARK_EVENT,
	TK_JFR_SLEEP_EVENT,
	TK_JFR_SETTING_EVENT,
	TK_JFR_OWN_EVENT,
	TK_JFR_TYPE_END
};

void tk_jfr_add_integer(struct tk_buffer *out, uint64_t number);
void tk_jfr_add_string(struct tk_buffer *out, const char *text);

#define tk_jfr_add_integers(out, ...) \
	do { \
		const uint64_t numbers_[] = { __VA_ARGS__ }; \
		for (size_t i_ = 0; i_ < sizeof(numbers_) / sizeof(*numbers_); i_++) \
			tk_jfr_add_integer(out, numbers_[i_]); \
	} while (0)

/* Adds an event's size and then its body, which it empties. */
void tk_jfr_add_event(struct tk_buffer *out, struct tk_buffer *body);

/* Adds the event that describes the types. */
void tk_jfr_add_metadata(struct tk_buffer *out);

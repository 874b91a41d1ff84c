/* The Java Flight Recorder's format, version 2, as the JDK's jdk.jfr.internal.consumer reads it.
 *
 * A file is a row of chunks, each complete in itself: a header, and then events. An event has its
 * size, its type and its fields. The metadata event describes all types. Checkpoint events hold
 * the constants, such as stack traces and threads, which other values name by a key. Integers take
 * 7 bits a byte, but in the header. */
#pragma once

#define TK_JFR_MAGIC "FLR"
#define TK_JFR_VERSION 2
#define TK_JFR_HEADER_SIZE 68

enum {
	TK_JFR_METADATA_EVENT,
	TK_JFR_CHECKPOINT_EVENT,
};

/* The first byte of a string. */
enum {
	TK_JFR_NULL,
	TK_JFR_EMPTY,
	TK_JFR_POOLED,
	TK_JFR_UTF8,
	TK_JFR_CHARS,
	TK_JFR_LATIN1,
};

/* async-profiler's descriptors for what is no Java method. Its class is then its binary. */
#define TK_JFR_NATIVE_DESCRIPTOR "()L;"
#define TK_JFR_KERNEL_DESCRIPTOR "(Lk;)L;"

/* takibi's event for the metrics that the JDK has none for. */
#define TK_JFR_OWN_SAMPLE "takibi.Sample"

/* Spends its time inside libc, on two threads, with libc calling back. */
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define WORDS 2000

static volatile double sink;

static KEEP int compare(const void *a, const void *b)
{
	int order = strcmp(*(char *const *)a, *(char *const *)b);

	STAY();
	return order;
}

static KEEP void formats(char **words)
{
	for (int i = 0; i < WORDS; i++) {
		words[i] = malloc(40 + (size_t)i % 200);
		snprintf(words[i], 40, "%g %x %s", sin(i) * 1e6, i * 7919, "word");
	}
}

static KEEP void sorts(char **words)
{
	qsort(words, WORDS, sizeof(*words), compare);
	STAY();
}

static KEEP void parses(char **words)
{
	regex_t pattern;

	regcomp(&pattern, "[0-9]+ [a-f]+", REG_EXTENDED);
	for (int i = 0; i < WORDS; i++) {
		sink = strtod(words[i], NULL) + regexec(&pattern, words[i], 0, NULL, 0);
		free(words[i]);
	}
	regfree(&pattern);
	STAY();
}

static KEEP void *work(void *unused)
{
	char *words[WORDS];

	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.7) {
		formats(words);
		sorts(words);
		parses(words);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	return 0;
}

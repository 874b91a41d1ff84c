/* Counts the distinct words of a made-up text. It is slow, since it looks for each word in one long
 * list. Build it with -DBUCKETS=1024 to spread the words over many short lists. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef BUCKETS
#define BUCKETS 1
#endif
#define VOCABULARY 400
#define KEEP __attribute__((noinline))

struct word {
	char text[16];
	struct word *next;
};

static struct word *buckets[BUCKETS];
static struct word words[VOCABULARY];
static int distinct;

static KEEP struct word *find_word(struct word *word, const char *text)
{
	while (word && strcmp(word->text, text) != 0)
		word = word->next;
	return word;
}

static KEEP void count_word(const char *text)
{
	unsigned hash = 0;

	for (const char *letter = text; *letter; letter++)
		hash = hash * 31 + *letter;
	if (find_word(buckets[hash % BUCKETS], text))
		return;
	struct word *word = &words[distinct++];

	snprintf(word->text, sizeof(word->text), "%s", text);
	word->next = buckets[hash % BUCKETS];
	buckets[hash % BUCKETS] = word;
}

int main(void)
{
	char text[16];

	for (int i = 0; i < 1000000; i++) {
		snprintf(text, sizeof(text), "word%d", i % VOCABULARY);
		count_word(text);
	}
	printf("%d distinct words\n", distinct);
	return 0;
}

/* titled SECONDS TITLE...: forks a child for each title, which works a little, takes that title,
 * and works on. A title is a format for the count of its changes, which come each millisecond. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static KEEP void before_title(void)
{
	SPIN(0.01);
}

static KEEP void under_title(void)
{
	SPIN(0.001);
}

int main(int argc, char **argv)
{
	size_t room = (size_t)(strchr(argv[argc - 1], '\0') - argv[0]);
	double seconds = strtod(argv[1], NULL);

	for (int i = 2; i < argc; i++) {
		char title[256];

		if (fork())
			continue;
		snprintf(title, sizeof(title), "%s", argv[i]);
		before_title();
		for (int changes = 0; changes < seconds * 1000; changes++) {
			char text[4096] = "";

			snprintf(text, sizeof(text), title, changes);
			memcpy(argv[0], text, room < sizeof(text) ? room : sizeof(text));
			under_title();
		}
		return 0;
	}
	while (wait(NULL) > 0)
		continue;
}

/* timed FILE COMMAND...: runs the command, and writes when it started and ended. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
	double start = seconds_on(CLOCK_REALTIME);
	int status = 1;

	if (!out)
		return 2;
	if (fork() == 0)
		_exit(execvp(argv[2], argv + 2));
	wait(&status);
	fprintf(out, "{\"start\": %f, \"end\": %f}\n", start, seconds_on(CLOCK_REALTIME));
	return fclose(out) || status;
}

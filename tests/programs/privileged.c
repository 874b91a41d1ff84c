/* privileged [ROUNDS PROGRAM]: runs PROGRAM that often, and prints how often it was not root. With
 * no arguments it is such a program. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	long denied = 0;

	if (argc < 3)
		return geteuid() != 0 || !getenv("PATH") || argc != 1;
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		int status;

		if (fork() == 0) {
			COUNT_TO(200000 + round * 7919 % 400000);
			_exit(execl(argv[2], argv[2], NULL));
		}
		wait(&status);
		denied += status != 0;
	}
	printf("%ld\n", denied);
	return 0;
}

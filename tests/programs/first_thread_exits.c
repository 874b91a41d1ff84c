/* To be preloaded. Where the first thread would wait for another, it exits once standard input
 * ends. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

int pthread_join(pthread_t th, void **thread_return)
{
	if (gettid() != getpid())
		return ((int (*)(pthread_t, void **))dlsym(RTLD_NEXT, "pthread_join"))(th, thread_return);
	getchar();
	pthread_exit(NULL);
}

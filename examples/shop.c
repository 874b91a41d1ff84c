/* Three threads answer requests from a list of prices, and a fourth keeps that list up to date. The
 * requests are slow, though the program uses almost no CPU. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static pthread_mutex_t prices_lock = PTHREAD_MUTEX_INITIALIZER;
static int price;
static atomic_int answered;
static atomic_bool is_closed;

/* Stands for a slow call to another service. */
static KEEP int download_price(void)
{
	usleep(200000);
	return 42;
}

static KEEP void refresh_prices(void)
{
	pthread_mutex_lock(&prices_lock);
	price = download_price();
	pthread_mutex_unlock(&prices_lock);
}

static KEEP int look_up_price(void)
{
	pthread_mutex_lock(&prices_lock);
	int found = price;

	pthread_mutex_unlock(&prices_lock);
	return found;
}

static void *answer_requests(void *unused)
{
	while (!is_closed) {
		answered += look_up_price() > 0;
		usleep(5000);
	}
	return unused;
}

int main(void)
{
	pthread_t workers[3];

	for (int i = 0; i < 3; i++)
		pthread_create(&workers[i], NULL, answer_requests, NULL);
	for (int i = 0; i < 10; i++) {
		refresh_prices();
		usleep(20000);
	}
	is_closed = true;
	for (int i = 0; i < 3; i++)
		pthread_join(workers[i], NULL);
	printf("answered %d requests\n", answered);
	return 0;
}

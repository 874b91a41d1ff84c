// All of its time is one call to sort. Two overloads share a name.
#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

__attribute__((noinline)) static void arrange(std::vector<unsigned> &numbers)
{
	std::sort(numbers.begin(), numbers.end()); // the sort
}

__attribute__((noinline)) static void arrange(std::vector<double> &numbers)
{
	std::sort(numbers.begin(), numbers.end());
}

int main()
{
	std::minstd_rand dice;
	std::vector<unsigned> many(3000000);

	std::generate(many.begin(), many.end(), dice);
	std::vector<double> few(many.begin(), many.begin() + 700000);
	arrange(many);
	arrange(few);
	std::printf("%u %f\n", many[0], few[0]);
}

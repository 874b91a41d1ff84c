#include "spin.h"

namespace shop
{
template <typename T> struct Basket {
	KEEP void total(const T &, int)
	{
		SPIN(0.3);
	}
};

struct Till {
	KEEP void operator()()
	{
		Basket<long>().total(1, 2);
		STAY();
	}
};
} // namespace shop

int main()
{
	shop::Till()();
	STAY();
}

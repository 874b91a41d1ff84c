// Keeps a compiler busy. More COPIES take longer.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

template <int N> struct Item {
	int key;
	std::string text;
};

template <int N> std::size_t shuffle(const std::string &text)
{
	std::vector<Item<N>> items(text.size(), Item<N>{ N, text });
	std::map<int, Item<N>> sorted;
	std::unordered_map<std::string, Item<N>> hashed;

	std::stable_sort(items.begin(), items.end(), [](auto &a, auto &b) { return a.key < b.key; });
	for (const auto &item : items)
		hashed[item.text] = sorted[item.key] = item;
	if constexpr (N > 0)
		return hashed.size() + shuffle<N - 1>(text);
	return sorted.size();
}

int main(int, char **argv)
{
#if COPIES > 1
	if (std::regex_search(argv[0], std::regex("[a-z]+")))
		return 0;
#endif
	return static_cast<int>(shuffle<COPIES - 1>(argv[0]));
}

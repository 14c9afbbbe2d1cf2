// A short run of every target on mutations of its seeds, the same each time.

#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <vector>

#include "targets.hpp"

namespace perdure::fuzz {
namespace {

/// Fewer where each input starts a service, or is slow to read.
int mutations_of_each_seed(std::string_view target) {
  if (target == "routes") return 30;
  return target == "pool" || target == "redo" || target == "yaml" ? 200 : 1000;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& named : targets()) names.push_back(named.first);
  return names;
}

void mutate(std::string& text, std::mt19937& random) {
  using namespace std::string_view_literals;
  constexpr std::array extremes{"\0\0\0\0"sv, "\xff\xff\xff\xff\xff\xff\xff\x7f"sv, "-1"sv,
                                "99999999999999999999"sv, "1e308"sv};
  if (text.empty()) return;
  const std::size_t at = random() % text.size();
  const std::size_t length = 1 + random() % 16;
  const std::string_view extreme = extremes.at(random() % extremes.size());
  switch (random() % 6) {
    case 0:
      text[at] = static_cast<char>(random());
      break;
    case 1:
      text[at] = static_cast<char>(text[at] ^ (1 << random() % 8));
      break;
    case 2:
      text.replace(at, extreme.size(), extreme);
      break;
    case 3:
      text.insert(at, text.substr(random() % text.size(), length));
      break;
    case 4:
      text.erase(at, length);
      break;
    default:
      text.resize(at);
  }
}

class Fuzz : public testing::TestWithParam<std::string> {};

TEST_P(Fuzz, TakesItsSeedsAndSurvivesTheirMutations) {
  const Target target = targets().at(GetParam());
  const std::filesystem::directory_iterator folder(std::filesystem::path(SEEDS) / GetParam());
  const std::set<std::filesystem::path> paths(begin(folder), end(folder));
  int refused = 0;
  for (const std::filesystem::path& path : paths) {
    std::ifstream file(path, std::ios::binary);
    const std::string seed(std::istreambuf_iterator<char>(file), {});
    EXPECT_NE(target(seed), path.filename().string().starts_with("refused")) << path;
    for (int number = 0; number < mutations_of_each_seed(GetParam()); ++number) {
      std::mt19937 random(number);
      std::string input = seed;
      for (int count = 0; count <= number % 3; ++count) mutate(input, random);
      ASSERT_NO_THROW(refused += target(input) ? 0 : 1) << path << ", mutation " << number;
    }
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Parsers, Fuzz, testing::ValuesIn(target_names()),
                         [](const auto& one) { return one.param; });

}  // namespace
}  // namespace perdure::fuzz

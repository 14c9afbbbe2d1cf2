#include "analysis/recording/symbols.hpp"

#include <gtest/gtest.h>

namespace perdure::recording {
namespace {

TEST(ShortName, KeepsAllOfOneThatFitsALine) {
  EXPECT_EQ(short_name("void load<int>(std::vector<int>&)"), "void load<int>(std::vector<int>&)");
}

TEST(ShortName, LeavesOutTemplateArgumentsButNotOperators) {
  const std::string type = "Grid<" + std::string(200, 'x') + ", Less<&operator> >, int>";
  EXPECT_EQ(short_name(type + "::operator<< <int>(" + type + "&) const"),
            "Grid<...>::operator<< <...>(Grid<...>&) const");
  EXPECT_EQ(short_name(type + "::operator->()"), "Grid<...>::operator->()");
}

TEST(ShortName, CutsWhatIsStillLong) {
  EXPECT_EQ(short_name(std::string(5000, 'f')), std::string(120, 'f') + "...");
}

}  // namespace
}  // namespace perdure::recording

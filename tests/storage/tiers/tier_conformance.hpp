#pragma once

// What every Tier must do. To put a kind of tier through it, instantiate TierConformance with a
// TierKind, as directory_tier_test.cpp does.

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>

#include "storage/tiers/tier.hpp"

namespace perdure {

/// A new tier that hasn't been created yet, with whatever it runs on.
class TierUnderTest {
 public:
  virtual ~TierUnderTest() = default;
  virtual Tier& tier() = 0;
  /// What this machine lacks to run it, or "".
  virtual std::string missing() const { return ""; }
};

struct TierKind {
  std::string name;
  std::function<std::unique_ptr<TierUnderTest>()> make;
  /// One that isn't there, for a kind whose `make` can't give that, as create makes no bucket.
  std::function<std::unique_ptr<TierUnderTest>()> make_absent = make;

  friend void PrintTo(const TierKind& kind, std::ostream* out) { *out << kind.name; }
};

class TierConformance : public ::testing::TestWithParam<TierKind> {
 protected:
  void SetUp() override;

  /// An object's bytes, or the error's message.
  std::string text(const std::string& key);
  /// The finished objects in a folder, and its folders with a slash after each.
  std::vector<std::string> names(const std::string& folder);

  std::unique_ptr<TierUnderTest> subject = GetParam().make();
  Tier& tier = subject->tier();
};

}  // namespace perdure

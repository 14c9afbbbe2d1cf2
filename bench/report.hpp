#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/median.hpp"
#include "plan.hpp"

namespace perdure::bench {

/// Measurements by name.
class Samples {
 public:
  void add(const std::string& name, double value) { values_[name].push_back(value); }
  void add(const Samples& others);
  /// Takes a job's line "result NAME VALUE", and ignores any other.
  void add_result(const std::string& line);
  /// Empty if that wasn't measured.
  std::vector<double> operator[](const std::string& name) const;

 private:
  std::map<std::string, std::vector<double>> values_;
};

enum class Unit : std::uint8_t { seconds, bytes, count, rate };

/// How Perdure's median is compared with the reference's, and so what a target bounds.
enum class Ratio : std::uint8_t {
  times_longer,    ///< Perdure's over the reference's; the target is the most allowed.
  times_shorter,   ///< The inverse; the target is the least allowed.
  times_the_rate,  ///< Of rates, as times_longer; the target is the least allowed.
};

/// One comparison of Perdure with a limit or a peer.
struct Row {
  std::string measure;
  std::vector<double> perdure;
  std::string against;  ///< Empty if there is nothing to compare with.
  std::vector<double> reference;
  Ratio ratio = Ratio::times_longer;
  std::optional<double> target;
  Unit unit = Unit::seconds;
  std::string group;  ///< The conditions, where they differ within a section.
};

struct Section {
  std::string name;
  std::string title;
  std::vector<Row> rows;
  std::vector<std::string> notes;
  bool failed = false;

  /// Leaves out a row whose reference wasn't measured, unless no other row has that measure.
  void add(Row row, std::string group = "");
  void note_once(std::string note);
};

void print_heading(const Plan& plan);
void print_table(const Section& section);
void print_json(const Plan& plan, const std::vector<Section>& sections);

}  // namespace perdure::bench

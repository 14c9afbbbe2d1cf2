#pragma once

#include <functional>

#include "output/json.hpp"
#include "output/progress_bar.hpp"
#include "storage/store/intake.hpp"
#include "verb.hpp"

namespace perdure::cli {

/// What `copy` and `import` did with each version, printed as they go or as JSON at the end.
class IntakeReport {
 public:
  struct Words {
    std::string_view verb;  ///< "copy"
    std::string_view doing;
    std::string_view done;
  };

  IntakeReport(Words words, const Arguments& arguments);

  using Work = std::function<Status(std::size_t index, const IntakeObserver& observer)>;
  /// Calls `work` for each of `count` series, until an error shows that the rest would fail too.
  void for_each_series(std::size_t count, const Work& work);
  void add_note(std::string note);
  Exit finish() const;

 private:
  void add(const Arrival& arrival);
  void add_prints(const Arrival& arrival);
  void print_prints_summary() const;
  std::string describe(const Arrival& arrival) const;
  std::uint64_t count_of(Arrival::Outcome outcome) const;

  Words words_;
  bool as_json_;
  bool dry_run_;
  ProgressBar progress_;
  std::vector<Arrival> arrivals_;
  std::vector<Arrival> prints_;
  std::vector<std::string> notes_;
  std::vector<std::string> errors_;
  Exit worst_error_ = Exit::success;
};

}  // namespace perdure::cli

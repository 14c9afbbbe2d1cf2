#pragma once

#include <cstring>
#include <deque>
#include <string>
#include <string_view>

#include "analysis/events/numbering.hpp"
#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure {

/// Bounds what a reader keeps for the whole of a trace, however well that compresses.
class NameBudget {
 public:
  /// For one more entry of a table.
  void charge(std::size_t text_size) { used_ += text_size + per_entry; }

  Status check() const {
    if (used_ <= limit) return {};
    return make_error(ErrorKind::no_space,
                      "the names of its files, processes and operations take more than {} MiB",
                      limit / mib);
  }

 private:
  static constexpr std::uint64_t limit = 512 * mib;
  static constexpr std::uint64_t per_entry = 128;

  std::uint64_t used_ = 0;
};

/// A map from text, whose values never move.
template <class Value>
class NameTable {
 public:
  explicit NameTable(NameBudget& budget) : budget_(budget) { budget.charge(empty_size); }

  /// Adds `make()` if the name is new.
  template <class Make>
  Value& at(std::string_view name, Make make) {
    if (last_ != nullptr && same(last_->first, name)) return last_->second;
    const std::size_t number =
        numbering_.number_of(std::hash<std::string_view>{}(name),
                             [&](std::size_t other) { return same(values_[other].first, name); });
    if (number == values_.size()) {
      budget_.charge(name.size());
      values_.emplace_back(name, make());
    }
    last_ = &values_[number];
    return last_->second;
  }

  Value& at(std::string_view name) {
    return at(name, [] { return Value{}; });
  }

  void clear() {
    numbering_ = {};
    values_.clear();
    last_ = nullptr;
  }

 private:
  /// Many names are empty, and are spared the call.
  static bool same(std::string_view a, std::string_view b) {
    return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
  }

  static constexpr std::size_t empty_size = 768;

  NameBudget& budget_;
  Numbering numbering_;
  std::deque<std::pair<std::string, Value>> values_;
  std::pair<std::string, Value>* last_ = nullptr;
};

}  // namespace perdure

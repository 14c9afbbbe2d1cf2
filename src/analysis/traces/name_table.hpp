#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>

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
  explicit NameTable(NameBudget& budget) : budget_(budget) {}

  /// Adds `make()` if the name is new.
  template <class Make>
  Value& at(std::string_view name, Make make) {
    if (last_ != nullptr && same(last_->first, name)) return last_->second;
    auto found = values_.find(name);
    if (found == values_.end()) {
      budget_.charge(name.size());
      found = values_.emplace(name, make()).first;
    }
    last_ = &*found;
    return found->second;
  }

  Value& at(std::string_view name) {
    return at(name, [] { return Value{}; });
  }

  void clear() {
    values_.clear();
    last_ = nullptr;
  }

 private:
  /// Many names are empty, and are spared the call.
  static bool same(std::string_view a, std::string_view b) {
    return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
  }

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  NameBudget& budget_;
  std::unordered_map<std::string, Value, Hash, std::equal_to<>> values_;
  std::pair<const std::string, Value>* last_ = nullptr;
};

}  // namespace perdure

#pragma once

// Hash tables without a node for each key, since a run may touch millions of files.

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/events/event.hpp"

namespace perdure {

/// Numbers keys from 0 as they are first seen. The caller keeps the keys.
class Numbering {
 public:
  /// `is_key(number)` says whether that number's key is the one sought.
  template <class IsKey>
  std::size_t number_of(std::uint64_t hash, IsKey is_key) {
    if (2 * count_ >= slots_.size()) grow();
    const auto tag = static_cast<std::uint32_t>(hash >> 32U);
    for (std::size_t at = tag;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.number_from_1 == 0) {
        slot = {tag, static_cast<std::uint32_t>(++count_)};
        return count_ - 1;
      }
      if (slot.tag == tag && is_key(slot.number_from_1 - 1)) return slot.number_from_1 - 1;
    }
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t number_from_1 = 0;
  };

  void grow() {
    const std::size_t size = slots_.empty() ? 16 : 2 * slots_.size();
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.number_from_1 == 0) continue;
      std::size_t at = slot.tag;
      while (slots_[at & (size - 1)].number_from_1 != 0) ++at;
      slots_[at & (size - 1)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

class NumberedNames {
 public:
  TraceId id_of(std::string_view name) {
    const std::size_t id = numbering_.number_of(
        std::hash<std::string_view>{}(name),
        [&](std::size_t other) { return (*this)[static_cast<TraceId>(other)] == name; });
    if (id == size()) {
      text_ += name;
      starts_.push_back(text_.size());
    }
    return static_cast<TraceId>(id);
  }

  std::size_t size() const { return starts_.size() - 1; }
  std::string_view operator[](TraceId id) const {
    return std::string_view(text_).substr(starts_[id], starts_[id + 1] - starts_[id]);
  }

 private:
  Numbering numbering_;
  std::string text_;
  std::vector<std::size_t> starts_{0};
};

/// A value for each key of up to three ids, in the order in which they were first seen.
template <class Value>
class Tally {
 public:
  using Key = std::array<TraceId, 3>;
  struct Entry {
    Key key;
    Value value;
  };

  Value& operator[](const Key& key) {
    std::uint64_t hash = 0;
    for (const TraceId id : key) {
      hash = (hash ^ (hash >> 32U) ^ static_cast<std::uint32_t>(id)) * 0x9e3779b97f4a7c15U;
    }
    const std::size_t number = numbering_.number_of(hash, [&](std::size_t candidate) {
      const Key& other = entries_[candidate].key;  // Its == would call memcmp.
      return other[0] == key[0] && other[1] == key[1] && other[2] == key[2];
    });
    if (number == entries_.size()) entries_.push_back({key, {}});
    return entries_[number].value;
  }

  std::size_t size() const { return entries_.size(); }
  /// Leaves it empty.
  std::vector<Entry> take() {
    numbering_ = {};
    return std::exchange(entries_, {});
  }

 private:
  Numbering numbering_;
  std::vector<Entry> entries_;
};

}  // namespace perdure

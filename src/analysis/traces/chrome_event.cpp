#include "analysis/traces/chrome_event.hpp"

#include <algorithm>
#include <array>

namespace perdure {
namespace {

/// Finds a struct's member by its key in constant time, since most of a trace is keys.
template <class Struct>
class MemberTable {
 public:
  struct Entry {
    std::string_view key;
    JsonScalar Struct::*member = nullptr;
  };

  constexpr MemberTable(std::initializer_list<Entry> entries) {
    for (const Entry& entry : entries) {
      std::uint64_t head = 0;
      for (std::size_t i = 0; i < std::min<std::size_t>(entry.key.size(), 8); ++i) {
        head |= static_cast<std::uint64_t>(entry.key[i]) << 8 * i;
      }
      std::size_t i = slot_of(head);
      while (slots_[i].head != 0) i = (i + 1) % slots_.size();
      slots_[i] = {head, entry};
    }
  }

  /// `key` is in the cursor's text, so eight bytes can be read there.
  JsonScalar* find(std::string_view key, Struct& in) const {
    std::uint64_t head = eight_bytes_at(key.data());
    if (key.size() < 8) head &= (std::uint64_t{1} << 8 * key.size()) - 1;
    for (std::size_t i = slot_of(head); slots_[i].head != 0; i = (i + 1) % slots_.size()) {
      if (slots_[i].head == head && (key.size() < 8 || slots_[i].entry.key == key)) {
        return &(in.*slots_[i].entry.member);
      }
    }
    return nullptr;
  }

 private:
  struct Slot {
    std::uint64_t head = 0;  ///< The key's first eight bytes.
    Entry entry;
  };

  static constexpr std::size_t slot_of(std::uint64_t head) {
    return head * 0x9E3779B97F4A7C15 >> 56;
  }

  std::array<Slot, 256> slots_{};
};

constexpr MemberTable<ChromeEvent> event_members{
    {"ph", &ChromeEvent::ph},   {"name", &ChromeEvent::name}, {"cat", &ChromeEvent::cat},
    {"pid", &ChromeEvent::pid}, {"tid", &ChromeEvent::tid},   {"ts", &ChromeEvent::ts},
    {"dur", &ChromeEvent::dur},
};

using ChromeArgs = ChromeEvent::Args;
constexpr MemberTable<ChromeArgs> argument_members{
    {"file", &ChromeArgs::file},
    {"fname", &ChromeArgs::file},
    {"path", &ChromeArgs::file},
    {"bytes", &ChromeArgs::bytes},
    {"ret_len", &ChromeArgs::bytes},
    {"str_len", &ChromeArgs::bytes},
    {"offset", &ChromeArgs::offset},
    {"sender", &ChromeArgs::sender},
    {"site", &ChromeArgs::site},
    {"effect", &ChromeArgs::effect},
    {"calls", &ChromeArgs::calls},
    {"busy_ns", &ChromeArgs::busy_ns},
    {"use", &ChromeArgs::use},
    {"name", &ChromeArgs::name},
    {"value", &ChromeArgs::value},
    {"rank", &ChromeArgs::rank},
    {"ranks", &ChromeArgs::ranks},
    {"host", &ChromeArgs::host},
    {"pid", &ChromeArgs::pid},
    {"thread", &ChromeArgs::thread},
    {"command", &ChromeArgs::command},
    {"source", &ChromeArgs::source},
    {"version", &ChromeArgs::version},
    {"wall_ns", &ChromeArgs::wall_ns},
    {"cpu_ns", &ChromeArgs::cpu_ns},
    {"runnable_ns", &ChromeArgs::runnable_ns},
    {"resident_bytes", &ChromeArgs::resident_bytes},
    {"device_bytes_read", &ChromeArgs::device_bytes_read},
    {"device_bytes_written", &ChromeArgs::device_bytes_written},
    {"hhash", &ChromeArgs::hhash},
    {"fhash", &ChromeArgs::fhash},
    {"cmd_hash", &ChromeArgs::cmd_hash},
    {"ret", &ChromeArgs::ret},
    {"ret_sum", &ChromeArgs::ret},
    {"size", &ChromeArgs::size},
    {"size_min", &ChromeArgs::size},
    {"dur", &ChromeArgs::dur},
    {"dur_sum", &ChromeArgs::dur},
    {"dft_cnt", &ChromeArgs::dft_cnt},
};

}  // namespace

[[gnu::flatten]] bool ChromeEventParser::parse(JsonCursor& cursor) {
  for (std::size_t i = 0; i < filled_count_; ++i) *filled_[i] = {};
  // Locals stay in registers, where members would be stored before every byte is read.
  std::size_t count = 0;
  JsonCursor copy = cursor;
  const auto fill = [&](JsonScalar* member) {
    JsonScalar value;
    if (!copy.value(value)) return false;
    if (member != nullptr && value) {
      if (!*member) filled_[count++] = member;
      *member = value;
    }
    return true;
  };
  const bool whole = copy.object([&](std::string_view key) {
    if (key != "args" || copy.peek() != '{') return fill(event_members.find(key, event_));
    return copy.object(
        [&](std::string_view name) { return fill(argument_members.find(name, event_.args)); });
  });
  filled_count_ = count;
  cursor = copy;
  return whole;
}

}  // namespace perdure

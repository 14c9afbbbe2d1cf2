#include "analysis/traces/chrome_event.hpp"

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
      std::size_t slot = slot_of(entry.key);
      while (!slots_[slot].key.empty()) slot = (slot + 1) % slot_count;
      slots_[slot] = entry;
    }
  }

  bool parse_value(JsonCursor& cursor, std::string_view key, Struct& into) const {
    JsonScalar unwanted;
    JsonScalar* target = &unwanted;
    for (std::size_t i = slot_of(key); !slots_[i].key.empty(); i = (i + 1) % slot_count) {
      if (same(slots_[i].key, key)) {
        target = &(into.*slots_[i].member);
        break;
      }
    }
    return cursor.value(*target);
  }

 private:
  static constexpr std::size_t slot_count = 256;

  static constexpr std::size_t slot_of(std::string_view key) {
    if (key.empty()) return 0;
    return (static_cast<std::size_t>(key.front() * 29 + key.back() * 7) + key.size()) % slot_count;
  }

  /// Keys are too short to repay a call of memcmp.
  static bool same(std::string_view a, std::string_view b) {
    if (a.size() != b.size()) return false;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

  std::array<Entry, slot_count> slots_{};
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

bool parse_chrome_event(JsonCursor& cursor, ChromeEvent& event) {
  return cursor.object([&](std::string_view key) {
    if (key != "args" || cursor.peek() != '{') return event_members.parse_value(cursor, key, event);
    return cursor.object([&](std::string_view argument) {
      return argument_members.parse_value(cursor, argument, event.args);
    });
  });
}

}  // namespace perdure

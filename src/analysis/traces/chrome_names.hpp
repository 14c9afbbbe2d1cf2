#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/events/sink.hpp"
#include "analysis/traces/chrome_event.hpp"
#include "analysis/traces/name_table.hpp"

namespace perdure {

struct ChromeProcess {
  TraceId id = no_id;
  TracedProcess facts;
  std::string host_hash;
  std::string command_hash;
  /// The threads that an export's tracks stand for, by "tid".
  std::unordered_map<std::int64_t, std::int32_t> thread_of_track;
  UsageSample usage;  ///< The latest, since a counter event may give only some of the figures.
};

struct ChromeOperation {
  TraceId id = no_id;
  Effect effect = Effect::other;
};

/// Turns what events call things into the sink's ids. DFTracer refers to files, hosts and commands
/// by hashes, which it may define later, or in the file of a process's parent.
class ChromeNames {
 public:
  explicit ChromeNames(TraceSink& sink) : sink_(sink) {}

  ChromeProcess& process(const ChromeEvent& event);
  std::int32_t thread(const ChromeProcess& process, const ChromeEvent& event);
  ChromeOperation operation(const ChromeEvent& event);
  TraceId file(const ChromeEvent& event);
  TraceId site(const ChromeEvent& event);

  void define_file(JsonScalar hash, JsonScalar path);
  void define_string(JsonScalar hash, JsonScalar text);
  void define_track(ChromeProcess& process, const ChromeEvent& event);

  /// The same pid in another file is another process.
  void start_file();
  /// Tells the sink all that is known of the processes. Returns the first one's command.
  std::string describe_processes();
  std::uint64_t unnamed_files() const { return unnamed_files_; }
  Status check_size() const { return budget_.check(); }

 private:
  using ByPid = NameTable<ChromeProcess*>;

  struct HashedFile {
    std::string path;
    TraceId id = no_id;  ///< None until an event refers to it.
  };

  TraceSink& sink_;
  NameBudget budget_;
  std::deque<ChromeProcess> processes_;
  NameTable<ByPid> processes_by_host_{budget_};
  /// The last host seen, since not all events name one.
  std::string host_hash_;
  ByPid* on_host_ = nullptr;
  NameTable<std::int32_t> named_threads_{budget_};
  std::int32_t last_named_thread_ = 0;
  /// By stated effect, category and name.
  NameTable<NameTable<NameTable<ChromeOperation>>> operations_{budget_};
  NameTable<TraceId> files_{budget_};
  NameTable<TraceId> sites_{budget_};
  NameTable<HashedFile> hashed_files_{budget_};
  NameTable<std::string> hashed_strings_{budget_};
  std::uint64_t unnamed_files_ = 0;
};

}  // namespace perdure

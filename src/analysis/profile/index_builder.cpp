#include "analysis/profile/index_builder.hpp"

#include <algorithm>
#include <set>

#include "analysis/profile/open_phases.hpp"
#include "analysis/profile/summaries.hpp"
#include "analysis/profile/totals_writer.hpp"

namespace perdure {
namespace {

constexpr std::size_t most_warnings_kept = 100;

/// Two numbers below this can be added or subtracted. As a time, it is the year 2116.
constexpr std::int64_t number_bound = std::int64_t{1} << 62U;

bool is_possible(std::int64_t number) { return -number_bound < number && number < number_bound; }

bool is_id_among(TraceId id, std::size_t count) {
  return id == no_id || static_cast<std::size_t>(id) < count;
}

std::int64_t count_ranks(const std::vector<TracedProcess>& processes) {
  std::set<std::int32_t> ranks;
  for (const TracedProcess& process : processes) {
    if (process.rank >= 0) ranks.insert(process.rank);
  }
  return static_cast<std::int64_t>(ranks.empty() ? processes.size() : ranks.size());
}

/// Calls `bind(insert, id)` for each id below `count`, and runs what it returns.
template <class Bind>
Status insert_each(Database& index, std::string_view sql, std::size_t count, Bind bind) {
  PERDURE_ASSIGN(Statement insert, index.prepare(sql));
  for (TraceId id = 0; static_cast<std::size_t>(id) < count; ++id) {
    PERDURE_TRY(bind(insert, id).run());
  }
  return {};
}

}  // namespace

void IndexBuilder::Extent::cover(std::int64_t start_ns, std::int64_t end_ns) {
  first_ns = std::min(first_ns, start_ns);
  last_ns = std::max(last_ns, end_ns);
}

Result<std::unique_ptr<IndexBuilder>> IndexBuilder::start(Database& index,
                                                          std::unique_ptr<File> spill) {
  PERDURE_ASSIGN(Statement insert,
                 index.prepare("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)"));
  return std::unique_ptr<IndexBuilder>(
      new IndexBuilder(index, std::move(spill), std::move(insert)));
}

IndexBuilder::IndexBuilder(Database& index, std::unique_ptr<File> spill, Statement insert_sample)
    : index_(index), sorter_(std::move(spill)), insert_sample_(std::move(insert_sample)) {}

TraceId IndexBuilder::add_process(const TracedProcess& process) {
  processes_.push_back(process);
  events_of_.push_back(0);
  return static_cast<TraceId>(processes_.size() - 1);
}

void IndexBuilder::describe(TraceId id, const TracedProcess& process) {
  processes_.at(id) = process;
}

TraceId IndexBuilder::operation(Layer layer, Effect effect, std::string_view name) {
  const std::size_t id =
      operation_numbers_.number_of(std::hash<std::string_view>{}(name), [&](std::size_t number) {
        const Operation& other = operations_[number];
        return other.layer == layer && other.effect == effect && other.name == name;
      });
  if (id == operations_.size()) operations_.push_back({layer, effect, std::string(name)});
  return static_cast<TraceId>(id);
}

TraceId IndexBuilder::file(std::string_view path) {
  const TraceId id = paths_.id_of(path);
  if (path_of_file_.size() < paths_.size()) path_of_file_.push_back(id);
  return id;
}

TraceId IndexBuilder::site(std::string_view place) { return sites_.id_of(place); }

void IndexBuilder::rename_file(TraceId id, std::string_view path) {
  const TraceId named = file(path);
  path_of_file_.at(id) = named;
}

void IndexBuilder::warn(std::string_view message) {
  if (std::ranges::count(warnings_, message) != 0) return;
  if (warnings_.size() < most_warnings_kept) {
    warnings_.emplace_back(message);
  } else {
    ++warnings_dropped_;
  }
}

/// Bounds the sums of the whole run, so that no sum of a part of it can overflow.
bool IndexBuilder::admit(const TraceEvent& event) {
  const auto fits = [](std::int64_t value, std::int64_t sum) {
    return value >= 0 && value < number_bound - sum;
  };
  if (!is_possible(event.start_ns) || !is_possible(event.end_ns) || !is_possible(event.offset) ||
      !fits(event.calls, all_calls_) || !fits(event.bytes, all_bytes_) ||
      !fits(event.busy_ns, all_busy_ns_)) {
    return false;
  }
  all_calls_ += event.calls;
  all_bytes_ += event.bytes;
  all_busy_ns_ += event.busy_ns;
  return true;
}

Status IndexBuilder::add(const TraceEvent& event) {
  if (event.operation == no_id || !is_id_among(event.operation, operations_.size()) ||
      !is_id_among(event.process, processes_.size()) || !is_id_among(event.file, paths_.size()) ||
      !is_id_among(event.site, sites_.size())) {
    return Error{ErrorKind::internal, "an event names something that its reader never declared"};
  }
  // A clock that stepped back is no reason to lose the call's bytes.
  TraceEvent sound = event;
  sound.end_ns = std::max(event.start_ns, event.end_ns);
  sound.busy_ns = std::max<std::int64_t>(event.busy_ns, 0);
  if (!admit(sound)) {
    ++impossible_;
    return {};
  }
  if (sound.use == TraceEvent::Use::totals_only) {
    totals_.cover(sound.start_ns, sound.end_ns);
  } else {
    timeline_.cover(sound.start_ns, sound.end_ns);
    ++events_of_[sound.process + 1];
    ++events_;
  }
  return sorter_.add(sound, operations_[sound.operation].layer == Layer::phase);
}

Status IndexBuilder::add(const UsageSample& sample) {
  if (sample.process == no_id || !is_id_among(sample.process, processes_.size())) {
    return Error{ErrorKind::internal, "a sample names a process that its reader never declared"};
  }
  if (!is_possible(sample.time_ns)) {
    ++impossible_;
    return {};
  }
  timeline_.cover(sample.time_ns, sample.time_ns);
  return insert_sample_
      .with(sample.process, sample.time_ns, sample.cpu_ns, sample.runnable_ns,
            sample.resident_bytes, sample.device_bytes_read, sample.device_bytes_written)
      .run();
}

Status IndexBuilder::finish() {
  settle_facts();
  PERDURE_TRY(write_events());
  PERDURE_TRY(write_names());
  PERDURE_TRY(write_run());
  return write_summaries(index_);
}

void IndexBuilder::settle_facts() {
  Extent run = timeline_;
  const bool is_told = facts_.start_ns != 0 || facts_.end_ns != 0;
  if (is_told && is_possible(facts_.start_ns) && is_possible(facts_.end_ns)) {
    run.cover(facts_.start_ns, std::max(facts_.start_ns, facts_.end_ns));
  } else if (!totals_.empty()) {
    run.cover(totals_.first_ns, totals_.last_ns);
  }
  facts_.start_ns = run.empty() ? 0 : run.first_ns;
  facts_.end_ns = run.empty() ? 0 : run.last_ns;
  if (facts_.ranks <= 0) facts_.ranks = count_ranks(processes_);
}

Status IndexBuilder::write_events() {
  PERDURE_ASSIGN(TimelineWriter timeline, TimelineWriter::start(index_));
  TotalsWriter totals(index_, operations_, facts_.ranks);
  OpenPhases phases;
  std::optional<TraceId> process;
  std::vector<TraceId> stored_ids(paths_.size(), no_id);
  const auto write = [&](TraceEvent& event) -> Status {
    if (process != event.process) {
      process = event.process;
      phases = {};
      PERDURE_TRY(timeline.next_process(events_of_[event.process + 1]));
    }
    event.start_ns -= facts_.start_ns;
    event.end_ns -= facts_.start_ns;
    if (event.file != no_id) {
      const TraceId path = path_of_file_[event.file];
      if (stored_ids[path] == no_id) {
        stored_ids[path] = static_cast<TraceId>(used_paths_.size());
        used_paths_.push_back(path);
      }
      event.file = stored_ids[path];
    }
    const TraceId phase = phases.innermost_at(event.start_ns);
    if (event.use != TraceEvent::Use::totals_only) {
      if (operations_[event.operation].layer == Layer::phase) phases.enter(event);
      PERDURE_TRY(timeline.add(event, phase));
    }
    return event.use == TraceEvent::Use::timeline_only ? Status{} : totals.add(event, phase);
  };
  PERDURE_TRY(sorter_.drain(write));
  PERDURE_TRY(timeline.finish());
  std::vector<DataFile> data_files;
  data_files.reserve(used_paths_.size());
  for (const TraceId path : used_paths_) data_files.push_back({paths_[path]});
  PERDURE_TRY(totals.finish(data_files));
  return write_data_files(index_, std::move(data_files));
}

Status IndexBuilder::write_names() {
  PERDURE_TRY(insert_each(index_,
                          "INSERT INTO processes VALUES (?, nullif(max(?, -1), -1), ?, ?, ?)",
                          processes_.size(), [&](Statement& insert, TraceId id) -> Statement& {
                            const TracedProcess& it = processes_[id];
                            return insert.with(id, it.rank, it.host, it.pid, it.command);
                          }));
  PERDURE_TRY(insert_each(index_, "INSERT INTO operations VALUES (?, ?, ?, ?)", operations_.size(),
                          [&](Statement& insert, TraceId id) -> Statement& {
                            const Operation& it = operations_[id];
                            return insert.with(id, name_of(it.layer), name_of(it.effect), it.name);
                          }));
  PERDURE_TRY(insert_each(index_, "INSERT INTO files VALUES (?, ?)", used_paths_.size(),
                          [&](Statement& insert, TraceId id) -> Statement& {
                            return insert.with(id, paths_[used_paths_[id]]);
                          }));
  return insert_each(
      index_, "INSERT INTO sites VALUES (?, ?)", sites_.size(),
      [&](Statement& insert, TraceId id) -> Statement& { return insert.with(id, sites_[id]); });
}

Status IndexBuilder::write_run() {
  if (warnings_dropped_ > 0) {
    warnings_.push_back(fmt::format("further warnings, not kept: {}", warnings_dropped_));
  }
  if (impossible_ > 0) {
    warnings_.push_back(
        fmt::format("events left out for an impossible time, size or count: {}", impossible_));
  }
  for (const std::string& warning : warnings_) {
    PERDURE_TRY(index_.execute("INSERT INTO warnings VALUES (?)", warning));
  }
  PERDURE_TRY(index_.execute("UPDATE samples SET time_ns = time_ns - ?", facts_.start_ns));
  return index_.execute("INSERT INTO run VALUES (?, ?, ?, ?, ?, ?)", facts_.source, facts_.command,
                        facts_.ranks, facts_.start_ns, facts_.end_ns - facts_.start_ns, events_);
}

}  // namespace perdure

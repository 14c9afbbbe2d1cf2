#include "written_run.hpp"

#include <algorithm>
#include <cmath>

namespace perdure::variation {
namespace {

std::int64_t ns_of(double seconds) { return std::llround(seconds * 1e9); }

TraceId id_in(std::vector<std::string>& names, const std::string& name) {
  if (name.empty()) return no_id;
  if (std::ranges::count(names, name) == 0) names.push_back(name);
  return static_cast<TraceId>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

WrittenRun::WrittenRun(int ranks) : ranks_(ranks) {
  for (int rank = 0; rank < ranks; ++rank) summary_.processes[start("solver")].rank = rank;
}

TraceId WrittenRun::start(const std::string& command, double time) {
  const auto id = static_cast<TraceId>(processes_.size());
  summary_.processes.push_back({.pid = 100 + id, .command = command});
  processes_.push_back({{id, ns_of(time)}, {id, ns_of(time)}});
  return id;
}

TraceId WrittenRun::operation(const Operation& wanted) {
  std::vector<Operation>& all = summary_.operations;
  if (std::ranges::count(all, wanted.name, &Operation::name) == 0) all.push_back(wanted);
  return static_cast<TraceId>(std::ranges::find(all, wanted.name, &Operation::name) - all.begin());
}

void WrittenRun::add(const TraceEvent& event) {
  Process& process = processes_[event.process];
  process.events.push_back(event);
  summary_.totals.push_back({event.process, process.phase, event.operation, event.file, 1,
                             event.bytes, event.end_ns - event.start_ns, event.start_ns,
                             event.end_ns});
}

void WrittenRun::call(TraceId process, const Call& call) {
  const std::int64_t start_ns = processes_[process].now.time_ns;
  sleep(process, call.seconds);
  add({.start_ns = start_ns,
       .end_ns = start_ns + ns_of(call.seconds),
       .busy_ns = ns_of(call.seconds),
       .bytes = call.bytes,
       .process = process,
       .thread = call.thread,
       .operation = operation({call.layer, call.effect, call.name}),
       .file = id_in(summary_.files, call.file),
       .site = id_in(summary_.sites, call.site),
       .sender = call.sender});
}

void WrittenRun::read(TraceId process, const std::string& file, double seconds,
                      std::int64_t bytes) {
  call(process, {.file = file, .seconds = seconds, .bytes = bytes});
}

void WrittenRun::compute(TraceId process, double seconds, double queued) {
  processes_[process].now.cpu_ns += ns_of(seconds);
  processes_[process].now.runnable_ns += ns_of(queued);
  sleep(process, seconds + queued);
}

void WrittenRun::sleep(TraceId process, double seconds) {
  processes_[process].now.time_ns += ns_of(seconds);
}

void WrittenRun::fetch(TraceId process, std::int64_t device_bytes) {
  processes_[process].now.device_bytes_read += device_bytes;
}

void WrittenRun::barrier(double seconds, double share) {
  std::int64_t last_ns = 0;
  for (int rank = 0; rank < ranks_; ++rank) {
    last_ns = std::max(last_ns, processes_[rank].now.time_ns);
  }
  for (int rank = 0; rank < ranks_; ++rank) {
    UsageSample& now = processes_[rank].now;
    const double wait = seconds_of(last_ns - now.time_ns) + seconds + 1e-6;
    call(rank, {Layer::mpi, Effect::wait, "MPI_Barrier", "", wait});
    now.cpu_ns += ns_of(wait * share);
    now.runnable_ns += ns_of(wait * (1 - share));
  }
}

void WrittenRun::receive_from_any(TraceId process, TraceId sender) {
  const std::int64_t ahead_ns = processes_[sender].now.time_ns - processes_[process].now.time_ns;
  const double wait = std::max(seconds_of(ahead_ns), 1e-6);
  call(process, {Layer::mpi, Effect::wait, "MPI_Recv", "", wait, 0, sender, "gather.c:12"});
  processes_[process].now.cpu_ns += ns_of(wait);
}

void WrittenRun::begin(TraceId process, const std::string& phase) {
  processes_[process].phase = operation({Layer::phase, Effect::other, phase});
  processes_[process].phase_start_ns = processes_[process].now.time_ns;
}

void WrittenRun::end(TraceId process) {
  Process& own = processes_[process];
  add({.start_ns = own.phase_start_ns,
       .end_ns = own.now.time_ns,
       .process = process,
       .operation = std::exchange(own.phase, no_id)});
}

Run WrittenRun::done() const {
  Run run{"written", summary_};
  std::vector<Process> processes = processes_;
  for (Process& process : processes) {
    std::ranges::stable_sort(process.events, {}, &TraceEvent::start_ns);
    run.summary.facts.end_ns = std::max(run.summary.facts.end_ns, process.now.time_ns);
  }
  run.each_event = [processes](TraceId process, const auto& visit) {
    (void)std::ranges::all_of(processes[process].events, visit);
    return Status{};
  };
  run.samples = [processes](TraceId process) -> Result<std::vector<UsageSample>> {
    return std::vector{processes[process].first, processes[process].now};
  };
  return run;
}

}  // namespace perdure::variation

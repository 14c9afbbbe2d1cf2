#include "analysis/traces/chrome_run.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/traces/chrome_writer.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

/// Far beyond any real call, and low enough for sums to be safe.
constexpr std::int64_t largest_count = std::int64_t{1} << 56;
constexpr std::uint64_t most_passed_warnings = 100;

/// What is absent, negative or no number counts as unknown.
std::int64_t count_or(JsonScalar scalar, std::int64_t unknown) {
  if (!scalar) return unknown;
  const std::int64_t count = scalar.number().value_or(-1);
  return count >= 0 && count <= largest_count ? count : unknown;
}

std::int32_t rank_in(JsonScalar scalar) {
  const std::int64_t rank = count_or(scalar, -1);
  return rank < INT32_MAX ? static_cast<std::int32_t>(rank) : -1;
}

/// 3 for "Rank 3" and for "rank 3: lmp".
std::int32_t rank_in_name(std::string_view name) {
  if (lower_case(name.substr(0, 5)) != "rank ") return -1;
  name.remove_prefix(5);
  return rank_in({name.substr(0, name.find_first_not_of("0123456789"))});
}

/// The letter for "ph". DFTracer 2 numbers them, and has 'A' for calls taken together.
char kind_of_event(const ChromeEvent& event) {
  if (event.ph.text.size() != 1) return '?';
  if (event.args.dft_cnt) return 'A';
  const char kind = event.ph.text.front();
  return kind >= '1' && kind <= '4' ? "XCAM"[kind - '1'] : kind;
}

void take_process_name(const ChromeEvent::Args& args, TracedProcess& process) {
  const std::int32_t named_rank = rank_in_name(args.name.text);
  if (args.rank || named_rank >= 0) process.rank = args.rank ? rank_in(args.rank) : named_rank;
  if (args.command || named_rank < 0) {
    process.command = (args.command ? args.command : args.name).string();
  }
  if (args.host) process.host = args.host.string();
  process.pid = args.pid.number().value_or(process.pid);
}

}  // namespace

ChromeRun::ChromeRun(TraceSink& sink)
    : sink_(sink), names_(sink), spans_([this](const ChromeCall& call) { return emit(call); }) {
  facts_.source = "chrome";
}

Status ChromeRun::read(ByteWindow& window, std::string_view name) {
  file_ = {};
  names_.start_file();
  PERDURE_ASSIGN(const ChromeFileFlaws flaws,
                 scan_chrome_file(window, [this](const ChromeEvent& event) -> Status {
                   PERDURE_TRY(names_.check_size());
                   return take(event);
                 }));
  PERDURE_TRY(spans_.finish(file_.last_ns));

  if (flaws.cut_off || file_.unfinished_processes > 0) {
    note("is cut off, so its last events are missing", name);
  } else if (flaws.unclosed && !file_.by_dftracer) {
    note("has no closing bracket, so it may be cut off", name);
  }
  if (flaws.skipped_bytes > 0) {
    note("has text that is not JSON, which was skipped", name,
         fmt::format(" ({} bytes, the first at {})", flaws.skipped_bytes, flaws.first_skipped));
  }
  if (file_.by_dftracer) facts_.source = "dftracer";
  return {};
}

void ChromeRun::miss(std::string_view name) {
  note("is empty, as when a process is killed before it writes its events", name);
}

Status ChromeRun::finish() {
  if (!any_read_) {
    return make_error(ErrorKind::damaged, "it has no event that can be read{}",
                      malformed_ + unsupported_ > 0
                          ? R"(: one needs a "ph" such as "X" or "B", and "ts" in microseconds)"
                          : "");
  }
  const std::string command = names_.describe_processes();
  if (!exported_) facts_.command = command;
  sink_.describe(facts_);
  warn_of_losses();
  return {};
}

Status ChromeRun::take(const ChromeEvent& event) {
  const char kind = kind_of_event(event);
  if (kind == 'M') return take_metadata(event);
  if (kind == 'C') return take_counter(event);
  if (kind == 'X' || std::string_view("BEAiI").find(kind) != std::string_view::npos) {
    return take_call(event, kind);
  }
  // Flows, objects, marks and clock syncs take no time. An array may end in an empty object.
  if (!event.ph) {
    if (event.name || event.ts) ++malformed_;
  } else if (std::string_view("stfNODRc()").find(kind) == std::string_view::npos) {
    ++unsupported_;
  }
  return {};
}

Status ChromeRun::take_call(const ChromeEvent& event, char kind) {
  const auto start_ns = event.ts.number(file_.time_shift);
  const JsonScalar duration = kind == 'A' ? event.args.dur : kind == 'X' ? event.dur : JsonScalar{};
  const std::int64_t length_ns = duration ? duration.number(file_.time_shift).value_or(-1) : 0;
  if (!start_ns || length_ns < 0 || length_ns > largest_count) {
    ++malformed_;
    return {};
  }
  any_read_ = true;
  if (kind == 'X' && !duration) ++untimed_;
  file_.last_ns = std::max(file_.last_ns, *start_ns + length_ns);
  if (event.cat.is("dftracer")) take_dftracer_mark(event);

  ChromeCall call = call_of(event);
  call.event.start_ns = *start_ns;
  call.event.end_ns = *start_ns + length_ns;
  call.event.busy_ns = count_or(event.args.busy_ns, length_ns);
  if (kind != 'E') {
    const ChromeOperation operation = names_.operation(event);
    call.event.operation = operation.id;
    call.moves_bytes = operation.effect == Effect::read || operation.effect == Effect::write;
  }
  if (kind == 'A') {
    ++aggregates_;
    call.event.calls = count_or(event.args.dft_cnt, 1);
    call.event.use = TraceEvent::Use::totals_only;
  }
  return kind == 'B' || kind == 'E' ? spans_.add(call, kind == 'B') : emit(call);
}

ChromeCall ChromeRun::call_of(const ChromeEvent& event) {
  const ChromeEvent::Args& args = event.args;
  ChromeCall call;
  if (args.use.is("totals")) call.event.use = TraceEvent::Use::totals_only;
  if (args.use.is("timeline")) call.event.use = TraceEvent::Use::timeline_only;
  const bool of_all_ranks = call.event.use == TraceEvent::Use::totals_only && args.ranks;
  if (!of_all_ranks) {
    ChromeProcess& process = names_.process(event);
    if (args.rank && process.facts.rank < 0) process.facts.rank = rank_in(args.rank);
    call.event.process = process.id;
    call.event.thread = names_.thread(process, event);
  }
  call.event.file = names_.file(event);
  call.event.site = names_.site(event);
  call.event.sender = rank_in(args.sender);
  call.event.calls = count_or(args.calls, 1);
  call.event.offset = count_or(args.offset, -1);
  call.event.bytes = count_or(args.bytes, 0);
  call.states_bytes = static_cast<bool>(args.bytes);
  call.returned = count_or(args.ret, 0);
  if (args.size &&
      (event.name.text.starts_with("fread") || event.name.text.starts_with("fwrite"))) {
    call.item_size = std::max<std::int64_t>(count_or(args.size, 1), 1);
  }
  return call;
}

Status ChromeRun::emit(const ChromeCall& call) {
  TraceEvent event = call.event;
  if (!call.states_bytes) {
    if (!call.moves_bytes) {
      event.offset = -1;  // That of a seek may be relative.
    } else if (call.returned <= largest_count / call.item_size) {
      event.bytes = call.returned * call.item_size;
    }
  }
  if (call.moves_bytes && event.bytes == 0) ++unsized_calls_;
  moved_bytes_ |= event.bytes > 0;
  return sink_.add(event);
}

Status ChromeRun::take_counter(const ChromeEvent& event) {
  const ChromeEvent::Args& args = event.args;
  if (!(args.cpu_ns || args.runnable_ns || args.resident_bytes || args.device_bytes_read ||
        args.device_bytes_written)) {
    return {};
  }
  const auto time_ns = event.ts.number(file_.time_shift);
  if (!time_ns) {
    ++malformed_;
    return {};
  }
  any_read_ = true;
  UsageSample& usage = names_.process(event).usage;
  usage.time_ns = *time_ns;
  usage.cpu_ns = count_or(args.cpu_ns, usage.cpu_ns);
  usage.runnable_ns = count_or(args.runnable_ns, usage.runnable_ns);
  usage.resident_bytes = count_or(args.resident_bytes, usage.resident_bytes);
  usage.device_bytes_read = count_or(args.device_bytes_read, usage.device_bytes_read);
  usage.device_bytes_written = count_or(args.device_bytes_written, usage.device_bytes_written);
  return sink_.add(usage);
}

Status ChromeRun::take_metadata(const ChromeEvent& event) {
  const std::string_view name = event.name.text;
  if (name == export_header_name) return take_export_header(event);
  if (name == export_warning_name) {
    if (++passed_warnings_ <= most_passed_warnings)
      sink_.warn(printable(event.args.value.string()));
  } else if (name == "process_name" && !event.args.ranks) {
    take_process_name(event.args, names_.process(event).facts);
  } else if (name == "thread_name" && event.args.thread) {
    names_.define_track(names_.process(event), event);
  } else if (event.cat.is("dftracer")) {
    return take_dftracer_metadata(event);
  }
  return {};
}

Status ChromeRun::take_export_header(const ChromeEvent& event) {
  if (count_or(event.args.version, INT64_MAX) > export_version) {
    return make_error(ErrorKind::unsupported,
                      "it is an export of version {}, and this Perdure reads up to {}; upgrade it",
                      in_quotes(event.args.version.text), export_version);
  }
  any_read_ = exported_ = true;
  if (event.args.source) facts_.source = event.args.source.string();
  facts_.command = event.args.command.string();
  facts_.ranks = std::max(rank_in(event.args.ranks), 0);
  facts_.start_ns = event.ts.number(file_.time_shift).value_or(0);
  facts_.end_ns = facts_.start_ns + event.args.wall_ns.number().value_or(0);
  return {};
}

Status ChromeRun::take_dftracer_metadata(const ChromeEvent& event) {
  const std::string_view kind = event.name.text;
  const ChromeEvent::Args& args = event.args;
  file_.by_dftracer = true;
  if (kind == "FH") {
    names_.define_file(args.value, args.name);
  } else if (kind == "HH" || kind == "SH") {
    names_.define_string(args.value, args.name);
  } else if (args.name.is("rank")) {
    names_.process(event).facts.rank = rank_in(args.value);
  } else if (args.name.is("time_metric")) {
    constexpr std::array<std::string_view, 4> units{"NS", "US", "MS", "SEC"};
    const auto unit = std::find(units.begin(), units.end(), args.value.text);
    if (unit == units.end()) {
      return make_error(ErrorKind::unsupported, "its times are in {}, which is not a known unit",
                        in_quotes(args.value.text));
    }
    file_.time_shift = 3 * static_cast<int>(unit - units.begin());
  }
  // With DFTRACER_INC_METADATA=0, only these events say where a process runs.
  if (args.hhash) names_.process(event);
  return {};
}

void ChromeRun::take_dftracer_mark(const ChromeEvent& event) {
  file_.by_dftracer = true;
  if (event.name.is("start")) ++file_.unfinished_processes;
  if (event.name.is("end")) --file_.unfinished_processes;
  if (event.args.cmd_hash) names_.process(event).command_hash = event.args.cmd_hash.text;
}

void ChromeRun::note(const std::string& flaw, std::string_view name, std::string_view detail) {
  Flaw& noted = flaws_[flaw];
  if (noted.files++ > 0) return;
  noted.first_file = printable(name);
  noted.detail = detail;
}

void ChromeRun::warn_of_losses() {
  for (const auto& [what, flaw] : flaws_) {
    sink_.warn(fmt::format(
        "{} {}{}{}", flaw.first_file, what, flaw.detail,
        flaw.files > 1 ? fmt::format("; likewise {} more of the files", flaw.files - 1) : ""));
  }
  const std::initializer_list<std::pair<std::uint64_t, std::string_view>> losses{
      {malformed_, "events left out for want of a valid \"ph\", \"ts\" or \"dur\""},
      {untimed_, "events without a \"dur\", which are taken to have no length"},
      {unsupported_, "events left out as asynchronous, sampled or of an unknown kind"},
      {spans_.unended(), "spans that never end, and are taken to last until the trace does"},
      {spans_.unbegun(), "ends of spans left out because they have no beginning"},
      {names_.unnamed_files(), "files known only by a hash; give the folder with the whole run"},
      {aggregates_,
       "events that DFTracer aggregated, which are in the totals but not the timeline"},
      {facts_.source == "dftracer" && !exported_ && !moved_bytes_ ? unsized_calls_ : 0,
       "reads and writes without a size; trace with DFTRACER_INC_METADATA=1"},
  };
  for (const auto& [count, what] : losses) {
    if (count > 0) sink_.warn(fmt::format("{} ({})", what, count));
  }
}

}  // namespace perdure

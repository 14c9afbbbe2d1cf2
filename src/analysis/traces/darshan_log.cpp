#include "analysis/traces/darshan_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "analysis/traces/name_table.hpp"
#include "analysis/traces/placed_total.hpp"

namespace perdure {
namespace {

constexpr std::int64_t darshan_ns_per_second = 1'000'000'000;

/// Darshan has -1 for what it didn't count.
std::int64_t darshan_count(std::int64_t value) {
  return value >= 0 && value <= std::int64_t{1} << 60 ? value : 0;
}

std::int64_t darshan_ns(double seconds) {
  return seconds > 0 && seconds < 4e9 ? std::llround(seconds * darshan_ns_per_second) : 0;
}

std::string_view up_to_null(std::string_view text) { return text.substr(0, text.find('\0')); }

struct DarshanPart {
  DarshanModule module;
  Layer layer;
  std::string_view name;
};

constexpr std::array<DarshanPart, 5> darshan_parts{{
    {DarshanModule::posix, Layer::posix, "POSIX"},
    {DarshanModule::mpiio, Layer::mpiio, "MPI-IO"},
    {DarshanModule::stdio, Layer::stdio, "STDIO"},
    {DarshanModule::dxt_posix, Layer::posix, "DXT_POSIX"},
    {DarshanModule::dxt_mpiio, Layer::mpiio, "DXT_MPIIO"},
}};

class DarshanReader {
 public:
  DarshanReader(File& file, const DarshanHeader& header, TraceSink& sink)
      : file_(file), header_(header), sink_(sink) {}

  Status read() {
    PERDURE_TRY(read_job());
    PERDURE_TRY(read_names());
    for (const DarshanPart& part : darshan_parts) PERDURE_TRY(read_part(part));
    if (unnamed_files_ > 0) {
      sink_.warn(fmt::format("files known only by Darshan's id for them ({})", unnamed_files_));
    }
    if (stream_records_ > 0) {
      sink_.warn(
          fmt::format("POSIX records left out because Darshan 3.0 mixed fopen's calls into "
                      "them ({})",
                      stream_records_));
    }
    if (!cut_parts_.empty()) {
      sink_.warn(fmt::format("the log is cut off, so records are missing: {}",
                             fmt::join(cut_parts_, ", ")));
      return {};
    }
    PERDURE_ASSIGN(const std::uint64_t size, file_.size());
    if (std::any_of(header_.modules.begin(), header_.modules.end(), [&](const auto& region) {
          return region.range.size > 0 && region.range.offset + region.range.size > size;
        })) {
      sink_.warn("the log is cut off, but only in records that Perdure does not use");
    }
    return {};
  }

 private:
  struct NamedFile {
    std::string path;
    TraceId id = no_id;  ///< None until a record refers to it.
  };

  struct Rank {
    TraceId process = no_id;
    bool has_host = false;
  };

  DarshanBytes bytes_in(const ByteWindow& window) const { return {window.rest(), header_.swapped}; }

  Status read_job() {
    constexpr std::size_t metadata_size = 1024;
    constexpr std::size_t job_size = 4096;
    const bool precise = header_.format >= 341;
    const std::size_t command_offset = (precise ? 56 : 40) + metadata_size;
    ByteWindow window(file_, header_.job, header_.deflation);
    PERDURE_TRY(window.reach(job_size));
    if (window.rest().size() < command_offset) {
      return Error{ErrorKind::damaged, "it is cut off within the description of its job"};
    }
    const DarshanBytes bytes = bytes_in(window);
    const auto time_at = [&](std::size_t offset) {
      const std::int64_t seconds = std::clamp<std::int64_t>(bytes.i64(offset), 0, UINT32_MAX);
      const std::int64_t fraction = precise ? darshan_count(bytes.i64(offset + 8)) : 0;
      return seconds * darshan_ns_per_second + fraction % darshan_ns_per_second;
    };
    facts_.source = "darshan";
    facts_.start_ns = time_at(8);
    // Where times are in whole seconds, Darshan's own tools count the last one too.
    facts_.end_ns = precise ? time_at(24) : time_at(16) + darshan_ns_per_second;
    facts_.end_ns = std::max(facts_.start_ns, facts_.end_ns);
    facts_.ranks = bytes.i64(precise ? 40 : 24);
    if (facts_.ranks < 1 || facts_.ranks > INT32_MAX) {
      return make_error(ErrorKind::damaged, "it claims {} ranks", facts_.ranks);
    }
    // The mount points follow, each on a line.
    std::string_view command = up_to_null(window.rest().substr(command_offset, job_size));
    command = command.substr(0, command.find('\n'));
    facts_.command = command.substr(0, command.find_last_not_of(' ') + 1);
    program_ = command.substr(0, command.find(' '));
    sink_.describe(facts_);
    return {};
  }

  /// Moves past the next id and name, which has its length before it or a null after it.
  Result<bool> take_name(ByteWindow& window) {
    const bool counted = header_.format == 300;
    const std::size_t start = counted ? 12 : 8;
    PERDURE_ASSIGN(bool whole, window.reach(start));
    if (!whole) return false;
    std::size_t end = start;
    if (counted) {
      end += bytes_in(window).u32(8);
      PERDURE_ASSIGN(whole, window.reach(end));
    }
    while (!counted && whole && (end = window.rest().find('\0', start)) == std::string_view::npos) {
      PERDURE_ASSIGN(whole, window.extend());
    }
    if (!whole) return false;
    const std::string_view path = window.rest().substr(start, end - start);
    if (files_.try_emplace(bytes_in(window).u64(0), NamedFile{std::string(path)}).second) {
      budget_.charge(path.size());
    }
    window.consume(counted ? end : end + 1);
    return true;
  }

  Status read_names() {
    ByteWindow window(file_, header_.names, header_.deflation);
    for (bool more = header_.names.size > 0; more;) {
      PERDURE_TRY(budget_.check());
      PERDURE_ASSIGN(more, take_name(window));
    }
    if (window.cut_off() || !window.rest().empty()) note_cut("file names");
    return {};
  }

  Status read_part(const DarshanPart& part) {
    const DarshanRegion& region = header_.region(part.module);
    if (region.partial) {
      sink_.warn(
          fmt::format("Darshan ran out of memory for {} records, so some are missing; "
                      "give it more with DARSHAN_MODMEM or its configuration file",
                      part.name));
    }
    if (region.range.size == 0) return {};
    const bool is_dxt = part.module >= DarshanModule::dxt_posix;
    const auto segments = is_dxt ? dxt_layout(part.module, region.version) : std::nullopt;
    const auto records = darshan_record_layout(part.module, region.version);
    if (!segments && !records) {
      sink_.warn(fmt::format("the {} records are left out: this Perdure does not know version {}",
                             part.name, region.version));
      return {};
    }
    ByteWindow window(file_, region.range, header_.deflation);
    for (bool more = true; more;) {
      PERDURE_TRY(budget_.check());
      const Result<bool> taken =
          records ? take_record(window, part.layer, *records) : take_dxt(window, part, *segments);
      if (!taken.ok()) return taken.error().within(fmt::format("in its {} records", part.name));
      more = *taken;
    }
    if (window.cut_off() || !window.rest().empty()) note_cut(part.name);
    return {};
  }

  Result<bool> take_record(ByteWindow& window, Layer layer, const DarshanRecordLayout& layout) {
    PERDURE_ASSIGN(const bool whole, window.reach(layout.size));
    if (!whole) return false;
    const DarshanBytes bytes = bytes_in(window);
    if (layout.stream_opens != 0 && bytes.i64(layout.stream_opens) > 0) {
      ++stream_records_;
    } else {
      PERDURE_TRY(add_totals(bytes, layer, layout));
    }
    window.consume(layout.size);
    return true;
  }

  Status add_totals(const DarshanBytes& bytes, Layer layer, const DarshanRecordLayout& layout) {
    const auto counter = [&](int index) {
      return index < 0 ? 0 : darshan_count(bytes.i64(layout.counters.at(std::size_t(index))));
    };
    const auto time = [&](int index) {
      const std::size_t offset = layout.times.at(std::size_t(index));
      return offset == 0 ? 0 : darshan_ns(bytes.real(offset));
    };
    std::uint32_t times_taken = 0;
    for (const DarshanTally& tally : layout.tallies) {
      TraceEvent event{.calls = 0, .bytes = counter(tally.bytes)};
      for (const int index : tally.calls) event.calls += counter(index);
      if (event.calls == 0 && event.bytes == 0) continue;
      event.use = TraceEvent::Use::totals_only;
      PERDURE_ASSIGN(event.process, process_of(bytes.i64(8)));
      event.file = file_of(bytes.u64(0));
      event.operation = sink_.operation(layer, tally.effect, name_of(tally.effect));
      event.start_ns = facts_.start_ns + time(tally.first);
      event.end_ns = std::max(event.start_ns, facts_.start_ns + time(tally.last));
      if ((times_taken >> tally.busy & 1) == 0) event.busy_ns = time(tally.busy);
      times_taken |= 1U << tally.busy;
      const std::int64_t extent = tally.last_byte < 0 ? 0 : counter(tally.last_byte) + 1;
      PERDURE_TRY(add_placed_total(sink_, event, extent));
    }
    return {};
  }

  Result<bool> take_dxt(ByteWindow& window, const DarshanPart& part, const DxtLayout& layout) {
    constexpr std::size_t host_offset = 24;
    constexpr std::size_t host_size = 64;
    constexpr std::size_t record_size = host_offset + host_size + 16;
    PERDURE_ASSIGN(bool whole, window.reach(record_size));
    if (!whole) return false;
    const DarshanBytes bytes = bytes_in(window);
    const std::array counts{std::pair{Effect::write, bytes.u64(record_size - 16)},
                            std::pair{Effect::read, bytes.u64(record_size - 8)}};
    TraceEvent event{.file = file_of(bytes.u64(0)), .use = TraceEvent::Use::timeline_only};
    if (bytes.i64(8) < 0) return Error{ErrorKind::damaged, "one belongs to no rank"};
    PERDURE_ASSIGN(event.process, process_of(bytes.i64(8)));
    place_rank(bytes.i64(8), up_to_null(window.rest().substr(host_offset, host_size)));
    window.consume(record_size);

    const std::size_t segment_size = layout.has_threads ? 40 : 32;
    for (const auto& [effect, count] : counts) {
      if (count > 0) event.operation = sink_.operation(part.layer, effect, name_of(effect));
      for (std::uint64_t i = 0; i < count; ++i) {
        PERDURE_ASSIGN(whole, window.reach(segment_size));
        if (!whole) {
          note_cut(part.name);
          return false;
        }
        PERDURE_TRY(add_segment(bytes_in(window), layout, event));
        window.consume(segment_size);
      }
    }
    return true;
  }

  Status add_segment(const DarshanBytes& bytes, const DxtLayout& layout, TraceEvent event) {
    if (layout.has_offsets && darshan_count(bytes.i64(0)) == bytes.i64(0)) {
      event.offset = bytes.i64(0);
    }
    event.bytes = darshan_count(bytes.i64(8));
    event.start_ns = facts_.start_ns + darshan_ns(bytes.real(16));
    event.end_ns = std::max(event.start_ns, facts_.start_ns + darshan_ns(bytes.real(24)));
    event.busy_ns = event.end_ns - event.start_ns;
    if (layout.has_threads) {
      const auto [thread, added] =
          threads_.try_emplace(bytes.u64(32), static_cast<std::int32_t>(threads_.size()));
      event.thread = thread->second;
      if (added) budget_.charge(0);
      PERDURE_TRY(budget_.check());
    }
    return sink_.add(event);
  }

  /// Rank -1 has the sum over all ranks, for a file that they all opened.
  Result<TraceId> process_of(std::int64_t rank) {
    if (rank < -1 || rank >= facts_.ranks) {
      return make_error(ErrorKind::damaged, "one is of rank {}, but the job has {}", rank,
                        facts_.ranks);
    }
    if (rank == -1 && facts_.ranks > 1) return no_id;
    const auto number = static_cast<std::int32_t>(std::max<std::int64_t>(rank, 0));
    TraceId& process = ranks_[number].process;
    if (process == no_id) {
      budget_.charge(sizeof(TracedProcess) + program_.size());
      process = sink_.add_process({.rank = number, .command = program_});
    }
    return process;
  }

  void place_rank(std::int64_t rank, std::string_view host) {
    const auto number = static_cast<std::int32_t>(rank);
    Rank& known = ranks_.at(number);
    if (std::exchange(known.has_host, true)) return;
    sink_.describe(known.process, {std::string(host), 0, number, program_});
  }

  TraceId file_of(std::uint64_t record_id) {
    NamedFile& file = files_[record_id];
    if (file.id != no_id) return file.id;
    if (file.path.empty()) {
      ++unnamed_files_;
      file.path = fmt::format("<file {}>", record_id);
      budget_.charge(file.path.size());
    }
    return file.id = sink_.file(std::exchange(file.path, {}));
  }

  void note_cut(std::string_view part) {
    if (cut_parts_.empty() || cut_parts_.back() != part) cut_parts_.push_back(part);
  }

  File& file_;
  const DarshanHeader& header_;
  TraceSink& sink_;
  RunFacts facts_;
  std::string program_;  ///< The ranks' command: there may be too many for each to have it all.
  NameBudget budget_;
  std::unordered_map<std::uint64_t, NamedFile> files_;
  std::unordered_map<std::int32_t, Rank> ranks_;
  std::unordered_map<std::uint64_t, std::int32_t> threads_;
  std::uint64_t unnamed_files_ = 0;
  std::uint64_t stream_records_ = 0;
  std::vector<std::string_view> cut_parts_;
};

}  // namespace

Status read_darshan_log(File& file, const DarshanHeader& header, TraceSink& sink) {
  return DarshanReader(file, header, sink).read();
}

}  // namespace perdure

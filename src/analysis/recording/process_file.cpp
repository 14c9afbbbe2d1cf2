#include "analysis/recording/process_file.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <unordered_map>

#include "analysis/recording/folder.hpp"
#include "base/file_system.hpp"

namespace perdure::recording {
namespace {

/// Beyond these, a number is damage. They leave room to add many up.
constexpr std::uint64_t most_ticks = std::uint64_t{1} << 57;
constexpr std::uint64_t most_counted = std::uint64_t{1} << 56;
constexpr std::uint64_t most_bytes_in_a_record = std::uint64_t{1} << 40;
constexpr std::int64_t latest_start_ns = std::int64_t{3} << 61;
/// Processors' clocks may differ by a little.
constexpr std::uint64_t clock_slack_ticks = 1'000'000;

constexpr std::size_t most_paths_remembered = 65536;
constexpr std::size_t deepest_span = 1024;
constexpr std::size_t longest_record = 2 * block_unit;

template <class T>
T load(ByteView bytes) {
  T value{};
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

struct Record {
  Head head;
  ByteView bytes;
  std::string_view text;
};

/// Nothing unless a whole record of a known kind starts there.
std::optional<Record> record_at(ByteView bytes) {
  constexpr std::array<std::size_t, 8> sizes{0,
                                             sizeof(PathRecord),
                                             sizeof(OriginRecord),
                                             sizeof(CallsRecord),
                                             sizeof(CallsRecord),
                                             sizeof(MarkRecord),
                                             sizeof(MarkRecord),
                                             sizeof(UsageRecord)};
  if (bytes.size() < sizeof(Head)) return std::nullopt;
  const auto head = load<Head>(bytes);
  if (head.kind == Kind::none || head.kind > Kind::usage || head.layer > Layer::other) {
    return std::nullopt;
  }
  const std::size_t fixed = sizes.at(static_cast<std::size_t>(head.kind));
  const std::size_t text = head.kind == Kind::calls || head.kind == Kind::match ? 0 : head.count;
  if (fixed + padded(text) > bytes.size()) return std::nullopt;
  return Record{head, bytes.first(fixed + padded(text)), text_of(bytes.subspan(fixed, text))};
}

bool is_blank(ByteView bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](std::byte one) { return one == std::byte{}; });
}

/// 0 if the header's two moments can't both be right.
double nanoseconds_per_tick(const ProcessHeader& header) {
  const Moment& last = header.latest.when;
  if (last.ticks <= header.first.ticks || last.ticks - header.first.ticks > most_ticks) return 0;
  const double rate =
      (static_cast<double>(last.monotonic_ns) - static_cast<double>(header.first.monotonic_ns)) /
      static_cast<double>(last.ticks - header.first.ticks);
  return rate > 0.01 && rate < 10 ? rate : 0;
}

class ProcessReader {
 public:
  ProcessReader(File& file, const ProcessHeader& header, TraceId process, Symbols& symbols,
                TraceSink& sink)
      : file_(file),
        header_(header),
        process_(process),
        symbols_(symbols),
        sink_(sink),
        rate_(nanoseconds_per_tick(header)),
        last_record_ns_(header.start_ns) {
    threads_[static_cast<std::int32_t>(header.pid)] = {};
  }

  Result<ProcessRead> read() {
    PERDURE_ASSIGN(const std::uint64_t size, file_.size());
    // A process that is killed, or finds the disk full, may never add a block that it has begun.
    read_.is_cut_off = size < header_.size && header_.has_exited != 0 && header_.lack == 0;
    for (std::uint64_t offset = block_unit; offset < std::min(size, largest_file);) {
      PERDURE_ASSIGN(const std::uint64_t covered, read_block(offset));
      offset += covered;
    }
    PERDURE_TRY(add_usage(header_.latest));
    read_.last_ns = std::max(last_record_ns_, time_of(header_.latest.when.ticks));
    for (auto& [id, thread] : threads_) {
      for (std::vector<TraceEvent>& spans : thread.open_spans) {
        PERDURE_TRY(end_spans(spans, 0, header_.lack == 0 ? read_.last_ns : last_record_ns_));
      }
    }
    PERDURE_TRY(add_unlisted());
    return read_;
  }

 private:
  struct Origin {
    TraceId operation = no_id;
    TraceId site = no_id;
  };

  struct Thread {
    std::int32_t number = 0;
    std::array<std::vector<TraceEvent>, 2> open_spans;  ///< Perdure's, and phases.
  };

  std::int64_t duration_of(std::uint64_t ticks) const {
    return static_cast<std::int64_t>(static_cast<double>(ticks) * rate_);
  }

  bool is_time(std::uint64_t ticks) const {
    return ticks + clock_slack_ticks - header_.first.ticks < most_ticks;
  }

  std::int64_t time_of(std::uint64_t ticks) const {
    return header_.start_ns +
           duration_of(std::max(ticks, header_.first.ticks) - header_.first.ticks);
  }

  /// A running process may have filled it while the bytes before it were being read.
  bool is_unused(ByteView bytes) const { return header_.has_exited == 0 || is_blank(bytes); }

  Status damaged() {
    read_.is_damaged = true;
    return {};
  }

  /// Returns how far on the next block may start.
  Result<std::uint64_t> read_block(std::uint64_t offset) {
    block_.assign(block_unit, std::byte{});
    PERDURE_TRY(file_.read_at(offset, block_));
    const auto block = load<BlockHeader>(block_);
    if (block.magic != block_magic || block.size == 0 || block.size % block_unit != 0 ||
        block.size > largest_block) {
      // A block's magic number is written after its other fields.
      read_.is_damaged |= block.magic != 0 || !is_unused(ByteView(block_).subspan(sizeof block));
      return block_unit;
    }
    block_.resize(block.size);
    block_offset_ = offset;
    PERDURE_ASSIGN(const std::size_t size, file_.read_at(offset, block_));
    block_.resize(std::max(size, sizeof block));
    read_.is_cut_off |= size < block.size;

    const Thread fresh{static_cast<std::int32_t>(threads_.size())};
    Thread& thread = threads_.try_emplace(block.thread, fresh).first->second;
    ByteView rest = ByteView(block_).subspan(sizeof block);
    while (const std::optional<Record> record = record_at(rest)) {
      PERDURE_TRY(add(*record, thread));
      rest = rest.subspan(record->bytes.size());
    }
    // A process may end while one of its threads is in the middle of a record.
    const bool ends_well = is_blank(rest.first(std::min(rest.size(), sizeof(Head)))) &&
                           is_unused(rest.subspan(std::min(rest.size(), longest_record)));
    read_.is_damaged |= size == block.size && !ends_well;
    return block.size;
  }

  Status add(const Record& record, Thread& thread) {
    switch (record.head.kind) {
      case Kind::calls:
      case Kind::match:
        return add_calls(load<CallsRecord>(record.bytes), thread);
      case Kind::begin:
      case Kind::end:
        return add_mark(load<MarkRecord>(record.bytes), record.text, thread);
      case Kind::usage:
        return add_usage(load<UsageRecord>(record.bytes).usage);
      default:
        return {};  // It is read when another refers to it.
    }
  }

  /// Valid until the next call.
  std::optional<Record> follow(Reference reference, Kind kind) {
    const std::uint64_t offset = std::uint64_t{reference} * 8;
    ByteView bytes;
    if (offset >= block_offset_ && offset - block_offset_ < block_.size()) {
      bytes = ByteView(block_).subspan(offset - block_offset_);
    } else {
      elsewhere_.resize(longest_record);
      bytes = ByteView(elsewhere_).first(file_.read_at(offset, elsewhere_).value_or(0));
    }
    std::optional<Record> record = record_at(bytes);
    if (record && record->head.kind == kind) return record;
    read_.is_damaged |= !bytes.empty() && header_.has_exited != 0;
    return std::nullopt;
  }

  TraceId file_of(Reference reference) {
    if (reference == 0) return no_id;
    if (const auto known = files_.find(reference); known != files_.end()) return known->second;
    if (files_.size() == most_paths_remembered) files_.clear();
    const std::optional<Record> record = follow(reference, Kind::path);
    return files_[reference] = record ? sink_.file(record->text) : no_id;
  }

  Origin origin_of(Reference reference) {
    if (const auto known = origins_.find(reference); known != origins_.end()) return known->second;
    const std::optional<Record> record = follow(reference, Kind::origin);
    if (!record) return {};
    const auto origin = load<OriginRecord>(record->bytes);
    if (origin.effect > Effect::other || origin.name_size > record->text.size()) {
      read_.is_damaged = true;
      return {};
    }
    const std::string module(record->text.substr(origin.name_size));
    if (origins_.size() == most_paths_remembered) origins_.clear();
    return origins_[reference] = {
               sink_.operation(origin.head.layer, origin.effect,
                               record->text.substr(0, origin.name_size)),
               module.empty() ? no_id : sink_.site(symbols_.place_of(module, origin))};
  }

  Status add_calls(const CallsRecord& calls, const Thread& thread) {
    const bool is_match = calls.head.kind == Kind::match;
    if (calls.head.count == 0 || !is_time(calls.start_ticks) || !is_time(calls.end_ticks) ||
        calls.end_ticks < calls.start_ticks || calls.bytes > most_bytes_in_a_record ||
        calls.offset < -1 || (is_match && calls.offset > INT32_MAX)) {
      return damaged();
    }
    const Origin origin = origin_of(calls.origin);
    if (origin.operation == no_id) return {};
    TraceEvent event{.start_ns = time_of(calls.start_ticks),
                     .end_ns = time_of(calls.end_ticks),
                     .calls = calls.head.count,
                     .bytes = static_cast<std::int64_t>(calls.bytes),
                     .process = process_,
                     .thread = thread.number,
                     .operation = origin.operation,
                     .file = file_of(calls.path),
                     .site = origin.site};
    event.busy_ns =
        std::max<std::int64_t>(event.end_ns - event.start_ns - duration_of(calls.idle_ticks), 0);
    if (is_match) {
      event.sender = static_cast<std::int32_t>(calls.offset);
    } else if (calls.offset < static_cast<std::int64_t>(most_counted)) {
      event.offset = calls.offset;
    }
    last_record_ns_ = std::max(last_record_ns_, event.end_ns);
    return sink_.add(event);
  }

  Status add_mark(const MarkRecord& mark, std::string_view name, Thread& thread) {
    const Layer layer = mark.head.layer;
    if (!is_time(mark.ticks) || (layer != Layer::perdure && layer != Layer::phase))
      return damaged();
    const std::int64_t time = time_of(mark.ticks);
    last_record_ns_ = std::max(last_record_ns_, time);
    std::vector<TraceEvent>& spans = thread.open_spans.at(layer == Layer::phase ? 1 : 0);
    PERDURE_TRY(end_spans(spans, mark.depth, time));
    if (mark.head.kind == Kind::end || spans.size() == deepest_span) return {};

    // What follows a blank in the name of one of Perdure's spans, such as "heat@40", is its site.
    TraceId site = no_id;
    if (const std::size_t blank = name.find(' '); layer == Layer::perdure && blank < name.size()) {
      site = sink_.site(name.substr(blank + 1));
      name = name.substr(0, blank);
    }
    const bool waits = layer == Layer::perdure && name == "wait";
    TraceId operation = sink_.operation(layer, waits ? Effect::wait : Effect::other, name);
    // Perdure's calls are made of each other, and their time must count once.
    if (layer == Layer::perdure &&
        std::ranges::find(spans, operation, &TraceEvent::operation) != spans.end()) {
      operation = no_id;
    }
    spans.push_back({.start_ns = time,
                     .process = process_,
                     .thread = thread.number,
                     .operation = operation,
                     .site = site});
    return {};
  }

  Status end_spans(std::vector<TraceEvent>& spans, std::size_t depth, std::int64_t time) {
    for (; spans.size() > depth; spans.pop_back()) {
      TraceEvent& span = spans.back();
      span.end_ns = std::max(time, span.start_ns);
      span.busy_ns = span.end_ns - span.start_ns;
      read_.last_span_ns = std::max(read_.last_span_ns, span.end_ns);
      if (span.operation != no_id) PERDURE_TRY(sink_.add(span));
    }
    return {};
  }

  Status add_usage(const Usage& usage) {
    const std::uint64_t largest = std::max({usage.cpu_ns, usage.runnable_ns, usage.resident_bytes,
                                            usage.device_bytes_read, usage.device_bytes_written});
    if (!is_time(usage.when.ticks) || largest > most_counted) return damaged();
    // The header repeats the last sample, unless there was no room for that.
    if (&usage == &header_.latest && usage.when.ticks <= last_sample_ticks_) return {};
    // What came before the first sample isn't the program's: `record` itself, or the loader.
    if (last_sample_ticks_ == 0 && &usage != &header_.latest) first_usage_ = usage;
    last_sample_ticks_ = std::max(last_sample_ticks_, usage.when.ticks);
    const auto since_first = [&](std::uint64_t Usage::*counter) {
      return static_cast<std::int64_t>(usage.*counter -
                                       std::min(usage.*counter, first_usage_.*counter));
    };
    return sink_.add(UsageSample{
        process_, time_of(usage.when.ticks), since_first(&Usage::cpu_ns),
        since_first(&Usage::runnable_ns), static_cast<std::int64_t>(usage.resident_bytes),
        since_first(&Usage::device_bytes_read), since_first(&Usage::device_bytes_written)});
  }

  Status add_unlisted() {
    for (std::size_t index = 0; index < layer_count * effect_count; ++index) {
      const auto layer = static_cast<Layer>(index / effect_count);
      const auto effect = static_cast<Effect>(index % effect_count);
      const Unlisted& total = header_.unlisted.at(index / effect_count).at(index % effect_count);
      if (total.calls == 0) continue;
      if (std::max({total.calls, total.bytes, total.busy_ticks}) > most_counted) {
        read_.is_damaged = true;
        continue;
      }
      PERDURE_TRY(sink_.add(TraceEvent{
          .start_ns = header_.lack == 0 ? header_.start_ns : last_record_ns_,
          .end_ns = read_.last_ns,
          .busy_ns = duration_of(total.busy_ticks),
          .calls = static_cast<std::int64_t>(total.calls),
          .bytes = static_cast<std::int64_t>(total.bytes),
          .process = process_,
          .operation = sink_.operation(layer, effect, fmt::format("unlisted {}", name_of(effect))),
          .use = TraceEvent::Use::totals_only}));
    }
    return {};
  }

  File& file_;
  const ProcessHeader& header_;
  const TraceId process_;
  Symbols& symbols_;
  TraceSink& sink_;
  const double rate_;

  Bytes block_;
  std::uint64_t block_offset_ = 0;
  Bytes elsewhere_;
  std::unordered_map<Reference, TraceId> files_;
  std::unordered_map<Reference, Origin> origins_;
  std::map<std::int32_t, Thread> threads_;
  std::int64_t last_record_ns_;
  std::uint64_t last_sample_ticks_ = 0;
  Usage first_usage_;
  ProcessRead read_;
};

}  // namespace

Result<ProcessHeader> read_process_header(const std::string& path) {
  PERDURE_ASSIGN(const auto file, real_file_system().open(path));
  ProcessHeader header{.signature = {}};
  PERDURE_ASSIGN(const std::size_t size,
                 file->read_at(0, std::as_writable_bytes(std::span(&header, 1))));
  PERDURE_TRY(check_signature(header.signature, process_signature, path));
  if (size < sizeof header || nanoseconds_per_tick(header) == 0 || header.start_ns <= 0 ||
      header.start_ns > latest_start_ns || header.mpi_rank < -1 || header.launcher_rank < -1) {
    return make_error(ErrorKind::damaged, "the header of {} is cut off or damaged", path);
  }
  return header;
}

Result<ProcessRead> read_process(const std::string& path, const ProcessHeader& header,
                                 TraceId process, Symbols& symbols, TraceSink& sink) {
  PERDURE_ASSIGN(const auto file, real_file_system().open(path));
  return ProcessReader(*file, header, process, symbols, sink).read();
}

}  // namespace perdure::recording

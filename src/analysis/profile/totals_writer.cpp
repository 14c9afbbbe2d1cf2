#include "analysis/profile/totals_writer.hpp"

#include <algorithm>

namespace perdure {
namespace {

/// Beyond this, a process's totals are written in parts, which whoever reads them adds up.
constexpr std::size_t most_totals_held = std::size_t{1} << 16U;

}  // namespace

Status TotalsWriter::add(const TraceEvent& event, TraceId phase) {
  if (event.process != process_ || totals_.size() == most_totals_held) {
    PERDURE_TRY(write_totals());
    process_ = event.process;
  }
  Total& total = totals_[{phase, event.operation, event.file}];
  total.sum += {event.calls, event.bytes, event.busy_ns};
  total.first_ns = std::min(total.first_ns, event.start_ns);
  total.last_ns = std::max(total.last_ns, event.end_ns);
  if (event.offset >= 0 && event.bytes > 0) {
    total.extent = std::max(total.extent, event.offset + event.bytes);
  }
  return {};
}

Status TotalsWriter::finish(std::span<DataFile> data_files) {
  PERDURE_TRY(write_totals());
  return write_files(data_files);
}

void TotalsWriter::add_to_file(TraceId file, const Operation& operation, const CallSum& sum) {
  FileTotal& total = files_[{file, static_cast<TraceId>(operation.layer)}];
  total.calls += sum.calls;
  total.busy_ns += sum.busy_ns;
  if (operation.effect == Effect::open) total.opens += sum.calls;
  if (operation.effect == Effect::read) total.bytes_read += sum.bytes;
  if (operation.effect == Effect::write) total.bytes_written += sum.bytes;
  if (process_ == no_id) total.of_all_ranks = true;
  if (std::exchange(total.last_process, process_) != process_) ++total.processes;
}

Status TotalsWriter::write_totals() {
  if (totals_.size() == 0) return {};
  RowPacker<TotalColumn::count> block;
  Tally<CallSum> of_all_files;
  for (const auto& [key, total] : totals_.take()) {
    const auto [phase, operation, file] = key;
    block.add({process_, phase, operation, file, total.sum.calls, total.sum.bytes,
               total.sum.busy_ns, total.first_ns, total.last_ns, total.extent});
    of_all_files[{phase, operation}] += total.sum;
    if (file != no_id) add_to_file(file, operations_[operation], total.sum);
  }
  PERDURE_ASSIGN(Statement insert,
                 index_.prepare("INSERT INTO process_totals VALUES (?, ?, ?, ?, ?, ?)"));
  for (const auto& [key, sum] : of_all_files.take()) {
    PERDURE_TRY(insert.with(process_, key[0], key[1], sum.calls, sum.bytes, sum.busy_ns).run());
  }
  return index_.execute("INSERT INTO total_blocks VALUES (?, ?)", block.bytes(),
                        checksum_of_block(block.bytes()));
}

Status TotalsWriter::write_files(std::span<DataFile> data_files) {
  auto files = files_.take();
  std::ranges::sort(files, [](const auto& a, const auto& b) {
    return std::tie(b.value.busy_ns, a.key) < std::tie(a.value.busy_ns, b.key);
  });
  PERDURE_ASSIGN(Statement insert,
                 index_.prepare("INSERT INTO file_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)"));
  for (const auto& [key, total] : files) {
    const auto layer = static_cast<Layer>(key[1]);
    // MPI-IO's bytes show again as POSIX's.
    if (layer == Layer::posix || layer == Layer::stdio) {
      data_files[key[0]].bytes_read += total.bytes_read;
      data_files[key[0]].bytes_written += total.bytes_written;
    }
    const std::int64_t processes =
        std::max<std::int64_t>(total.processes, total.of_all_ranks ? ranks_ : 0);
    PERDURE_TRY(insert
                    .with(key[0], name_of(layer), processes, total.calls, total.opens,
                          total.bytes_read, total.bytes_written, total.busy_ns)
                    .run());
  }
  return {};
}

}  // namespace perdure

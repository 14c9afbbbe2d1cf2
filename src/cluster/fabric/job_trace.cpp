// Traces of jobs for a replay: reading them, and making them up.

#include <algorithm>
#include <cmath>
#include <random>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cluster/fabric/replay.hpp"

namespace perdure::fabric {
namespace {

constexpr std::array<std::string_view, 6> trace_columns{"submit", "duration", "hosts",
                                                        "gpus",   "memory",   "drives"};
constexpr std::uint32_t most_of_a_kind = 1'000'000;

std::string_view unquoted(std::string_view cell) {
  cell = trimmed(cell);
  const bool is_quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return is_quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell;
}

/// A separator between quotes is part of its cell.
std::vector<std::string_view> cells_of(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  bool is_quoted = false;
  std::size_t start = 0;
  for (std::size_t index = 0; index <= line.size(); ++index) {
    if (index < line.size() && line[index] == '"') is_quoted = !is_quoted;
    if (index < line.size() && (is_quoted || line[index] != separator)) continue;
    cells.push_back(unquoted(line.substr(start, index - start)));
    start = index + 1;
  }
  return cells;
}

Status read_cell(TracedJob& job, std::size_t column, std::string_view cell, std::uint64_t block) {
  if (column < 2) {
    PERDURE_ASSIGN(const Duration time, parse_duration(cell));
    (column == 0 ? job.submitted : job.seconds) = to_seconds(time);
    return {};
  }
  if (cell.empty()) return {};
  // As pandas writes a column of counts that has gaps.
  if (cell.ends_with(".0")) cell.remove_suffix(2);
  std::optional<std::uint64_t> count = whole_number<std::uint64_t>(cell);
  if (trace_columns[column] == "memory") {
    if (count.value_or(0) > 0)
      return Error{ErrorKind::invalid_argument, "it needs a unit, as in 64GiB"};
    PERDURE_ASSIGN(const std::uint64_t bytes, parse_size(cell));
    count = bytes / block + (bytes % block == 0 ? 0 : 1);
  }
  const std::uint64_t least = column == 2 ? 1 : 0;
  if (!count || *count < least || *count > most_of_a_kind) {
    return make_error(ErrorKind::invalid_argument, "{} is not a number from {} to {}",
                      in_quotes(cell), least, most_of_a_kind);
  }
  job.needs[column - 2] = static_cast<std::uint32_t>(*count);
  return {};
}

}  // namespace

Result<std::vector<TracedJob>> parse_trace(std::string_view text,
                                           std::uint64_t memory_block_bytes) {
  std::vector<TracedJob> jobs;
  std::vector<std::string> heading;
  char separator = ',';
  std::size_t number = 0;
  const auto wrong = [&](const std::string& what) {
    return make_error(ErrorKind::invalid_argument, "line {}: {}", number, what);
  };
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trimmed(line).find_first_not_of(",;") == std::string_view::npos || line[0] == '#') continue;
    if (heading.empty()) {
      separator = line[std::min(line.find_first_of(",;\t"), line.size() - 1)];
      for (const auto cell : cells_of(line, separator)) heading.push_back(lower_case(cell));
      if (std::ranges::count(heading, "submit") == 1 &&
          std::ranges::count(heading, "duration") == 1)
        continue;
      return wrong(
          "the heading needs submit and duration, and may have hosts, gpus, memory and drives");
    }
    const std::vector<std::string_view> cells = cells_of(line, separator);
    if (cells.size() != heading.size()) {
      return wrong(
          fmt::format("it has {} cells, and the heading {}", cells.size(), heading.size()));
    }
    TracedJob& job = jobs.emplace_back(TracedJob{.needs = {1}});
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const auto* const column = std::ranges::find(trace_columns, heading[index]);
      if (column == trace_columns.end()) continue;
      const Status read =
          read_cell(job, column - trace_columns.begin(), cells[index], memory_block_bytes);
      if (!read.ok()) return wrong(read.error().within(*column).message);
    }
  }
  if (jobs.empty()) return Error{ErrorKind::invalid_argument, "it has no jobs"};
  return jobs;
}

std::vector<TracedJob> make_trace(std::size_t count, std::uint64_t seed, double load,
                                  const Assumptions& assumed) {
  std::mt19937_64 engine(seed);
  // The library's distributions differ between implementations.
  const auto uniform = [&] { return (static_cast<double>(engine() >> 11) + 0.5) / 0x1p53; };
  const auto up_to = [&](std::uint32_t doublings) { return 1U << engine() % (doublings + 1); };
  std::vector<TracedJob> jobs(count);
  double host_seconds = 0;
  double time = 0;
  for (TracedJob& job : jobs) {
    job.submitted = time -= std::log(uniform());
    job.seconds = 600 * std::pow(48, uniform());
    const double type = uniform();
    job.needs = type < 0.4    ? ByKind<std::uint32_t>{up_to(2), 0, 0, 0}
                : type < 0.75 ? ByKind<std::uint32_t>{1, up_to(4), up_to(2), up_to(1)}
                : type < 0.9  ? ByKind<std::uint32_t>{1, 0, 2 * up_to(3), 0}
                              : ByKind<std::uint32_t>{1, 0, 1, 2 * up_to(3)};
    host_seconds += job.needs[0] * job.seconds;
  }
  const double span = host_seconds / (load * assumed.racks * assumed.servers);
  for (TracedJob& job : jobs) job.submitted *= span / time;
  return jobs;
}

}  // namespace perdure::fabric

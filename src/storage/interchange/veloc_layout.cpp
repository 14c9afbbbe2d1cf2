#include "storage/interchange/veloc_layout.hpp"

#include <algorithm>

#include "storage/format/encoding.hpp"
#include "storage/format/envelope.hpp"
#include "storage/format/number_list.hpp"
#include "storage/interchange/veloc_file.hpp"

namespace perdure {
namespace {

/// An application that reuses its files' names does so within a few versions.
constexpr std::size_t most_successors = 64;
constexpr std::uint64_t most_ranks = 1U << 24;

using Bounds = std::vector<std::uint64_t>;

struct Index {
  std::string path;  ///< Empty if there is none.
  Bounds starts;     ///< Empty if its size doesn't fit its count.
};

/// An i64 count, and an i64 offset for each rank.
Result<Index> read_index(const VelocFolder& folder, const std::string& name) {
  if (folder.meta == folder.path) return Index{};
  const auto file = VelocFile::open(*folder.files, folder.meta + '/' + name);
  if (file.is(ErrorKind::not_found)) return Index{};
  PERDURE_TRY(file);
  Index index{file->path()};
  Bytes bytes(std::min(file->size(), 8 * (most_ranks + 1)));
  PERDURE_TRY(file->read(0, bytes));
  Decoder in(bytes);
  const std::uint64_t count = in.fixed64();
  if (!in.ok() || count >= bytes.size() / 8) return index;
  for (std::uint64_t rank = 0; rank < count; ++rank) index.starts.push_back(in.fixed64());
  return index;
}

/// Where the payloads of the last rank end, if every rank's header fits where the index puts it.
Result<std::optional<std::uint64_t>> follow_index(const VelocFile& file, const Bounds& starts) {
  if (starts.empty() || starts.front() != 0) return std::nullopt;
  std::uint64_t end = 0;
  for (std::size_t rank = 0; rank < starts.size(); ++rank) {
    const auto header =
        file.read_header(starts[rank], rank + 1 < starts.size() ? starts[rank + 1] : file.size());
    if (header.is(ErrorKind::damaged)) return std::nullopt;
    PERDURE_TRY(header);
    end = header->payload_end;
  }
  return end;
}

/// Goes from header to header, adding where each rank starts. It fails short of the file's end.
Status walk(const VelocFile& file, std::uint64_t from, Bounds& starts) {
  do {
    PERDURE_ASSIGN(const VelocHeader header, file.read_header(from, file.size()));
    starts.push_back(std::exchange(from, header.payload_end));
  } while (from < file.size() && starts.size() < most_ranks);
  return {};
}

Error contradiction(const VelocFile& file, const Index& index, std::size_t found) {
  return damage(file.path(), fmt::format("it holds {} rank{}, and its index {} lists {}", found,
                                         found == 1 ? "" : "s", index.path, index.starts.size()));
}

/// An index that fits may still leave out the last ranks, or these may be stale bytes.
Result<Bounds> split_with_index(const VelocFile& file, const Index& index, std::uint64_t end,
                                ExpectedRanks expected) {
  Bounds starts = index.starts;
  if (end == file.size() || expected.count == starts.size() || !walk(file, end, starts).ok()) {
    return index.starts;
  }
  if (expected.count == starts.size()) return starts;
  return contradiction(file, index, starts.size());
}

Result<Bounds> split_by_headers(const VelocFile& file, const Index& index, ExpectedRanks expected) {
  Bounds starts;
  const Status walked = walk(file, 0, starts);
  if (!walked.ok() && !walked.is(ErrorKind::damaged)) return walked.error();
  if (expected.is_certain && starts.size() == expected.count) return starts;
  // What follows the last whole rank is stale only if something says that it was the last.
  if (!walked.ok() && (starts.empty() || starts.size() != index.starts.size()))
    return walked.error();
  if (starts.size() < index.starts.size()) return contradiction(file, index, starts.size());
  if (starts.size() >= expected.count || starts.size() == index.starts.size()) return starts;
  return damage(file.path(), fmt::format("it holds {} rank{}, where {} are expected", starts.size(),
                                         starts.size() == 1 ? "" : "s", expected.count));
}

Status split_aggregate(const VelocFolder& folder, ExpectedRanks expected, VelocLayout& layout) {
  const std::string name = to_string(VelocName{layout.series, std::nullopt, layout.version});
  PERDURE_ASSIGN(const VelocFile file, VelocFile::open(*folder.files, folder.path + '/' + name));
  PERDURE_ASSIGN(const Index index, read_index(folder, name));
  PERDURE_ASSIGN(const std::optional<std::uint64_t> end, follow_index(file, index.starts));
  PERDURE_ASSIGN(layout.bounds, end ? split_with_index(file, index, *end, expected)
                                    : split_by_headers(file, index, expected));
  layout.ranks = static_cast<std::uint32_t>(layout.bounds.size());
  layout.is_indexed = layout.bounds == index.starts;
  if (!layout.is_indexed && !index.path.empty()) {
    layout.remark = fmt::format(
        "the index {} doesn't fit {}, whose ranks were found by their "
        "headers instead",
        index.path, file.path());
  }
  layout.bounds.push_back(file.size());
  return {};
}

}  // namespace

VelocLayout lay_out_singly(const VelocSeries& series, std::uint64_t version) {
  VelocLayout layout{series.name, version, 1};
  for (auto next = series.versions.upper_bound(version);
       next != series.versions.end() && layout.successors.size() < most_successors; ++next) {
    layout.successors.push_back(next->first);
  }
  return layout;
}

Result<VelocLayout> lay_out_job(const VelocFolder& folder, const VelocSeries& series,
                                std::uint64_t version, ExpectedRanks expected) {
  VelocLayout layout = lay_out_singly(series, version);
  const VelocVersion& listed = series.versions.at(version);
  if (listed.is_aggregated()) {
    PERDURE_TRY(split_aggregate(folder, expected, layout));
    return layout;
  }
  layout.ranks = std::max(expected.count, listed.ranks_seen);
  if (listed.ids.size() == layout.ranks) return layout;
  std::uint32_t missing = 0;
  while (listed.ids.contains(missing)) ++missing;
  const std::string path = folder.path + '/' + to_string(VelocName{series.name, missing, version});
  return Error{ErrorKind::damaged,
               fmt::format("it has the files of only {} of {} ranks: {} is missing",
                           listed.ids.size(), layout.ranks, path),
               path};
}

Bytes encode(const VelocLayout& layout) {
  Encoder out;
  out.text(layout.series);
  out.number(layout.version);
  out.number(layout.ranks);
  encode_numbers(out, layout.bounds);
  out.number(layout.is_indexed ? 1 : 0);
  out.text(layout.remark);
  encode_numbers(out, layout.successors);
  return std::move(out).bytes();
}

VelocLayout decode_veloc_layout(ByteView bytes) {
  Decoder in(bytes);
  return {in.text(),        in.number(), in.number32(),     decode_numbers(in),
          in.number() == 1, in.text(),   decode_numbers(in)};
}

}  // namespace perdure

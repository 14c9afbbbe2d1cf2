#include <algorithm>
#include <list>
#include <mutex>

#include "base/settings.hpp"
#include "storage/fingerprint/print_file.hpp"
#include "storage/fingerprint/print_layout.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

constexpr std::size_t most_cached_pages = 8;
/// How far ahead residues are asked for, once they have been read in order for as long.
constexpr std::uint64_t most_residues_ahead = 16 * mib;
/// Threads that share a run of pieces ask for them this much out of order.
constexpr std::uint64_t residues_out_of_order = 2 * mib;

struct OpenPrints {
  std::shared_ptr<ObjectReader> file;
  std::string path;
  print_layout::Index index;
};

/// Finds runs of reads, and says what to fetch ahead of them. A lone read fetches nothing.
class ResidueRun {
 public:
  print_layout::Range after(const print_layout::Range& read, std::uint64_t limit) {
    const std::uint64_t end = read.offset + read.size;
    if (read.offset + residues_out_of_order < reached_ ||
        read.offset > std::max(fetched_, reached_ + residues_out_of_order)) {
      length_ = reached_ = fetched_ = 0;
    }
    const std::uint64_t window = std::min(4 * length_, most_residues_ahead);
    length_ += read.size;
    reached_ = std::max(reached_, end);
    const std::uint64_t from = std::max(fetched_, reached_);
    const std::uint64_t to = std::min(reached_ + window, limit);
    if (from > reached_ + window / 2 || from >= to) return {};
    fetched_ = to;
    return {from, to - from};
  }

 private:
  std::uint64_t length_ = 0;
  std::uint64_t reached_ = 0;
  std::uint64_t fetched_ = 0;
};

class LazyShardPrints final : public ShardPrints {
 public:
  LazyShardPrints(std::shared_ptr<const OpenPrints> open, print_layout::ShardTable table)
      : open_(std::move(open)), table_(std::move(table)), first_piece_{0} {
    for (const RegionInfo& region : table_.regions) {
      first_piece_.push_back(first_piece_.back() + piece_count(region));
    }
  }

  const Tolerance& tolerance() const override { return open_->index.tolerance; }
  const Grid& grid() const override { return open_->index.grid; }
  const std::vector<RegionInfo>& regions() const override { return table_.regions; }

  Result<PiecePrint> print(std::size_t region, std::uint64_t piece) override {
    PERDURE_ASSIGN(const Located found, locate(region, piece));
    return found.entry.print;
  }

  Result<ByteView> residues(std::size_t region, std::uint64_t piece, Bytes& buffer) override {
    PERDURE_ASSIGN(const Located found, locate(region, piece));
    if (buffer.size() < found.residues.size) buffer.resize(found.residues.size);
    const MutableBytes into = MutableBytes(buffer).first(found.residues.size);
    if (!found.entry.checksum) {
      std::ranges::fill(into, std::byte{0});
      return ByteView(into);
    }
    fetch_after(found.residues);
    PERDURE_TRY(open_->file->read(found.residues.offset, into));
    if (print_layout::checksum_of(into) != *found.entry.checksum) {
      return damage(open_->path, fmt::format("the residues of region \"{}\" fail their checksum",
                                             table_.regions[region].name));
    }
    return ByteView(into);
  }

 private:
  struct Located {
    print_layout::PageEntry entry;
    print_layout::Range residues;  ///< Only the size counts if they aren't stored.
  };

  struct Page {
    std::uint64_t number = 0;
    std::vector<Located> pieces;
  };

  Result<Located> locate(std::size_t region, std::uint64_t piece) {
    if (region >= table_.regions.size() ||
        piece >= first_piece_[region + 1] - first_piece_[region]) {
      return make_error(ErrorKind::internal, "{} has no piece {} of region {}", open_->path, piece,
                        region);
    }
    const std::uint64_t number = first_piece_[region] + piece;
    const std::uint64_t wanted = number / print_layout::pieces_in_page;
    const std::lock_guard lock(mutex_);
    if (const auto cached = std::ranges::find(pages_, wanted, &Page::number);
        cached != pages_.end()) {
      pages_.splice(pages_.begin(), pages_, cached);
    } else {
      PERDURE_ASSIGN(Page page, read_page(wanted));
      pages_.push_front(std::move(page));
      if (pages_.size() > most_cached_pages) pages_.pop_back();
    }
    return pages_.front().pieces[number % print_layout::pieces_in_page];
  }

  /// A page follows its pieces' residues, so their places are found from the last back.
  Result<Page> read_page(std::uint64_t number) const {
    PERDURE_ASSIGN(const auto entries,
                   print_layout::read_page(*open_->file, table_.pages[number], open_->path));
    const std::uint64_t first = number * print_layout::pieces_in_page;
    const auto contradiction = [&] {
      return damage(open_->path, "a page doesn't fit its regions");
    };
    if (entries.size() != std::min(print_layout::pieces_in_page, first_piece_.back() - first)) {
      return contradiction();
    }
    Page page{number, std::vector<Located>(entries.size())};
    std::uint64_t offset = table_.pages[number].offset;
    for (std::size_t index = entries.size(); index-- > 0;) {
      const auto start = std::ranges::upper_bound(first_piece_, first + index) - 1;
      const RegionInfo& region =
          table_.regions[static_cast<std::size_t>(start - first_piece_.begin())];
      const std::uint64_t size =
          residue_size(region, grid(), print_layout::size_of_piece(region, first + index - *start));
      if (entries[index].checksum) {
        if (size > offset - print_layout::header_size) return contradiction();
        offset -= size;
      }
      page.pieces[index] = {entries[index], {offset, size}};
    }
    return page;
  }

  void fetch_after(const print_layout::Range& read) {
    // A file is left to the kernel's own read-ahead, which hints slow down to half the speed.
    if (!is_s3_url(open_->path)) return;
    std::unique_lock lock(mutex_);
    const print_layout::Range ahead = run_.after(read, table_.pages.back().offset);
    lock.unlock();
    if (ahead.size > 0) open_->file->prefetch(ahead.offset, ahead.size);
  }

  std::shared_ptr<const OpenPrints> open_;
  print_layout::ShardTable table_;
  std::vector<std::uint64_t> first_piece_;  ///< Of each region, and then the number of all.
  std::mutex mutex_;
  std::list<Page> pages_;  ///< The last used comes first.
  ResidueRun run_;
};

class LazyPrintFile final : public PrintFile {
 public:
  explicit LazyPrintFile(OpenPrints open)
      : open_(std::make_shared<const OpenPrints>(std::move(open))) {}

  const Tolerance& tolerance() const override { return open_->index.tolerance; }
  const Attributes& attributes() const override { return open_->index.attributes; }
  const std::vector<ShardId>& shards() const override { return open_->index.shards; }

  Result<std::unique_ptr<ShardPrints>> open_shard(std::size_t index) const override {
    const print_layout::Range& range = open_->index.tables.at(index);
    PERDURE_ASSIGN(auto table, print_layout::read_table(*open_->file, range, open_->path));
    return std::make_unique<LazyShardPrints>(open_, std::move(table));
  }

 private:
  std::shared_ptr<const OpenPrints> open_;
};

}  // namespace

Result<std::unique_ptr<PrintFile>> PrintFile::open(std::shared_ptr<ObjectReader> file,
                                                   std::string path) {
  PERDURE_ASSIGN(print_layout::Index index, print_layout::read_index(*file, path));
  return std::make_unique<LazyPrintFile>(
      OpenPrints{std::move(file), std::move(path), std::move(index)});
}

Status check_prints(const PrintFile& file) {
  Bytes buffer;
  for (std::size_t index = 0; index < file.shards().size(); ++index) {
    PERDURE_ASSIGN(const auto shard, file.open_shard(index));
    for (std::size_t region = 0; region < shard->regions().size(); ++region) {
      const std::uint64_t pieces = piece_count(shard->regions()[region]);
      for (std::uint64_t piece = 0; piece < pieces; ++piece) {
        PERDURE_TRY(shard->residues(region, piece, buffer));
      }
    }
  }
  return {};
}

}  // namespace perdure

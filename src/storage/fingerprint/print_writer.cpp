#include <algorithm>

#include "base/threads.hpp"
#include "storage/fingerprint/print_file.hpp"
#include "storage/fingerprint/print_layout.hpp"
#include "storage/format/codec.hpp"

namespace perdure {
namespace {

/// Pieces are taken side by side in batches, and then written in order.
constexpr std::size_t batch_for_each_thread = 32;
constexpr std::size_t largest_batch = 256;
/// A thread is worth starting for this much.
constexpr std::uint64_t least_bytes_for_thread = 2 * mib;

class StreamingPrintWriter final : public PrintWriter {
 public:
  StreamingPrintWriter(std::unique_ptr<ObjectWriter> file, const Tolerance& tolerance,
                       std::size_t threads)
      : file_(std::move(file)),
        index_{tolerance, Grid::fitting(tolerance)},
        buffers_(std::max<std::size_t>(threads, 1)),
        batch_(threads > 1 ? std::min(threads * batch_for_each_thread, largest_batch) : 1) {}

  Status add(const PrintSource& source,
             const std::function<void(std::uint64_t)>& on_progress) override {
    print_layout::ShardTable table{source.regions};
    std::size_t count = 0;
    const auto end_batch = [&]() -> Status {
      const std::span<Work> batch = std::span(batch_).first(std::exchange(count, 0));
      PERDURE_ASSIGN(const std::uint64_t bytes, take(source, batch));
      PERDURE_TRY(write(batch, table));
      if (on_progress) on_progress(bytes);
      return {};
    };
    for (std::size_t region = 0; region < source.regions.size(); ++region) {
      PERDURE_TRY(check_region(source.regions[region]));
      const std::uint64_t pieces = piece_count(source.regions[region]);
      for (std::uint64_t piece = 0; piece < pieces; ++piece) {
        Work& work = batch_[count++];
        work.region = region;
        work.piece = piece;
        work.bytes = print_layout::size_of_piece(source.regions[region], piece);
        if (count == batch_.size()) PERDURE_TRY(end_batch());
      }
    }
    PERDURE_TRY(end_batch());
    PERDURE_TRY(end_page(table));
    PERDURE_ASSIGN(const print_layout::Range range, append(print_layout::seal(table)));
    index_.shards.push_back(source.shard);
    index_.tables.push_back(range);
    return {};
  }

  Result<std::uint64_t> finish(const Attributes& attributes) override {
    index_.attributes = attributes;
    PERDURE_TRY(append(print_layout::tail(index_)));
    PERDURE_TRY(file_->commit());
    return size_;
  }

 private:
  struct Work {
    std::size_t region = 0;
    std::uint64_t piece = 0;
    std::uint64_t bytes = 0;
    Bytes residues;
    print_layout::PageEntry entry;
  };

  /// Returns how many bytes that read.
  Result<std::uint64_t> take(const PrintSource& source, std::span<Work> batch) {
    std::uint64_t bytes = 0;
    for (const Work& work : batch) bytes += work.bytes;
    const std::size_t threads =
        std::clamp<std::size_t>(bytes / least_bytes_for_thread, 1, buffers_.size());
    PERDURE_TRY(parallel_for(batch.size(), threads, [&](std::size_t index, std::size_t thread) {
      return take(source, batch[index], buffers_[thread]);
    }));
    return bytes;
  }

  Status take(const PrintSource& source, Work& work, Bytes& buffer) const {
    const RegionInfo& region = source.regions[work.region];
    PERDURE_ASSIGN(const PrintSource::Piece piece, source.read(work.region, work.piece, buffer));
    if (piece.bytes.size() != work.bytes) {
      return make_error(ErrorKind::internal, "piece {} of region \"{}\" has {} bytes and not {}",
                        work.piece, region.name, piece.bytes.size(), work.bytes);
    }
    work.residues.resize(residue_size(region, index_.grid, work.bytes));
    work.entry = {take_print(region, index_.grid, work.piece, piece.bytes,
                             piece.hash ? *piece.hash : hash_bytes(piece.bytes), work.residues)};
    if (!is_all_zero(work.residues)) work.entry.checksum = print_layout::checksum_of(work.residues);
    return {};
  }

  Status write(std::span<const Work> batch, print_layout::ShardTable& table) {
    for (const Work& work : batch) {
      if (work.entry.checksum) PERDURE_TRY(append(work.residues));
      page_.push_back(work.entry);
      if (page_.size() == print_layout::pieces_in_page) PERDURE_TRY(end_page(table));
    }
    return {};
  }

  Status end_page(print_layout::ShardTable& table) {
    if (page_.empty()) return {};
    PERDURE_ASSIGN(const print_layout::Range range, append(print_layout::seal(page_)));
    table.pages.push_back(range);
    page_.clear();
    return {};
  }

  Result<print_layout::Range> append(ByteView bytes) {
    if (size_ == 0) {
      PERDURE_TRY(file_->append(print_layout::header()));
      size_ = print_layout::header_size;
    }
    PERDURE_TRY(file_->append(bytes));
    return print_layout::Range{std::exchange(size_, size_ + bytes.size()), bytes.size()};
  }

  std::unique_ptr<ObjectWriter> file_;
  print_layout::Index index_;
  std::vector<Bytes> buffers_;  ///< One for each thread.
  std::vector<Work> batch_;
  std::vector<print_layout::PageEntry> page_;
  std::uint64_t size_ = 0;
};

}  // namespace

std::unique_ptr<PrintWriter> PrintWriter::begin(std::unique_ptr<ObjectWriter> file,
                                                const Tolerance& tolerance, std::size_t threads) {
  return std::make_unique<StreamingPrintWriter>(std::move(file), tolerance, threads);
}

Status copy_prints(ObjectReader& from, std::string_view path, std::uint64_t generation,
                   ObjectWriter& to) {
  PERDURE_ASSIGN(print_layout::Index index, print_layout::read_index(from, path));
  Bytes block;
  for (std::uint64_t done = 0; done < index.offset; done += block.size()) {
    block.resize(std::min(index.offset - done, 4 * mib));
    PERDURE_TRY(from.read(done, block));
    PERDURE_TRY(to.append(block));
  }
  for (ShardId& shard : index.shards) shard.write.attempt.generation = generation;
  PERDURE_TRY(to.append(print_layout::tail(index)));
  return to.commit();
}

}  // namespace perdure

#include "checkpoint/redundancy/rebuild.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "checkpoint/redundancy/parity_file.hpp"
#include "kernels/erasure.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

/// The sources that have stopped answering, so that no thread waits for one twice.
class Failures {
 public:
  Status of(const Addresses& addresses) {
    const std::lock_guard lock(mutex_);
    const auto found = silent_.find(addresses);
    return found == silent_.end() ? Status{} : found->second;
  }

  void note(const Addresses& addresses, const Error& error) {
    const std::lock_guard lock(mutex_);
    if (error.kind == ErrorKind::timeout && !addresses.empty()) silent_.emplace(addresses, error);
  }

 private:
  std::mutex mutex_;
  std::map<Addresses, Error> silent_;
};

struct Sources {
  const Store& store;
  net::Options options;
  ShardId shard;
  Recipe recipe;
  Failures failures;
};

/// Reads ranges of one image, on one thread. It keeps the streams that it last used open.
class ImageCursor {
 public:
  explicit ImageCursor(Sources& sources) : sources_(sources), recipe_(sources.recipe) {}

  /// Parity records it, and otherwise the copy is asked.
  Result<ImagePrint> print() {
    for (const StripeRecipe& one : recipe_.stripes) return one.stripe[one.wanted].print;
    PERDURE_TRY(open_copy());
    return copy_->print();
  }

  Status read(std::uint64_t offset, MutableBytes into) {
    Status outcome;
    if (recipe_.copy) {
      outcome = fetch(offset, into);
      if (outcome.ok()) return {};
      copy_.reset();
      sources_.failures.note(*recipe_.copy, outcome.error());
    }
    while (!into.empty()) {
      const Result<std::size_t> done = rebuild_some(offset, into);
      if (!done.ok()) return outcome.ok() ? done.error() : outcome;
      offset += *done;
      into = into.subspan(*done);
    }
    return {};
  }

 private:
  Result<std::unique_ptr<Stream>> open(const Survivor& survivor) {
    const ShardId& shard = sources_.shard;
    PERDURE_TRY(sources_.failures.of(survivor.addresses));
    return open_stream(sources_.store, sources_.options,
                       {shard.series, shard.write, survivor.parity, survivor.number},
                       survivor.addresses);
  }

  Status open_copy() {
    if (copy_) return {};
    PERDURE_ASSIGN(copy_, open({.number = sources_.shard.rank, .addresses = *recipe_.copy}));
    return {};
  }

  Status fetch(std::uint64_t offset, MutableBytes into) {
    PERDURE_TRY(open_copy());
    WeightedSum sum;
    PERDURE_TRY(sum.add(*copy_, 1, offset, into.size()));
    return sum.read(into);
  }

  /// Returns how many bytes it got: those that lie in one segment.
  Result<std::size_t> rebuild_some(std::uint64_t offset, MutableBytes into) {
    Status failure;
    for (const StripeRecipe& one : recipe_.stripes) {
      const Segment& wanted = one.stripe[one.wanted];
      if (offset < wanted.offset() || offset - wanted.offset() >= wanted.size()) continue;
      const std::uint64_t skipped = offset - wanted.offset();
      const MutableBytes part = into.first(std::min(into.size(), wanted.size() - skipped));
      const Status rebuilt = rebuild(one, skipped, part);
      if (rebuilt.ok()) return part.size();
      failure.also(rebuilt);
    }
    failure.also(Error{ErrorKind::not_found, "no parity of it is left"});
    return failure.error();
  }

  /// Tries the best survivors, and then does without each one that fails.
  Status rebuild(const StripeRecipe& one, std::uint64_t skipped, MutableBytes into) {
    if (std::exchange(stripe_, &one) != &one) {
      streams_.clear();
      streams_.resize(one.survivors.size());
    }
    std::vector<bool> failed(one.survivors.size());
    Status failure;
    while (true) {
      std::vector<std::size_t> chosen;
      std::vector<std::uint32_t> known;
      for (std::size_t at = 0; at < failed.size() && known.size() < one.stripe.size(); ++at) {
        const std::uint32_t position = one.survivors[at].position;
        if (failed[at] || std::ranges::find(known, position) != known.end()) continue;
        chosen.push_back(at);
        known.push_back(position);
      }
      if (known.size() < one.stripe.size()) return failure;

      const auto weights =
          erasure_weights(static_cast<std::uint32_t>(known.size()), known, one.wanted);
      WeightedSum sum;
      Status outcome;
      std::size_t culprit = 0;
      for (std::size_t term = 0; term < chosen.size() && outcome.ok(); ++term) {
        culprit = chosen[term];
        outcome = add_term(sum, culprit, weights[term], skipped, into.size());
      }
      if (outcome.ok()) {
        outcome = sum.read(into);
        if (outcome.ok()) return {};
        culprit = chosen[sum.culprit()];
      }
      failed[culprit] = true;
      streams_[culprit].reset();
      sources_.failures.note(one.survivors[culprit].addresses, outcome.error());
      failure.also(outcome);
    }
  }

  Status add_term(WeightedSum& sum, std::size_t at, std::uint8_t weight, std::uint64_t skipped,
                  std::uint64_t size) {
    const Survivor& survivor = stripe_->survivors[at];
    const auto data = static_cast<std::uint32_t>(stripe_->stripe.size());
    const Segment range =
        survivor.position < data
            ? stripe_->stripe[survivor.position]
            : Segment{.print = print_of({stripe_->stripe, survivor.position - data})};
    if (!streams_[at]) {
      PERDURE_ASSIGN(streams_[at], open(survivor));
    }
    if (streams_[at]->print() != range.print) {
      return Error{ErrorKind::damaged, "parity and the shards that it is of don't match"};
    }
    skipped = std::min(skipped, range.size());
    return sum.add(*streams_[at], weight, range.offset() + skipped,
                   std::min(size, range.size() - skipped));
  }

  Sources& sources_;
  const Recipe& recipe_;
  std::unique_ptr<Stream> copy_;
  const StripeRecipe* stripe_ = nullptr;
  std::vector<std::unique_ptr<Stream>> streams_;  ///< For each of its survivors.
};

/// The same for any number of threads.
class Image {
 public:
  Image(const Store& store, const net::Options& options, const ShardId& shard, Recipe recipe)
      : sources_{store, options, shard, std::move(recipe)} {}

  Result<Manifest> read_manifest(const std::string& path) {
    auto cursor = borrow();
    PERDURE_ASSIGN(const ImagePrint print, cursor->print());
    Bytes bytes(print.manifest_size);
    PERDURE_TRY(cursor->read(print.size - print.manifest_size, bytes));
    if (hash_bytes(bytes) != print.manifest_hash) {
      return damage(path, "its manifest fails its checksum");
    }
    return decode_manifest(bytes, path);
  }

  Status read(std::uint64_t offset, MutableBytes into) {
    auto cursor = borrow();
    PERDURE_TRY(cursor->read(offset, into));
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(cursor));
    return {};
  }

 private:
  std::unique_ptr<ImageCursor> borrow() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<ImageCursor>(sources_);
    auto cursor = std::move(idle_.back());
    idle_.pop_back();
    return cursor;
  }

  Sources sources_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ImageCursor>> idle_;
};

}  // namespace

Result<std::unique_ptr<ShardCopy>> open_from_recipe(const Store& store, const net::Options& options,
                                                    const ShardId& shard, Recipe recipe) {
  const std::string path = fmt::format("the shard of rank {} {}", shard.rank,
                                       recipe.copy ? "on another node" : "rebuilt from parity");
  const std::string action =
      fmt::format("cannot {} the shard of rank {}", recipe.copy ? "fetch" : "rebuild", shard.rank);
  const auto image = std::make_shared<Image>(store, options, shard, std::move(recipe));
  Result<Manifest> manifest = image->read_manifest(path);
  if (!manifest.ok()) return manifest.error().within(action);
  if (manifest->shard != shard) return damage(path, "it is another shard");
  std::uint64_t offset = 0;
  for (Chunk& chunk : manifest->chunks)
    chunk.offset = std::exchange(offset, offset + chunk.raw_size);
  return ShardCopy::from_elsewhere(store, *std::move(manifest), path,
                                   [image, action](const Chunk& chunk, MutableBytes into) {
                                     const Status read = image->read(chunk.offset, into);
                                     return read.ok() ? read : read.error().within(action);
                                   });
}

}  // namespace perdure

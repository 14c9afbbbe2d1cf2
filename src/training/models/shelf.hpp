#pragma once

// The models that one node holds: a file for each distinct tensor, and a manifest for each model.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "storage/format/manifest.hpp"
#include "training/models/site.hpp"

namespace perdure::models {

/// Thread-safe, but one admission at a time goes from `prepare` to `place`.
class Shelf {
 public:
  /// Its file goes when the last model that has it does.
  struct Tensor;
  /// It can be read for as long as it lives, even once it is off the shelf, which must outlive it.
  struct Held {
    /// Its chunks are plain, and their offsets are their indices.
    Manifest manifest;
    std::vector<std::shared_ptr<Tensor>> tensors;  ///< For each region; null until it is written.
    std::atomic<WallTime> used;
  };
  using SharedHeld = std::shared_ptr<Held>;

  /// Takes over what an earlier keeper left.
  static Result<std::unique_ptr<Shelf>> open(std::vector<Rack> racks);
  /// The files stay.
  ~Shelf();

  std::map<std::uint64_t, SharedHeld> models() const;
  /// Null if it isn't here.
  SharedHeld find(std::uint64_t number) const;
  std::uint64_t used_bytes() const;
  std::uint64_t capacity() const;

  /// A model with those tensors that are here already.
  SharedHeld prepare(Manifest manifest);
  /// The regions whose bytes must be written, of which no two are equal.
  static std::vector<std::size_t> missing(const Held& held);
  /// Whether those fit now.
  bool fits(const Held& held) const;
  /// Whether they would once these models had gone, and nothing else was being read.
  bool would_fit(const Held& held, std::span<const std::uint64_t> gone) const;
  /// `next` gives each of the region's chunks in turn, which is checked.
  Status write(Held& held, std::size_t region, const std::function<Result<ByteView>()>& next);
  Status place(std::uint64_t number, const SharedHeld& held);
  void remove(std::uint64_t number);

  /// Fills `into` with a checked chunk. Damage takes every model that has the tensor off the shelf.
  Status read(const Held& held, std::size_t chunk, MutableBytes into);

 private:
  struct Space;
  using Tensors = std::unordered_map<ChunkKey, std::weak_ptr<Tensor>, ChunkKey::Hasher>;

  Shelf() = default;
  Status adopt();
  bool fits_beside(const Held& held, std::map<const Space*, std::uint64_t> used) const;
  std::shared_ptr<Tensor> make_tensor(std::size_t rack, std::string name, std::uint64_t size);
  std::string manifest_path(std::uint64_t number) const;
  bool is_sound(const Held& held, std::size_t region);
  void condemn(const std::shared_ptr<Tensor>& tensor);

  std::vector<std::shared_ptr<Space>> spaces_;
  mutable std::mutex mutex_;
  Tensors tensors_;
  std::map<std::uint64_t, SharedHeld> models_;
};

}  // namespace perdure::models

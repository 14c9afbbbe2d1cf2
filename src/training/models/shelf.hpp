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
#include "training/models/tensor_file.hpp"

namespace perdure::models {

/// Thread-safe, but one admission at a time goes from `prepare` to `place`.
class Shelf {
 public:
  /// Its file is spare once the last model that has it has gone.
  struct Tensor;
  /// It can be read for as long as it lives, even once it is off the shelf, which must outlive it.
  struct Held {
    /// Its chunks are plain, and their offsets are their indices.
    Manifest manifest;
    std::vector<std::shared_ptr<Tensor>> tensors;  ///< For each region; null until it is reserved.
    std::atomic<WallTime> used;
  };
  using SharedHeld = std::shared_ptr<Held>;

  /// Takes over what an earlier keeper left.
  static Result<std::unique_ptr<Shelf>> open(std::vector<Rack> racks);
  /// Its models' files stay.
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
  /// Makes a file for each of these missing regions, with room for its bytes. It takes spare files
  /// of the right size, since those are twice as quick to fill as new memory, and sweeps the rest.
  /// `carry_on` is asked between files, from any thread.
  Status reserve(Held& held, std::span<const std::size_t> regions, std::uint64_t batch,
                 const std::function<Status()>& carry_on);
  static const std::string& path_of(const Held& held, std::size_t region);
  /// All the files that were reserved must have been filled.
  Status place(std::uint64_t number, const SharedHeld& held);
  void remove(std::uint64_t number);
  /// Deletes the spare files.
  void sweep();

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

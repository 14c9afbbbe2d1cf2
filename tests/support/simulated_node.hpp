#pragma once

// The files and directories of a simulated file system, each both as programs see it and as a
// power cut would leave it. Not thread-safe.

#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace perdure {

/// What a power cut does to whatever hasn't been synced.
enum class Loss : std::uint8_t {
  everything,
  data,    ///< Every change to a directory survives, and no file's contents do.
  random,  ///< Each block, and each change to a directory, survives or not by itself.
};

/// Decides, from a seed, what survives one power cut.
class Fate {
 public:
  Fate(Loss loss, std::uint64_t seed) : loss_(loss), random_(seed) {}

  bool spares_block() { return loss_ == Loss::random && random_() % 2 == 0; }
  bool spares_change() { return loss_ == Loss::data || spares_block(); }

 private:
  Loss loss_;
  std::mt19937_64 random_;
};

class SimulatedContents {
 public:
  static constexpr std::size_t block_size = 4096;

  std::string_view bytes() const { return seen_; }
  void write(std::uint64_t offset, ByteView bytes);
  void resize(std::uint64_t size);
  void sync();
  /// The size stays, and blocks that were never synced read as zeros.
  void drop_unsynced();
  void lose_power(Fate& fate);

 private:
  std::string seen_;
  std::string synced_;
};

struct SimulatedNode;

class SimulatedNames {
 public:
  using Entries = std::map<std::string, std::shared_ptr<SimulatedNode>>;

  const Entries& entries() const { return seen_; }
  /// Null if there is none.
  std::shared_ptr<SimulatedNode> find(const std::string& name) const;
  /// Sets some names, removing those set to null. A power cut keeps all of a change or none.
  void change(Entries edits);
  void sync();
  /// Reaches everything below too.
  void lose_power(Fate& fate);

 private:
  Entries seen_;
  Entries synced_;
  std::vector<Entries> unsynced_changes_;
};

struct SimulatedNode {
  bool is_directory = false;
  SimulatedContents contents;
  SimulatedNames names;
};

}  // namespace perdure

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "veloc/routed_file.hpp"

namespace perdure::drop_in {

/// Copies the routed files of complete versions to the paths that the application gave for them.
/// Its functions keep it alive, since a session that is stuck outlives its client.
class Originals : public std::enable_shared_from_this<Originals> {
 public:
  /// With `sweeps`, it also deletes the partial copies that killed processes left in the folders
  /// that it writes to. That takes a listing, so one rank does it.
  explicit Originals(bool sweeps) : sweeps_(sweeps) {}

  /// What to do with the files of the newest write, once its outcome is known. Empty without files.
  WhenDecided when_decided(RoutedFiles files);
  /// Whether all those functions have run.
  bool is_idle() const { return decided_ == turns_; }

 private:
  Status publish(const RoutedFiles& files, std::uint64_t turn);

  bool sweeps_;
  std::atomic<std::uint64_t> turns_ = 0;
  std::atomic<std::uint64_t> decided_ = 0;
  std::mutex mutex_;
  /// Writes may be decided out of order. This has the turn of the one whose file is at each path.
  std::map<std::string, std::uint64_t> published_;
  std::set<std::string> swept_;
};

}  // namespace perdure::drop_in

#pragma once

#include "support/simulated_file_system.hpp"
#include "work.hpp"

namespace perdure {

/// The files that one node sees: those of all nodes below /shared, and otherwise its own.
class NodeFiles final : public FileSystem {
 public:
  using Path = const std::string&;

  NodeFiles(SimulatedFileSystem& shared, Work& work) : shared_(shared), work_(work) {}

  Result<std::unique_ptr<File>> open(Path path) override { return counted(at(path).open(path)); }
  Result<std::unique_ptr<File>> create(Path path) override {
    return counted(at(path).create(path));
  }
  Result<std::uint64_t> append(Path path, std::string_view text) override {
    return at(path).append(path, text);
  }
  Result<bool> exists(Path path) override { return at(path).exists(path); }
  Status rename(Path from, Path to) override { return at(from).rename(from, to); }
  Status link(Path from, Path to) override { return at(from).link(from, to); }
  Status remove_file(Path path) override { return at(path).remove_file(path); }
  Status make_directory(Path path) override { return at(path).make_directory(path); }
  Status remove_directory(Path path) override { return at(path).remove_directory(path); }
  Status sync_directory(Path path) override { return at(path).sync_directory(path); }
  Result<std::vector<DirectoryEntry>> list(Path path) override;
  Result<VolumeFacts> volume(Path path) override { return at(path).volume(path); }

 private:
  /// Counts a call.
  FileSystem& at(Path path);
  Result<std::unique_ptr<File>> counted(Result<std::unique_ptr<File>> file);

  SimulatedFileSystem& shared_;
  SimulatedFileSystem own_;
  Work& work_;
};

}  // namespace perdure

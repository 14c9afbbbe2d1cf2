#pragma once

#include <deque>

#include "support/simulated_file_system.hpp"

namespace perdure {

/// An open file of a SimulatedFileSystem. A started write reads its bytes as late as it may, and a
/// direct write that isn't aligned fails with EINVAL.
class SimulatedFile final : public File {
 public:
  SimulatedFile(SimulatedFileSystem& files, std::shared_ptr<SimulatedNode> node, std::string path)
      : files_(files), node_(std::move(node)), path_(std::move(path)) {}
  ~SimulatedFile() override;
  SimulatedFile(const SimulatedFile&) = delete;
  SimulatedFile& operator=(const SimulatedFile&) = delete;

  Result<std::uint64_t> size() override;
  Result<std::size_t> read_at(std::uint64_t offset, MutableBytes into) override;
  Status write_at(std::uint64_t offset, ByteView bytes) override;
  Status allocate(std::uint64_t size) override;
  Status truncate(std::uint64_t size) override;
  Status sync() override;
  Status close() override;
  Status start_write(std::uint64_t offset, ByteView bytes) override;
  Status await_writes(std::size_t still_pending) override;
  bool set_direct(bool direct) override;

 private:
  struct Write {
    std::uint64_t offset = 0;
    ByteView bytes;
    bool direct = false;
  };

  Status carry_out(const Write& write);
  /// As SimulatedFileSystem::call, for an action that can't fail by itself.
  Status call(FileCall::Kind kind, const std::function<void()>& action,
              const std::function<void()>& harm = {});
  SimulatedContents& contents() { return node_->contents; }

  SimulatedFileSystem& files_;
  std::shared_ptr<SimulatedNode> node_;
  std::string path_;
  std::deque<Write> started_;
  bool direct_ = false;
};

}  // namespace perdure

#pragma once

#include <atomic>

#include "checkpoint/client/session.hpp"

namespace perdure::cli {

/// What a version has besides CRIU's files.
struct ImageLabel {
  std::string command;               ///< A hash, since it may hold secrets.
  std::vector<std::uint64_t> pipes;  ///< The inodes of its output and errors.
  bool is_finished = false;          ///< There are no images, and the next run starts afresh.

  static void fields(auto& self, auto&& field) {
    field("command", self.command);
    field("pipes", self.pipes);
    field("is_finished", self.is_finished);
  }
};

/// Folders of process images, as the versions of one series. One thread uses it at a time.
class ImageStore {
 public:
  /// With the settings of the environment.
  static Result<std::unique_ptr<ImageStore>> open(const std::string& series);

  const Settings& settings() const { return session_->settings(); }
  const Store& store() const { return session_->store(); }

  Result<std::string> make_folder() { return session_->make_routed_folder(); }

  struct Fetched {
    std::uint64_t version = 0;
    ImageLabel label;
  };
  /// Unpacks the newest version that is sound, if there is one.
  Result<std::optional<Fetched>> fetch(const std::string& folder,
                                       const std::atomic<bool>& cancelled);
  /// Returns the new version's number, once it is on the lowest tier.
  Result<std::uint64_t> put(const std::string& folder, const ImageLabel& label);

 private:
  ImageStore(std::unique_ptr<Session> session, std::string series)
      : session_(std::move(session)), series_(std::move(series)) {}

  std::unique_ptr<Session> session_;
  std::string series_;
  std::uint64_t last_version_ = 0;
};

}  // namespace perdure::cli

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "analysis/live/live_check.hpp"
#include "veloc/open_checkpoint.hpp"
#include "veloc/open_restart.hpp"
#include "veloc/restart_outcome.hpp"
#include "veloc/version_finder.hpp"

namespace perdure::drop_in {

/// VeloC's calls, in terms of one session; veloc.h has their contracts. It prints nothing.
class Client {
 public:
  Client(std::unique_ptr<Session> session, analysis::LiveCheck live);

  Status protect(const std::string& set, int id, void* memory, std::size_t count,
                 std::size_t element_size);
  Status protect(const std::string& set, int id, const Serializer& serializer,
                 const Deserializer& deserializer);
  Status unprotect(const std::string& set, int id);
  Status clear(const std::string& set);

  Status observe(int type, veloc::client_t::observer_t observer);
  /// The observer's call for a checkpoint that was just taken, or nothing. It is left to the
  /// caller, since the observer may use the client.
  std::function<void()> take_notification() { return std::exchange(notification_, {}); }

  Status checkpoint(const std::string& name, int version);
  Status checkpoint_begin(const std::string& name, int version);
  Status checkpoint_mem(const Selection& selection);
  Status checkpoint_end(bool success);
  Status checkpoint_wait();
  Result<bool> checkpoint_finished();

  Result<int> restart_test(const RestartRequest& request);
  Status restart(const RestartRequest& request);
  Status restart_begin(const RestartRequest& request);
  Result<std::uint64_t> recover_size(int id);
  Status recover_mem(const Selection& selection);
  Status restart_end(bool success);

  Result<std::string> route_file(const std::string& original);
  Status cleanup(const std::string& name);

  /// The process is exiting, so a restart that hasn't ended has failed.
  void note_exit() { outcome_.note_exit(); }
  /// Collective. Afterwards only the destructor may be called.
  Status close(bool drain);

 private:
  Status check_not_writing() const;
  /// Lets go of all that restarts have kept.
  void stop_reading();

  // In this order, each is destroyed before what it uses.
  std::shared_ptr<Originals> originals_;
  std::unique_ptr<Session> session_;
  analysis::LiveCheck live_;
  VersionFinder finder_;
  RestartOutcome outcome_;
  std::optional<OpenCheckpoint> checkpoint_;
  std::optional<OpenRestart> restart_;
  RoutedFiles extracted_;

  ProtectedRegions regions_;
  veloc::client_t::observer_t observer_;
  std::function<void()> notification_;
};

}  // namespace perdure::drop_in

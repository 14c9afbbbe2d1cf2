#pragma once

// A node's keeper: it holds the node's models, serves them to all nodes, copies them to others and
// flushes those that are due. It outlives the trials, in a process of its own.

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "training/models/admission.hpp"
#include "training/models/chore.hpp"
#include "training/models/copier.hpp"
#include "training/models/versions.hpp"

namespace perdure::models {

class Server {
 public:
  /// `busy` if the node has one.
  static Result<std::unique_ptr<Server>> start(Site site);
  /// Without `finish`, it leaves all as a crash would.
  ~Server();

  /// Whether it has been told to stop, its store has gone, or the search has been over for
  /// `model_linger`. Call it every so often, from one thread.
  bool should_end();
  /// Flushes what is due, and frees private racks of all but what couldn't be flushed.
  void finish();

 private:
  struct Setback {
    Error error;
    Instant retry;
  };

  Server(Site site, Descriptor lock, NodeId node, std::unique_ptr<Shelf> shelf);

  Status serve(Link& link);
  Status answer_status(Link& link);
  Status answer_store(Link& link, Decoder& in);
  Status answer_fetch(Link& link, std::uint64_t number);
  Status answer_stop(Link& link);

  bool flush_round();
  Status note_progress();
  std::vector<std::uint64_t> due_here();
  /// Calls `waiting` every so often, which may end the wait.
  Status await(Chore& chore, const std::function<Status()>& waiting,
               const std::function<bool()>& is_done = {});
  Status flush_now(const std::vector<std::uint64_t>& numbers,
                   const std::function<Status()>& waiting);
  Status settle(Link& link, const std::vector<std::uint64_t>& numbers);
  bool is_search_running();

  const Site site_;
  const Descriptor lock_;
  const NodeId node_;
  const std::unique_ptr<Shelf> shelf_;
  Journal journal_;
  Admission admission_;
  Copier copier_;
  VersionWriter writer_;

  std::mutex mutex_;
  std::multiset<std::uint64_t> urgent_;  ///< Flushed from here, whichever node leads.
  std::map<std::uint64_t, Setback> setbacks_;
  Status last_retirement_;
  std::optional<Status> finished_;
  std::mutex users_mutex_;
  Descriptor no_users_;  ///< Keeps new ones out once it has decided to end.

  SharedRoster last_seen_;
  std::atomic<Instant> last_active_ = real_clock().now();
  std::atomic<std::uint64_t> progress_ = 0;
  std::atomic<int> stoppers_ = 0;
  std::atomic<bool> is_told_to_stop_ = false;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> is_dying_ = false;
  bool has_store_ = true;

  std::optional<Chore> copying_;
  std::optional<Chore> flushing_;
  std::unique_ptr<net::Listener> listener_;
};

}  // namespace perdure::models

#pragma once

// The folder that one launch of a job shares with its supervisor. Rank 0 of each session keeps a
// report there, and looks for the supervisor's order.

#include <map>

#include "checkpoint/stopping/planner.hpp"
#include "storage/store/store.hpp"

namespace perdure {

inline constexpr const char* mailbox_variable = "PERDURE_SUPERVISOR";
/// Open MPI passes only its own variables on to other nodes.
inline constexpr const char* forwarded_mailbox_variable = "OMPI_PERDURE_SUPERVISOR";

/// That of this process's supervisor, or "".
std::string find_mailbox();

/// A complete version, and when its state was the job's.
struct Milestone {
  std::string series;
  std::uint64_t version = 0;
  WallTime time;

  static void fields(auto& self, auto&& field) {
    field("series", self.series);
    field("version", self.version);
    field("time", self.time);
  }
};

struct Report {
  JobPace pace;
  WallTime written;
  std::string series;  ///< That it last wrote or read.
  std::optional<Milestone> version;
  bool has_stopped = false;  ///< should_stop has said so.
  bool is_saved = false;     ///< `version` is its answer to the order.
  Duration unsaved{0};       ///< If it has stopped: what it computed after that version.
  bool is_waiting = false;   ///< To be killed.
  bool is_closed = false;
  bool is_drained = false;
  std::string failure;  ///< Of the suspend.
  std::string store;    ///< From pack_address.

  static void fields(auto& self, auto&& field) {
    field("pace", self.pace);
    field("written", self.written);
    field("series", self.series);
    field("version", self.version);
    field("has_stopped", self.has_stopped);
    field("is_saved", self.is_saved);
    field("unsaved", self.unsaved);
    field("is_waiting", self.is_waiting);
    field("is_closed", self.is_closed);
    field("is_drained", self.is_drained);
    field("failure", self.failure);
    field("store", self.store);
  }
};

/// Tells a job to save and stop.
struct Order {
  Duration pre_copy_for{0};  ///< At most.
  bool keeps_nodes = false;
  bool gives_back = false;  ///< Its memory, as that is saved. It then waits to be killed.
  Duration kill_after{0};

  static void fields(auto& self, auto&& field) {
    field("pre_copy_for", self.pre_copy_for);
    field("keeps_nodes", self.keeps_nodes);
    field("gives_back", self.gives_back);
    field("kill_after", self.kill_after);
  }
};

/// Without secrets. "" if it is of no use without them.
std::string pack_address(StoreAddress address);
/// With this process's credentials. Nothing if it is of another release.
std::optional<StoreAddress> unpack_address(const std::string& packed);

Status post_report(const std::string& mailbox, std::uint64_t session, const Report& report);
/// `not_found` until there is one.
Result<Order> read_order(const std::string& mailbox);

/// The supervisor's side.
class Mailbox {
 public:
  static Result<Mailbox> create(std::string path);

  const std::string& path() const { return path_; }
  Status post(const Order& order) const;
  /// Of the sessions that have closed with nothing left to do, it keeps only the last.
  std::vector<Report> read_reports();

 private:
  explicit Mailbox(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::map<std::string, Report> reports_;
};

}  // namespace perdure

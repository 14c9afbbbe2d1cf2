#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "memory/far/backing.hpp"
#include "memory/far/cache.hpp"
#include "memory/far/crew.hpp"
#include "memory/far/space.hpp"

namespace perdure::far {

using FailureHandler = std::function<void(const Error&)>;

/// Serves a region's faults from borrowed memory, and does what its Cache decides. Thread-safe.
///
/// One lock guards the Cache, and is held while pages are mapped. Transfers, hashing and parking go
/// on without it, on pages that are `busy`; a fault on one of those is set aside until it is free.
/// After the first failure nothing more is fetched or evicted, but local pages are still served.
class Pager {
 public:
  static Result<std::unique_ptr<Pager>> start(std::string name, const Geometry& geometry,
                                              std::unique_ptr<remote::Memory> memory,
                                              FailureHandler on_failure, Abilities wanted = {});
  ~Pager();

  std::byte* data() const { return space_->view(); }

  Status pin(Range range, bool is_brief = false);
  Status unpin(Range range);
  void set_pattern(Range range, Pattern pattern);
  Status prefetch(Range range);
  Status page_out(Range range);
  Status discard(Range range);
  Status check();
  Statistics statistics();
  /// Whether the calling thread is inside the failure handler.
  bool is_in_handler();

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Why pages are fetched.
  enum class Purpose : std::uint8_t {
    fault,   ///< The first is waited for.
    scan,    ///< They stay in their crate, so that a fault shows how far the scan has come.
    advice,  ///< They are mapped as they come.
    pin,
  };
  struct Errand {
    Range range;
    Purpose purpose;
  };

  Pager(std::string name, const Geometry& geometry, std::unique_ptr<Space> space,
        std::unique_ptr<Backing> backing, Mapping table, FailureHandler on_failure);

  void work();
  bool has_work() const;
  bool do_next(Lock& lock);
  void serve(Fault fault, Lock& lock);
  Status make_accessible(const Fault& fault, Lock& lock);
  void refuse(PageNumber page, std::uint32_t thread, Lock& lock);
  void call_handler_once(Lock& lock);
  void add_errand(Errand errand);
  Range next_piece(Range range) const;

  Status fetch(Range range, Purpose purpose, Lock& lock);
  Status fetch_claimed(std::vector<PageNumber>& pages, Purpose purpose, Lock& lock);
  Status map_from_crate(PageNumber page);
  Status make_room(const std::function<bool()>& take, Lock& lock);
  void do_chore(Chore chore, Lock& lock);
  void park(std::uint32_t crate, Lock& lock);
  void retire(std::uint32_t number, Lock& lock);
  Status discard_settled(Range range, std::vector<PageNumber>& pinned);

  bool resume_waiting();
  void fail(const Error& cause);

  const std::string name_;
  const Geometry geometry_;
  const std::unique_ptr<Space> space_;
  const std::unique_ptr<Backing> backing_;
  const FailureHandler on_failure_;

  std::mutex mutex_;
  std::condition_variable settled_;  ///< Pages have ceased to be busy, or room may be had.
  Cache cache_;
  ReadAhead read_ahead_;
  std::deque<Fault> faults_;
  std::vector<Fault> waiting_;
  std::deque<Errand> errands_;
  int running_errands_ = 0;
  bool is_tidying_ = false;
  bool is_closing_ = false;
  bool has_called_handler_ = false;
  std::uint32_t handler_thread_ = 0;  ///< While it runs.
  Status health_;                     ///< A failure never changes.
  perdure_far_statistics counts_ = PERDURE_FAR_STATISTICS_INIT;

  Crew crew_;
};

}  // namespace perdure::far

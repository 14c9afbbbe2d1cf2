#pragma once

#include <unistd.h>

#include <string>

#include "memory/far/pager.hpp"

namespace perdure::far {

struct Options {
  std::string url;
  Wishes wishes;
  FailureHandler on_failure;
  Abilities abilities;
  /// In place of the URL's pools, for tests. It is given the size and the page size.
  std::function<Result<std::unique_ptr<remote::Memory>>(std::uint64_t, std::uint64_t)> borrow;
};

/// A far region, with the contracts of perdure/far.h.
class Region {
 public:
  static Result<std::unique_ptr<Region>> open(const std::string& name, std::uint64_t size,
                                              const Options& options);
  ~Region();

  /// Not so where its threads can't be joined: in the child of a fork, and in its failure handler.
  bool may_be_destroyed() const { return !is_inherited() && !(pager_ && pager_->is_in_handler()); }
  const std::string& name() const { return name_; }
  std::byte* data() const { return pager_ ? pager_->data() : plain_->data(); }
  std::uint64_t size() const { return geometry_.size; }

  Status pin(std::uint64_t offset, std::uint64_t size);
  Status unpin(std::uint64_t offset, std::uint64_t size);
  Status advise(std::uint64_t offset, std::uint64_t size, perdure_far_advice advice);
  Status check();
  Result<Statistics> statistics();

 private:
  Region(std::string name, const Geometry& geometry);
  bool is_inherited() const { return process_ != ::getpid(); }
  Status provide(const Options& options);
  Status check_process() const;
  Status on_pages(std::string_view action, std::uint64_t offset, std::uint64_t size,
                  const std::function<Status(Range)>& body);
  Status discard(std::uint64_t offset, std::uint64_t size);
  Status fill_with_zeros(std::uint64_t from, std::uint64_t to);

  const std::string name_;
  const Geometry geometry_;
  const pid_t process_ = ::getpid();
  const Instant opened_ = real_clock().now();
  std::optional<Mapping> plain_;
  std::unique_ptr<Pager> pager_;
};

}  // namespace perdure::far

#include "memory/pool/arena.hpp"

#include "base/units.hpp"

namespace perdure::pool {
namespace {

constexpr std::uint64_t tidy_step = 16 * mib;
constexpr std::uint64_t growth_step = 256 * mib;

}  // namespace

Arena::Arena(std::unique_ptr<Backing> backing) : backing_(std::move(backing)) {
  untaken_.add(backing_->span());
}

Arena::Usage Arena::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

Status Arena::grow(std::uint64_t size) {
  std::unique_lock lock(mutex_);
  while (usage_.held < size) {
    // What is missing is being given back just now.
    scrubbed_.wait(lock, [&] { return untaken_.size() > 0; });
    const Extent extent = untaken_.take_lowest(std::min(growth_step, size - usage_.held));
    lock.unlock();
    const Status taken = backing_->take(extent);
    lock.lock();
    (taken.ok() ? clean_ : untaken_).add(extent);
    PERDURE_TRY(taken);
    usage_.held += extent.size;
    usage_.size = std::max(usage_.size, usage_.held);
  }
  return {};
}

Status Arena::resize(std::uint64_t size) {
  if (size > backing_->span().size) {
    return make_error(ErrorKind::no_space, "cannot lend {} of {}, which has {}", format_size(size),
                      backing_->describe(), format_size(backing_->span().size));
  }
  size = round_up(size, granule);
  const std::lock_guard alone(resizing_);
  std::unique_lock lock(mutex_);
  const std::uint64_t before = std::exchange(usage_.size, std::min(size, usage_.held));
  lock.unlock();
  Status grown = grow(size);
  lock.lock();
  usage_.size = grown.ok() ? size : before;
  lock.unlock();
  while (usage().held > usage().size && tidy()) {
  }
  return grown;
}

bool Arena::scrub(std::unique_lock<std::mutex>& lock, std::uint64_t most) {
  if (dirty_.size() == 0) return false;
  const Extent extent = dirty_.take_lowest(most);
  lock.unlock();
  backing_->zero(extent);
  lock.lock();
  clean_.add(extent);
  scrubbed_.notify_all();
  return true;
}

Result<std::vector<Extent>> Arena::take(std::uint64_t size) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const std::uint64_t free = usage_.size - std::min(usage_.size, usage_.used);
    if (size > free) {
      return make_error(
          ErrorKind::no_space,
          "it has {} free of {}, and {} more are needed; `perdure pool resize` grows it",
          format_size(free), format_size(usage_.size), format_size(size));
    }
    if (clean_.size() >= size) break;
    if (!scrub(lock, std::min(tidy_step, size - clean_.size()))) scrubbed_.wait(lock);
  }
  usage_.used += size;
  return clean_.take(size);
}

bool Arena::prepare(std::uint64_t size, Duration limit) {
  const Instant start = real_clock().now();
  std::unique_lock lock(mutex_);
  while (clean_.size() < size && size <= usage_.size && scrub(lock, tidy_step)) {
    if (real_clock().now() - start > limit) return false;
  }
  return true;
}

void Arena::release(const std::vector<Extent>& extents) {
  const std::lock_guard lock(mutex_);
  for (const Extent& extent : extents) {
    dirty_.add(extent);
    usage_.used -= extent.size;
  }
  scrubbed_.notify_all();
}

bool Arena::tidy() {
  std::unique_lock lock(mutex_);
  FreeList& spare = dirty_.size() > 0 ? dirty_ : clean_;
  if (usage_.held <= usage_.size || spare.size() == 0) return scrub(lock, tidy_step);
  const Extent extent = spare.take_highest(std::min(tidy_step, usage_.held - usage_.size));
  usage_.held -= extent.size;
  lock.unlock();
  backing_->give_back(extent);
  lock.lock();
  untaken_.add(extent);
  scrubbed_.notify_all();
  return true;
}

Segment::~Segment() {
  arena_.release(chain_.extents());
  account_->used -= chain_.size();
}

Status Segment::grow_to(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (size > chain_.size()) {
    const std::uint64_t more = round_up(size, granule) - chain_.size();
    const std::uint64_t quota = account_->is_exempt ? 0 : account_->quota.load();
    const std::uint64_t before = account_->used.fetch_add(more);
    const auto extents =
        quota == 0 || before + more <= quota
            ? arena_.take(more)
            : make_error(ErrorKind::no_space,
                         "{} has a quota of {}, uses {}, and needs {} more; `perdure pool quota` "
                         "changes that",
                         account_->name, format_size(quota), format_size(before),
                         format_size(more));
    if (!extents.ok()) {
      account_->used -= more;
      return extents.error();
    }
    for (const Extent& extent : *extents) chain_.append(extent);
  }
  size_ = std::max(size_, size);
  return {};
}

std::uint64_t Segment::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

MutableBytes Segment::run_at(std::uint64_t offset, std::uint64_t most) const {
  const std::lock_guard lock(mutex_);
  const Extent run = chain_.locate(offset, most);
  return {arena_.backing().at(run.offset), run.size};
}

std::vector<Extent> Segment::extents() const {
  const std::lock_guard lock(mutex_);
  return chain_.extents();
}

}  // namespace perdure::pool

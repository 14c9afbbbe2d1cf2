#include "memory/far/region.hpp"

#include <cstdlib>
#include <cstring>

#include "base/text.hpp"
#include "memory/far/pools.hpp"
#include "memory/far/report.hpp"

namespace perdure::far {
namespace {

Result<Geometry> geometry_of(const std::string& name, std::uint64_t size, Wishes wishes) {
  PERDURE_TRY(check_region_name(name));
  // The program's own wishes must be sound wherever it runs.
  PERDURE_TRY(plan_geometry(size, wishes, system_page_size()));
  const char* const shares = std::getenv(local_variable);
  PERDURE_ASSIGN(const std::optional<double> share,
                 share_for(name, shares != nullptr ? shares : ""));
  if (share) {
    wishes.local_share = *share;
    wishes.local_bytes = 0;
  }
  return plan_geometry(size, wishes, system_page_size());
}

}  // namespace

Region::Region(std::string name, const Geometry& geometry)
    : name_(std::move(name)), geometry_(geometry) {}

Result<std::unique_ptr<Region>> Region::open(const std::string& name, std::uint64_t size,
                                             const Options& options) {
  const std::string action = fmt::format("cannot open far region {}", in_quotes(name));
  const Result<Geometry> geometry = geometry_of(name, size, options.wishes);
  if (!geometry.ok()) return geometry.error().within(action);
  std::unique_ptr<Region> region(new Region(name, *geometry));
  if (const Status ready = region->provide(options); !ready.ok())
    return ready.error().within(action);
  expect_report(*region);
  return region;
}

Status Region::provide(const Options& options) {
  const std::uint64_t whole = geometry_.bytes_in(geometry_.pages);
  if (geometry_.is_plain()) {
    // Large pages bring huge ones, as they would with a smaller share.
    PERDURE_ASSIGN(Mapping memory, geometry_.page_size > system_page_size()
                                       ? Mapping::for_pages(whole, geometry_.page_size)
                                       : Mapping::ordinary(whole));
    plain_.emplace(std::move(memory));
    return {};
  }
  PERDURE_ASSIGN(auto memory, options.borrow
                                  ? options.borrow(whole, geometry_.page_size)
                                  : borrow_from(options.url, whole, geometry_.page_size));
  PERDURE_ASSIGN(pager_, Pager::start(name_, geometry_, std::move(memory), options.on_failure,
                                      options.abilities));
  return {};
}

Region::~Region() { report_now(*this); }

Status Region::check_process() const {
  if (!is_inherited()) return {};
  return make_error(ErrorKind::wrong_state,
                    "far region \"{}\" belongs to process {}, and a fork doesn't inherit it", name_,
                    process_);
}

Status Region::on_pages(std::string_view action, std::uint64_t offset, std::uint64_t size,
                        const std::function<Status(Range)>& body) {
  PERDURE_TRY(check_process());
  Status outcome;
  if (offset > geometry_.size || size > geometry_.size - offset) {
    outcome = make_error(ErrorKind::invalid_argument, "it has only {}", geometry_.size);
  } else if (size > 0) {
    outcome = body({static_cast<PageNumber>(offset / geometry_.page_size),
                    static_cast<PageNumber>((offset + size - 1) / geometry_.page_size + 1)});
  }
  if (outcome.ok()) return {};
  return outcome.error().within(
      fmt::format("cannot {} {} bytes from byte {} of \"{}\"", action, size, offset, name_));
}

Status Region::pin(std::uint64_t offset, std::uint64_t size) {
  return on_pages("pin", offset, size,
                  [&](Range pages) { return pager_ ? pager_->pin(pages) : Status{}; });
}

Status Region::unpin(std::uint64_t offset, std::uint64_t size) {
  return on_pages("unpin", offset, size,
                  [&](Range pages) { return pager_ ? pager_->unpin(pages) : Status{}; });
}

Status Region::advise(std::uint64_t offset, std::uint64_t size, perdure_far_advice advice) {
  static_assert(static_cast<int>(Pattern::random) == PERDURE_FAR_RANDOM &&
                static_cast<int>(Pattern::sequential) == PERDURE_FAR_SEQUENTIAL);
  if (advice < PERDURE_FAR_NORMAL || advice > PERDURE_FAR_DISCARD) {
    return make_error(ErrorKind::invalid_argument, "{} is no perdure_far_advice", advice);
  }
  return on_pages("follow the advice for", offset, size, [&](Range pages) -> Status {
    if (advice == PERDURE_FAR_DISCARD) return discard(offset, size);
    if (!pager_) return {};
    if (advice == PERDURE_FAR_PREFETCH) return pager_->prefetch(pages);
    if (advice == PERDURE_FAR_PAGE_OUT) return pager_->page_out(pages);
    pager_->set_pattern(pages, static_cast<Pattern>(advice));
    return {};
  });
}

Status Region::discard(std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t page = geometry_.page_size;
  const std::uint64_t end =
      offset + size == geometry_.size ? geometry_.bytes_in(geometry_.pages) : offset + size;
  const std::uint64_t whole_from = std::min(round_up(offset, page), end);
  const std::uint64_t whole_to = std::max(round_down(end, page), whole_from);
  PERDURE_TRY(fill_with_zeros(offset, whole_from));
  PERDURE_TRY(fill_with_zeros(whole_to, end));
  if (whole_from == whole_to) return {};
  if (!pager_) return Space::drop({data() + whole_from, whole_to - whole_from});
  return pager_->discard(
      {static_cast<PageNumber>(whole_from / page), static_cast<PageNumber>(whole_to / page)});
}

/// Within one page. The pin makes a failure an error, and not a signal.
Status Region::fill_with_zeros(std::uint64_t from, std::uint64_t to) {
  if (from == to) return {};
  const auto page = static_cast<PageNumber>(from / geometry_.page_size);
  if (pager_) PERDURE_TRY(pager_->pin({page, page + 1}, true));
  std::memset(data() + from, 0, to - from);
  return pager_ ? pager_->unpin({page, page + 1}) : Status{};
}

Status Region::check() {
  PERDURE_TRY(check_process());
  return pager_ ? pager_->check() : Status{};
}

Result<Statistics> Region::statistics() {
  PERDURE_TRY(check_process());
  Statistics now = pager_ ? pager_->statistics() : Statistics{};
  now.counts.size = geometry_.size;
  now.counts.page_size = geometry_.page_size;
  now.counts.local_bytes = pager_ ? geometry_.bytes_in(geometry_.cache_pages) : geometry_.size;
  now.counts.lifetime_seconds = to_seconds(real_clock().now() - opened_);
  if (plain_) {
    now.counts.pages_touched = plain_->resident_pages(geometry_.page_size);
    now.counts.resident_bytes = std::min(geometry_.bytes_in(now.counts.pages_touched), size());
  }
  return now;
}

}  // namespace perdure::far

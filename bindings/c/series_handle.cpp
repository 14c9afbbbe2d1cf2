#include "c/series_handle.hpp"

#include <perdure/perdure.h>

#include "base/log.hpp"
#include "c/layout.hpp"

namespace perdure {

SeriesHandle::SeriesHandle(std::unique_ptr<Session> session, analysis::LiveCheck live,
                           std::string name)
    : name_(std::move(name)),
      regions_(session->group().rank()),
      session_(std::move(session)),
      live_(std::move(live)),
      selection_(*session_, session_->series(name_)) {
  live_.follow(*session_);
}

Status SeriesHandle::protect(NewRegion region) {
  PERDURE_TRY(region);
  regions_.put(*std::move(region));
  expect();
  return {};
}

Status SeriesHandle::unprotect(const char* name) {
  PERDURE_TRY(regions_.remove(name));
  session_->forget_region(name);
  expect();
  return {};
}

Result<Taken> SeriesHandle::checkpoint(std::int64_t version) {
  PERDURE_ASSIGN(const auto regions, prepare(version, [&] { return regions_.capture_all(); }));
  return session_->checkpoint(name_, static_cast<std::uint64_t>(version), regions);
}

Status SeriesHandle::start(std::int64_t version) {
  PERDURE_ASSIGN(auto regions, prepare(version, [&] { return regions_.capture_all(); }));
  return session_->start(name_, static_cast<std::uint64_t>(version), std::move(regions));
}

Status SeriesHandle::begin(std::int64_t version) {
  PERDURE_TRY(prepare(version, [] { return std::vector<RegionData>{}; }));
  adds_ = {};
  return session_->begin(name_, static_cast<std::uint64_t>(version),
                         regions_.bytes() + files_.likely_bytes(),
                         regions_.count() + files_.likely_count());
}

Status SeriesHandle::add(const char* name) {
  return add_captured([&] { return regions_.capture(name); });
}

Status SeriesHandle::add_all() {
  return add_captured([&] { return regions_.capture_all(); });
}

Status SeriesHandle::add_buffer(const char* name, const void* data, std::size_t size,
                                const perdure_layout* layout) {
  return add_captured([&]() -> Captured {
    PERDURE_ASSIGN(auto info, describe_buffer(name, data, size, layout));
    if (!regions_.stores(*info)) return std::vector<RegionData>();
    return std::vector{RegionData{std::move(info), static_cast<const std::byte*>(data)}};
  });
}

Result<Taken> SeriesHandle::commit() {
  if (!session_->is_writing()) return session_->commit();
  if (adds_.ok()) adds_ = files_.finish();
  files_.clear();
  if (adds_.ok()) return session_->commit();
  PERDURE_TRY(session_->abort());
  return adds_.error().within("the checkpoint was abandoned");
}

Status SeriesHandle::abort() {
  if (session_->is_writing()) files_.clear();
  return session_->abort();
}

Found SeriesHandle::restore(std::int64_t request) {
  return restore(request, regions_.all(), Selection::Afterwards::finish);
}

Found SeriesHandle::restore_only(std::int64_t request, const char* const* names,
                                 std::size_t count) {
  const auto wanted = without_exceptions([&]() -> Result<std::vector<WantedRegion>> {
    if (count > 0) PERDURE_TRY(require(static_cast<const void*>(names), "the list of names"));
    return regions_.named({names, count});
  });
  return restore(request, wanted, Selection::Afterwards::stay_selected);
}

Found SeriesHandle::restore(std::int64_t request, const Result<std::vector<WantedRegion>>& wanted,
                            Selection::Afterwards afterwards) {
  PERDURE_ASSIGN(const auto version, selection_.restore(request, wanted, afterwards));
  if (version.has_value()) {
    regions_.forget_ranges(*wanted);
    regions_.recount();
    expect();
  }
  return version;
}

Status SeriesHandle::suspend(std::int64_t version) {
  Status outcome = session_->suspend(
      [&] { return version == PERDURE_NEWEST ? Status{} : status_of(checkpoint(version)); });
  outcome.also(close());
  return outcome;
}

Status SeriesHandle::close() {
  if (session_->is_writing()) {
    warn(fmt::format("a checkpoint of {} was begun but never committed, and is dropped", name_));
  }
  selection_.forget();
  files_.clear();
  // A checkpoint that is dropped counts, so it comes before the ranks compare notes.
  if (session_->is_writing()) (void)session_->abort();
  live_.finish(*session_);
  return session_->close();
}

SeriesHandle::Captured SeriesHandle::prepare(std::int64_t version,
                                             const std::function<Captured()>& capture) {
  if (session_->is_writing()) {
    return make_error(ErrorKind::wrong_state,
                      "a checkpoint of {} is already open; commit or abort it first", name_);
  }
  selection_.forget();
  Captured captured =
      version >= 0 ? without_exceptions(capture)
                   : make_error(ErrorKind::invalid_argument, "version {} is negative", version);
  if (!captured.ok()) {
    session_->skip_failed(name_, static_cast<std::uint64_t>(std::max<std::int64_t>(version, 0)),
                          captured.error());
  }
  return captured;
}

Status SeriesHandle::add_captured(const std::function<Captured()>& capture) {
  if (!session_->is_writing()) {
    return make_error(ErrorKind::wrong_state, "no checkpoint of {} is open; begin one first",
                      name_);
  }
  const Captured captured = without_exceptions(capture);
  adds_.also(status_of(captured));
  PERDURE_TRY(captured);
  return session_->add(*captured);
}

void SeriesHandle::expect() { session_->expect(regions_.bytes(), regions_.count()); }

}  // namespace perdure

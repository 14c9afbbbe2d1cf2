// The C functions that take checkpoints and wait for them.

#include "c/checkpointer.hpp"

using namespace perdure;

namespace {

static_assert(static_cast<int>(Level::durable) == PERDURE_LEVEL_DURABLE);
static_assert(static_cast<int>(analysis::Verdict::undecided) == PERDURE_VERDICT_UNDECIDED &&
              static_cast<int>(analysis::Verdict::different) == PERDURE_VERDICT_DIFFERENT);

std::int64_t version_or_none(std::optional<std::uint64_t> version) {
  return version ? static_cast<std::int64_t>(*version) : -1;
}

}  // namespace

perdure_status perdure_set_stream(perdure_checkpointer* checkpointer, void* stream) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    series.session().set_stream(reinterpret_cast<std::uintptr_t>(stream));
    return Status{};
  });
}

perdure_status perdure_checkpoint(perdure_checkpointer* checkpointer, int64_t version) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return status_of_taken(series.checkpoint(version));
  });
}

perdure_status perdure_begin(perdure_checkpointer* checkpointer, int64_t version) {
  return with_series(checkpointer, [&](SeriesHandle& series) { return series.begin(version); });
}

perdure_status perdure_add(perdure_checkpointer* checkpointer, const char* name) {
  return with_series(checkpointer, [&](SeriesHandle& series) { return series.add(name); });
}

perdure_status perdure_add_all(perdure_checkpointer* checkpointer) {
  return with_series(checkpointer, [](SeriesHandle& series) { return series.add_all(); });
}

perdure_status perdure_add_buffer(perdure_checkpointer* checkpointer, const char* name,
                                  const void* data, size_t size, const perdure_layout* layout) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return series.add_buffer(name, data, size, layout);
  });
}

perdure_status perdure_commit(perdure_checkpointer* checkpointer) {
  return with_series(checkpointer,
                     [](SeriesHandle& series) { return status_of_taken(series.commit()); });
}

perdure_status perdure_abort(perdure_checkpointer* checkpointer) {
  return with_series(checkpointer, [](SeriesHandle& series) { return series.abort(); });
}

perdure_status perdure_start(perdure_checkpointer* checkpointer, int64_t version) {
  return with_series(checkpointer, [&](SeriesHandle& series) { return series.start(version); });
}

perdure_status perdure_fence(perdure_checkpointer* checkpointer) {
  return with_series(
      checkpointer, [](SeriesHandle& series) { return status_of_taken(series.session().fence()); });
}

perdure_status perdure_due(perdure_checkpointer* checkpointer, int* due) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    series.selection().end_trial();
    // The other ranks count on this call, whatever its arguments.
    PERDURE_ASSIGN(const bool is_due, series.session().due());
    PERDURE_TRY(require(due, "the place for the answer"));
    *due = is_due ? 1 : 0;
    return {};
  });
}

perdure_status perdure_should_stop(perdure_checkpointer* checkpointer, int* stop) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    series.selection().end_trial();
    // The other ranks count on this call, whatever its arguments.
    PERDURE_ASSIGN(const bool agreed, series.session().should_stop());
    PERDURE_TRY(require(stop, "the place for the answer"));
    *stop = agreed ? 1 : 0;
    return {};
  });
}

perdure_status perdure_suspend(perdure_checkpointer* checkpointer, int64_t version) {
  const perdure_status status =
      with_series(checkpointer, [&](SeriesHandle& series) { return series.suspend(version); });
  perdure_release(checkpointer);
  return status;
}

perdure_status perdure_wait(perdure_checkpointer* checkpointer, perdure_level* level) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_ASSIGN(const Level reached, series.session().wait());
    if (level != nullptr) *level = static_cast<perdure_level>(reached);
    return {};
  });
}

perdure_status perdure_check_reference(perdure_checkpointer* checkpointer,
                                       perdure_comparison* comparison) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    // The other ranks count on this call, whatever its arguments.
    PERDURE_ASSIGN(const analysis::Course* const course, series.check_reference());
    PERDURE_TRY(require(comparison, "the perdure_comparison"));
    PERDURE_TRY(
        check_struct_size(comparison->struct_size, sizeof *comparison, "the perdure_comparison"));
    *comparison = {comparison->struct_size,
                   static_cast<perdure_verdict>(course->verdict),
                   version_or_none(course->agreed_through),
                   version_or_none(course->version),
                   course->region.c_str(),
                   course->compared,
                   course->skipped};
    return {};
  });
}

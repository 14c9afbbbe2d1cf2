// The C functions of far regions.

#include <perdure/far.h>

#include "base/keep_until_exit.hpp"
#include "c/boundary.hpp"
#include "c/status_code.hpp"
#include "memory/far/region.hpp"

using namespace perdure;

struct perdure_far {
  std::unique_ptr<far::Region> region;
};

namespace {

Result<far::Options> far_options_of(const perdure_far_options* given) {
  if (given == nullptr) return far::Options{};
  PERDURE_TRY(check_struct(given, "the perdure_far_options"));
  far::Options options{
      .url = given->url != nullptr ? given->url : "",
      .wishes = {given->local_share, given->local_bytes, given->page_size, given->prefetch_bytes}};
  if (given->on_failure != nullptr) {
    options.on_failure = [call = given->on_failure, context = given->context](const Error& error) {
      call(context, status_code(error.kind), error.message.c_str());
    };
  }
  return options;
}

template <class Body>
perdure_status with_far_region(perdure_far* handle, const Body& body) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(handle, "the far region"));
    return body(*handle->region);
  });
}

}  // namespace

perdure_status perdure_far_open(const char* name, size_t size, const perdure_far_options* options,
                                perdure_far** region) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(static_cast<void*>(region), "the place for the far region"));
    *region = nullptr;
    PERDURE_TRY(require(name, "the far region's name"));
    PERDURE_ASSIGN(const far::Options known, far_options_of(options));
    PERDURE_ASSIGN(auto opened, far::Region::open(name, size, known));
    *region = new perdure_far{std::move(opened)};
    return {};
  });
}

void perdure_far_close(perdure_far* region) {
  if (region != nullptr && !region->region->may_be_destroyed()) return keep_until_exit(region);
  delete region;
}

void* perdure_far_data(const perdure_far* region) {
  return region != nullptr ? region->region->data() : nullptr;
}

size_t perdure_far_size(const perdure_far* region) {
  return region != nullptr ? region->region->size() : 0;
}

perdure_status perdure_far_pin(perdure_far* region, size_t offset, size_t size) {
  return with_far_region(region, [&](far::Region& open) { return open.pin(offset, size); });
}

perdure_status perdure_far_unpin(perdure_far* region, size_t offset, size_t size) {
  return with_far_region(region, [&](far::Region& open) { return open.unpin(offset, size); });
}

perdure_status perdure_far_advise(perdure_far* region, size_t offset, size_t size,
                                  perdure_far_advice advice) {
  return with_far_region(region,
                         [&](far::Region& open) { return open.advise(offset, size, advice); });
}

perdure_status perdure_far_check(perdure_far* region) {
  return with_far_region(region, [](far::Region& open) { return open.check(); });
}

perdure_status perdure_far_get_statistics(perdure_far* region, perdure_far_statistics* statistics) {
  return with_far_region(region, [&](far::Region& open) -> Status {
    constexpr std::string_view what = "the perdure_far_statistics";
    PERDURE_TRY(require(statistics, what));
    PERDURE_TRY(check_struct_size(statistics->struct_size, sizeof *statistics, what));
    PERDURE_ASSIGN(far::Statistics now, open.statistics());
    now.counts.struct_size = statistics->struct_size;
    *statistics = now.counts;
    return {};
  });
}

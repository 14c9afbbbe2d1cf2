#include "models/model_files.hpp"

#include <algorithm>

#include "base/allocation.hpp"
#include "base/text.hpp"
#include "storage/arrays/array_export.hpp"
#include "storage/arrays/tiles.hpp"
#include "system/interruption.hpp"

namespace perdure::cli {
namespace {

/// How Python puts the tensors together again, which another program would take for one more.
constexpr std::string_view python_outline = "perdure.state";

class FetchedArray final : public Array {
 public:
  explicit FetchedArray(const models::FetchedRegion& region)
      : info_{region.info->name, region.info->kind, region.info->type, region.info->element_size,
              region.info->shape},
        bytes_(region.bytes) {}

  const RegionInfo& info() const override { return info_; }
  Status read(const Box& box, MutableBytes into) override {
    const ByteView all(bytes_.get(), info_.size_bytes());
    if (into.size() == all.size()) {
      std::ranges::copy(all, into.begin());
      return {};
    }
    RegionInfo part = info_;
    part.global_shape = std::exchange(part.shape, box.shape);
    part.offset = box.start;
    Overlap(info_, part).copy(0, all, into.data());
    return {};
  }

 private:
  RegionInfo info_;
  std::shared_ptr<std::byte> bytes_;
};

}  // namespace

Result<std::vector<RegionData>> read_model_file(const std::string& path) {
  PERDURE_ASSIGN(const ArrayFile file, open_array_file(path, {}));
  if (!file.foreign.empty()) {
    return make_error(ErrorKind::invalid_argument, "{} has {} of type {}, which a model can't hold",
                      path, in_quotes(file.foreign.front().name), file.foreign.front().type);
  }
  std::vector<RegionData> regions;
  for (const std::shared_ptr<Array>& array : file.arrays) {
    const RegionInfo& info = array->info();
    PERDURE_TRY(check_region(info));
    const std::shared_ptr<std::byte> bytes = allocate_array(info.size_bytes());
    if (info.size_bytes() > 0) {
      PERDURE_TRY(array->read(whole_box(info.shape), {bytes.get(), info.size_bytes()}));
    }
    regions.push_back({std::make_shared<RegionInfo>(info), bytes.get(), bytes});
  }
  return regions;
}

Result<std::size_t> write_model_file(const models::Fetched& model, const std::string& path,
                                     ArrayFormat format, bool replace) {
  std::vector<ExportedRegion> regions;
  for (const models::FetchedRegion& region : model.regions) {
    if (region.info->name != python_outline)
      regions.push_back({std::make_shared<FetchedArray>(region)});
  }
  PERDURE_ASSIGN(const auto arrays, plan_export(std::move(regions), format));
  defer_interruptions();
  const Status written = export_arrays(
      path, format, arrays,
      {replace, [](std::uint64_t) {
         return was_interrupted() ? Status{Error{ErrorKind::io, "interrupted"}} : Status{};
       }});
  die_if_interrupted();
  PERDURE_TRY(written);
  return arrays.size();
}

}  // namespace perdure::cli

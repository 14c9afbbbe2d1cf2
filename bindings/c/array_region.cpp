#include <fmt/format.h>

#include "c/layout.hpp"
#include "c/protected_region.hpp"
#include "storage/format/imported.hpp"

namespace perdure {
namespace {

std::string describe_box(const RegionInfo& region) {
  if (region.global_shape.empty()) return describe_shape(region);
  return fmt::format("{} at [{}] of [{}]", describe_shape(region), fmt::join(region.offset, ", "),
                     fmt::join(region.global_shape, ", "));
}

/// An imported array has only a size, so it takes the type and shape of one that it can fill.
RegionInfo as_seen_by(const RegionInfo& array, const RegionInfo& stored, bool resizable) {
  if (!is_imported(stored.attributes)) return stored;
  if (array.size_bytes() == stored.size_bytes()) return array;
  if (!resizable || array.shape.size() != 1 || stored.size_bytes() % array.element_size != 0)
    return stored;
  RegionInfo resized = array;
  resized.shape = {stored.size_bytes() / array.element_size};
  return resized;
}

Status check_match(const RegionInfo& array, const RegionInfo& given, bool resizable) {
  const RegionInfo stored = as_seen_by(array, given, resizable);
  if (stored.kind == RegionKind::array && stored.type == array.type &&
      stored.element_size == array.element_size && stored.global_shape == array.global_shape &&
      stored.offset == array.offset &&
      (resizable ? stored.shape.size() == array.shape.size() : stored.shape == array.shape)) {
    return {};
  }
  return make_error(ErrorKind::mismatch, "region \"{}\" is stored as {}, but protected as {}",
                    array.name, describe_box(stored), describe_box(array));
}

class FixedArray final : public ProtectedRegion {
 public:
  FixedArray(std::shared_ptr<const RegionInfo> info, void* data)
      : info_(std::move(info)), data_(static_cast<std::byte*>(data)) {}

  const RegionInfo& info() const override { return *info_; }
  ByteView memory() const override { return {data_, info_->size_bytes()}; }
  bool has_fixed_size() const override { return true; }
  Result<RegionData> capture() override { return RegionData{info_, data_}; }

  Status check_fits(const RegionInfo& stored) override {
    return check_match(*info_, stored, /*resizable=*/false);
  }

  Status add_target(const StoredRegion& stored,
                    std::vector<ShardReader::Target>& targets) override {
    targets.push_back({&stored, data_});
    return {};
  }

 private:
  std::shared_ptr<const RegionInfo> info_;
  std::byte* data_;
};

class LocatedArray final : public ProtectedRegion {
 public:
  explicit LocatedArray(Owned<perdure_locator> locator) : locator_(std::move(locator)) {}

  /// Brings info() up to date, and returns the address.
  Result<std::byte*> locate(std::string_view name) {
    void* data = nullptr;
    std::size_t size = 0;
    perdure_layout layout = PERDURE_LAYOUT_INIT;
    const perdure_status status = locator_->locate(locator_->context, &data, &size, &layout);
    if (status != PERDURE_OK) return callback_failure(status, "locate", name);
    if (info_ == nullptr || !still_describes(layout, *info_)) {
      PERDURE_ASSIGN(info_, describe_array(name, layout));
    }
    PERDURE_TRY(check_buffer(*info_, data, size));
    memory_ = {static_cast<std::byte*>(data), size};
    return static_cast<std::byte*>(data);
  }

  const RegionInfo& info() const override { return *info_; }
  ByteView memory() const override { return memory_; }

  Result<RegionData> capture() override {
    PERDURE_ASSIGN(const std::byte* data, locate(info_->name));
    return RegionData{info_, data};
  }

  Status check_fits(const RegionInfo& stored) override {
    PERDURE_TRY(locate(info_->name));
    return check_match(*info_, stored, /*resizable=*/locator_->resize != nullptr);
  }

  Status resize(const RegionInfo& given) override {
    const RegionInfo stored = as_seen_by(*info_, given, /*resizable=*/true);
    if (stored.shape == info_->shape) return {};
    const perdure_stored wanted = to_stored(stored);
    const perdure_status status = locator_->resize(locator_->context, &wanted);
    if (status != PERDURE_OK) return callback_failure(status, "resize", info_->name);
    return {};
  }

  Status add_target(const StoredRegion& stored,
                    std::vector<ShardReader::Target>& targets) override {
    // Any region's resize may have moved this one, and its own may not have done what was asked.
    PERDURE_ASSIGN(std::byte* const data, locate(info_->name));
    PERDURE_TRY(check_match(*info_, *stored.info, /*resizable=*/false));
    targets.push_back({&stored, data});
    return {};
  }

 private:
  Owned<perdure_locator> locator_;
  std::shared_ptr<const RegionInfo> info_;
  ByteView memory_;
};

}  // namespace

NewRegion make_fixed_array(const char* name, void* data, std::size_t size,
                           const perdure_layout* layout) {
  PERDURE_ASSIGN(auto info, describe_buffer(name, data, size, layout));
  return std::make_unique<FixedArray>(std::move(info), data);
}

NewRegion make_located_array(const char* name, Owned<perdure_locator> locator) {
  PERDURE_TRY(require(name, "the region's name"));
  if (locator->locate == nullptr) {
    return make_error(ErrorKind::invalid_argument, "region \"{}\" has no locate callback", name);
  }
  auto array = std::make_unique<LocatedArray>(std::move(locator));
  PERDURE_TRY(array->locate(name));
  return array;
}

}  // namespace perdure

#include "veloc/protected_regions.hpp"

#include "storage/format/names.hpp"

namespace perdure::drop_in {

static_assert(VELOC_CKPT_ALL == VELOC_RECOVER_ALL && VELOC_CKPT_SOME == VELOC_RECOVER_SOME &&
              VELOC_CKPT_REST == VELOC_RECOVER_REST);

Status Selection::check() const {
  if (mode == VELOC_CKPT_ALL || mode == VELOC_CKPT_SOME || mode == VELOC_CKPT_REST) return {};
  return make_error(ErrorKind::invalid_argument,
                    "the selection is invalid: it needs the mode ALL, SOME or REST, and for the "
                    "last two a list of ids");
}

bool Selection::has(int id) const {
  return mode == VELOC_CKPT_ALL || ids.contains(id) == (mode == VELOC_CKPT_SOME);
}

std::string region_name(int id) { return std::to_string(id); }

Status RegionSet::protect(int id, void* memory, std::size_t count, std::size_t element_size) {
  RegionInfo info{.name = region_name(id), .element_size = element_size, .shape = {count}};
  PERDURE_TRY(check_region(info));
  if (memory == nullptr && info.size_bytes() > 0) {
    return make_error(ErrorKind::invalid_argument, "region {} has {} bytes at a null address", id,
                      info.size_bytes());
  }
  // Solvers that swap buffers protect again at every step. That isn't a change of layout.
  const auto old = regions_.find(id);
  const bool same = old != regions_.end() && old->second.info && *old->second.info == info;
  replace(id, {.info = same ? old->second.info : std::make_shared<RegionInfo>(std::move(info)),
               .memory = static_cast<std::byte*>(memory)});
  return {};
}

Status RegionSet::protect(int id, const Serializer& serializer, const Deserializer& deserializer) {
  if (!serializer && !deserializer) {
    return make_error(ErrorKind::invalid_argument,
                      "region {} has neither a serializer nor a deserializer", id);
  }
  replace(id, {.serializer = serializer, .deserializer = deserializer});
  return {};
}

Status RegionSet::unprotect(int id) {
  const auto found = regions_.find(id);
  if (found == regions_.end()) {
    return make_error(ErrorKind::not_found, "region {} is not protected", id);
  }
  size_bytes_ -= found->second.size_bytes();
  regions_.erase(found);
  return {};
}

void RegionSet::replace(int id, ProtectedRegion region) {
  ProtectedRegion& place = regions_[id];
  size_bytes_ += region.size_bytes() - place.size_bytes();
  place = std::move(region);
}

Result<RegionSet*> ProtectedRegions::named(std::string_view name) {
  if (name == veloc::client_t::default_mem_group) return &shared_;
  PERDURE_TRY(check_series_name(name));
  return &own_[std::string(name)];
}

const RegionSet& ProtectedRegions::used_by(std::string_view series) const {
  const auto found = own_.find(series);
  return found == own_.end() || found->second.regions().empty() ? shared_ : found->second;
}

}  // namespace perdure::drop_in

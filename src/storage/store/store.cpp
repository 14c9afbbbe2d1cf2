#include "storage/store/store.hpp"

#include "storage/tiers/directory_tier.hpp"

namespace perdure {

std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, 3> names{"staging", "scratch", "persistent"};
  return names.at(static_cast<std::size_t>(role));
}

std::string_view name_of(Level level) {
  constexpr std::array<std::string_view, 5> names{"none", "staged", "local", "redundant",
                                                  "durable"};
  return names.at(static_cast<std::size_t>(level));
}

Store::Store(StoreAddress address, Environment environment)
    : address_(std::move(address)), environment_(environment) {
  const auto add = [&](Role role, const std::string& path, FileSystem& files) {
    if (path.empty()) return;
    tiers_[static_cast<std::size_t>(role)] = make_directory_tier(files, path);
    roles_.push_back(role);
    if (role == Role::scratch || (role == Role::persistent && !address_.persistent_is_off)) {
      flush_targets_.push_back(role);
    }
  };
  add(Role::staging, address_.staging, real_file_system());
  add(Role::scratch, address_.scratch, *environment_.files);
  add(Role::persistent, address_.persistent, *environment_.files);
}

Level Store::level(Role role) const {
  if (role == Role::scratch) return Level::local;
  if (role == Role::persistent && !address_.persistent_in_memory) return Level::durable;
  return Level::staged;
}

Error Store::on_tier(Role role, const Error& error) const {
  // One tier may lie inside another, so the longest root wins.
  std::size_t longest = 0;
  for (const Role other : roles_) {
    const std::string root = tier(other).locate("") + '/';
    if (root.size() <= longest || !(error.path + '/').starts_with(root)) continue;
    longest = root.size();
    role = other;
  }
  const bool is_named_scratch = role == Role::staging && address_.staging_is_kept;
  return error.within(fmt::format("{} tier", name_of(is_named_scratch ? Role::scratch : role)));
}

}  // namespace perdure

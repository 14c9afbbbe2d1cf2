#include "intake/receiving_store.hpp"

#include "base/log.hpp"
#include "base/units.hpp"

namespace perdure::cli {

Result<IntakeOptions> intake_options(const Arguments& arguments) {
  IntakeOptions options{.dry_run = arguments.has(dry_run_flag),
                        .quick = arguments.has(quick_flag),
                        .supersede = arguments.has({supersede_name})};
  if (!arguments.has(part_size_option)) return options;
  PERDURE_ASSIGN(options.part_bytes, arguments.value(part_size_option, parse_size));
  if (options.part_bytes < mib)
    return Error{ErrorKind::invalid_argument, "--part-size must be at least 1MiB"};
  return options;
}

Result<Settings> receiving_settings(const Arguments& arguments) {
  PERDURE_ASSIGN(const SettingsSources sources, settings_sources(arguments));
  PERDURE_ASSIGN(LoadedSettings loaded, load_settings(sources));
  for (const std::string& warning : loaded.warnings) warn(warning);
  return std::move(loaded.settings);
}

Result<std::optional<Store>> open_receiving_store(const Settings& settings, bool dry_run) {
  Result<StoreAddress> address = locate_store(settings, {}, IfMissing::fail);
  if (address.is(ErrorKind::not_found)) {
    if (dry_run) return std::nullopt;
    address = locate_store(settings, {}, IfMissing::create);
  }
  PERDURE_TRY(address);
  Store store(*std::move(address));
  PERDURE_TRY(intake_role(store));
  return store;
}

}  // namespace perdure::cli

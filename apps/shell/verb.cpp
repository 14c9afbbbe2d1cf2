#include "verb.hpp"

#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure::cli {

std::vector<std::string> Arguments::all(const Parameter& parameter) const {
  const auto found = values_.find(parameter.name);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

std::string Arguments::text(const Parameter& parameter) const {
  const std::vector<std::string> values = all(parameter);
  return values.empty() ? "" : values.back();
}

Result<std::optional<std::uint32_t>> Arguments::number(const Parameter& parameter,
                                                       std::uint32_t least) const {
  if (!has(parameter)) return std::nullopt;
  const auto value = whole_number<std::uint32_t>(text(parameter));
  if (value && *value >= least) return value;
  return make_error(ErrorKind::invalid_argument, "{} takes a whole number from {} to {}, not {}",
                    parameter.name, least, UINT32_MAX, in_quotes(text(parameter)));
}

Result<Duration> Arguments::time(const Parameter& parameter, Duration otherwise) const {
  if (!has(parameter)) return otherwise;
  Result<Duration> value = parse_duration(text(parameter));
  if (!value.ok()) return value.error().within(parameter.name);
  return std::min<Duration>(*value, std::chrono::hours(365 * 24));
}

}  // namespace perdure::cli

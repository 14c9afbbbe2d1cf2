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
  PERDURE_ASSIGN(const Duration given, value(parameter, parse_duration));
  return std::min<Duration>(given, std::chrono::hours(365 * 24));
}

Exit report_result(const Arguments& arguments, const Json::Object& fields, std::string_view line) {
  arguments.has(json_flag) ? print_json(fields) : fmt::print("{}\n", line);
  return Exit::success;
}

}  // namespace perdure::cli

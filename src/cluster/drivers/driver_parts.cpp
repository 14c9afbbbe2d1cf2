#include "cluster/drivers/driver_parts.hpp"

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"

namespace perdure::fabric {

Result<DriverOptions> DriverOptions::parse(std::string_view text) {
  DriverOptions options;
  for (const std::string_view item : split(text, ',')) {
    if (trimmed(item).empty()) continue;
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos || trimmed(item.substr(equals + 1)).empty()) {
      return make_error(ErrorKind::invalid_argument, "{} is not KEY=VALUE", in_quotes(item));
    }
    options.values_.emplace(trimmed(item.substr(0, equals)), trimmed(item.substr(equals + 1)));
  }
  return options;
}

template <class T>
T DriverOptions::checked(const std::string& key, const Result<T>& value) {
  if (!value.ok()) status_.also(value.error().within(key));
  return value.value_or({});
}

Names DriverOptions::all(const std::string& key) {
  known_.insert(key);
  Names values;
  for (const auto& [name, value] : values_) {
    if (name == key) values.push_back(value);
  }
  return values;
}

std::string DriverOptions::text(const std::string& key, const std::string& otherwise) {
  const Names values = all(key);
  return values.empty() ? otherwise : values.back();
}

std::uint32_t DriverOptions::number(const std::string& key, std::uint32_t otherwise,
                                    std::uint32_t most) {
  const auto value = whole_number<std::uint32_t>(text(key, std::to_string(otherwise)));
  if (value && *value <= most) return *value;
  status_.also(
      make_error(ErrorKind::invalid_argument, "{} takes a whole number up to {}", key, most));
  return otherwise;
}

std::uint64_t DriverOptions::size(const std::string& key, std::uint64_t otherwise) {
  return all(key).empty() ? otherwise : checked(key, parse_size(text(key)));
}

Duration DriverOptions::time(const std::string& key, Duration otherwise) {
  return all(key).empty() ? otherwise : checked(key, parse_duration(text(key)));
}

bool DriverOptions::flag(const std::string& key) {
  const std::string value = text(key, "false");
  if (value != "true" && value != "false") {
    status_.also(make_error(ErrorKind::invalid_argument, "{} takes true or false", key));
  }
  return value == "true";
}

http::RedfishClient::Options DriverOptions::service() {
  http::RedfishClient::Options service{checked("url", http::Url::parse(text("url"))).origin};
  service.connection = {text("ca"), time("timeout", std::chrono::seconds(30)), text("user")};
  if (const std::string path = text("password-file"); !path.empty()) {
    const std::string lines = checked("password-file", read_small_file(path));
    service.connection.password = lines.substr(0, lines.find_first_of("\r\n"));
  }
  return service;
}

Status DriverOptions::check() const {
  for (const auto& [key, value] : values_) {
    if (known_.contains(key)) continue;
    return make_error(ErrorKind::invalid_argument, "it has no option {}; it has {}", in_quotes(key),
                      listed({known_.begin(), known_.end()}));
  }
  return status_;
}

Status BufferingDriver::stage(const Change& change) {
  staged_.push_back(change);
  return {};
}

Status BufferingDriver::abort() {
  staged_.clear();
  return {};
}

Holders holders_in(const std::vector<Device>& devices) {
  Holders holders;
  for (const Device& device : devices) holders[device.id] = device.holder;
  return holders;
}

Result<Holders> holders_after(Holders holders, const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    const bool attaches = change.action == Change::Action::attach;
    if (!attaches && change.action != Change::Action::detach) continue;
    const auto found = holders.find(change.subject);
    if (found == holders.end()) {
      return make_error(ErrorKind::not_found, "there is no device {}", change.subject);
    }
    if (found->second != (attaches ? "" : change.object)) {
      return make_error(ErrorKind::busy, "device {} is held by {}", change.subject,
                        found->second.empty() ? "nothing" : found->second);
    }
    found->second = attaches ? change.object : "";
  }
  return holders;
}

Status Notes::write(const std::map<std::string, std::string>& values) const {
  std::vector<Ledger::Entry> entries;
  for (const auto& [key, value] : values) entries.push_back({kind_, key, value});
  return ledger_.write(entries);
}

Health health_in(const http::Document& resource) {
  const std::string health = http::text_at(resource, "Status/Health");
  return health == "Critical"  ? Health::critical
         : health == "Warning" ? Health::warning
                               : Health::ok;
}

}  // namespace perdure::fabric

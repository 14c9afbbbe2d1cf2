#include "cluster/redfish/fields.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace perdure::fabric {
namespace {

constexpr std::size_t longest_text = 1024;
constexpr std::size_t most_items = 1024;
constexpr std::size_t most_labels = 64;
constexpr double most_seconds = 365.0 * 24 * 3600;

const Document absent;

}  // namespace

Fields::Fields(const Document& body) : Fields(body, "", std::make_shared<Findings>()) {}

Fields::Fields(const Document& object, std::string path, std::shared_ptr<Findings> findings)
    : object_(&object), path_(std::move(path)), findings_(std::move(findings)) {}

const Document& Fields::peek(const std::string& key) const {
  const auto found = object_->find(key);
  return found == object_->end() ? absent : *found;
}

void Fields::note(Refusal refusal) {
  if (!findings_->first) findings_->first = std::move(refusal);
}

void Fields::refuse(const std::string& key, std::string_view why) {
  note({reason::wrong_value, fmt::format("{}{} {}", path_, key, why), {path_ + key}});
}

const std::string& Fields::required(const std::string& key) {
  if (!has(key)) note({reason::lacks_property, path_ + key + " is missing", {path_ + key}});
  return key;
}

const Document& Fields::take(const std::string& key, bool (Document::*is_right)() const noexcept,
                             std::string_view type) {
  read_.insert(key);
  const Document& value = peek(key);
  if (value.is_null() || (value.*is_right)()) return value;
  // The value is left out, as it might be a password.
  note({reason::wrong_type,
        fmt::format("{}{} must be {}", path_, key, type),
        {value.type_name(), path_ + key}});
  return absent;
}

const Document& Fields::take_array(const std::string& key) {
  const Document& items = take(key, &Document::is_array, "an array");
  if (items.size() <= most_items) return items;
  refuse(key, fmt::format("has over {} items", most_items));
  return absent;
}

std::string Fields::checked_text(const std::string& key, const Document& value) {
  std::string text = http::text_at(value, "");
  if (value.is_string() && text.size() <= longest_text && text.find('\0') == std::string::npos)
    return text;
  refuse(key, fmt::format("takes text of up to {} bytes", longest_text));
  return "";
}

std::string Fields::text(const std::string& key, const std::string& otherwise) {
  const Document& value = take(key, &Document::is_string, "text");
  return value.is_null() ? otherwise : checked_text(key, value);
}

std::string Fields::identifier(const std::string& key) {
  std::string value = text(key);
  if (has(key) && !is_identifier(value)) {
    refuse(key, fmt::format("takes up to 64 letters, digits, dots, dashes and underscores, not {}",
                            in_quotes(value)));
  }
  return value;
}

bool Fields::flag(const std::string& key, bool otherwise) {
  const Document& value = take(key, &Document::is_boolean, "true or false");
  return value.is_null() ? otherwise : value.get<bool>();
}

double Fields::number(const std::string& key, double otherwise, double most) {
  const Document& value = take(key, &Document::is_number, "a number");
  if (value.is_null()) return otherwise;
  if (value.get<double>() >= 0 && value.get<double>() <= most) return value.get<double>();
  refuse(key, fmt::format("must be from 0 to {}", most));
  return otherwise;
}

std::uint64_t Fields::count(const std::string& key, std::uint64_t otherwise, std::uint64_t least,
                            std::uint64_t most) {
  const Document& value = take(key, &Document::is_number, "a number");
  if (value.is_null()) return otherwise;
  const auto given = value.get<double>();
  if (given == std::floor(given) && given >= static_cast<double>(least) &&
      given <= static_cast<double>(most)) {
    return value.get<std::uint64_t>();
  }
  refuse(key, fmt::format("must be a whole number from {} to {}", least, most));
  return otherwise;
}

Duration Fields::seconds(const std::string& key, Duration otherwise) {
  return Duration(std::llround(number(key, to_seconds(otherwise), most_seconds) * 1e9));
}

std::size_t Fields::choice(const std::string& key, const Names& choices, std::size_t otherwise) {
  const std::string value = text(key, choices.at(otherwise));
  const auto found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  note({reason::not_in_list,
        fmt::format("{}{} takes {}, not {}", path_, key, listed(choices, " or "), in_quotes(value)),
        {value, path_ + key}});
  return otherwise;
}

Fields Fields::object(const std::string& key) {
  return {take(key, &Document::is_object, "an object"), path_ + key + '/', findings_};
}

Fields Fields::own() { return object("Oem").object("Perdure"); }

std::vector<Fields> Fields::objects(const std::string& key) {
  std::vector<Fields> found;
  for (const Document& item : take_array(key)) {
    if (!item.is_object() && !item.is_null()) refuse(key, "takes objects");
    found.push_back({item, fmt::format("{}{}/{}/", path_, key, found.size()), findings_});
  }
  return found;
}

Names Fields::texts(const std::string& key) {
  Names found;
  for (const Document& item : take_array(key)) found.push_back(checked_text(key, item));
  return found;
}

Labels Fields::labels(const std::string& key) {
  Labels found;
  for (const auto& [name, value] :
       http::fields_at(take(key, &Document::is_object, "an object"), "")) {
    if (!is_identifier(name) || found.size() == most_labels) {
      refuse(key,
             fmt::format("takes up to {} plain names, and not {}", most_labels, in_quotes(name)));
    }
    found[name] = value.is_null() ? "" : checked_text(key, value);
  }
  return found;
}

std::string Fields::member_of(const std::string& collection) {
  const std::string address = text(required("@odata.id"));
  std::string id = http::last_segment(address);
  if (address != collection / id && address != collection / id + '/') {
    refuse("@odata.id", "must be a member of " + collection);
  }
  return id;
}

Names Fields::unread() const {
  Names keys;
  for (const auto& [key, value] : http::fields_at(*object_, "")) {
    if (!read_.contains(key) && key.find("@odata.") == std::string::npos)
      keys.push_back(path_ + key);
  }
  return keys;
}

void Fields::close() {
  for (const std::string& key : unread()) {
    note({reason::unknown_property, fmt::format("{} can't be set here", in_quotes(key)), {key}});
  }
}

void Fields::close_leniently() {
  for (const std::string& key : unread()) {
    if (findings_->warnings.size() == most_labels) return;
    findings_->warnings.push_back(message(
        reason::unknown_property.id, in_quotes(key) + " has been ignored", {key}, Health::warning));
  }
}

Answer<> Fields::verdict() const {
  return findings_->first ? Answer<>(*findings_->first) : Answer<>();
}

}  // namespace perdure::fabric

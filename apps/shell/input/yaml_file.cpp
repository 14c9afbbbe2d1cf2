#include "input/yaml_file.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"

namespace perdure::cli {
namespace {

/// Aliases can make a small file huge, or endless.
constexpr std::size_t most_values = 200'000;
constexpr std::size_t most_value_bytes = 16 * mib;
constexpr std::size_t deepest_value = 32;

std::string nested_too_deep() {
  return fmt::format("it is nested too deep, in over {} levels", deepest_value);
}

class YamlReader {
 public:
  explicit YamlReader(const std::string& path) : path_(path) {}

  Result<YamlValue> read(const YAML::Node& node, const std::string& key, int line,
                         std::size_t depth) {
    YamlValue value{.place = fmt::format("{}:{}", path_, std::max(line, 0) + 1), .key = key};
    if (depth > deepest_value) return value.fault(nested_too_deep());
    bytes_ += key.size() + node.Scalar().size();
    if (++count_ > most_values || bytes_ > most_value_bytes) {
      return make_error(ErrorKind::invalid_argument,
                        "{}: with its aliases written out, it has over {} values or {}", path_,
                        most_values, format_size(most_value_bytes));
    }
    if (node.IsScalar()) {
      value.type = YamlValue::Type::text;
      value.text = node.Scalar();
    } else if (node.IsSequence()) {
      value.type = YamlValue::Type::list;
      for (const YAML::Node& item : node) {
        PERDURE_ASSIGN(value.children.emplace_back(), read(item, key, item.Mark().line, depth + 1));
      }
    } else if (node.IsMap()) {
      value.type = YamlValue::Type::map;
      PERDURE_TRY(read_entries(node, value, depth));
    }
    return value;
  }

 private:
  Status read_entries(const YAML::Node& node, YamlValue& map, std::size_t depth) {
    std::set<std::string> keys;
    YamlValue merged;
    for (const auto& entry : node) {
      PERDURE_ASSIGN(YamlValue child,
                     read(entry.second, entry.first.Scalar(), entry.first.Mark().line, depth + 1));
      if (child.key != "<<" && !keys.insert(child.key).second) {
        return child.fault("it is given twice");
      }
      (child.key == "<<" ? merged : map.children.emplace_back()) = std::move(child);
    }
    for (const YamlValue& source : merged.as_list()) {
      for (const YamlValue& child : source.children) {
        if (keys.insert(child.key).second) map.children.push_back(child);
      }
    }
    return {};
  }

  const std::string& path_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

/// What can't be seen in an editor, and so makes the parser's message puzzling.
std::string_view unseen_cause(std::string_view text) {
  if (text.find("\n\t") != std::string_view::npos) return "; indent with spaces, not tabs";
  if (text.find("\u00A0") != std::string_view::npos) return "; the file has no-break spaces";
  return "";
}

}  // namespace

Error YamlValue::fault(std::string_view what) const {
  return make_error(ErrorKind::invalid_argument, "{}: {}{}", place,
                    key.empty() ? "" : printable(key) + ": ", what);
}

Status YamlValue::check_keys(std::initializer_list<std::string_view> keys,
                             std::size_t required) const {
  if (!is_map()) return fault(fmt::format("it takes keys, such as `{}:`", *keys.begin()));
  for (const YamlValue& child : children) {
    if (std::ranges::count(keys, child.key) > 0) continue;
    return child.fault(
        fmt::format("there is no such key here; the nearest is {}", nearest_word(child.key, keys)));
  }
  for (const std::string_view name : std::span(keys).first(required)) {
    if (find(name) == nullptr) return fault(fmt::format("it needs `{}:`", name));
  }
  return {};
}

const YamlValue* YamlValue::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &YamlValue::key);
  return !is_map() || found == children.end() || found->type == Type::null ? nullptr : &*found;
}

Result<std::span<const YamlValue>> YamlValue::entries_of(std::string_view name) const {
  const YamlValue* const map = find(name);
  if (map == nullptr) return std::span<const YamlValue>();
  if (!map->is_map()) return map->fault("it takes entries such as `name: value`");
  return std::span(map->children);
}

std::span<const YamlValue> YamlValue::as_list() const {
  return type == Type::list ? std::span(children) : std::span(this, 1);
}

std::span<const YamlValue> YamlValue::list_of(std::string_view name) const {
  const YamlValue* const list = find(name);
  return list == nullptr ? std::span<const YamlValue>() : list->as_list();
}

Result<YamlValue> read_yaml(const std::string& path) {
  PERDURE_ASSIGN(const std::string bytes, read_small_file(path));
  const Result<std::string> text = decode_text(bytes);
  if (!text.ok()) return text.error().within(path);
  try {
    // yaml-cpp's LoadAll never ends on some input, so the documents are counted here.
    const std::vector<std::string_view> lines = split(*text, '\n');
    bool has_begun = false;
    bool has_ended = false;
    for (const std::string_view line : lines) {
      const bool is_marker = line.starts_with("---") || line.starts_with("...");
      const bool is_content =
          !is_marker && !trimmed(line).empty() && !trimmed(line).starts_with('#') && line[0] != '%';
      if (is_content && has_ended)
        return make_error(ErrorKind::invalid_argument, "{} has more than one document", path);
      has_ended |= is_marker && has_begun;
      has_begun |= is_content;
    }
    return YamlReader(path).read(YAML::Load(*text), "", 0, 0);
  } catch (const YAML::Exception& error) {
    // That is what the parser says when it reaches its own limit.
    const bool is_too_deep = error.msg == YAML::ErrorMsg::BAD_FILE;
    return make_error(ErrorKind::invalid_argument, "{}:{}: {}{}", path, error.mark.line + 1,
                      is_too_deep ? nested_too_deep() : printable(error.msg), unseen_cause(*text));
  }
}

}  // namespace perdure::cli

#include "storage/arrays/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "storage/arrays/dense_array.hpp"

namespace perdure::arrays {
namespace {

constexpr std::uint64_t longest_npy_header = mib;

struct NumpyType {
  std::string_view code;
  ElementType type;
};

constexpr auto numpy_types = std::to_array<NumpyType>({
    {"b1", ElementType::boolean},
    {"i1", ElementType::int8},
    {"i2", ElementType::int16},
    {"i4", ElementType::int32},
    {"i8", ElementType::int64},
    {"u1", ElementType::uint8},
    {"u2", ElementType::uint16},
    {"u4", ElementType::uint32},
    {"u8", ElementType::uint64},
    {"f2", ElementType::float16},
    {"f4", ElementType::float32},
    {"f8", ElementType::float64},
    {"c8", ElementType::complex64},
    {"c16", ElementType::complex128},
});

/// What is between the first and last characters of a Python literal, if they are those.
std::optional<std::string_view> enclosed(std::string_view text, char open, char close) {
  if (text.size() < 2 || text.front() != open || text.back() != close) return std::nullopt;
  return text.substr(1, text.size() - 2);
}

std::optional<std::string_view> unquoted(std::string_view text) {
  return text.starts_with('"') ? enclosed(text, '"', '"') : enclosed(text, '\'', '\'');
}

/// Cuts Python source at the separators that are in no string or bracket. One may end it.
std::vector<std::string_view> python_items(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote != 0) {
      if (c == '\\') ++at;
      if (c == quote) quote = 0;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      --depth;
    } else if (c == separator && depth == 0) {
      items.push_back(trimmed(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  if (const auto last = trimmed(text.substr(start)); !last.empty()) items.push_back(last);
  return items;
}

struct NpyHeader {
  std::string_view descr;  ///< As Python source.
  bool is_fortran = false;
  Extents shape;
};

std::optional<NpyHeader> parse_npy_header(std::string_view text) {
  std::map<std::string_view, std::string_view> values;
  for (const auto item : python_items(enclosed(trimmed(text), '{', '}').value_or(""), ',')) {
    const std::vector<std::string_view> pair = python_items(item, ':');
    if (pair.size() != 2) return std::nullopt;
    values[unquoted(pair[0]).value_or("")] = pair[1];
  }
  const std::string_view order = values["fortran_order"];
  const auto extents = enclosed(values["shape"], '(', ')');
  NpyHeader header{values["descr"], order == "True"};
  if (values.size() != 3 || header.descr.empty() || !extents ||
      (order != "True" && order != "False")) {
    return std::nullopt;
  }
  for (std::string_view digits : python_items(*extents, ',')) {
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2 wrote these.
    const auto extent = whole_number<std::uint64_t>(digits);
    if (!extent) return std::nullopt;
    header.shape.push_back(*extent);
  }
  return header;
}

/// Gives the text of the header, and where the cells start.
Result<std::string> read_npy_header(ByteSource& source, std::uint64_t& end) {
  PERDURE_ASSIGN(const std::string start, source.read_text(0, 12));
  if (!start.starts_with(npy_magic)) return source.damaged("it doesn't start as a .npy file does");
  const std::uint64_t version = number_at(start, 6, 1);
  if (version < 1 || version > 3) {
    return make_error(ErrorKind::unsupported,
                      "{} is in version {} of .npy, and only 1 to 3 are read", source.label(),
                      version);
  }
  const std::size_t width = version == 1 ? 2 : 4;
  const std::uint64_t length = number_at(start, 8, width);
  end = 8 + width + length;
  if (end > source.size()) return source.wrong_size(end);
  if (length > longest_npy_header) {
    return source.damaged(fmt::format("its header claims to have {} bytes", length));
  }
  return source.read_text(8 + width, length);
}

}  // namespace

Status add_npy(ArrayFile& file, const std::shared_ptr<ByteSource>& source, std::string name,
               Attributes attributes) {
  std::uint64_t offset = 0;
  PERDURE_ASSIGN(const std::string text, read_npy_header(*source, offset));
  const std::optional<NpyHeader> header = parse_npy_header(text);
  if (!header) return source->damaged("its header makes no sense: " + in_quotes(trimmed(text)));

  const std::string_view descr = unquoted(header->descr).value_or(header->descr);
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O') || descr.find(", '|O") != std::string_view::npos) {
    return make_error(ErrorKind::unsupported,
                      "{} holds pickled Python objects, which are never loaded; save arrays of "
                      "numbers instead",
                      source->label());
  }
  const auto known = std::ranges::find(numpy_types, code, &NumpyType::code);
  if (known == numpy_types.end()) {
    file.foreign.push_back({std::move(name), "NumPy's " + in_quotes(descr)});
    return {};
  }

  PERDURE_ASSIGN(RegionInfo info,
                 checked_info(*source, std::move(name), known->type, header->shape));
  info.attributes = std::move(attributes);
  // NumPy ignores what follows, but it may be more arrays, which must not pass for compared.
  const std::uint64_t end = offset + info.size_bytes();
  if (end != source->size()) return source->wrong_size(end);
  const DenseLayout layout{offset, descr.starts_with('>'), header->is_fortran};
  PERDURE_ASSIGN(auto array, dense_array(source, std::move(info), layout));
  file.arrays.push_back(std::move(array));
  return {};
}

std::string npy_header(ElementType type, const Extents& shape) {
  constexpr std::size_t before_text = 10;
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(type) == 1 ? '|' : '<',
                                 std::ranges::find(numpy_types, type, &NumpyType::type)->code,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.resize(round_up(before_text + text.size() + 1, 64) - before_text, ' ');
  text.back() = '\n';
  std::string header(npy_magic);
  append_number(header, 1, 2);
  append_number(header, text.size(), 2);
  return header + text;
}

}  // namespace perdure::arrays

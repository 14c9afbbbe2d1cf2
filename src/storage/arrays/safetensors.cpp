#include "storage/arrays/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <istream>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "storage/arrays/dense_array.hpp"
#include "storage/arrays/origin.hpp"

namespace perdure::arrays {
namespace {

constexpr std::size_t header_length_bytes = 8;

struct TensorType {
  std::string_view code;
  ElementType type;
};

constexpr auto tensor_types = std::to_array<TensorType>({
    {"BOOL", ElementType::boolean},
    {"I8", ElementType::int8},
    {"I16", ElementType::int16},
    {"I32", ElementType::int32},
    {"I64", ElementType::int64},
    {"U8", ElementType::uint8},
    {"U16", ElementType::uint16},
    {"U32", ElementType::uint32},
    {"U64", ElementType::uint64},
    {"F16", ElementType::float16},
    {"BF16", ElementType::bfloat16},
    {"F32", ElementType::float32},
    {"F64", ElementType::float64},
    {"C64", ElementType::complex64},
});

std::string origin_key_of(std::string_view tensor) {
  return fmt::format("{}:{}", origin_key, tensor);
}

/// Reads the header in steps, so that a wrong length costs no memory.
class HeaderBuffer final : public std::streambuf {
 public:
  HeaderBuffer(ByteSource& source, std::uint64_t end) : source_(source), end_(end) {}

  Status status() const { return status_of(step_); }

 private:
  int_type underflow() override {
    step_ = source_.read_text(next_, std::min(64 * kib, end_ - next_));
    if (!step_.ok() || step_->empty()) return traits_type::eof();
    next_ += step_->size();
    setg(step_->data(), step_->data(), step_->data() + step_->size());
    return traits_type::to_int_type(step_->front());
  }

  ByteSource& source_;
  std::uint64_t next_ = header_length_bytes;
  std::uint64_t end_;
  Result<std::string> step_ = std::string();
};

struct Tensor {
  std::string name;
  std::string code;
  std::optional<Extents> shape;
  Extents offsets;
};

/// Takes the events of nlohmann's parser, and returns false for one that has no place in a header.
class HeaderEvents {
 public:
  std::vector<Tensor> tensors;
  Attributes metadata;

  bool start_object(std::size_t /*size*/) {
    if (++depth_ == 2 && !is_metadata()) tensors.push_back({name_});
    return depth_ <= 2 || is_unknown();
  }
  bool start_array(std::size_t /*size*/) {
    if (++depth_ == 3 && is_field("shape")) numbers_ = &tensors.back().shape.emplace();
    if (depth_ == 3 && is_field("data_offsets")) numbers_ = &tensors.back().offsets;
    return (depth_ == 3 && numbers_ != nullptr) || (depth_ >= 3 && is_unknown());
  }
  bool end_object() { return end_array(); }
  bool end_array() {
    --depth_;
    numbers_ = nullptr;
    return true;
  }
  bool key(const std::string& text) {
    if (depth_ <= 2) (depth_ == 1 ? name_ : field_) = text;
    return true;
  }
  bool string(const std::string& text) {
    if (depth_ == 2 && is_metadata() && field_.starts_with(origin_key)) metadata[field_] = text;
    if (depth_ != 2 || !is_field("dtype")) return is_unknown();
    tensors.back().code = text;
    return true;
  }
  bool number_unsigned(std::uint64_t number) {
    if (numbers_ == nullptr) return is_unknown();
    numbers_->push_back(number);
    return numbers_->size() <= 2 * max_dimensions;
  }
  bool null() const { return is_unknown() || (depth_ == 1 && is_metadata()); }
  bool boolean(bool /*value*/) const { return is_unknown(); }
  bool number_integer(std::int64_t /*number*/) const { return is_unknown(); }
  bool number_float(double /*number*/, const std::string& /*text*/) const { return is_unknown(); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                          const std::exception& /*error*/) {
    return false;
  }

 private:
  bool is_metadata() const { return name_ == safetensors_metadata; }
  bool is_field(std::string_view field) const { return !is_metadata() && field_ == field; }
  /// Whether this is within a value that means nothing here.
  bool is_unknown() const {
    return depth_ >= 2 && !is_field("dtype") && !is_field("shape") && !is_field("data_offsets");
  }

  int depth_ = 0;
  std::string name_;
  std::string field_;
  Extents* numbers_ = nullptr;
};

/// The tensors must fill what follows the header, with no gap or overlap.
Status check_tensor_offsets(const ByteSource& source, std::uint64_t start,
                            std::vector<Tensor>& tensors) {
  std::ranges::sort(tensors, {}, &Tensor::offsets);
  std::uint64_t end = 0;
  for (const Tensor& tensor : tensors) {
    if (tensor.code.empty() || !tensor.shape || tensor.offsets.size() != 2) {
      return source.damaged(in_quotes(tensor.name) + " lacks its dtype, shape or data_offsets");
    }
    if (tensor.offsets[0] != end || tensor.offsets[1] < end || tensor.offsets[1] > INT64_MAX) {
      return source.damaged(
          fmt::format("{} has the offsets {} to {}, and the data before it ends at {}",
                      in_quotes(tensor.name), tensor.offsets[0], tensor.offsets[1], end));
    }
    end = tensor.offsets[1];
  }
  return start + end == source.size() ? Status{} : source.wrong_size(start + end);
}

std::string json_string(const std::string& text) { return nlohmann::json(text).dump(); }

}  // namespace

bool starts_like_safetensors(std::string_view start) {
  return start.size() >= header_length_bytes + 2 && start[header_length_bytes] == '{' &&
         start.find_first_of("\"} \t\r\n", header_length_bytes) == header_length_bytes + 1;
}

Result<ArrayFile> read_safetensors(const std::shared_ptr<ByteSource>& source) {
  PERDURE_ASSIGN(const std::string first, source->read_text(0, header_length_bytes));
  const std::uint64_t length = number_at(first, 0, header_length_bytes);
  if (length > longest_safetensors_header) {
    return source->damaged(fmt::format("its header claims to have {} bytes", length));
  }
  const std::uint64_t start = header_length_bytes + length;
  if (start > source->size()) return source->wrong_size(start);

  HeaderBuffer buffer(*source, start);
  std::istream stream(&buffer);
  HeaderEvents header;
  const bool is_sound = nlohmann::json::sax_parse(stream, &header);
  PERDURE_TRY(buffer.status());
  if (!is_sound) return source->damaged("its header isn't the JSON that safetensors has");
  PERDURE_TRY(check_tensor_offsets(*source, start, header.tensors));

  ArrayFile file{ArrayFormat::safetensors};
  for (const Tensor& tensor : header.tensors) {
    const auto known = std::ranges::find(tensor_types, tensor.code, &TensorType::code);
    if (known == tensor_types.end()) {
      file.foreign.push_back({tensor.name, "safetensors' " + in_quotes(tensor.code)});
      continue;
    }
    PERDURE_ASSIGN(RegionInfo info, checked_info(*source, tensor.name, known->type, *tensor.shape));
    if (const auto bytes = tensor.offsets[1] - tensor.offsets[0]; bytes != info.size_bytes()) {
      return source->damaged(fmt::format("{} claims to be {}, and has {} bytes",
                                         in_quotes(info.name), describe_shape(info), bytes));
    }
    info.attributes = with_origin(header.metadata[origin_key_of(info.name)]);
    PERDURE_ASSIGN(auto array, dense_array(source, std::move(info), {start + tensor.offsets[0]}));
    file.arrays.push_back(std::move(array));
  }
  return file;
}

Status write_safetensors(OutputFile& file, std::span<const OutputArray> arrays) {
  // With the widest cells first, every tensor is aligned.
  std::vector<const OutputArray*> order;
  for (const OutputArray& array : arrays) order.push_back(&array);
  std::ranges::stable_sort(order, std::greater(), [](auto* array) { return size_of(array->type); });

  std::vector<std::string> items;
  std::vector<std::string> origins;
  std::uint64_t end = 0;
  for (const OutputArray* array : order) {
    items.push_back(fmt::format(
        R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", json_string(array->name),
        std::ranges::find(tensor_types, array->type, &TensorType::type)->code,
        fmt::join(array->shape, ","), end, end + array->size_bytes()));
    end += array->size_bytes();
    if (array->origin.empty()) continue;
    origins.push_back(json_string(origin_key_of(array->name)) + ':' + json_string(array->origin));
  }
  if (!origins.empty()) {
    items.push_back(fmt::format(R"("{}":{{{}}})", safetensors_metadata, fmt::join(origins, ",")));
  }
  std::string json = fmt::format("{{{}}}", fmt::join(items, ","));
  json.resize(round_up(json.size(), 8), ' ');
  if (json.size() > longest_safetensors_header) {
    return make_error(ErrorKind::unsupported,
                      "{} arrays are too many for the header of safetensors; choose fewer, or "
                      "another format",
                      arrays.size());
  }

  std::string header;
  append_number(header, json.size(), header_length_bytes);
  header += json;
  PERDURE_TRY(file.write(0, header));
  end = header.size();
  for (const OutputArray* array : order) {
    PERDURE_TRY(file.write_cells(end, *array));
    end += array->size_bytes();
  }
  return {};
}

}  // namespace perdure::arrays

#include "training/models/roster.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/text.hpp"

namespace perdure::models {
namespace {

constexpr std::size_t longest_label = 255;
constexpr std::string_view name_attribute = "model";
constexpr std::string_view parent_attribute = "model.parent";
constexpr std::string_view metric_prefix = "model.metric.";

void encode_write(Encoder& out, const std::optional<WriteId>& write) {
  out.text(write ? to_string(*write) : "");
}

std::optional<WriteId> decode_write(Decoder& in) {
  const std::string text = in.text();
  std::optional<WriteId> write = parse_write(text);
  in.require(write || text.empty());
  return write;
}

}  // namespace

bool Model::is_on(NodeId node) const { return std::ranges::count(holders, node) > 0; }

void Model::drop(std::optional<WriteId>& write) {
  if (write) dropped.push_back(*write);
  write.reset();
}

const Model* Roster::find(std::uint64_t number) const {
  const auto found = models.find(number);
  return found == models.end() ? nullptr : found->second.get();
}

const Model* Roster::find(std::string_view name) const {
  for (auto next = models.rbegin(); next != models.rend(); ++next) {
    if (next->second->name == name) return next->second.get();
  }
  return nullptr;
}

std::uint64_t Roster::highest_generation() const {
  std::uint64_t highest = 0;
  const auto note = [&](const WriteId& write) {
    highest = std::max(highest, write.attempt.generation);
  };
  for (const auto& [number, model] : models) {
    note(model->flushing.value_or(WriteId{}));
    note(model->durable.value_or(WriteId{}));
    std::ranges::for_each(model->dropped, note);
  }
  return highest;
}

void Roster::apply(const Change& change) {
  if (change.contest) contest = change.contest;
  for (const Model& model : change.models) models[model.number] = std::make_shared<Model>(model);
}

Change Roster::whole() const {
  Change change{contest};
  for (const auto& [number, model] : models) change.models.push_back(*model);
  return change;
}

Status check_label(std::string_view text, std::string_view what) {
  bool is_plain = !text.empty() && text.size() <= longest_label;
  for (std::string_view rest = text; is_plain && !rest.empty();) {
    const std::size_t length = utf8_length(rest);
    is_plain = length > 0 && static_cast<unsigned char>(rest[0]) >= ' ' && rest[0] != '\x7f';
    rest.remove_prefix(length);
  }
  if (is_plain) return {};
  return make_error(ErrorKind::invalid_argument,
                    "{} can't be {}: it takes 1 to {} bytes of text without control characters",
                    what, in_quotes(text), longest_label);
}

Status check_labels(const Model& model) {
  PERDURE_TRY(check_label(model.name, "a model's name"));
  if (!model.parent.empty()) PERDURE_TRY(check_label(model.parent, "a parent's name"));
  for (const auto& [name, value] : model.metrics) PERDURE_TRY(check_label(name, "a metric's name"));
  return {};
}

void encode(Encoder& out, const Model& model) {
  out.number(model.number);
  out.text(model.name);
  out.text(model.parent);
  out.number(model.metrics.size());
  for (const auto& [name, value] : model.metrics) {
    out.text(name);
    out.fixed64(std::bit_cast<std::uint64_t>(value));
  }
  out.number(model.bytes);
  out.fixed64(static_cast<std::uint64_t>(model.put.time_since_epoch().count()));
  out.number((model.kept ? 1U : 0U) | (model.discarded ? 2U : 0U));
  out.number(model.holders.size());
  for (const NodeId node : model.holders) out.fixed64(node);
  encode_write(out, model.flushing);
  encode_write(out, model.durable);
  out.number(model.dropped.size());
  for (const WriteId& write : model.dropped) encode_write(out, write);
}

Model decode_model(Decoder& in) {
  Model model{in.number(max_version), in.text(), in.text()};
  for (std::size_t left = in.count(); left > 0; --left) {
    std::string name = in.text();
    model.metrics[std::move(name)] = std::bit_cast<double>(in.fixed64());
  }
  model.bytes = in.number();
  model.put = WallTime(Duration(static_cast<std::int64_t>(in.fixed64())));
  const std::uint64_t flags = in.number(3);
  model.kept = (flags & 1U) != 0;
  model.discarded = (flags & 2U) != 0;
  model.holders.resize(in.count(sizeof(NodeId)));
  for (NodeId& node : model.holders) node = in.fixed64();
  model.flushing = decode_write(in);
  model.durable = decode_write(in);
  model.dropped.resize(in.count());
  for (WriteId& write : model.dropped) write = decode_write(in).value_or(WriteId{});
  return model;
}

void encode(Encoder& out, const Change& change) {
  out.optional_number(change.contest ? std::optional(change.contest->keep) : std::nullopt);
  if (change.contest) {
    out.text(change.contest->ranking.metric);
    out.number(change.contest->ranking.highest ? 1 : 0);
  }
  out.number(change.models.size());
  for (const Model& model : change.models) encode(out, model);
}

Change decode_change(Decoder& in) {
  Change change;
  if (const auto keep = in.optional_number(UINT32_MAX)) {
    change.contest = {{in.text(), in.number(1) == 1}, static_cast<std::uint32_t>(*keep)};
  }
  for (std::size_t left = in.count(); left > 0 && in.ok(); --left) {
    change.models.push_back(decode_model(in));
  }
  return change;
}

Attributes attributes_of(const Model& model) {
  Attributes attributes{{std::string(name_attribute), model.name}};
  if (!model.parent.empty()) attributes.emplace(parent_attribute, model.parent);
  for (const auto& [name, value] : model.metrics) {
    attributes.emplace(std::string(metric_prefix) + name, fmt::format("{}", value));
  }
  return attributes;
}

std::optional<Model> model_of(const Attributes& attributes) {
  Model model;
  for (const auto& [key, text] : attributes) {
    if (key == name_attribute) model.name = text;
    if (key == parent_attribute) model.parent = text;
    if (key.starts_with(metric_prefix)) {
      std::from_chars(text.data(), text.data() + text.size(),
                      model.metrics[key.substr(metric_prefix.size())]);
    }
  }
  return model.name.empty() ? std::nullopt : std::optional(model);
}

}  // namespace perdure::models

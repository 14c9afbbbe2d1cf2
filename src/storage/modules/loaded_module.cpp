#include "storage/modules/loaded_module.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "base/setting_values.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

/// The size of the first release's table, which every module has at least.
constexpr std::size_t least_table_size =
    offsetof(perdure_module, decode) + sizeof(perdure_module::decode);

/// Before a module's output, the size of its input, as 32 bits with the lowest first.
constexpr std::size_t prefix_size = 4;
/// Far above any chunk. It bounds what a stored size can make us allocate.
constexpr std::size_t largest_input = 256 * mib;

/// Follows the room that a module is given, to catch one that writes past it.
constexpr std::string_view guard =
    "The room for the module's output ends where this sentence starts";

/// The first chunks are decoded again at once, and then one in this many.
constexpr std::uint64_t check_period = 16;
/// So is every chunk below this size, which costs little and is where padding goes wrong.
constexpr std::size_t always_checked_bytes = 16 * kib;

bool is_identifier(std::string_view text) {
  return !text.empty() && text.size() <= 64 &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") ==
             std::string::npos;
}

/// Values too short to be secrets stay, since they also turn up inside ordinary words.
std::string without_option_values(std::string text, const ModuleSettings& settings) {
  auto options = settings.options;
  std::ranges::sort(options, std::greater(),
                    [](const auto& option) { return option.second.size(); });
  for (const auto& [key, value] : options) {
    if (value.size() < 6) continue;
    const std::string mask = fmt::format("<{}>", key);
    for (std::size_t at = 0; (at = text.find(value, at)) != std::string::npos; at += mask.size()) {
      text.replace(at, value.size(), mask);
    }
  }
  return text;
}

}  // namespace

void LoadedModule::CloseLibrary::operator()(void* library) const { ::dlclose(library); }

Result<std::unique_ptr<LoadedModule>> LoadedModule::load(const ModuleSettings& settings) {
  std::unique_ptr<LoadedModule> module(new LoadedModule(settings));
  Status loaded = module->open_library();
  if (loaded.ok()) loaded = module->create_state();
  if (loaded.ok()) return module;
  Error error = loaded.error().within(
      fmt::format("cannot load the module {} from {}", settings.name, settings.path));
  error.path = settings.path;
  return error;
}

LoadedModule::~LoadedModule() {
  if (state_ && table_.destroy != nullptr) table_.destroy(*state_);
}

Status LoadedModule::open_library() {
  const auto refusal = [](std::string why) {
    return Error{ErrorKind::invalid_argument, std::move(why)};
  };
  library_.reset(::dlopen(settings_.path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library_) {
    std::string_view why = ::dlerror();
    if (why.starts_with(settings_.path + ": ")) why.remove_prefix(settings_.path.size() + 2);
    return refusal(std::string(why));
  }
  const auto entry = reinterpret_cast<decltype(&perdure_module_entry)>(
      ::dlsym(library_.get(), "perdure_module_entry"));
  if (entry == nullptr)
    return refusal("it does not export perdure_module_entry; see perdure/module.h");
  const perdure_module* table = entry();
  if (table == nullptr || table->struct_size < least_table_size) {
    return refusal("its perdure_module_entry gives no table that starts with PERDURE_MODULE_HEAD");
  }
  if (table->abi != PERDURE_MODULE_ABI) {
    return make_error(ErrorKind::unsupported,
                      "it has version {} of the interface, not {}; build it with this release's "
                      "perdure/module.h",
                      table->abi, PERDURE_MODULE_ABI);
  }
  std::memcpy(&table_, table, std::min(table->struct_size, sizeof table_));
  if (table_.name == nullptr || !is_identifier(table_.name)) {
    return refusal("its name is not 1 to 64 letters, digits, '_', '.' and '-'");
  }
  if (decodes() != (table_.encode != nullptr) || decodes() != (table_.encoded_bound != nullptr)) {
    return refusal("it has only some of encoded_bound, encode and decode; a transform needs all");
  }
  if (!decodes() && table_.observe == nullptr) return refusal("it neither observes nor transforms");
  return {};
}

Status LoadedModule::create_state() {
  std::vector<perdure_module_option> options;
  for (const auto& [key, value] : settings_.options) {
    if (key != "restore_only") {
      options.push_back({key.c_str(), value.c_str()});
    } else if (const Result<bool> on = parse_switch(value); on.ok()) {
      restore_only_ = *on;
    } else {
      return Error{ErrorKind::invalid_argument, "restore_only is not true or false"};
    }
  }
  void* state = nullptr;
  if (table_.create != nullptr) {
    const perdure_module_setup setup{sizeof setup, options.data(), options.size()};
    const auto failure = call([&](auto* error) { return table_.create(&setup, &state, error); });
    if (failure) return Error{ErrorKind::invalid_argument, *failure};
  } else if (!options.empty()) {
    return make_error(ErrorKind::invalid_argument, "it takes no options, but {} is set",
                      options.front().key);
  }
  state_ = state;
  identity_ = table_.name;
  const char* const variant = table_.variant != nullptr ? table_.variant(state) : nullptr;
  if (variant == nullptr || *variant == '\0') return {};
  if (!is_identifier(variant)) {
    return Error{ErrorKind::invalid_argument,
                 "its variant is not 1 to 64 letters, digits, '_', '.' and '-'"};
  }
  identity_ += fmt::format(":{}", variant);
  return {};
}

std::unique_lock<std::mutex> LoadedModule::take_turn() const {
  return table_.thread_safe != 0 ? std::unique_lock<std::mutex>() : std::unique_lock(turn_);
}

std::optional<std::string> LoadedModule::call(
    const std::function<int(perdure_module_error*)>& function) const {
  perdure_module_error error{};
  const auto turn = take_turn();
  const int code = function(&error);
  if (code == 0) return std::nullopt;
  const std::string_view text = trimmed({error.text, ::strnlen(error.text, sizeof error.text)});
  if (text.empty()) return fmt::format("it returned {}, and gave no reason", code);
  return without_option_values(std::string(text), settings_);
}

/// Never `damaged`: the stored bytes have passed their checksum, so no repair would help.
Error LoadedModule::fault(std::string_view what) const {
  return {ErrorKind::unsupported,
          fmt::format("the module {} ({}) {}", settings_.name, settings_.path, what),
          settings_.path};
}

Status LoadedModule::observe(const ChunkPlace& place, ByteView raw) const {
  const std::string series = to_string(place.shard.series);
  const perdure_module_chunk chunk{.struct_size = sizeof chunk,
                                   .series = series.c_str(),
                                   .version = place.shard.write.version,
                                   .rank = place.shard.rank,
                                   .ranks = place.shard.write.ranks,
                                   .region = place.region.name.c_str(),
                                   .type = static_cast<std::int32_t>(place.region.type),
                                   .element_size = place.region.element_size,
                                   .region_size = place.region.size_bytes(),
                                   .offset = place.offset,
                                   .data = raw.data(),
                                   .size = raw.size()};
  const auto failure = call([&](auto* error) { return table_.observe(*state_, &chunk, error); });
  if (!failure) return {};
  return fault(fmt::format("refused the chunk at byte {} of region {}: {}", place.offset,
                           in_quotes(place.region.name), *failure));
}

Result<std::size_t> LoadedModule::run(Transform transform, std::string_view verb, ByteView from,
                                      Bytes& buffer, std::size_t start, std::size_t room) const {
  buffer.resize(std::max(buffer.size(), start + room + guard.size()));
  std::byte* const to = buffer.data() + start;
  std::memcpy(to + room, guard.data(), guard.size());
  std::size_t size = room;
  const auto failure = call(
      [&](auto* error) { return transform(*state_, from.data(), from.size(), to, &size, error); });
  if (failure) return fault(fmt::format("failed to {} a chunk: {}", verb, *failure));
  if (size > room || text_of({to + room, guard.size()}) != guard) {
    return fault(fmt::format("overran the {} bytes that it had to {} a chunk into", room, verb));
  }
  return size;
}

Result<ByteView> LoadedModule::encode(ByteView bytes, Bytes& buffer) const {
  const std::size_t bound = [&] {
    const auto turn = take_turn();
    return table_.encoded_bound(*state_, bytes.size());
  }();
  if (bound > 2 * bytes.size() + 64 * kib || prefix_size + bound > largest_input) {
    return fault(
        fmt::format("asks for {} bytes to encode {}, which is too many", bound, bytes.size()));
  }
  PERDURE_ASSIGN(const std::size_t size,
                 run(table_.encode, "encode", bytes, buffer, prefix_size, bound));
  for (std::size_t place = 0; place < prefix_size; ++place) {
    buffer[place] = static_cast<std::byte>(bytes.size() >> (8 * place));
  }
  const ByteView encoded = ByteView(buffer).first(prefix_size + size);
  PERDURE_TRY(check_reversible(bytes, encoded));
  return encoded;
}

Status LoadedModule::check_reversible(ByteView bytes, ByteView encoded) const {
  const std::uint64_t number = encoded_chunks_++;
  const bool is_due = number < check_period || number % check_period == 0;
  if (!is_due && bytes.size() >= always_checked_bytes && !irreversible_) return {};
  Bytes buffer;
  const Result<ByteView> decoded = decode(encoded, buffer);
  if (decoded.ok() && text_of(*decoded) == text_of(bytes)) return {};
  irreversible_ = true;  // From now on, no chunk gets through unchecked.
  const Error error = decoded.ok() ? fault("does not decode what it encoded") : decoded.error();
  return error.within("the checkpoint could not be restored");
}

Result<ByteView> LoadedModule::decode(ByteView bytes, Bytes& buffer) const {
  std::size_t expected = 0;
  for (std::size_t place = 0; place < std::min(prefix_size, bytes.size()); ++place) {
    expected |= static_cast<std::size_t>(bytes[place]) << (8 * place);
  }
  if (bytes.size() < prefix_size || expected > largest_input) {
    return make_error(ErrorKind::damaged, "a chunk is not one that the module {} wrote", identity_);
  }
  PERDURE_ASSIGN(const std::size_t size,
                 run(table_.decode, "decode", bytes.subspan(prefix_size), buffer, 0, expected));
  if (size != expected) {
    return fault(fmt::format("decoded a chunk of {} bytes to {}", expected, size));
  }
  return ByteView(buffer).first(size);
}

}  // namespace perdure

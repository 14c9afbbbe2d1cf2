#pragma once

#include <perdure/module.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "storage/modules/modules.hpp"

namespace perdure {

/// One library and its state, behind checks of what it returns. Thread-safe. No message holds the
/// value of an option.
class LoadedModule {
 public:
  static Result<std::unique_ptr<LoadedModule>> load(const ModuleSettings& settings);
  ~LoadedModule();

  const ModuleSettings& settings() const { return settings_; }
  /// "name", or "name:variant".
  const std::string& identity() const { return identity_; }
  bool observes() const { return table_.observe != nullptr && !restore_only_; }
  bool encodes() const { return decodes() && !restore_only_; }
  bool decodes() const { return table_.decode != nullptr; }

  Status observe(const ChunkPlace& place, ByteView raw) const;
  /// The size of `bytes`, then what the module makes of them, inside `buffer`.
  Result<ByteView> encode(ByteView bytes, Bytes& buffer) const;
  Result<ByteView> decode(ByteView bytes, Bytes& buffer) const;

 private:
  using Transform = decltype(perdure_module::encode);
  struct CloseLibrary {
    void operator()(void* library) const;
  };

  explicit LoadedModule(ModuleSettings settings) : settings_(std::move(settings)) {}

  Status open_library();
  Status create_state();
  std::unique_lock<std::mutex> take_turn() const;
  /// Gives the module's reason if `function` fails.
  std::optional<std::string> call(const std::function<int(perdure_module_error*)>& function) const;
  /// Writes into `room` bytes of `buffer`, from `start`, and returns how many were used.
  Result<std::size_t> run(Transform transform, std::string_view verb, ByteView from, Bytes& buffer,
                          std::size_t start, std::size_t room) const;
  Status check_reversible(ByteView bytes, ByteView encoded) const;
  Error fault(std::string_view what) const;

  ModuleSettings settings_;
  std::unique_ptr<void, CloseLibrary> library_;
  perdure_module table_{};
  std::optional<void*> state_;
  std::string identity_;
  bool restore_only_ = false;
  mutable std::mutex turn_;
  mutable std::atomic<std::uint64_t> encoded_chunks_ = 0;
  mutable std::atomic<bool> irreversible_ = false;
};

}  // namespace perdure

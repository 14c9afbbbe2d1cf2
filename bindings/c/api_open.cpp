// The C functions for options, opening and closing.

#include "c/checkpointer.hpp"
#include "c/group_adapter.hpp"
#include "c/options.hpp"

using namespace perdure;

namespace {

Result<LoadedSettings> check_and_load(const char* name, const perdure_options& options,
                                      perdure_checkpointer** checkpointer) {
  PERDURE_TRY(require(static_cast<void*>(checkpointer), "the place for the checkpointer"));
  PERDURE_TRY(require(name, "the series' name"));
  PERDURE_TRY(check_series_name(name));
  return load_settings(options.sources);
}

Status open_series(const char* name, std::unique_ptr<Group> group, const perdure_options* given,
                   perdure_checkpointer** checkpointer) {
  const perdure_options options = given != nullptr ? *given : perdure_options{};
  // Bad arguments travel with the settings, so that they fail the open on all ranks.
  SessionOptions wanted{.settings = check_and_load(name, options, checkpointer),
                        .group = std::move(group),
                        .owner = options.owner,
                        .only_series = name != nullptr ? name : ""};
  analysis::LiveCheck live(wanted);
  PERDURE_ASSIGN(auto session, Session::open(std::move(wanted)));
  *checkpointer = new perdure_checkpointer{{std::move(session), std::move(live), name}};
  return {};
}

Status check_group(const perdure_group* group) {
  PERDURE_TRY(check_struct(group, "the perdure_group"));
  if (group->rank >= group->size) {
    return make_error(ErrorKind::invalid_argument, "a group of {} has no rank {}", group->size,
                      group->rank);
  }
  if (group->start_reduce == nullptr || group->poll_reduce == nullptr ||
      group->release_reduce == nullptr || group->broadcast == nullptr ||
      group->neighbours == nullptr || group->gather == nullptr || group->scatter == nullptr) {
    return make_error(ErrorKind::invalid_argument, "the perdure_group lacks a callback");
  }
  return {};
}

}  // namespace

const char* perdure_version(void) { return PERDURE_VERSION_TEXT; }

perdure_status perdure_options_create(perdure_options** options) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(static_cast<void*>(options), "the place for the options"));
    *options = new perdure_options;
    return {};
  });
}

void perdure_options_destroy(perdure_options* options) { delete options; }

perdure_status perdure_options_set(perdure_options* options, const char* key, const char* value) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(options, "the options object"));
    PERDURE_TRY(require(key, "the setting's key"));
    PERDURE_TRY(require(value, "the setting's value"));
    auto& overrides = options->sources.overrides;
    std::erase_if(overrides, [&](const auto& setting) { return setting.first == key; });
    overrides.emplace_back(key, value);
    return {};
  });
}

perdure_status perdure_options_set_file(perdure_options* options, const char* path) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(options, "the options object"));
    PERDURE_TRY(require(path, "the settings file's path"));
    options->sources.file = path;
    return {};
  });
}

perdure_status perdure_options_set_owner(perdure_options* options, uint32_t owner) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(options, "the options object"));
    options->owner = owner;
    return {};
  });
}

perdure_status perdure_open(const char* name, const perdure_options* options,
                            perdure_checkpointer** checkpointer) {
  if (checkpointer != nullptr) *checkpointer = nullptr;
  return guard([&] { return open_series(name, make_solo_group(), options, checkpointer); });
}

perdure_status perdure_open_group(const char* name, const perdure_group* group,
                                  const perdure_options* options,
                                  perdure_checkpointer** checkpointer) {
  if (checkpointer != nullptr) *checkpointer = nullptr;
  Owned<perdure_group> owned(group);
  return guard([&]() -> Status {
    PERDURE_TRY(check_group(group));
    return open_series(name, adapt_group(owned.give_up()), options, checkpointer);
  });
}

perdure_status perdure_close(perdure_checkpointer* checkpointer) {
  const perdure_status status =
      with_series(checkpointer, [](SeriesHandle& series) { return series.close(); });
  perdure_release(checkpointer);
  return status;
}

void perdure_release(perdure_checkpointer* checkpointer) {
  if (checkpointer == nullptr || checkpointer->in_call) return;
  checkpointer->in_call = true;  // The regions' release callbacks are about to run.
  delete checkpointer;
}

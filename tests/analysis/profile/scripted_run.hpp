#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "analysis/profile/profile.hpp"

namespace perdure {

template <class T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

inline TraceEvent call(TraceId process, TraceId operation, std::int64_t start_ns,
                       std::int64_t end_ns, TraceId file = no_id, std::int64_t bytes = 0) {
  return {.start_ns = start_ns,
          .end_ns = end_ns,
          .busy_ns = end_ns - start_ns,
          .bytes = bytes,
          .process = process,
          .operation = operation,
          .file = file};
}

/// Each row as its cells, joined by spaces.
inline std::vector<std::string> lines_of(const Result<Answer>& answer) {
  std::vector<std::string> lines;
  for (const Answer::Row& row : must(answer).rows) {
    std::string line;
    for (const Answer::Cell& cell : row) {
      const auto text = [](const auto& value) -> std::string {
        if constexpr (std::is_same_v<decltype(value), const std::monostate&>) {
          return "-";
        } else if constexpr (std::is_same_v<decltype(value), const Answer::Names&>) {
          return testing::PrintToString(value);
        } else {
          return fmt::format("{}", value);
        }
      };
      line += (line.empty() ? "" : " ") + std::visit(text, cell);
    }
    lines.push_back(line);
  }
  return lines;
}

/// A run whose events come from a function, with a cache of its own.
class ScriptedRun : public testing::Test {
 protected:
  using Script = std::function<void(TraceSink&)>;

  ScriptedRun() {
    folder_ = testing::TempDir() + "perdure-profile-XXXXXX";
    folder_ = std::filesystem::canonical(::mkdtemp(folder_.data()));
    run_ = folder_ + "/run";
    cache_ = folder_ + "/cache";
    std::filesystem::create_directory(run_);
    std::ofstream(run_ + "/events") << "some";
    ::setenv("XDG_CACHE_HOME", cache_.c_str(), 1);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  Profile open(const Script& script, bool is_recording = false) {
    const auto read = [this, script](const std::string& /*path*/, TraceSink& sink) {
      ++readings_;
      script(sink);
      return Status{};
    };
    return must(Profile::open(run_, read, is_recording));
  }

  std::string folder_;
  std::string run_;
  std::string cache_;
  int readings_ = 0;
};

}  // namespace perdure

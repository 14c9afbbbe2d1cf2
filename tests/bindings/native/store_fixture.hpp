#pragma once

#include <gmock/gmock.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <perdure/perdure.hpp>
#include <string>

namespace perdure::test {

inline std::string make_folder(const std::string& parent) {
  std::string path = parent + "/perdure-test-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
  return path;
}

/// Points the environment at a store in `folder`, with its staging in `staging`.
inline void use_store(const std::string& folder, const std::string& staging, const char* mode) {
  setenv("PERDURE_PERSISTENT", (folder + "/store").c_str(), 1);
  setenv("PERDURE_STAGING_DIR", staging.c_str(), 1);
  setenv("PERDURE_MODE", mode, 1);
}

/// What `wait` gives for a store in `folder`: a copy in RAM is never durable.
inline Level best_level(const std::string& folder) {
  struct statfs volume {};
  statfs(folder.c_str(), &volume);
  return volume.f_type == TMPFS_MAGIC ? Level::staged : Level::durable;
}

/// Matches a function that throws an Error with this status, whose message holds `text`.
inline auto fails_with(perdure_status status, const std::string& text = "") {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::status, status),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

/// Each test gets an empty store.
class StoreTest : public testing::Test {
 public:
  StoreTest() { use_store(folder, staging, "thread"); }
  ~StoreTest() override {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    std::filesystem::remove_all(staging, ignored);
  }

 protected:
  /// Writes a version of "run" whose only region is `object`, as a job of its own.
  template <class Object, class... OptionalShape>
  static void save(std::int64_t version, const std::string& name, const Object& object,
                   const OptionalShape&... shape) {
    Checkpointer run{"run"};
    run.begin(version);
    run.add(name, object, shape...);
    run.commit();
    run.close();
  }

  const std::string folder = make_folder(std::filesystem::temp_directory_path());
  const std::string staging = make_folder("/dev/shm");
};

}  // namespace perdure::test

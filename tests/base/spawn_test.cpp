#include "base/spawn.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <array>

#include "base/descriptor.hpp"
#include "base/environment.hpp"

namespace perdure {
namespace {

std::string output_of(const std::string& script, ChildPlan plan = {}) {
  std::array<int, 2> ends{};
  EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  plan.command = {"/bin/sh", "-c", script + "; echo ."};
  plan.output = writing.get();
  const Result<pid_t> child = spawn_child(std::move(plan));
  if (!child.ok()) return child.error().message;
  ::waitpid(*child, nullptr, 0);
  std::array<char, 4096> text{};
  EXPECT_GT(::read(reading.get(), text.data(), text.size() - 1), 0);
  return text.data();
}

TEST(Spawn, GivesTheFolderAndEnvironmentAndNoInput) {
  EXPECT_EQ(output_of("read -r line; echo $? $PWD $HOME; echo lost >&2",
                      {.environment = environment_with({"HOME=here"}), .folder = "/"}),
            "1 / here\n.\n");
}

TEST(Spawn, SearchesThePathOnlyIfAsked) {
  EXPECT_TRUE(spawn_child({.command = {"true"}}).is(ErrorKind::not_found));
  const Result<pid_t> child = spawn_child({.command = {"true"}, .searches_path = true});
  ASSERT_TRUE(child.ok());
  EXPECT_EQ(::waitpid(*child, nullptr, 0), *child);
}

TEST(Spawn, NamesTheProgramAndTheFolderWhenItFails) {
  EXPECT_THAT(output_of(":", {.folder = "/no/such"}),
              testing::StartsWith("cannot run /bin/sh in /no/such: "));
}

}  // namespace
}  // namespace perdure

#include "cluster/jobs/launchers.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace perdure::jobs {
namespace {

std::string on_eight(std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  const auto changed = with_ranks({words.begin(), words.end()}, 8, [](const std::string& word) {
    return word.starts_with("./") || word == "test";
  });
  std::string joined;
  for (const std::string& word : changed.value_or({"refused"})) joined += ' ' + word;
  return joined.substr(1);
}

TEST(Launchers, GetTheNewCountAndTheProgramKeepsItsArguments) {
  EXPECT_EQ(on_eight("mpirun --mca a b -np 2 ./x -n 5"), "mpirun --mca a b -np 8 ./x -n 5");
  EXPECT_EQ(on_eight("mpiexec.hydra --verbose ./x -n 5"), "mpiexec.hydra -n 8 --verbose ./x -n 5");
  EXPECT_EQ(on_eight("env A=1 /bin/srun -c 4 -n2 ./x"), "env A=1 /bin/srun -c 4 -n8 ./x");
  EXPECT_EQ(on_eight("srun --ntasks=2 x -n 5"), "srun --ntasks=8 x -n 5");
  EXPECT_EQ(on_eight("srun x -n 5"), "srun -n 8 x -n 5");
  EXPECT_EQ(on_eight("torchrun --nproc_per_node=2 ./x"), "torchrun --nproc_per_node=8 ./x");
  EXPECT_EQ(on_eight("srun -p test ./x -n 5"), "srun -n 8 -p test ./x -n 5");
  EXPECT_EQ(on_eight("srun -p test -n 4 ./x"), "refused");
  EXPECT_EQ(on_eight("./x -n 5"), "refused");
  EXPECT_EQ(on_eight("mpirun -n 1 ./x : -n 2 ./y"), "refused");
}

TEST(Launchers, SlurmsTimesAreReadAndItsWordsAreNot) {
  EXPECT_EQ(parse_slurm_time("0:59"), std::chrono::seconds(59));
  EXPECT_EQ(parse_slurm_time("2-01:00:30"), std::chrono::seconds(49 * 3600 + 30));
  for (const char* const text : {"UNLIMITED", "INVALID", "", "5", "1:2:3:4", "-1:00"}) {
    EXPECT_FALSE(parse_slurm_time(text)) << text;
  }
}

}  // namespace
}  // namespace perdure::jobs

// Every rank runs every test. There are three, of which the last writes no files.

#include <mpi.h>

#include "file_trees.hpp"
#include "store_fixture.hpp"

namespace perdure::test {
namespace {

class FilesOfRanks : public StoreTest {
 public:
  FilesOfRanks() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
    use_store(from_rank_0(folder), from_rank_0(staging), "thread");
  }
  ~FilesOfRanks() override {
    if (pair != MPI_COMM_NULL) MPI_Comm_free(&pair);
    MPI_Barrier(MPI_COMM_WORLD);
  }

 protected:
  /// The ranks' paths are all of one length.
  static std::string from_rank_0(std::string path) {
    MPI_Bcast(path.data(), static_cast<int>(path.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    return path;
  }

  static FileTree files_of(int writer) {
    if (writer == 2) return {};
    return {{"parts/", ""}, {"parts/" + std::to_string(writer), std::string(9, 'a' + writer)}};
  }

  static void save_files(MPI_Comm ranks, const FileTree& tree) {
    if (ranks != MPI_COMM_NULL) {
      Checkpointer run{"run", ranks};
      run.begin(1);
      if (!tree.empty()) write_tree(run.files().folder(), tree);
      run.commit();
      run.close();
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  static FileTree tree_of(const std::optional<RestoredFiles>& files) {
    return read_tree(files.value().folder);
  }

  const FileTree everything{{"parts/", ""}, {"parts/0", "aaaaaaaaa"}, {"parts/1", "bbbbbbbbb"}};
  int rank = 0;
  MPI_Comm pair = MPI_COMM_NULL;
};

TEST_F(FilesOfRanks, EachRankGetsItsOwnOrAnyOthers) {
  save_files(MPI_COMM_WORLD, files_of(rank));
  Checkpointer run{"run", MPI_COMM_WORLD};
  EXPECT_EQ(tree_of(run.files().restore()), files_of(rank));
  const auto next = static_cast<std::uint32_t>(rank + 1) % 3;
  EXPECT_EQ(tree_of(run.files().restore_from({next, next})), files_of(next));
  EXPECT_EQ(tree_of(run.files().restore_all()), everything);
  run.close();
}

TEST_F(FilesOfRanks, FewerRanksMustSayWhoseFilesTheyWant) {
  save_files(MPI_COMM_WORLD, files_of(rank));
  if (pair == MPI_COMM_NULL) return;
  Checkpointer run{"run", pair};
  EXPECT_THAT([&] { run.files().restore(); },
              fails_with(PERDURE_ERROR_MISMATCH, "written by 3 ranks, and this job has 2"));
  EXPECT_EQ(tree_of(rank == 0 ? run.files().restore_from({}) : run.files().restore_all()),
            rank == 0 ? FileTree{} : everything);
  run.close();
}

TEST_F(FilesOfRanks, MoreRanksMayShareAWriterButNotInventOne) {
  save_files(pair, files_of(rank));
  Checkpointer run{"run", MPI_COMM_WORLD};
  const auto own = static_cast<std::uint32_t>(rank);
  EXPECT_THAT([&] { run.files().restore_from({own}); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "ranks 0 to 1, not by 2"));
  EXPECT_EQ(tree_of(run.files().restore_from({own % 2})), files_of(rank % 2));
  run.close();
}

TEST_F(FilesOfRanks, NamesakesNeedAFolderForEachWriter) {
  save_files(MPI_COMM_WORLD, rank == 2 ? FileTree{} : FileTree{{"state", std::to_string(rank)}});
  Checkpointer run{"run", MPI_COMM_WORLD};
  EXPECT_THAT([&] { rank == 1 ? run.files().restore_all() : run.files().restore(); },
              fails_with(PERDURE_ERROR_EXISTS, "\"state\", one of them from rank 1"));
  EXPECT_EQ(tree_of(run.files().restore_all(Arrange::by_rank)),
            (FileTree{{"0/", ""}, {"0/state", "0"}, {"1/", ""}, {"1/state", "1"}, {"2/", ""}}));
  run.close();
}

TEST_F(FilesOfRanks, AFileThatOneRankRefusesHidesTheVersionFromAll) {
  Checkpointer run{"run", MPI_COMM_WORLD};
  run.begin(1);
  run.commit();
  run.begin(2);
  if (rank == 1) {
    write_tree(run.files().folder(), {{"link", "-> .."}});
    EXPECT_THROW(run.commit(), Error);
  } else {
    run.commit();
  }
  EXPECT_EQ(run.files().restore().value().version, 1);
}

}  // namespace
}  // namespace perdure::test

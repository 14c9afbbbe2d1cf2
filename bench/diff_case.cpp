// What comparing two runs costs, from fingerprints and from the data, beside h5diff and numpy.

#include <algorithm>
#include <fstream>
#include <random>

#include "base/units.hpp"
#include "cases.hpp"
#include "storage/fingerprint/piece_print.hpp"
#include "system/programs.hpp"
#include "timed_command.hpp"
#include "trial.hpp"

namespace perdure::bench {
namespace {

constexpr double diff_atol = 1e-6;
constexpr double diff_noise = 0.02 * diff_atol;

constexpr const char* numpy_comparison = R"(
import sys, numpy
with open(sys.argv[1]) as a, open(sys.argv[2]) as b:
    while (block := numpy.fromfile(a, count=1 << 17)).size:
        block -= numpy.fromfile(b, count=block.size)
        if not numpy.abs(block, out=block).max() <= float(sys.argv[3]):
            sys.exit("different")
)";

/// Each is a path, or empty if it isn't installed.
struct DiffTools {
  std::string perdure;
  std::string h5diff;
  std::string h5import;
  std::string python;
};

Result<DiffTools> find_diff_tools(const Plan& plan, Section& section) {
  DiffTools tools{cli::find_companion("perdure").value_or(""),
                  cli::find_program("h5diff").value_or(""),
                  cli::find_program("h5import").value_or("")};
  if (tools.perdure.empty()) {
    return Error{ErrorKind::not_found, "perdure is neither beside perdure-bench nor in PATH"};
  }
  if (tools.h5diff.empty() || tools.h5import.empty()) {
    tools.h5diff.clear();
    section.notes.emplace_back("h5diff is skipped: it and h5import must be in PATH.");
  }
  for (const char* name : {"python3", "/usr/bin/python3"}) {
    const auto python = cli::find_program(name);
    if (tools.python.empty() && python && run_timed(plan, {*python, "-c", "import numpy"}).ok()) {
      tools.python = *python;
    }
  }
  if (tools.python.empty())
    section.notes.emplace_back("numpy is skipped: python3 can't import it.");
  return tools;
}

Status save_bytes(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  file.close();
  return file ? Status{} : system_failure("write", path, errno);
}

void time_fingerprinting(std::span<const double> values, Samples& samples) {
  const ByteView all = std::as_bytes(values);
  const RegionInfo region{"array", RegionKind::array, ElementType::float64, 8, {values.size()}};
  const Grid grid = Grid::fitting({.atol = diff_atol});
  const std::uint64_t size = piece_size(region);
  Bytes residues(residue_size(region, grid, size));
  const auto time_pieces = [&](const char* name, bool hashes, bool prints) {
    const Instant start = real_clock().now();
    for (std::uint64_t piece = 0; piece < piece_count(region); ++piece) {
      const ByteView bytes = all.subspan(piece * size, std::min(size, all.size() - piece * size));
      const Hash hash = hashes ? hash_bytes(bytes) : Hash{};
      if (!prints) continue;
      take_print(region, grid, piece, bytes, hash,
                 MutableBytes(residues).first(residue_size(region, grid, bytes.size())));
    }
    samples.add(name, to_seconds(real_clock().now() - start));
  };
  time_pieces("hash", /*hashes=*/true, /*prints=*/false);
  time_pieces("print", /*hashes=*/false, /*prints=*/true);
  time_pieces("hash_and_print", /*hashes=*/true, /*prints=*/true);
}

/// Runs commands on the files "first", "copy" and "noisy", and those made from them.
class DiffTrial {
 public:
  DiffTrial(const Plan& plan, DiffTools tools, std::string folder)
      : plan_(plan), tools_(std::move(tools)), folder_(std::move(folder)) {}

  Status prepare() {
    PERDURE_TRY(write_arrays());
    for (const std::string name : {"first", "copy", "noisy"}) {
      PERDURE_TRY(run_perdure({"fingerprint", file(name), "-o", file(name + ".prints")}));
    }
    if (tools_.h5diff.empty()) return {};
    PERDURE_TRY(save_bytes(file("layout"),
                           fmt::format("PATH array\nINPUT-CLASS FP\nINPUT-SIZE 64\nRANK 1\n"
                                       "DIMENSION-SIZES {}\nOUTPUT-CLASS FP\nOUTPUT-SIZE 64\n",
                                       plan_.size / sizeof(double))));
    for (const std::string name : {"first", "noisy"}) {
      PERDURE_TRY(run_timed(
          plan_, {tools_.h5import, file(name), "-c", file("layout"), "-o", file(name + ".h5")}));
    }
    return {};
  }

  Status run_round() {
    PERDURE_TRY(diff_quickly("identical", "copy.prints"));
    PERDURE_TRY(diff_quickly("noise", "noisy.prints"));
    if (!tools_.python.empty()) {
      PERDURE_TRY(drop_from_page_cache(folder_));
      PERDURE_TRY(time_tool("cold_numpy", {tools_.python, "-c", numpy_comparison, file("first"),
                                           file("noisy"), atol_}));
    }
    const std::string suffix = tools_.h5diff.empty() ? "" : ".h5";
    const std::string first = file("first" + suffix);
    const std::string noisy = file("noisy" + suffix);
    if (!tools_.h5diff.empty()) {
      PERDURE_TRY(drop_from_page_cache(folder_));
      for (const char* name : {"cold_h5diff", "warm_h5diff"}) {
        PERDURE_TRY(time_tool(name, {tools_.h5diff, "--delta=" + atol_, first, noisy}));
      }
    } else {
      PERDURE_TRY(run_perdure({"diff", first, noisy}));
    }
    PERDURE_ASSIGN(const CommandRun warm, run_perdure({"diff", first, noisy}));
    samples_.add("warm", warm.seconds);
    return {};
  }

  const Samples& samples() const { return samples_; }
  double peak_bytes() const { return peak_bytes_; }

 private:
  std::string file(const std::string& name) const { return folder_ + '/' + name; }

  Status write_arrays() {
    std::mt19937_64 random;
    const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
    std::vector<double> values(plan_.size / sizeof(double));
    std::ranges::generate(values, uniform);
    for (int round = 0; round < plan_.rounds; ++round) time_fingerprinting(values, samples_);
    const std::string_view bytes = text_of(std::as_bytes(std::span(values)));
    PERDURE_TRY(save_bytes(file("first"), bytes));
    PERDURE_TRY(save_bytes(file("copy"), bytes));
    for (double& value : values) value += diff_noise * (2 * uniform() - 1);
    return save_bytes(file("noisy"), bytes);
  }

  Status time_tool(const char* name, const std::vector<std::string>& command) {
    PERDURE_ASSIGN(const CommandRun run, run_timed(plan_, command));
    samples_.add(name, run.seconds);
    return {};
  }

  Result<CommandRun> run_perdure(std::vector<std::string> words) {
    words.insert(words.begin(), tools_.perdure);
    words.insert(words.end(), {"--atol", atol_, "--dtype", "float64", "--json"});
    PERDURE_ASSIGN(CommandRun run, run_timed(plan_, words));
    peak_bytes_ = std::max(peak_bytes_, run.peak_bytes);
    return run;
  }

  Status diff_quickly(const std::string& name, const std::string& other) {
    PERDURE_TRY(drop_from_page_cache(folder_));
    PERDURE_ASSIGN(const CommandRun run,
                   run_perdure({"diff", file("first.prints"), file(other), "--quick"}));
    constexpr std::string_view field = "\"bytes_read\":";
    const std::size_t at = run.output.find(field);
    if (at == std::string::npos) return Error{ErrorKind::io, "perdure diff gave no bytes_read"};
    samples_.add("read_" + name, std::stod(run.output.substr(at + field.size())));
    samples_.add("cold_" + name, run.seconds);
    return {};
  }

  const Plan& plan_;
  DiffTools tools_;
  std::string folder_;
  std::string atol_ = fmt::format("{}", diff_atol);
  Samples samples_;
  double peak_bytes_ = 0;
};

void add_diff_rows(const Plan& plan, const DiffTrial& trial, Section& section) {
  const Samples& samples = trial.samples();
  const auto within = [&](const char* measure, const std::vector<double>& ours,
                          const char* allowance, double bytes, const char* group) {
    section.add({measure, ours, allowance, {bytes}, Ratio::times_longer, 1, Unit::bytes}, group);
  };
  const auto against = [&](const char* measure, const char* ours, const char* tool,
                           const char* theirs, Ratio ratio, double target, const char* group) {
    section.add({measure, samples[ours], tool, samples[theirs], ratio, target}, group);
  };
  const double both = 2.0 * static_cast<double>(plan.size);
  const char* group = "From fingerprints, with --quick and nothing cached";
  within("Read, if identical", samples["read_identical"], "0.1% of both", 0.001 * both, group);
  within("Read, with noise", samples["read_noise"], "8% of both", 0.08 * both, group);
  section.add({"Time, if identical", samples["cold_identical"]}, group);
  against("Time, with noise", "cold_noise", "h5diff", "cold_h5diff", Ratio::times_shorter, 10,
          group);
  against("Time, with noise", "cold_noise", "numpy", "cold_numpy", Ratio::times_shorter, 10, group);
  against("Time, with noise", "warm", "h5diff", "warm_h5diff", Ratio::times_shorter, 5,
          "From cached data");
  group = "On one thread";
  against("Fingerprinting", "print", "XXH3", "hash", Ratio::times_longer, 3, group);
  against("The same with its hash", "hash_and_print", "XXH3", "hash", Ratio::times_longer, 3,
          group);
  within("Peak memory", {trial.peak_bytes()}, "allowance", 256.0 * mib, "Of any command");
}

}  // namespace

Status run_diff(const Plan& plan, Section& section) {
  section.title = fmt::format("{} of doubles a side, with noise at 2% of the tolerance",
                              format_size(plan.size));
  if (const std::string why = shortage_of(plan, {3 * plan.size, 0, 6 * plan.size}); !why.empty()) {
    section.notes.push_back(fmt::format("Skipped: {}.", why));
    return {};
  }
  PERDURE_ASSIGN(DiffTools tools, find_diff_tools(plan, section));
  PERDURE_ASSIGN(const TemporaryFolder folder, TemporaryFolder::create(plan.folder));
  DiffTrial trial(plan, std::move(tools), folder.path());
  PERDURE_TRY(trial.prepare());
  for (int round = 0; round < plan.rounds; ++round) PERDURE_TRY(trial.run_round());
  add_diff_rows(plan, trial, section);
  return {};
}

}  // namespace perdure::bench

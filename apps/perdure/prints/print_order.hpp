#pragma once

// Takes the fingerprints that `perdure fingerprint` is asked for.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "analysis/history/history.hpp"
#include "storage/fingerprint/print_file.hpp"
#include "storage/store/catalogue.hpp"

namespace perdure::cli {

struct PrintedVersion {
  enum class Outcome : std::uint8_t {
    taken,
    present,   ///< It has sound ones, at that tolerance and with those types.
    replaced,  ///< It had others.
    skipped,   ///< It is being deleted, or its job is taking them.
  };

  Series series;
  WriteId write;
  Outcome outcome = Outcome::taken;
  std::uint64_t bytes = 0;  ///< Of the data that was read.
};

class PrintOrder {
 public:
  /// `patterns` choose regions; none for all.
  PrintOrder(const Tolerance& tolerance, Typing typing, std::vector<std::string> patterns)
      : tolerance_(tolerance), typing_(std::move(typing)), patterns_(std::move(patterns)) {}

  /// Told what part of a version is done, from 0 to 1.
  std::function<void(double)> on_progress = [](double) {};

  /// Puts them beside a complete version.
  Result<PrintedVersion> put_in_store(const Store& store, const CatalogueEntry& entry);

  /// These make one file. `finish` refuses it if a pattern has fitted nothing.
  void begin(std::unique_ptr<ObjectWriter> file);
  Result<PrintedVersion> add(const Store& store, const CatalogueEntry& entry);
  /// For a file of arrays. Returns the bytes read.
  Result<std::uint64_t> add(const analysis::Snapshot& arrays);
  Status finish(Attributes attributes);

  /// The chosen arrays whose elements can't be read.
  const std::vector<std::string>& foreign() const { return foreign_; }
  std::uint64_t bytes_written() const { return bytes_written_; }

 private:
  bool is_chosen(const std::string& region);
  /// Returns the bytes read.
  Result<std::uint64_t> add(const PrintSource& source, std::uint32_t ranks);
  Result<std::uint64_t> add(const Store& store, const ShardId& shard);
  Status check_present(const Store& store, const CatalogueEntry& entry) const;

  Tolerance tolerance_;
  Typing typing_;
  std::vector<std::string> patterns_;
  std::set<std::string> fitted_;
  std::vector<std::string> foreign_;
  std::unique_ptr<PrintWriter> writer_;
  std::uint64_t bytes_written_ = 0;
};

}  // namespace perdure::cli

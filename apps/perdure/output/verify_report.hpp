#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "output/json.hpp"
#include "storage/store/parity_check.hpp"
#include "storage/store/repair.hpp"
#include "store_arguments.hpp"

namespace perdure::cli {

struct TriedRepair {
  RepairStep step;
  Status outcome;
};

struct CheckedWrite {
  CatalogueEntry entry;
  Verdict found;
  std::vector<TriedRepair> repairs;
  Verdict now;  ///< The same as `found` unless something was repaired.
};

/// What `verify` found, printed as it goes or as one JSON document at the end.
class VerifyReport {
 public:
  VerifyReport(const OpenedStore& opened, bool as_json, bool dry_run)
      : opened_(opened), as_json_(as_json), dry_run_(dry_run) {}

  /// `repair` is unset if none was asked for.
  void add_bad_identity(const Error& error, const std::optional<Status>& repair);
  void add(const CheckedWrite& checked);
  void add_incomplete(const CatalogueEntry& entry);
  void add_parity(const CatalogueEntry& entry, const ParityVerdict& verdict);
  /// One file of fingerprints.
  void add_prints(const Series& series, const WriteId& write, const Status& checked);
  /// Something that could not be checked at all.
  void add_failure(const Error& error);

  /// Prints the conclusion.
  Exit finish() const;

 private:
  void print_write(const CheckedWrite& checked) const;
  void print_conclusion() const;
  std::string describe_repair(const TriedRepair& repair) const;
  Json::Object to_json(const CheckedWrite& checked) const;

  const OpenedStore& opened_;
  bool as_json_;
  bool dry_run_;
  std::string identity_ = "sound";
  Json::Array writes_;
  Json::Array parity_problems_;
  std::uint64_t parity_files_ = 0;
  std::uint64_t damaged_parity_ = 0;
  Json::Array print_problems_;
  std::uint64_t print_files_ = 0;
  std::map<std::string, std::vector<std::string>> affected_;  ///< The versions, by faulty file.
  std::vector<std::string> incomplete_;
  std::vector<std::string> failures_;
  std::uint64_t checked_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t damaged_ = 0;
  std::uint64_t unreadable_ = 0;
  std::uint64_t repaired_ = 0;
  std::uint64_t lost_ = 0;
  bool repair_would_help_ = false;
};

}  // namespace perdure::cli

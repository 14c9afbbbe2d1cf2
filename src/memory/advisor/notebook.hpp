#pragma once

#include <string>

#include "memory/advisor/records.hpp"

namespace perdure::advisor {

/// A folder with a journal of profiles and runs, which only grows, and the model made from it.
/// Several processes on one host may use it at once.
class Notebook {
 public:
  static Result<Notebook> open(std::string folder);
  /// Opens it, after making it if need be.
  static Result<Notebook> create(std::string folder);

  /// As it was at the open.
  const History& history() const { return history_; }
  Result<std::shared_ptr<const Workload>> find(std::string_view name) const;

  Status add(const Workload& workload) const { return append(record_of(workload)); }
  Status add(const Run& run) const { return append(record_of(run)); }

  /// Trains on all runs, and stores the model if the folder can be written.
  Result<Training> train() const;
  /// The stored one, unless there have been runs since.
  Result<Model> model() const;

 private:
  Notebook() = default;
  Status append(const std::string& record) const;
  Status store(const Model& model) const;

  std::string folder_;
  History history_;
  std::string digest_;  ///< Of the journal.
};

}  // namespace perdure::advisor

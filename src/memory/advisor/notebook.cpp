#include "memory/advisor/notebook.hpp"

#include "base/file_system.hpp"
#include "base/host.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "memory/advisor/whole_file.hpp"

namespace perdure::advisor {
namespace {

constexpr const char* journal_file = "/runs.jsonl";
constexpr const char* model_file = "/model.json";

/// A crash may have cut the last line short, and the next must not be lost with it.
Result<bool> ends_within_line(const std::string& path) {
  PERDURE_ASSIGN(const auto file, real_file_system().open(path));
  PERDURE_ASSIGN(const std::uint64_t size, file->size());
  std::byte last{'\n'};
  if (size > 0) PERDURE_TRY(file->read_at(size - 1, {&last, 1}));
  return last != std::byte{'\n'};
}

}  // namespace

Result<Notebook> Notebook::open(std::string folder) {
  const std::string path = folder + journal_file;
  const Result<std::string> text = read_whole_file(path);
  if (text.is(ErrorKind::not_found)) {
    return make_error(ErrorKind::not_found,
                      "{} holds no measurements; `perdure advise measure` makes the first",
                      in_quotes(folder));
  }
  PERDURE_TRY(text);
  Result<History> history = parse_journal(*text);
  if (!history.ok()) return history.error().within("cannot read " + path);
  if (const auto& lines = history->unreadable_lines; !lines.empty()) {
    warn(fmt::format("{}:{}: leaving out this damaged line{}", path, lines.front(),
                     lines.size() > 1 ? fmt::format(", and {} more", lines.size() - 1) : ""));
  }
  Notebook notebook;
  notebook.folder_ = std::move(folder);
  notebook.history_ = *std::move(history);
  notebook.digest_ = digest_of(*text);
  return notebook;
}

Result<Notebook> Notebook::create(std::string folder) {
  PERDURE_TRY(make_directories(real_file_system(), folder));
  PERDURE_TRY(real_file_system().append(folder + journal_file, ""));
  return open(std::move(folder));
}

Result<std::shared_ptr<const Workload>> Notebook::find(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const auto& [known, workload] : history_.workloads) {
    if (known == name) return workload;
    names.push_back(known);
  }
  return make_error(ErrorKind::not_found, "{} has no workload {}; {}", folder_, in_quotes(name),
                    names.empty() ? "`perdure advise measure` adds one"
                                  : fmt::format("the nearest is {}", nearest_word(name, names)));
}

Result<Training> Notebook::train() const {
  PERDURE_ASSIGN(Training training, advisor::train(learnable(history_.runs)));
  if (!training.model.fit) return training;
  const Status stored = store(training.model);
  if (stored.is(ErrorKind::unsupported)) return stored.error();
  if (!stored.ok()) warn(stored.error().message + "; the model will be trained again next time");
  return training;
}

Result<Model> Notebook::model() const {
  const std::string path = folder_ + model_file;
  const auto stored = load_model(read_whole_file(path).value_or(""), digest_);
  if (!stored.ok()) return stored.error().within("cannot use " + path);
  if (*stored) return **stored;
  PERDURE_ASSIGN(Training training, train());
  return std::move(training.model);
}

Status Notebook::append(const std::string& record) const {
  const std::string path = folder_ + journal_file;
  PERDURE_ASSIGN(const bool is_cut, ends_within_line(path));
  return status_of(real_file_system().append(path, (is_cut ? "\n" : "") + record));
}

// It isn't synced, since a model that is lost or damaged is made again.
Status Notebook::store(const Model& model) const {
  const std::string path = folder_ + model_file;
  const auto older = load_model(read_whole_file(path).value_or(""), /*source=*/"");
  if (!older.ok()) return older.error().within("cannot replace " + path);
  PERDURE_ASSIGN(const std::string text, save_model(model, digest_));
  FileSystem& files = real_file_system();
  const std::string temporary = fmt::format("{}.{:016x}", path, random_id());
  Status stored = status_of(files.append(temporary, text));
  if (stored.ok()) stored = files.rename(temporary, path);
  if (!stored.ok()) (void)files.remove_file(temporary);
  return stored;
}

}  // namespace perdure::advisor

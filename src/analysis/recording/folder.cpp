#include "analysis/recording/folder.hpp"

#include <chrono>

#include "base/file_system.hpp"
#include "base/host.hpp"
#include "base/text.hpp"

namespace perdure::recording {
namespace {

constexpr std::string_view draft_prefix = ".manifest-";

std::string manifest_in(const std::string& folder) { return folder + '/' + manifest_name; }

Status write_manifest(const std::string& folder, const RunHeader& header) {
  FileSystem& files = real_file_system();
  const std::string draft = fmt::format("{}/{}{:016x}", folder, draft_prefix, random_id());
  PERDURE_ASSIGN(const auto file, files.create(draft));
  Status outcome = file->write_at(0, std::as_bytes(std::span(&header, 1)));
  outcome.also(file->close());
  if (outcome.ok()) outcome = files.link(draft, manifest_in(folder));
  (void)files.remove_file(draft);
  return outcome;
}

}  // namespace

Status check_signature(const Signature& found, const Signature& wanted, const std::string& path) {
  if (found.magic != wanted.magic || found.version == 0) {
    return make_error(ErrorKind::damaged, "{} is damaged, or is no part of a recording", path);
  }
  if (found.version <= format_version) return {};
  return make_error(ErrorKind::unsupported,
                    "{} is in version {} of the format of recordings, and this Perdure reads up to "
                    "version {}; use a newer one",
                    path, found.version, format_version);
}

Result<RunHeader> read_manifest(const std::string& folder) {
  const std::string path = manifest_in(folder);
  PERDURE_ASSIGN(const auto file, real_file_system().open(path));
  RunHeader header{.signature = {}};
  PERDURE_ASSIGN(const std::size_t size,
                 file->read_at(0, std::as_writable_bytes(std::span(&header, 1))));
  PERDURE_TRY(check_signature(header.signature, manifest_signature, path));
  if (size < sizeof header) return make_error(ErrorKind::damaged, "{} is cut off", path);
  return header;
}

std::string describe_command(std::string_view arguments) {
  if (arguments.ends_with('\0')) arguments.remove_suffix(1);
  const auto words = split(arguments, '\0');
  const auto cut_words = [&](std::size_t index) {
    return describe_arguments(std::string(words[index - 1]) + '\0' + std::string(words[index]) +
                              '\0');
  };
  std::string line = describe_arguments(words.front());
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string pair = cut_words(index);
    line += ' ';
    line += pair.ends_with("***") ? pair.substr(pair.rfind(' ') + 1) : words[index];
  }
  std::replace_if(
      line.begin(), line.end(), [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return line;
}

Status begin_recording(const std::string& folder, const NewRecording& run) {
  RunHeader header{.limit_bytes = run.limit_bytes};
  header.start_ns =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  run.launch.copy(header.launch.data(), header.launch.size());
  run.command.copy(header.command.data(), header.command.size());

  PERDURE_TRY(make_directories(real_file_system(), folder));
  PERDURE_ASSIGN(const auto entries, real_file_system().list(folder));
  const auto is_draft = [](const auto& entry) { return entry.name.starts_with(draft_prefix); };
  if (std::all_of(entries.begin(), entries.end(), is_draft)) {
    Status written = write_manifest(folder, header);
    if (!written.is(ErrorKind::exists) && (!written.ok() || run.launch.empty())) return written;
  }
  const Result<RunHeader> present = read_manifest(folder);
  if (present.ok() && !run.launch.empty() && present->launch == header.launch) {
    Status joined =
        status_of(real_file_system().create(fmt::format("{}/.rank-{}", folder, run.rank)));
    if (!joined.is(ErrorKind::exists)) return joined;
  }
  return make_error(ErrorKind::exists, "cannot record into {}: it {}; name a new folder", folder,
                    present.ok() ? "holds another run" : "isn't empty");
}

}  // namespace perdure::recording

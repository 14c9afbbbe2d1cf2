#include "training/redo/log_folder.hpp"

#include "base/text.hpp"

namespace perdure::tables {
namespace {

constexpr std::string_view making_file = "incomplete";
constexpr std::string_view temporary_suffix = ".tmp";

std::string numbered(std::uint32_t number, std::string_view suffix) {
  return fmt::format("{:010}{}", number, suffix);
}

std::optional<std::uint32_t> number_in(std::string_view name, std::string_view suffix) {
  const auto number = whole_number<std::uint32_t>(name.substr(0, name.find('.')));
  return number && numbered(*number, suffix) == name ? number : std::nullopt;
}

Result<std::uint64_t> read_mark(const LogFolder& folder, File& segment, std::uint32_t number) {
  PERDURE_ASSIGN(const std::uint64_t size, segment.size());
  if (size < first_record_offset) {
    return make_error(ErrorKind::damaged, "it ends too soon, at byte {}", size);
  }
  const auto frame = Frame::read(segment, direct_alignment, first_record_offset,
                                 folder.salt({number, direct_alignment}));
  // It is written in place, so a power cut may tear it. All that is there must then be sound.
  return frame.ok() ? Decoder(frame->payload()).number() : size;
}

}  // namespace

void encode(Encoder& out, Position position) {
  out.number(position.segment);
  out.number(position.offset);
}

Position decode_position(Decoder& in) { return {in.number32(), in.number()}; }

std::uint32_t Survey::newest() const {
  return std::max(segments.empty() ? 0 : *segments.rbegin(), tips.empty() ? 0 : *tips.rbegin());
}

std::string LogFolder::segment_path(std::uint32_t number) const {
  return path + '/' + numbered(number, ".rows");
}

Result<Survey> LogFolder::survey() const {
  Survey found;
  const auto entries = files->list(path);
  if (entries.is(ErrorKind::not_found)) return found;
  PERDURE_TRY(entries);
  for (const auto& [name, is_directory] : *entries) {
    if (const auto segment = number_in(name, ".rows")) {
      found.segments.insert(*segment);
    } else if (const auto tip = number_in(name, ".tip")) {
      found.tips.insert(*tip);
    } else if (name == "index.tmp" || number_in(name, ".rows.tmp")) {
      found.temporaries.push_back(path + '/' + name);
    } else if (name == "index" && !is_directory) {
      found.has_index = true;
    } else if (name == making_file && !is_directory) {
      found.is_being_made = true;
    } else if (name != lock_file && name != "lost+found" && !name.starts_with('.')) {
      found.foreign = name;
    }
  }
  return found;
}

Status LogFolder::begin_making(const Survey& survey) const {
  PERDURE_TRY(make_directories(*files, path));
  PERDURE_TRY(files->append(fmt::format("{}/{}", path, making_file), ""));
  PERDURE_TRY(files->sync_directory(path));
  for (std::string folder = path; folder != "/" && !(folder = parent_of(folder)).empty();) {
    const Status synced = files->sync_directory(folder);
    if (!synced.is(ErrorKind::denied)) PERDURE_TRY(synced);
  }
  std::vector<std::string> left = survey.temporaries;
  if (survey.has_index) left.push_back(index_path());
  for (const std::uint32_t number : survey.segments) left.push_back(segment_path(number));
  for (const std::uint32_t number : survey.tips)
    left.push_back(path + '/' + numbered(number, ".tip"));
  for (const std::string& file : left) PERDURE_TRY(files->remove_file(file));
  return {};
}

Status LogFolder::end_making() const {
  PERDURE_TRY(files->remove_file(fmt::format("{}/{}", path, making_file)));
  return files->sync_directory(path);
}

void LogFolder::tidy(const Survey& survey) const {
  for (const std::string& file : survey.temporaries) (void)files->remove_file(file);
  for (const std::uint32_t tip : survey.tips) {
    if (tip != *survey.tips.rbegin()) (void)files->remove_file(path + '/' + numbered(tip, ".tip"));
  }
}

Result<std::unique_ptr<File>> LogFolder::create_temporary(const std::string& target) const {
  discard_temporary(target);
  PERDURE_ASSIGN(auto file, files->create(target + std::string(temporary_suffix)));
  file->set_direct(true);
  return file;
}

Status LogFolder::publish(File& file, const std::string& target) const {
  PERDURE_TRY(file.sync());
  PERDURE_TRY(files->rename(target + std::string(temporary_suffix), target));
  return files->sync_directory(path);
}

void LogFolder::discard_temporary(const std::string& target) const {
  (void)files->remove_file(target + std::string(temporary_suffix));
}

Result<std::unique_ptr<File>> LogFolder::create_segment(std::uint32_t number,
                                                        Position previous) const {
  const std::string target = segment_path(number);
  PERDURE_ASSIGN(auto file, create_temporary(target));
  Encoder heading;
  encode(heading, previous);
  Status made = file->write_at(0, Frame::of(heading.bytes(), salt({number, 0})).blocks());
  if (made.ok()) made = mark(*file, {number, first_record_offset});
  if (made.ok()) made = publish(*file, target);
  if (!made.ok()) {
    discard_temporary(target);
    return made.error();
  }
  const std::string tip = path + '/' + numbered(number, ".tip");
  if (!files->rename(path + '/' + numbered(previous.segment, ".tip"), tip).ok()) {
    PERDURE_TRY(files->append(tip, ""));
  }
  return file;
}

Status LogFolder::mark(File& segment, Position end) const {
  Encoder synced;
  synced.number(end.offset);
  const Frame frame = Frame::of(synced.bytes(), salt({end.segment, direct_alignment}));
  return segment.write_at(direct_alignment, frame.blocks());
}

Result<SegmentHeading> LogFolder::read_heading(File& segment, std::uint32_t number) const {
  PERDURE_ASSIGN(const Frame frame, Frame::read(segment, 0, direct_alignment, salt({number, 0})));
  Decoder in(frame.payload());
  const Position previous = decode_position(in);
  if (!in.finished() || previous.segment >= number) {
    return Error{ErrorKind::damaged, "its heading makes no sense"};
  }
  PERDURE_ASSIGN(const std::uint64_t synced, read_mark(*this, segment, number));
  return SegmentHeading{previous, synced};
}

}  // namespace perdure::tables

#include "doctor/folder_probe.hpp"

#include <fcntl.h>
#include <mntent.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <random>

#include "base/clock.hpp"
#include "base/host.hpp"

namespace perdure::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t most_blocks = 16;
constexpr Duration most_writing_time = std::chrono::seconds(1);

struct alignas(direct_alignment) Block {
  std::array<std::uint64_t, 2 * mib / sizeof(std::uint64_t)> words;
};

std::string file_system_name(const std::string& path) {
  std::error_code error;
  const std::string real = fs::canonical(path, error).string() + '/';
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(::setmntent("/proc/self/mounts", "r"),
                                                     ::endmntent);
  std::string name = "unknown";
  std::size_t longest = 0;
  while (const mntent* mount = mounts ? ::getmntent(mounts.get()) : nullptr) {
    std::string point = mount->mnt_dir;
    if (!point.ends_with('/')) point += '/';
    if (!real.starts_with(point) || point.size() < longest) continue;
    longest = point.size();
    name = mount->mnt_type;
  }
  return name;
}

/// Some file systems accept the flag and then refuse the write.
bool try_direct_io(const Descriptor& file, const Block& block) {
  if (::fcntl(file.get(), F_SETFL, O_DIRECT) == 0 &&
      ::pwrite(file.get(), &block, direct_alignment, 0) > 0) {
    return true;
  }
  ::fcntl(file.get(), F_SETFL, 0);
  return false;
}

Result<Speeds> measure(const std::string& folder, const VolumeFacts& volume) {
  PERDURE_ASSIGN(const Descriptor file, create_nameless(folder));
  const auto block = std::make_unique<Block>();
  std::ranges::generate(block->words, std::mt19937_64(random_id()));  // Nothing can compress it.
  Speeds speeds{.direct_io = !volume.in_memory && try_direct_io(file, *block)};

  // A running job may need the space.
  const std::uint64_t budget =
      std::clamp(round_down(volume.free_bytes / 4, direct_alignment),
                 std::uint64_t{direct_alignment}, most_blocks * sizeof(Block));
  Clock& clock = real_clock();
  const Instant start = clock.now();
  std::uint64_t size = 0;
  while (size < budget && (size == 0 || clock.now() - start < most_writing_time)) {
    const ssize_t count = ::pwrite(file.get(), block.get(), std::min(sizeof(Block), budget - size),
                                   static_cast<off_t>(size));
    if (count <= 0) return system_failure("write in", folder, count == 0 ? ENOSPC : errno);
    size += static_cast<std::uint64_t>(count);
  }
  if (::fsync(file.get()) != 0) return system_failure("sync a file in", folder, errno);
  speeds.write_bytes_per_s = static_cast<double>(size) / to_seconds(clock.now() - start);

  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  const Instant written = clock.now();
  for (std::uint64_t offset = 0; offset < size; offset += sizeof(Block)) {
    if (::pread(file.get(), block.get(), sizeof(Block), static_cast<off_t>(offset)) < 0) {
      return system_failure("read in", folder, errno);
    }
  }
  speeds.read_bytes_per_s = static_cast<double>(size) / to_seconds(clock.now() - written);
  return speeds;
}

Status fill_in(FolderProbe& probe, const std::string& folder) {
  probe.file_system = file_system_name(folder);
  PERDURE_ASSIGN(probe.volume, real_file_system().volume(folder));
  PERDURE_ASSIGN(probe.speeds, measure(folder, probe.volume));
  return {};
}

}  // namespace

std::string nearest_existing(const std::string& path) {
  std::string folder = path;
  std::error_code error;
  while (folder.size() > 1 && !fs::exists(fs::symlink_status(folder, error))) {
    folder = parent_of(folder);
  }
  return folder;
}

Result<Descriptor> create_nameless(const std::string& folder) {
  std::string path = folder + "/.perdure-probe-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid()) return system_failure("write in", folder, errno);
  ::unlink(path.c_str());
  return file;
}

FolderProbe probe_folder(const std::string& path) {
  const std::string folder = nearest_existing(path);
  FolderProbe probe{.exists = folder == path};
  if (const Status filled = fill_in(probe, folder); !filled.ok()) probe.failure = filled.error();
  return probe;
}

}  // namespace perdure::cli

#include "training/rows/writer_lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include <cerrno>
#include <list>
#include <mutex>

#include "base/descriptor.hpp"

namespace perdure::tables {
namespace {

struct HeldLocks {
  std::mutex mutex;
  std::list<Descriptor> files;
};

/// Never destroyed, since a group may be closed while the process exits.
HeldLocks& held_locks() {
  static HeldLocks* const held = [] {
    ::pthread_atfork([] { held_locks().mutex.lock(); }, [] { held_locks().mutex.unlock(); },
                     [] {
                       for (Descriptor& file : held_locks().files) file = {};
                       held_locks().mutex.unlock();
                     });
    return new HeldLocks;
  }();
  return *held;
}

}  // namespace

Result<std::shared_ptr<void>> lock_for_writing(const std::string& path, bool creates) {
  HeldLocks& held = held_locks();
  std::unique_lock lock(held.mutex);
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC | (creates ? O_CREAT : 0), 0666));
  if (!file.valid()) return system_failure("open", path, errno);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return system_failure("lock", path, errno);
    return Error{ErrorKind::busy, "another writer has it open", path};
  }
  const auto place = held.files.insert(held.files.end(), std::move(file));
  lock.unlock();
  return std::shared_ptr<void>(&*place, [&held, place](void*) {
    const std::lock_guard alone(held.mutex);
    // A program that is being started has a copy of the descriptor for a moment.
    if (place->valid()) ::flock(place->get(), LOCK_UN);
    held.files.erase(place);
  });
}

}  // namespace perdure::tables

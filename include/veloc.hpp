// VeloC's C++ API, served by Perdure. The members do what the functions of veloc.h do, and return
// true where those return VELOC_SUCCESS. None of them throws.
#ifndef PERDURE_VELOC_HPP
#define PERDURE_VELOC_HPP

#include <mpi.h>

// Programs written for VeloC count on getting <iostream> and <map> from here.
#include <cstddef>
#include <functional>
#include <iostream>
#include <map>
#include <set>
#include <string>

#include "veloc/defs.h"

namespace veloc {

class PERDURE_VELOC_API client_t {
 public:
  /// Fails by throwing, or by leaving the stream failed.
  using serializer_t = std::function<void(std::ostream&)>;
  /// Gets the checked bytes of its own region. Fails by returning false or by throwing.
  using deserializer_t = std::function<bool(std::istream&)>;
  using observer_t = std::function<void(const std::string& name, int version)>;

  /// Stands for all checkpoints that have no regions of their own.
  static constexpr const char* default_mem_group = "default";

  /// Deleting the client, which is optional, does what VELOC_Finalize(1) does.
  virtual ~client_t() = default;

  /// False if initializing failed, and after VELOC_Finalize: every other call then fails. VeloC
  /// has no such member.
  virtual bool is_initialized() = 0;

  virtual bool mem_protect(int id, void* ptr, std::size_t count, std::size_t base_size,
                           const std::string& name = default_mem_group) = 0;
  /// The two functions must not call the client.
  virtual bool mem_protect(int id, const serializer_t& serializer,
                           const deserializer_t& deserializer,
                           const std::string& name = default_mem_group) = 0;
  virtual bool mem_unprotect(int id, const std::string& name = default_mem_group) = 0;
  virtual bool mem_clear(const std::string& name = default_mem_group) = 0;

  /// Replaces the observer of `type`, which is VELOC_OBSERVE_CKPT_END. It may call the client.
  virtual bool register_observer(int type, const observer_t& observer) = 0;

  virtual bool checkpoint(const std::string& name, int version) = 0;
  virtual bool checkpoint_begin(const std::string& name, int version) = 0;
  virtual bool checkpoint_mem(int mode = VELOC_CKPT_ALL, const std::set<int>& ids = {}) = 0;
  virtual bool checkpoint_end(bool success) = 0;
  virtual bool checkpoint_wait() = 0;
  virtual bool checkpoint_finished() = 0;

  /// A `target_rank` that isn't negative names the rank, or the id of an independent process,
  /// whose data to read in place of one's own. These three are collective, except for
  /// restart_test with a `target_rank`.
  virtual int restart_test(const std::string& name, int limit, int target_rank = -1) = 0;
  virtual bool restart(const std::string& name, int version, int target_rank = -1) = 0;
  virtual bool restart_begin(const std::string& name, int version, int target_rank = -1) = 0;
  /// 0 for an unknown id, and on failure.
  virtual std::size_t recover_size(int id) = 0;
  virtual bool recover_mem(int mode = VELOC_RECOVER_ALL, const std::set<int>& ids = {}) = 0;
  virtual bool restart_end(bool success) = 0;

  /// Empty on failure.
  virtual std::string route_file(const std::string& original) = 0;
  virtual bool cleanup(const std::string& name) = 0;
};

/// Does what VELOC_Init or VELOC_Init_single does, and returns the one client of this process,
/// which the C API shares. The pointer is never null, and is valid until the caller deletes it.
PERDURE_VELOC_API client_t* get_client(MPI_Comm comm, const std::string& cfg_file);
PERDURE_VELOC_API client_t* get_client(unsigned int id, const std::string& cfg_file);

}  // namespace veloc

#endif

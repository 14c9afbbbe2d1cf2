#pragma once

// Why a client's request isn't met. Unlike an Error, it has Redfish's name for the cause.

#include "base/result.hpp"
#include "cluster/fabric/device.hpp"

namespace perdure::fabric {

struct Reason {
  unsigned status = 0;
  std::string_view id;

  bool operator==(const Reason&) const = default;
};

/// The comments name the arguments of each message.
namespace reason {
inline constexpr Reason wrong_value{400, "Base.1.22.PropertyValueError"};  ///< The property.
inline constexpr Reason zones_differ{400, "Composition.1.1.IncompatibleZone"};
inline constexpr Reason no_block{400, "Composition.1.1.ResourceBlockNotFound"};  ///< The block.
inline constexpr Reason forbidden{403, "Base.1.22.InsufficientPrivilege"};
inline constexpr Reason read_only{403, "Base.1.22.OperationNotAllowed"};
inline constexpr Reason not_found{404, "Base.1.22.ResourceNotFound"};  ///< Its type and name.
inline constexpr Reason block_in_use{409, "Composition.1.1.ResourceBlockInUse"};   ///< The block.
inline constexpr Reason block_unfit{409, "Composition.1.1.ResourceBlockInvalid"};  ///< The block.
/// The block, and the reservation.
inline constexpr Reason reserved{409, "Composition.1.1.SpecifiedResourceAlreadyReserved"};
inline constexpr Reason no_match{409, "Composition.1.1.NoResourceMatch"};  ///< The kind.
inline constexpr Reason in_use{409, "Base.1.22.ResourceInUse"};
inline constexpr Reason exists{409, "Base.1.22.ResourceAlreadyExists"};  ///< Type, key and value.
inline constexpr Reason over_limit{409, "Base.1.22.CreateLimitReachedForResource"};
inline constexpr Reason cancelled{409, "Base.1.22.OperationFailed"};
inline constexpr Reason internal{500, "Base.1.22.InternalError"};
inline constexpr Reason failed{502, "Base.1.22.OperationFailed"};
inline constexpr Reason stopping{503, "Base.1.22.ServiceShuttingDown"};
}  // namespace reason

struct Refusal {
  Refusal(Reason why, std::string text, Names words = {})
      : reason(why), message(std::move(text)), arguments(std::move(words)) {}
  Refusal(const Error& error) : Refusal(reason::internal, error.message) {}

  Reason reason;
  std::string message;
  Names arguments;
  std::string constraint;  ///< The one that an allocation failed on.
  bool may_pass = false;   ///< Waiting could help.
  std::size_t order = 0;   ///< Which of several it is about.
};

/// A Result whose error is a Refusal.
template <class T = std::monostate>
class [[nodiscard]] Answer {
 public:
  Answer() = default;
  Answer(T value) : state_(std::move(value)) {}
  Answer(Refusal refusal) : state_(std::move(refusal)) {}
  Answer(const Error& error) : state_(Refusal(error)) {}

  bool ok() const { return state_.index() == 0; }
  const Refusal& error() const { return std::get<1>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  const T* operator->() const { return &**this; }

 private:
  std::variant<T, Refusal> state_;
};

/// As in `missing("system", id)`.
Refusal missing(std::string_view type, const std::string& id);

}  // namespace perdure::fabric

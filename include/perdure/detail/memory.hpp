#pragma once

// Works out the address, element type and shape of what is passed to protect or add.

#include <perdure/region.h>

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <perdure/shape.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace perdure {
inline namespace v1 {
namespace detail {

template <class T>
constexpr perdure_type integer_type() {
  // The sign of plain char varies between machines, and a stored type must not.
  constexpr bool is_signed = std::is_signed_v<T> && !std::is_same_v<T, char>;
  switch (sizeof(T)) {
    case 1:
      return is_signed ? PERDURE_INT8 : PERDURE_UINT8;
    case 2:
      return is_signed ? PERDURE_INT16 : PERDURE_UINT16;
    case 4:
      return is_signed ? PERDURE_INT32 : PERDURE_UINT32;
    case 8:
      return is_signed ? PERDURE_INT64 : PERDURE_UINT64;
    default:
      return PERDURE_OPAQUE;
  }
}

template <class T>
constexpr perdure_type type_of() {
  if constexpr (std::is_enum_v<T>) return type_of<std::underlying_type_t<T>>();
  if (std::is_same_v<T, bool>) return PERDURE_BOOL;
  if (std::is_integral_v<T>) return integer_type<T>();
  if (std::is_same_v<T, float>) return PERDURE_FLOAT32;
  if (std::is_same_v<T, double>) return PERDURE_FLOAT64;
  if (std::is_same_v<T, std::complex<float>>) return PERDURE_COMPLEX64;
  if (std::is_same_v<T, std::complex<double>>) return PERDURE_COMPLEX128;
  return PERDURE_OPAQUE;
}

/// Takes C arrays and std::arrays apart, to any depth, into extents and an element.
template <class T>
struct Nested {
  using Element = T;
  static constexpr std::uint32_t dimensions = 0;
  static void append_extents(std::vector<std::uint64_t>& /*extents*/) {}
};

template <class T, std::size_t Length>
struct Nested<std::array<T, Length>> {
  using Element = typename Nested<std::remove_cv_t<T>>::Element;
  static constexpr std::uint32_t dimensions = 1 + Nested<std::remove_cv_t<T>>::dimensions;
  static void append_extents(std::vector<std::uint64_t>& extents) {
    extents.push_back(Length);
    Nested<std::remove_cv_t<T>>::append_extents(extents);
  }
};

template <class T, std::size_t Length>
struct Nested<T[Length]> : Nested<std::array<T, Length>> {};

template <class T>
using ElementOf = typename Nested<std::remove_cv_t<T>>::Element;

template <class T>
using ItemOf = std::remove_pointer_t<decltype(std::declval<T&>().data())>;

/// Whether T keeps its items elsewhere, side by side: a vector, string or span.
template <class T, class = void>
struct IsRange : std::false_type {};
template <class T>
struct IsRange<
    T, std::void_t<typename T::value_type, decltype(std::declval<T&>().size()),
                   std::enable_if_t<std::is_pointer_v<decltype(std::declval<T&>().data())>>>>
    : std::is_same<ElementOf<T>, std::remove_cv_t<T>> {};

/// Whether T is a range that doesn't own its items. std::span itself is not in C++17.
template <class T, class = void>
struct IsSpan : std::false_type {};
template <class T>
struct IsSpan<T, std::void_t<typename T::element_type>>
    : std::conjunction<IsRange<T>, std::is_trivially_copyable<T>> {};

template <class T, class = void>
struct IsResizable : std::false_type {};
template <class T>
struct IsResizable<T, std::void_t<decltype(std::declval<T&>().resize(std::size_t{}))>>
    : std::true_type {};

/// Describes items that lie side by side.
template <class Item>
class Items {
 public:
  using Element = ElementOf<Item>;
  static_assert(!std::is_void_v<Element>, "cast a void* to the type of its elements");
  static_assert(std::is_trivially_copyable_v<Element>,
                "Perdure copies bytes, so the elements must be trivially copyable; "
                "use protect_serialized for other types");
  static_assert(!std::is_pointer_v<Element> && !IsSpan<Element>::value,
                "an address means nothing after a restart; pass a pointer together with a shape");

  /// Without a shape, there is a first dimension only if `is_sequence`.
  Items(const Shape* shape, bool is_sequence, Distribution distribution)
      : counts_items_(shape == nullptr && is_sequence), distribution_(distribution) {
    if (shape != nullptr) {
      extents_ = shape->local();
      global_ = shape->global();
      offset_ = shape->offset();
      ghosts_before_ = shape->ghosts_before();
      ghosts_after_ = shape->ghosts_after();
      return;
    }
    if (is_sequence) extents_.push_back(0);
    Nested<std::remove_cv_t<Item>>::append_extents(extents_);
  }

  /// Leaves alone the fields that a newer library's struct has. It then points into this object.
  void describe(std::size_t item_count, perdure_layout& layout) {
    if (counts_items_) extents_[0] = item_count;
    layout.type = type_of<Element>();
    layout.element_size = sizeof(Element);
    layout.dimensions = static_cast<std::uint32_t>(extents_.size());
    layout.shape = extents_.data();
    layout.global_shape = global_.empty() ? nullptr : global_.data();
    layout.offset = offset_.empty() ? nullptr : offset_.data();
    layout.ghosts_before = ghosts_before_.empty() ? nullptr : ghosts_before_.data();
    layout.ghosts_after = ghosts_after_.empty() ? nullptr : ghosts_after_.data();
    layout.distribution = static_cast<perdure_distribution>(distribution_);
  }

  perdure_layout layout(std::size_t item_count) {
    perdure_layout described = PERDURE_LAYOUT_INIT;
    describe(item_count, described);
    return described;
  }

 private:
  bool counts_items_;
  Distribution distribution_;
  std::vector<std::uint64_t> extents_;
  std::vector<std::uint64_t> global_;
  std::vector<std::uint64_t> offset_;
  std::vector<std::uint64_t> ghosts_before_;
  std::vector<std::uint64_t> ghosts_after_;
};

/// Calls `use(data, size_bytes, layout)` with the memory that `object` stands for now.
template <bool HasShape, class Object, class Use>
perdure_status with_memory(Object& object, const Shape* shape, Distribution distribution,
                           const Use& use) {
  if constexpr (std::is_pointer_v<Object> && HasShape) {
    using Described = Items<std::remove_pointer_t<Object>>;
    const std::uint64_t size = shape->element_count() * sizeof(typename Described::Element);
    return use(object, static_cast<std::size_t>(size),
               Described(shape, true, distribution).layout(0));
  } else if constexpr (IsRange<Object>::value) {
    const auto count = static_cast<std::size_t>(object.size());
    return use(object.data(), count * sizeof(ItemOf<Object>),
               Items<ItemOf<Object>>(shape, true, distribution).layout(count));
  } else {
    return use(std::addressof(object), sizeof(Object),
               Items<Object>(shape, false, distribution).layout(1));
  }
}

inline Stored to_stored(const perdure_stored& stored) {
  const auto extents = [&](const std::uint64_t* values) {
    Extents copy;
    if (values != nullptr) copy.values.assign(values, values + stored.dimensions);
    return copy;
  };
  Shape shape(extents(stored.shape), extents(stored.global_shape), extents(stored.offset));
  if (stored.ghosts_before != nullptr) {
    shape = shape.with_ghosts(extents(stored.ghosts_before), extents(stored.ghosts_after));
  }
  return {stored.name,
          stored.kind,
          stored.type,
          stored.element_size,
          stored.size,
          std::move(shape),
          static_cast<Distribution>(stored.distribution)};
}

}  // namespace detail
}  // namespace v1
}  // namespace perdure

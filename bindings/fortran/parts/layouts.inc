! Shapes, between Fortran's order from 1 and C's order from 0.

module perdure_layouts
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64
  use perdure_c_api
  use perdure_constants
  use perdure_errors
  implicit none
  private
  public :: perdure_layout, perdure_box, perdure_replicated, perdure_list, perdure_stored
  public :: memory, describe, distribution_of, translate_stored

  integer, parameter :: most_dimensions = 15

  ! How the ranks' arrays of one name belong together.
  type :: perdure_layout
    private
    integer(c_int32_t) :: distribution = c_per_rank
    ! The length of a box's lists; 0 if it isn't a box, and -1 if they are unfit.
    integer :: dimensions = 0
    integer(int64), dimension(most_dimensions) :: global = 0, offset = 0, before = 0, after = 0
  end type perdure_layout

  type(perdure_layout), parameter :: perdure_replicated = perdure_layout(c_replicated)
  ! The last dimension counts the items.
  type(perdure_layout), parameter :: perdure_list = perdure_layout(c_list)

  ! A region as it was stored. The lists that don't apply to it are empty.
  type :: perdure_stored
    character(:), allocatable :: name
    integer :: kind = perdure_kind_array
    integer :: type = perdure_opaque
    integer(int64) :: element_size = 0, bytes = 0
    integer(int64), allocatable :: shape(:), global(:), offset(:), ghosts_before(:), ghosts_after(:)
    logical :: is_replicated = .false., is_list = .false.
  end type perdure_stored

  ! What a typed procedure has seen of its array.
  type :: memory
    integer :: element_type = perdure_opaque
    integer(int64) :: element_size = 1, bytes = 0
    integer :: dimensions = 0
    integer(int64) :: shape(most_dimensions) = 0
    type(c_ptr) :: address = c_null_ptr
    logical :: is_contiguous = .true.
  end type memory

contains

  ! The array holds a box of a global array, whose first cell has the global indices `offset`.
  ! Around the box are `ghosts` cells on each side; or those before it, and `ghosts_after`.
  type(perdure_layout) function perdure_box(global, offset, ghosts, ghosts_after) result(box)
    class(*), intent(in) :: global(:), offset(:)
    class(*), intent(in), optional :: ghosts(:), ghosts_after(:)

    box%dimensions = size(global)
    if (size(global) < 1 .or. size(global) > most_dimensions) box%dimensions = -1
    call take(global, box%global)
    call take(offset, box%offset)
    if (present(ghosts)) call take(ghosts, box%before)
    box%after = box%before
    if (present(ghosts_after)) call take(ghosts_after, box%after)
  contains
    subroutine take(given, list)
      class(*), intent(in) :: given(:)
      integer(int64), intent(inout) :: list(:)

      if (size(given) /= box%dimensions) box%dimensions = -1
      if (box%dimensions < 0) return
      select type (given)
      type is (integer(int8))
        list(:size(given)) = given
      type is (integer(int16))
        list(:size(given)) = given
      type is (integer(int32))
        list(:size(given)) = given
      type is (integer(int64))
        list(:size(given)) = given
      class default
        box%dimensions = -1
      end select
    end subroutine take
  end function perdure_box

  ! Fills `layout`, which points into `extents`.
  integer(c_status) function describe(name, array, given, extents, layout) result(status)
    character(*), intent(in) :: name
    type(memory), intent(in) :: array
    type(perdure_layout), intent(in), optional :: given
    integer(c_int64_t), intent(out), target :: extents(most_dimensions, 5)
    type(c_layout), intent(out) :: layout
    integer :: n

    status = 0
    if (.not. array%is_contiguous) then
      status = refusal(name, "it is not contiguous; pass the whole array, and give any ghost "// &
                       "cells to perdure_box")
      return
    end if
    n = array%dimensions
    layout%struct_size = c_sizeof(layout)
    layout%element_type = array%element_type
    layout%element_size = array%element_size
    layout%dimensions = n
    layout%shape = reversed(array%shape, 1)
    if (.not. present(given)) return
    layout%distribution = given%distribution
    if (given%dimensions == 0) return
    status = check_box(name, array, given)
    if (status /= 0) return
    layout%global_shape = reversed(given%global, 2)
    layout%offset = reversed(given%offset - 1, 3)
    if (all(given%before == 0 .and. given%after == 0)) return
    layout%ghosts_before = reversed(given%before, 4)
    layout%ghosts_after = reversed(given%after, 5)
  contains
    type(c_ptr) function reversed(list, column)
      integer(int64), intent(in) :: list(:)
      integer, intent(in) :: column

      extents(:n, column) = list(n:1:-1)
      reversed = c_loc(extents(1, column))
    end function reversed
  end function describe

  ! C checks the same, but would speak of other dimensions and offsets than the caller's.
  integer(c_status) function check_box(name, array, box) result(status)
    character(*), intent(in) :: name
    type(memory), intent(in) :: array
    type(perdure_layout), intent(in) :: box
    character(200) :: problem
    integer(int64) :: cells
    integer :: d

    status = 0
    if (box%dimensions /= array%dimensions) then
      write (problem, '(a, i0, a)') "each list of its box must have ", array%dimensions, &
        " integers, one for each dimension"
      status = refusal(name, trim(problem))
      return
    end if
    do d = 1, array%dimensions
      cells = array%shape(d) - box%before(d) - box%after(d)
      if (cells < 0 .or. box%before(d) < 0 .or. box%after(d) < 0) then
        write (problem, '(4(a, i0), a)') "dimension ", d, " has ", array%shape(d), &
          " cells, so it can't have ", box%before(d), " and ", box%after(d), " ghost cells"
      else if (box%offset(d) < 1 .or. box%offset(d) - 1 > box%global(d) - cells) then
        write (problem, '(4(a, i0), a)') "in dimension ", d, ", ", cells, " cells from index ", &
          box%offset(d), " leave the global range 1:", box%global(d)
      else
        cycle
      end if
      status = refusal(name, trim(problem))
      return
    end do
  end function check_box

  ! For a region that has no shape. A box gives a number that C refuses.
  integer(c_int32_t) function distribution_of(layout)
    type(perdure_layout), intent(in), optional :: layout

    distribution_of = c_per_rank
    if (present(layout)) then
      distribution_of = merge(layout%distribution, -1_c_int32_t, layout%dimensions == 0)
    end if
  end function distribution_of

  subroutine translate_stored(given, stored)
    type(c_stored), intent(in) :: given
    type(perdure_stored), intent(out) :: stored

    call copy_c_string(given%name, stored%name)
    stored%kind = given%region_kind
    stored%type = given%element_type
    stored%element_size = given%element_size
    stored%bytes = given%bytes
    stored%is_replicated = given%distribution == c_replicated
    stored%is_list = given%distribution == c_list
    call take(given%shape, stored%shape)
    call take(given%global_shape, stored%global)
    call take(given%offset, stored%offset)
    call take(given%ghosts_before, stored%ghosts_before)
    call take(given%ghosts_after, stored%ghosts_after)
    stored%offset(:) = stored%offset + 1
  contains
    subroutine take(from, list)
      type(c_ptr), intent(in) :: from
      integer(int64), allocatable, intent(out) :: list(:)
      integer(c_int64_t), pointer :: extents(:)

      allocate (list(merge(given%dimensions, 0_c_int32_t, c_associated(from))))
      if (size(list) == 0) return
      call c_f_pointer(from, extents, shape(list))
      list(:) = extents(size(list):1:-1)
    end subroutine take
  end subroutine translate_stored

end module perdure_layouts

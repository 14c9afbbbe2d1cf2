! What can be protected, and what is refused.

module protect_test
  use, intrinsic :: iso_c_binding, only: c_bool, c_f_pointer, c_int, c_loc, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use checks
  use perdure
  implicit none
  private
  public :: test_protect

  type :: particle
    real(real64) :: x, y
  end type particle

  type :: mesh
    integer :: cells
    real(real64), allocatable :: weights(:, :)
  end type mesh

  type(perdure_checkpointer) :: run

contains

  subroutine test_protect()
    call every_type_comes_back()
    call any_contiguous_memory_comes_back()
    call scattered_memory_is_refused()
    call c_sees_reversed_dimensions()
    call boxes_are_checked_in_fortran_terms()
  end subroutine test_protect

  subroutine every_type_comes_back()
    integer(int8), target :: i1
    integer(int16), target :: i2(2)
    integer(int32), target :: i4(2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 3)
    integer(int64), target :: i8
    real(real32), target :: r4(-1:1)
    real(real64), target :: r8(2, 3)
    complex(real32), target :: c4
    complex(real64), target :: c8(2)
    logical, target :: flags(3)
    logical(c_bool), target :: flag
    character(5), target :: title, names(2)
    type(perdure_stored), allocatable :: regions(:)

    call open_series(run, "types")
    call run%protect("i1", i1)
    call run%protect("i2", i2)
    call run%protect("i4", i4)
    call run%protect("i8", i8)
    call run%protect("r4", r4)
    call run%protect("r8", r8)
    call run%protect("c4", c4)
    call run%protect("c8", c8)
    call run%protect("flags", flags)
    call run%protect("flag", flag)
    call run%protect("title", title)
    call run%protect("names   ", names)
    call fill(7)
    call run%checkpoint(1)
    call fill(0)
    call run%restore()
    call check(i1 == 7 .and. all(i2 == 7) .and. all(i4 == 7) .and. i8 == 7, "integers come back")
    call check(all(r4 == 7) .and. all(r8 == 7) .and. c4 == (7, 7) .and. all(c8 == (7, 7)), &
               "real and complex numbers come back")
    call check(all(flags) .and. logical(flag), "logicals come back")
    call check(title == "HHHHH" .and. all(names == title), "text comes back")

    call run%select()
    call run%stored_all(regions)
    call check(all(regions%type == [perdure_int8, perdure_int16, perdure_int32, perdure_int64, &
                                    perdure_float32, perdure_float64, perdure_complex64, &
                                    perdure_complex128, perdure_int32, perdure_bool, &
                                    perdure_opaque, perdure_opaque]), "each has its type")
    call check(all(regions(3)%shape == shape(i4)) .and. size(regions(1)%shape) == 0, &
               "each has its shape")
    call check(len(regions(12)%name) == 5, "a name loses its trailing blanks")
    call run%close()
  contains
    subroutine fill(n)
      integer, intent(in) :: n

      i1 = int(n, int8); i2 = int(n, int16); i4 = n; i8 = n
      r4 = real(n); r8 = n; c4 = cmplx(n, n); c8 = c4
      flags = n > 0; flag = n > 0
      title = repeat(achar(65 + n), 5); names = title
    end subroutine fill
  end subroutine every_type_comes_back

  subroutine any_contiguous_memory_comes_back()
    real(real64), target :: grid(3, 4), flat(6), raw(2)
    real(real64), pointer :: remapped(:, :), from_c(:)
    real(real64), allocatable, target :: nothing(:, :)
    type(mesh), target :: domain
    type(particle), target :: particles(3)

    allocate (nothing(3, 0), domain%weights(0:1, 2))
    remapped(1:2, 1:3) => flat
    call c_f_pointer(c_loc(raw), from_c, [2])
    call open_series(run, "contiguous")
    call run%protect("columns", grid(:, 2:3))
    call run%protect("cell", grid(1, 4))
    call run%protect("remapped", remapped)
    call run%protect("from_c", from_c)
    call run%protect("nothing", nothing)
    call run%protect("cells", domain%cells)
    call run%protect("weights", domain%weights)
    call run%protect("particles", c_loc(particles), storage_size(particles)/8, size(particles))
    call fill(7)
    call run%checkpoint(1)
    call fill(0)
    call run%restore()
    call check(all(grid(:, 2:3) == 7) .and. grid(1, 4) == 7 .and. sum(grid) == 49, &
               "sections come back, and nothing around them")
    call check(all(flat == 7) .and. all(raw == 7), "pointers' targets come back")
    call check(domain%cells == 7 .and. all(domain%weights == 7), "components come back")
    call check(all(particles%y == 7), "derived types come back")
    call run%close()
  contains
    subroutine fill(n)
      integer, intent(in) :: n

      grid = n; flat = n; raw = n; domain%cells = n; domain%weights = n
      particles = particle(n, n)
    end subroutine fill
  end subroutine any_contiguous_memory_comes_back

  subroutine scattered_memory_is_refused()
    real(real64), target :: grid(3, 4)
    real(real64), pointer :: view(:)
    real(real64), allocatable, target :: unallocated(:)
    complex(real64), target :: waves(3)
    character(4), target :: names(3)
    type(particle), target :: particles(3)

    call open_series(run, "scattered")
    call run%protect("row", grid(2, :), stat=stat, errmsg=errmsg)
    call check_refused("row")
    call run%protect("interior", grid(1:2, :), stat=stat, errmsg=errmsg)
    call check_refused("interior")
    call run%protect("backwards", grid(3:1:-1, 1), stat=stat, errmsg=errmsg)
    call check_refused("backwards")
    call run%protect("component", particles%y, stat=stat, errmsg=errmsg)
    call check_refused("component")
    view => particles%y
    call run%protect("view", view, stat=stat, errmsg=errmsg)
    call check_refused("view")
    call run%protect("imaginary", waves%im, stat=stat, errmsg=errmsg)
    call check_refused("imaginary")
    call run%protect("initials", names(:) (1:1), stat=stat, errmsg=errmsg)
    call check_refused("initials")
    call run%protect("unallocated", unallocated, stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_invalid_argument, "it is not allocated")

    grid = 0
    call run%begin(1)
    call run%add_buffer("row", grid(2, :), stat=stat, errmsg=errmsg)
    call check_refused("row")
    call run%commit(stat=stat, errmsg=errmsg)
    call check_failed(perdure_error_invalid_argument, "abandoned")
    call run%close()
  contains
    subroutine check_refused(name)
      character(*), intent(in) :: name

      call check_failed(perdure_error_invalid_argument, name//'" is invalid: it is not contiguous')
    end subroutine check_refused
  end subroutine scattered_memory_is_refused

  subroutine c_sees_reversed_dimensions()
    integer(int32), target :: field(0:4, 1:3, -1:5)
    type(perdure_stored) :: stored
    integer :: i, j, k
    interface
      integer(c_int) function c_restores_field(handle) bind(c)
        import :: c_int, c_ptr
        type(c_ptr), value :: handle
      end function c_restores_field
    end interface

    field = -1
    do concurrent(i=1:2, j=1:3, k=1:4)
      field(i, j, k) = 100*i + 10*j + k
    end do
    call open_series(run, "reversed")
    call run%protect("field", field, perdure_box([2_int64, 3_int64, 4_int64], [1, 1, 1], &
                                                 ghosts=[1, 0, 2], ghosts_after=[2, 0, 1]))
    call run%checkpoint(1)
    call run%select()
    call run%stored_find("field", stored)
    call check(all([stored%shape, stored%global, stored%offset, stored%ghosts_before, &
                    stored%ghosts_after] == [5, 3, 7, 2, 3, 4, 1, 1, 1, 1, 0, 2, 2, 0, 1]), &
               "a stored box is in Fortran's order, from 1")
    call check(c_restores_field(run%handle()) == 1, "C restores it with reversed dimensions")
    call run%close()
  end subroutine c_sees_reversed_dimensions

  subroutine boxes_are_checked_in_fortran_terms()
    real(real32), target :: grid(3, 4)

    call open_series(run, "boxes")
    call refused(perdure_box([3, 9], [1, 0]), "in dimension 2, 4 cells from index 0 leave")
    call refused(perdure_box([3, 9], [1, 7]), "from index 7 leave the global range 1:9")
    call refused(perdure_box([3, 9], [1, 1], [2, 0]), "dimension 1 has 3 cells, so it can't")
    call refused(perdure_box([9], [1]), "must have 2 integers")
    call refused(perdure_box([3, 9], [1]), "must have 2 integers")
    call refused(perdure_box([3.0, 9.0], [1, 1]), "must have 2 integers")
    call run%protect("grid", grid, perdure_box([3, 9], [1, 6]), stat)
    call check(stat == 0, "a box may end where the global array does")
    call run%protect("grid", grid, perdure_box([3_int16, 9_int16], [1_int8, 6_int8]), stat)
    call check(stat == 0, "a box takes integers of any kind")
    call run%close()
  contains
    subroutine refused(box, text)
      type(perdure_layout), intent(in) :: box
      character(*), intent(in) :: text

      call run%protect("grid", grid, box, stat, errmsg)
      call check_failed(perdure_error_invalid_argument, text)
    end subroutine refused
  end subroutine boxes_are_checked_in_fortran_terms

end module protect_test

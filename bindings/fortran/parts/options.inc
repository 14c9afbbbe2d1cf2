! What to open with, beyond the environment. The open checks the values.

module perdure_open_options
  use, intrinsic :: iso_fortran_env, only: int64
  use perdure_c_api
  use perdure_constants
  use perdure_errors
  implicit none
  private
  public :: perdure_options, make_options, free_options

  type :: perdure_options
    private
    ! Keys and values in turn, each ended by a null character.
    character(:), allocatable :: settings
    character(:), allocatable :: file
    integer(int64), allocatable :: owner
  contains
    procedure :: set, set_file, set_owner
  end type perdure_options

contains

  subroutine set(self, key, value)
    class(perdure_options), intent(inout) :: self
    character(*), intent(in) :: key, value

    if (.not. allocated(self%settings)) self%settings = ""
    self%settings = self%settings//key(:ending(key))//c_null_char// &
                    value(:ending(value))//c_null_char
  contains
    pure integer function ending(text)
      character(*), intent(in) :: text

      ending = len_trim(text(:index(text//c_null_char, c_null_char) - 1))
    end function ending
  end subroutine set

  subroutine set_file(self, path)
    class(perdure_options), intent(inout) :: self
    character(*), intent(in) :: path

    self%file = trim(path)//c_null_char
  end subroutine set_file

  subroutine set_owner(self, owner)
    class(perdure_options), intent(inout) :: self
    class(*), intent(in) :: owner

    self%owner = as_int64(owner)
  end subroutine set_owner

  ! Give `made` to free_options, even after a failure.
  integer(c_status) function make_options(options, made) result(status)
    type(perdure_options), intent(in), optional :: options
    type(c_ptr), intent(out) :: made
    integer :: key, value

    status = 0
    made = c_null_ptr
    if (.not. present(options)) return
    status = c_options_create(made)
    if (status == 0 .and. allocated(options%file)) status = c_options_set_file(made, options%file)
    if (status == 0 .and. allocated(options%owner)) then
      if (options%owner >= 0 .and. options%owner <= huge(0_c_int32_t)) then
        status = c_options_set_owner(made, int(options%owner, c_int32_t))
      else
        status = c_fail(int(perdure_error_invalid_argument, c_status), &
                        "an owner must be an integer from 0 to 2147483647"//c_null_char)
      end if
    end if
    if (.not. allocated(options%settings)) return
    key = 1
    do while (status == 0 .and. key <= len(options%settings))
      value = key + index(options%settings(key:), c_null_char)
      status = c_options_set(made, options%settings(key:), options%settings(value:))
      key = value + index(options%settings(value:), c_null_char)
    end do
  end function make_options

  subroutine free_options(made)
    type(c_ptr), intent(in) :: made

    call c_options_destroy(made)
  end subroutine free_options

end module perdure_open_options

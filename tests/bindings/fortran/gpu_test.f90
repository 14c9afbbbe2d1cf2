! An array in the mock GPU's memory, as `host_data use_device` would pass it.
program gpu_test
  use, intrinsic :: iso_c_binding
  use perdure
  implicit none

  interface
    integer(c_int) function initialise(flags) bind(c, name="cuInit")
      import
      integer(c_int), value :: flags
    end function
    integer(c_int) function retain(context, device) bind(c, name="cuDevicePrimaryCtxRetain")
      import
      type(c_ptr) :: context
      integer(c_int), value :: device
    end function
    integer(c_int) function push(context) bind(c, name="cuCtxPushCurrent_v2")
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function reserve(address, bytes) bind(c, name="cuMemAlloc_v2")
      import
      type(c_ptr) :: address
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fill(address, byte, bytes, stream) bind(c, name="cuMemsetD8Async")
      import
      type(c_ptr), value :: address, stream
      integer(c_int8_t), value :: byte
      integer(c_size_t), value :: bytes
    end function
  end interface

  type(perdure_checkpointer) :: run
  type(c_ptr) :: context, address
  integer(c_int8_t), pointer :: grid(:, :)
  integer(c_int8_t), target :: host(30, 20)

  if (initialise(0) /= 0) error stop "no driver"
  if (retain(context, 0) /= 0) error stop "no device"
  if (push(context) /= 0) error stop "no context"
  if (reserve(address, 600_c_size_t) /= 0) error stop "no memory"
  call c_f_pointer(address, grid, [30, 20])

  call perdure_open(run, "gpu")
  call run%protect("grid", grid)
  call run%set_stream(0)
  if (fill(address, 7_c_int8_t, 600_c_size_t, c_null_ptr) /= 0) error stop "cannot fill"
  call run%start(1)
  call run%fence()
  if (fill(address, 0_c_int8_t, 600_c_size_t, c_null_ptr) /= 0) error stop "cannot fill"
  call run%restore()
  call run%checkpoint(2)
  host = 0
  call run%protect("grid", host)
  call run%restore()
  call run%close()
  if (any(host /= 7)) error stop "the array came back changed"
end program gpu_test

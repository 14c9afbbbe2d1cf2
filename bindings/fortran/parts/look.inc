! Describes `array` in `seen`. It is no procedure, since gfortran loses strides on the way to one.
    seen%element_type = STORED_AS
    seen%element_size = storage_size(array, int64)/8
    seen%bytes = seen%element_size*size(array, kind=int64)
    seen%dimensions = rank(array)
    if (rank(array) > 0) seen%shape(:rank(array)) = shape(array, int64)
    if (seen%bytes > 0) seen%address = c_loc(array)
    if (seen%bytes > 0 .and. rank(array) > 0) then
      seen%is_contiguous = is_contiguous(array)
#ifdef __GFORTRAN__
      ! It takes `particles%x` for contiguous. Only the descriptor that it makes for C knows better.
      block
        type(descriptor_head) :: head
        call copy_descriptor(array, head, c_sizeof(head))
        if (head%stride_bytes /= seen%element_size) seen%is_contiguous = .false.
      end block
#endif
    end if

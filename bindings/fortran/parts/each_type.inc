! Makes the procedures of typed.inc for each type of element.

#define ELEMENT integer(int8)
#define STORED_AS perdure_int8
#define PROTECT_IT protect_int8
#define ADD_IT add_int8
#define MARK_IT mark_int8
#define READ_IT read_int8
#include "typed.inc"

#define ELEMENT integer(int16)
#define STORED_AS perdure_int16
#define PROTECT_IT protect_int16
#define ADD_IT add_int16
#define MARK_IT mark_int16
#define READ_IT read_int16
#include "typed.inc"

#define ELEMENT integer(int32)
#define STORED_AS perdure_int32
#define PROTECT_IT protect_int32
#define ADD_IT add_int32
#define MARK_IT mark_int32
#define READ_IT read_int32
#include "typed.inc"

#define ELEMENT integer(int64)
#define STORED_AS perdure_int64
#define PROTECT_IT protect_int64
#define ADD_IT add_int64
#define MARK_IT mark_int64
#define READ_IT read_int64
#include "typed.inc"

#define ELEMENT real(real32)
#define STORED_AS perdure_float32
#define PROTECT_IT protect_real32
#define ADD_IT add_real32
#define MARK_IT mark_real32
#define READ_IT read_real32
#include "typed.inc"

#define ELEMENT real(real64)
#define STORED_AS perdure_float64
#define PROTECT_IT protect_real64
#define ADD_IT add_real64
#define MARK_IT mark_real64
#define READ_IT read_real64
#include "typed.inc"

#define ELEMENT complex(real32)
#define STORED_AS perdure_complex64
#define PROTECT_IT protect_complex32
#define ADD_IT add_complex32
#define MARK_IT mark_complex32
#define READ_IT read_complex32
#include "typed.inc"

#define ELEMENT complex(real64)
#define STORED_AS perdure_complex128
#define PROTECT_IT protect_complex64
#define ADD_IT add_complex64
#define MARK_IT mark_complex64
#define READ_IT read_complex64
#include "typed.inc"

#define ELEMENT logical(c_bool)
#define STORED_AS perdure_bool
#define PROTECT_IT protect_bool
#define ADD_IT add_bool
#define MARK_IT mark_bool
#define READ_IT read_bool
#include "typed.inc"

#define ELEMENT logical
#define STORED_AS logical_type
#define PROTECT_IT protect_logical
#define ADD_IT add_logical
#define MARK_IT mark_logical
#define READ_IT read_logical
#include "typed.inc"

#define ELEMENT character(*)
#define STORED_AS perdure_opaque
#define PROTECT_IT protect_text
#define ADD_IT add_text
#define MARK_IT mark_text
#define READ_IT read_text
#include "typed.inc"

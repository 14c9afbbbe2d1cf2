/* How calls report their outcome. */
#ifndef PERDURE_STATUS_H
#define PERDURE_STATUS_H

#include <stdint.h>

#if defined(__GNUC__)
#define PERDURE_API __attribute__((visibility("default")))
#else
#define PERDURE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Negative: the call failed. Positive: it didn't, but has something to tell. Later releases may
 * add values of either sign. */
typedef int32_t perdure_status;
enum {
  PERDURE_OK = 0,
  /* There is no such version, and no buffer was touched. */
  PERDURE_NO_CHECKPOINT = 1,
  /* This checkpoint was taken, but an earlier one failed in the background on this rank. The
   * cause is in perdure_last_error, and has been logged. */
  PERDURE_EARLIER_FAILURE = 2,

  PERDURE_ERROR_INVALID_ARGUMENT = -1, /* A bad name, shape, pointer or setting. */
  PERDURE_ERROR_WRONG_STATE = -2,      /* A call out of order, such as a commit without a begin. */
  PERDURE_ERROR_NOT_FOUND = -3,
  PERDURE_ERROR_EXISTS = -4,
  PERDURE_ERROR_DENIED = -5,   /* No permission, or a read-only file system. */
  PERDURE_ERROR_NO_SPACE = -6, /* A full disk, an exceeded quota or too little memory. */
  PERDURE_ERROR_IO = -7,
  PERDURE_ERROR_DAMAGED = -8,     /* Stored bytes fail their check. */
  PERDURE_ERROR_UNSUPPORTED = -9, /* It needs a newer release, or a part that is missing here. */
  PERDURE_ERROR_MISMATCH = -10,   /* What is stored does not fit what is protected. */
  PERDURE_ERROR_TIMEOUT = -11,
  PERDURE_ERROR_BUSY = -12,
  PERDURE_ERROR_OTHER = -13
};

/* The message of this thread's latest error or PERDURE_EARLIER_FAILURE; "" if there was none.
 * Calls that succeed leave it as it is. */
PERDURE_API const char* perdure_last_error(void);

/* Sets that message and returns `status`, so that a callback can say why it failed:
 *
 *     return perdure_fail(PERDURE_ERROR_NO_SPACE, "cannot allocate the mesh"); */
PERDURE_API perdure_status perdure_fail(perdure_status status, const char* message);

#ifdef __cplusplus
}
#endif

#endif

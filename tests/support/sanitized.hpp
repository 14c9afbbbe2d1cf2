#pragma once

// Defines PERDURE_SANITIZED in a build that runs several times slower, and has its own stacks.

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define PERDURE_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define PERDURE_SANITIZED
#endif
#endif

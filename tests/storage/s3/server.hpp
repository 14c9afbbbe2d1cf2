#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "storage/tiers/bucket_tier.hpp"

namespace perdure {

/// An S3 server on loopback, run by tests/system/s3_servers.py, which describes the kinds and the
/// commands. It has the bucket "bucket", and ends with this object or this process.
class S3Server {
 public:
  explicit S3Server(const std::string& kind);
  ~S3Server();
  S3Server(const S3Server&) = delete;
  S3Server& operator=(const S3Server&) = delete;

  /// Why it doesn't run, or "".
  const std::string& missing() const { return missing_; }
  /// A bucket and prefix on this server. No variable or file of this process's gets into it.
  BucketSource source(const std::string& path) const { return {"s3://" + path, environment_}; }
  std::string ask(const std::string& command);

 private:
  std::string read_line();

  Descriptor socket_;
  pid_t process_ = 0;
  std::string missing_;
  std::vector<std::string> environment_;
};

/// One of each for all tests.
S3Server& seaweedfs();
S3Server& mock_s3();

}  // namespace perdure

# All that a build needs, without root. See docs/install.md.
name: perdure
channels: [conda-forge, nodefaults]
dependencies:
  - gcc_linux-64
  - gxx_linux-64
  - sysroot_linux-64=2.34
  - cmake
  - ninja
  - pkg-config
  - cli11
  - fmt
  - isa-l
  - libhwy
  - lz4-c
  - nlohmann_json
  - xxhash
  - zstd
  # Optional: remove openmpi to build against the cluster's own.
  - openmpi
  - hdf5
  - libboost-headers
  - libcurl
  - libsqlite
  - liburing
  - openssl
  - yaml-cpp

#pragma once

#include "storage/format/encoding.hpp"
#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// What a file holds whose name carries its meaning.
Bytes record_content(const Attributes& attributes = {});

/// Writes a commit record, mark or pin, durably. Only its name matters to readers.
Status put_record(Tier& tier, const Series& series, const WriteId& write, Record kind);
/// The same for any small file beside a write's folder.
Status put_record(Tier& tier, const std::string& key, const Attributes& attributes,
                  const PutOptions& options);

/// Whether a record's bytes are as they were written.
Status check_record(Tier& tier, const Series& series, const WriteId& write, Record kind);

/// Whether a write has been deleted from the tier, asking by name. Its manifests may still be
/// there, but not all that they refer to.
bool is_retired(Tier& tier, const Series& series, const WriteId& write);

/// Pins a write on every tier that has it. Fails with `not_found` if it is being deleted.
Status pin_write(const Store& store, const Series& series, const WriteId& write);
Status unpin_write(const Store& store, const Series& series, const WriteId& write);

}  // namespace perdure

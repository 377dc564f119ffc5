// The keys "insert", "replace" and "remove".
#pragma once

#include <optional>

#include "pipeline/description.h"

namespace graft {

struct Insertion {
  Entry entry;
  std::string anchor;  // Empty to append.
  bool is_before = false;
};

// Replaces each entry named `target`.
struct Substitution {
  Place place;
  std::string target;
  std::optional<Entry> replacement;   // None to remove it.
  std::optional<GraftPartKind> kind;  // None for all four lists.
};

// One file's edits. They name entries as they were before any was replaced or removed, and never
// replace or remove what the file itself inserts: to move a pass, remove it and insert it.
struct Edits {
  std::vector<Insertion> insertions;
  std::vector<Substitution> substitutions;
};

void apply_edits(const Edits& edits, Lists& lists);

}  // namespace graft

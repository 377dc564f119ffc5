#include "pipeline/edits.h"

#include <algorithm>

#include "loader/registered_part.h"
#include "messages/suggest.h"

namespace graft {
namespace {

struct Position {
  std::vector<Entry>* list;
  std::vector<Entry>::iterator entry;
};

// Where the parts stand, within repeats too, in the order that they are written.
void collect(std::vector<Entry>& list, std::vector<Position>& positions) {
  for (auto entry = list.begin(); entry != list.end(); ++entry) {
    if (entry->is_repeat()) {
      collect(entry->repeat, positions);
    } else {
      positions.push_back({&list, entry});
    }
  }
}

// Fails if there is none.
std::vector<Position> find_all(Lists& lists, const std::string& name,
                               std::optional<GraftPartKind> kind, const Place& place) {
  std::vector<Position> positions;
  for (auto& [list_kind, list] : lists)
    if (!kind || kind == list_kind) collect(list, positions);

  std::vector<std::string> names;
  for (const Position& position : positions)
    if (!std::ranges::contains(names, position.entry->name)) names.push_back(position.entry->name);

  std::erase_if(positions, [&](const Position& position) { return position.entry->name != name; });
  if (positions.empty())
    place.fail("no ", kind ? kind_name(*kind) : "part", " \"", name, '"', suggest(name, names));
  return positions;
}

void insert(const Insertion& insertion, Lists& lists) {
  const Entry& entry = insertion.entry;
  if (insertion.anchor.empty()) return lists[entry.kind].push_back(entry);

  const auto anchors = find_all(lists, insertion.anchor, entry.kind,
                                entry.place / (insertion.is_before ? "before" : "after"));
  if (insertion.is_before) {
    anchors.front().list->insert(anchors.front().entry, entry);
  } else {
    anchors.back().list->insert(anchors.back().entry + 1, entry);
  }
}

bool is_inserted(const Entry& entry, const Edits& edits) {
  return std::ranges::any_of(edits.insertions, [&](const Insertion& insertion) {
    return insertion.entry.place == entry.place;
  });
}

// Null where the entry stays.
const Substitution* substitution_for(const Entry& entry, const Edits& edits) {
  const Substitution* found = nullptr;
  for (const Substitution& candidate : edits.substitutions) {
    if (candidate.target != entry.name || candidate.kind.value_or(entry.kind) != entry.kind)
      continue;
    if (found) candidate.place.fail('"', entry.name, "\" is also edited by ", found->place.pointer);
    found = &candidate;
  }
  return found;
}

std::vector<Entry> substituted(std::vector<Entry> list, const Edits& edits) {
  std::vector<Entry> result;
  for (Entry& entry : list) {
    if (is_inserted(entry, edits)) {
      result.push_back(std::move(entry));
      continue;
    }
    if (const Substitution* substitution = substitution_for(entry, edits)) {
      if (substitution->replacement)
        result.emplace_back(*substitution->replacement).kind = entry.kind;
      continue;
    }
    entry.repeat = substituted(std::move(entry.repeat), edits);
    if (!entry.is_repeat() || !entry.repeat.empty()) result.push_back(std::move(entry));
  }
  return result;
}

}  // namespace

void apply_edits(const Edits& edits, Lists& lists) {
  for (const Substitution& substitution : edits.substitutions)
    find_all(lists, substitution.target, substitution.kind, substitution.place);
  for (const Insertion& insertion : edits.insertions) insert(insertion, lists);
  for (auto& [kind, list] : lists) list = substituted(std::move(list), edits);
}

}  // namespace graft

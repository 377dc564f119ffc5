// A part that a plugin has handed to the host.
#pragma once

#include <graft/abi.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace graft {

// A copy of the part's table, padded to the host's length. Owns the plugin's object behind it.
class RegisteredPart {
 public:
  // Destroys the plugin's object even if it refuses the table.
  explicit RegisteredPart(const GraftPart& part);

  const GraftPart& head() const;
  std::string_view name() const { return head().name; }

  // Null for a part of another kind.
  template <class Table>
  const Table* as() const {
    return std::get_if<Table>(&table_);
  }

 private:
  std::shared_ptr<void> self_;
  std::variant<GraftFrontend, GraftOps, GraftPass, GraftLayout, GraftExecutor> table_;
};

template <class Table>
inline constexpr GraftPartKind kind_of = Table::is_no_part;
template <>
inline constexpr GraftPartKind kind_of<GraftFrontend> = GRAFT_PART_FRONTEND;
template <>
inline constexpr GraftPartKind kind_of<GraftOps> = GRAFT_PART_OPS;
template <>
inline constexpr GraftPartKind kind_of<GraftPass> = GRAFT_PART_PASS;
template <>
inline constexpr GraftPartKind kind_of<GraftLayout> = GRAFT_PART_LAYOUT;
template <>
inline constexpr GraftPartKind kind_of<GraftExecutor> = GRAFT_PART_EXECUTOR;

// "frontend", "op", "pass", "layout" or "executor": the word for it in a pipeline file.
const char* kind_name(GraftPartKind kind);

inline std::vector<std::string> strings_of(GraftNames names) {
  return {names.items, names.items + names.count};
}

}  // namespace graft

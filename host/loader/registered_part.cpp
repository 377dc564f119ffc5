#include "loader/registered_part.h"

#include <graft/error.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace graft {
namespace {

// Whether the table has all that ABI 1.0 does not let it omit.
bool is_complete(const GraftFrontend& frontend) { return frontend.recognizes && frontend.read; }
bool is_complete(const GraftPass& pass) { return pass.run; }
bool is_complete(const GraftLayout& layout) { return layout.stored_count && layout.convert; }

bool is_complete(const GraftOps& ops) {
  return std::ranges::all_of(std::span(ops.ops, ops.op_count), [](const GraftOp* op) {
    return op && op->size >= offsetof(GraftOp, formats) + sizeof(op->formats) && op->name &&
           op->infer;
  });
}

bool is_complete(const GraftExecutor& executor) {
  return executor.open && executor.close && executor.claims && executor.extends &&
         executor.choose_layouts && executor.compile &&
         (!executor.allocate || (executor.release && executor.copy));
}

template <class Table>
Table padded_copy(const GraftPart& part) {
  Table table{};
  std::memcpy(&table, &part, std::min(part.size, sizeof(Table)));
  table.part.size = sizeof(Table);
  if (!table.part.summary) table.part.summary = "";
  require(is_complete(table), "the table of ", kind_name(part.kind), " \"", part.name,
          "\" lacks a required entry");
  return table;
}

}  // namespace

RegisteredPart::RegisteredPart(const GraftPart& part) {
  require(part.size >= sizeof(GraftPart), "a part's table has only ", part.size, " bytes");
  if (part.destroy) self_.reset(part.self, part.destroy);
  require(part.name && *part.name, "a part has no name");
  switch (part.kind) {
    case GRAFT_PART_FRONTEND: table_ = padded_copy<GraftFrontend>(part); break;
    case GRAFT_PART_OPS: table_ = padded_copy<GraftOps>(part); break;
    case GRAFT_PART_PASS: table_ = padded_copy<GraftPass>(part); break;
    case GRAFT_PART_LAYOUT: table_ = padded_copy<GraftLayout>(part); break;
    case GRAFT_PART_EXECUTOR: table_ = padded_copy<GraftExecutor>(part); break;
    default: fail("part \"", part.name, "\" is of an unknown kind");
  }
}

const GraftPart& RegisteredPart::head() const {
  return std::visit([](const auto& table) -> const GraftPart& { return table.part; }, table_);
}

const char* kind_name(GraftPartKind kind) {
  static constexpr std::array names{"frontend", "op", "pass", "layout", "executor"};
  return names.at(kind);
}

}  // namespace graft

// A plugin's entry point, and the registry that receives its parts.
#pragma once

#include <graft/attribute.h>

#include <memory>
#include <string>
#include <vector>

namespace graft {
namespace detail {

// Specialised for each kind of part: holds the C++ definition, and the C `table` that calls it.
template <class Definition>
struct Binding;

template <class Bound>
GraftPart part_head(Bound* bound, GraftPartKind kind, GraftAttributes options = {}) {
  return {sizeof(bound->table),
          kind,
          bound->definition.name.c_str(),
          bound->definition.summary.c_str(),
          options,
          bound,
          [](void* self) { delete static_cast<Bound*>(self); }};
}

template <class Definition>
const Definition& definition_of(void* self) {
  return static_cast<Binding<Definition>*>(self)->definition;
}

inline GraftNames to_abi(const std::vector<const char*>& names) {
  return {names.data(), names.size()};
}

inline uint64_t mask_of(const std::vector<size_t>& inputs) {
  uint64_t mask = 0;
  for (const size_t input : inputs) {
    require(input < 64, "only the first 64 inputs can be read by value or packed");
    mask |= uint64_t{1} << input;
  }
  return mask;
}

}  // namespace detail

class Registry {
 public:
  explicit Registry(GraftRegistry* raw) : raw_(raw) {}

  // Takes a Frontend, an OpLibrary, a Pass, a Layout or an ExecutorDefinition.
  template <class Definition>
  void add(Definition definition) const {
    auto* bound = new detail::Binding<Definition>(std::move(definition));  // The host owns it.
    detail::check(detail::host->add_part(raw_, &bound->table.part));
  }

 private:
  GraftRegistry* raw_;
};

}  // namespace graft

// Once in each plugin:  GRAFT_PLUGIN(registry) { registry.add(...); }
// Each model that loads it runs the body again, while other models may be reading `detail::host`.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name.
#define GRAFT_PLUGIN(registry)                                                            \
  static void graft_add_parts(const graft::Registry& registry);                           \
  extern "C" [[gnu::visibility("default")]] const GraftPlugin* graft_plugin() {           \
    static const GraftPlugin plugin{                                                      \
        GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR, [](const GraftHost* host, GraftRegistry* raw) { \
          if (graft::detail::host != host) graft::detail::host = host;                    \
          return graft::detail::guard([raw] { graft_add_parts(graft::Registry(raw)); });  \
        }};                                                                               \
    return &plugin;                                                                       \
  }                                                                                       \
  static void graft_add_parts(const graft::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)

#include "pipeline/flatten.h"

#include <nlohmann/json.hpp>

namespace graft {
namespace {

using nlohmann::json;

json array_of(auto items) { return json::array_t(items.begin(), items.end()); }

json value_of(const Attributes& options, const GraftAttribute& option) {
  switch (option.kind) {
    case GRAFT_ATTRIBUTE_INT: return options.integer(option.name);
    case GRAFT_ATTRIBUTE_FLOAT: return options.real(option.name);
    case GRAFT_ATTRIBUTE_STRING: return options.text(option.name);
    case GRAFT_ATTRIBUTE_INTS: return array_of(options.ints(option.name));
    case GRAFT_ATTRIBUTE_FLOATS: return array_of(options.reals(option.name));
    default: return options.texts(option.name);
  }
}

template <class Table>
json entry_of(const Configured<Table>& configured) {
  const GraftPart& part = configured.part->part;
  json entry{{kind_name(part.kind), part.name}};
  // A default may be what JSON cannot hold, such as an infinity or no value at all.
  const Attributes defaults(part.options);
  for (const Attribute& option : configured.options)
    if (!std::ranges::contains(defaults, option))
      entry["options"][option.name()] = value_of(configured.options, option.raw());
  return entry;
}

template <class Table>
json entry_of(const Part<Table>& table) {
  return table->part.name;
}

json entry_of(const PassEntry& entry);

template <class Item>
json list_of(const std::vector<Item>& items) {
  json list = json::array();
  for (const Item& item : items) list.push_back(entry_of(item));
  return list;
}

json entry_of(const PassEntry& entry) {
  return entry.pass.part ? entry_of(entry.pass) : json{{"repeat", list_of(entry.repeat)}};
}

}  // namespace

std::string flatten(const Pipeline& pipeline) {
  return json{{"frontends", list_of(pipeline.frontends)},
              {"ops", list_of(pipeline.ops)},
              {"passes", list_of(pipeline.passes)},
              {"executors", list_of(pipeline.executors)}}
      .dump();
}

}  // namespace graft

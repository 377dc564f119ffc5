#include "pipeline/options.h"

#include "loader/registered_part.h"
#include "messages/suggest.h"

namespace graft {
namespace {

const char* type_name(GraftAttributeKind kind) {
  switch (kind) {
    case GRAFT_ATTRIBUTE_INT: return "an integer or a boolean";
    case GRAFT_ATTRIBUTE_FLOAT: return "a number";
    case GRAFT_ATTRIBUTE_STRING: return "a string";
    case GRAFT_ATTRIBUTE_INTS: return "a list of integers";
    case GRAFT_ATTRIBUTE_FLOATS: return "a list of numbers";
    default: return "a list of strings";
  }
}

// JSON does not tell 1 from 1.0, nor what an empty list would hold.
Attribute converted(const Attribute& given, GraftAttributeKind wanted, const Place& place) {
  const GraftAttribute& raw = given.raw();
  if (wanted == raw.kind || wanted == GRAFT_ATTRIBUTE_NONE) return given;

  if ((raw.kind == GRAFT_ATTRIBUTE_INT && wanted == GRAFT_ATTRIBUTE_FLOAT) ||
      (raw.kind == GRAFT_ATTRIBUTE_INTS && wanted == GRAFT_ATTRIBUTE_FLOATS)) {
    const auto* ints = static_cast<const int64_t*>(raw.items);
    const std::vector<float> floats(ints, ints + raw.count);
    return Attribute(GraftAttribute{raw.name, wanted, floats.data(), floats.size()});
  }
  if (raw.count == 0 && wanted == GRAFT_ATTRIBUTE_STRINGS)
    return {given.name(), std::vector<std::string>()};
  place.fail("option \"", given.name(), "\" must be ", type_name(wanted));
}

}  // namespace

Attributes resolve_options(const Entry& entry, const GraftPart& part) {
  Attributes options(part.options);
  for (const Attribute& given : entry.options) {
    const Place place = entry.place / "options" / given.name();
    const GraftAttribute* declared = options.find(given.name());
    if (!declared) {
      std::vector<std::string> names;
      for (const Attribute& option : options) names.push_back(option.name());
      place.fail(kind_name(part.kind), " \"", part.name, "\" has no option \"", given.name(), '"',
                 suggest(given.name(), names));
    }
    options.set(converted(given, declared->kind, place));
  }
  return options;
}

}  // namespace graft

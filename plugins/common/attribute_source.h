// Lets one function read the attributes of a Node and of an Inference alike.
#pragma once

#include <graft/attribute.h>

#include <functional>

namespace graft {

// A view: it must not outlive the call that it is passed to.
class AttributeSource : public AttributeReader<AttributeSource> {
 public:
  template <class Owner>
  AttributeSource(const AttributeReader<Owner>& owner)
      : find_([&owner](const char* name) { return static_cast<const Owner&>(owner).find(name); }) {}

  const GraftAttribute* find(const char* name) const { return find_(name); }

  // For an optional flag that only some of the reader's ops have.
  bool is_set(const char* name) const { return has(name) && flag(name); }

  // The enumerator that a string attribute names; `names` has the enumerators' order.
  template <class Enum>
  Enum choice(const char* name, std::initializer_list<std::string_view> names) const {
    const auto found = std::find(names.begin(), names.end(), text(name));
    if (found == names.end())
      fail("attribute \"", name, "\" is \"", text(name), "\"; it must be one of ", join(names));
    return static_cast<Enum>(found - names.begin());
  }

 private:
  std::function<const GraftAttribute*(const char*)> find_;
};

}  // namespace graft

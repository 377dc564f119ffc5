// Named settings: a node's attributes, and the options of a pass or an executor.
#pragma once

#include <graft/dtype.h>
#include <graft/shape.h>

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

// An immutable name and value; copies share them.
class Attribute {
 public:
  // Declares an attribute that has no default.
  Attribute(const char* name) : Attribute(GraftAttribute{name, GRAFT_ATTRIBUTE_NONE, nullptr, 0}) {}

  template <std::integral Integer>
  Attribute(const std::string& name, Integer value)
      : Attribute(name, GRAFT_ATTRIBUTE_INT, std::array{static_cast<int64_t>(value)}) {}
  Attribute(const std::string& name, DType value) : Attribute(name, static_cast<int32_t>(value)) {}
  Attribute(const std::string& name, float value)
      : Attribute(name, GRAFT_ATTRIBUTE_FLOAT, std::array{value}) {}
  Attribute(const std::string& name, std::string_view value)
      : Attribute(name, GRAFT_ATTRIBUTE_STRING,
                  std::array{GraftString{value.data(), value.size()}}) {}
  Attribute(const std::string& name, Ints values) : Attribute(name, GRAFT_ATTRIBUTE_INTS, values) {}
  Attribute(const std::string& name, std::span<const float> values)
      : Attribute(name, GRAFT_ATTRIBUTE_FLOATS, values) {}
  Attribute(const std::string& name, std::span<const std::string> values)
      : Attribute(name, GRAFT_ATTRIBUTE_STRINGS, views_of(values)) {}
  explicit Attribute(const GraftAttribute& raw) : storage_(std::make_shared<Storage>(raw)) {}

  const GraftAttribute& raw() const { return storage_->raw; }
  const std::string& name() const { return storage_->name; }

  friend bool operator==(const Attribute& a, const Attribute& b) {
    const Storage& x = *a.storage_;
    const Storage& y = *b.storage_;
    return x.name == y.name && x.raw.kind == y.raw.kind && x.ints == y.ints &&
           x.floats == y.floats && x.strings == y.strings;
  }

 private:
  struct Storage {
    explicit Storage(const GraftAttribute& source) : name(source.name), raw(source) {
      raw.name = name.c_str();
      if (raw.kind == GRAFT_ATTRIBUTE_INT || raw.kind == GRAFT_ATTRIBUTE_INTS) {
        own(ints);
      } else if (raw.kind == GRAFT_ATTRIBUTE_FLOAT || raw.kind == GRAFT_ATTRIBUTE_FLOATS) {
        own(floats);
      } else {
        for (const auto& text : std::span(static_cast<const GraftString*>(raw.items), raw.count))
          strings.emplace_back(text.data, text.size);
        views = views_of(strings);
        raw.items = views.data();
      }
    }

    template <class T>
    void own(std::vector<T>& items) {
      const auto* first = static_cast<const T*>(raw.items);
      items.assign(first, first + raw.count);
      raw.items = items.data();
    }

    std::string name;
    GraftAttribute raw;
    std::vector<int64_t> ints;
    std::vector<float> floats;
    std::vector<std::string> strings;
    std::vector<GraftString> views;
  };

  template <class List>
  Attribute(const std::string& name, GraftAttributeKind kind, const List& items)
      : Attribute(GraftAttribute{name.c_str(), kind, items.data(), items.size()}) {}

  static std::vector<GraftString> views_of(std::span<const std::string> strings) {
    std::vector<GraftString> views;
    for (const auto& text : strings) views.push_back({text.data(), text.size()});
    return views;
  }

  std::shared_ptr<const Storage> storage_;
};

// Typed access for any class with `const GraftAttribute* find(const char* name)`. A missing
// attribute is an error, except that a missing list is empty.
template <class Owner>
class AttributeReader {
 public:
  bool has(const char* name) const { return lookup(name) != nullptr; }
  int64_t integer(const char* name) const {
    return one<int64_t>(name, GRAFT_ATTRIBUTE_INT, "an integer");
  }
  bool flag(const char* name) const { return integer(name) != 0; }
  float real(const char* name) const { return one<float>(name, GRAFT_ATTRIBUTE_FLOAT, "a float"); }
  std::string_view text(const char* name) const {
    const auto& text = one<GraftString>(name, GRAFT_ATTRIBUTE_STRING, "a string");
    return {text.data, text.size};
  }
  Ints ints(const char* name) const {
    return list<int64_t>(name, GRAFT_ATTRIBUTE_INTS, "a list of integers");
  }
  std::span<const float> reals(const char* name) const {
    return list<float>(name, GRAFT_ATTRIBUTE_FLOATS, "a list of floats");
  }
  std::vector<std::string> texts(const char* name) const {
    std::vector<std::string> texts;
    for (const auto& text : list<GraftString>(name, GRAFT_ATTRIBUTE_STRINGS, "a list of strings"))
      texts.emplace_back(text.data, text.size);
    return texts;
  }

 private:
  friend Owner;
  AttributeReader() = default;

  const GraftAttribute* lookup(const char* name) const {
    const GraftAttribute* attribute = static_cast<const Owner*>(this)->find(name);
    return attribute && attribute->kind != GRAFT_ATTRIBUTE_NONE ? attribute : nullptr;
  }

  template <class T>
  std::span<const T> list(const char* name, GraftAttributeKind kind, const char* wanted) const {
    const GraftAttribute* attribute = lookup(name);
    if (!attribute || attribute->count == 0) return {};
    require(attribute->kind == kind, "attribute \"", name, "\" must be ", wanted);
    return {static_cast<const T*>(attribute->items), attribute->count};
  }

  template <class T>
  const T& one(const char* name, GraftAttributeKind kind, const char* wanted) const {
    const auto items = list<T>(name, kind, wanted);
    require(!items.empty(), "attribute \"", name, "\" is missing");
    return items[0];
  }
};

class Attributes : public AttributeReader<Attributes> {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> items) {
    for (const auto& item : items) set(item);
  }
  explicit Attributes(GraftAttributes raw) {
    for (const auto& item : std::span(raw.items, raw.count)) set(Attribute(item));
  }

  GraftAttributes raw() const { return {raw_.data(), raw_.size()}; }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  bool empty() const { return items_.empty(); }

  const GraftAttribute* find(std::string_view name) const {
    for (const auto& item : items_)
      if (item.name() == name) return &item.raw();
    return nullptr;
  }

  // Sorted by name, so that equal sets compare and print alike.
  Attributes& set(const Attribute& attribute) {
    erase(attribute.name());
    const auto place = std::find_if(items_.begin(), items_.end(), [&](const Attribute& item) {
      return item.name() > attribute.name();
    });
    raw_.insert(raw_.begin() + (place - items_.begin()), attribute.raw());
    items_.insert(place, attribute);
    return *this;
  }

  Attributes& erase(std::string_view name) {
    std::erase_if(raw_, [&](const GraftAttribute& item) { return item.name == name; });
    std::erase_if(items_, [&](const Attribute& item) { return item.name() == name; });
    return *this;
  }

  friend bool operator==(const Attributes& a, const Attributes& b) { return a.items_ == b.items_; }

 private:
  std::vector<Attribute> items_;
  std::vector<GraftAttribute> raw_;
};

}  // namespace graft

#include "pipeline/json_file.h"

#include <fstream>
#include <set>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "loader/installation.h"
#include "messages/suggest.h"
#include "pipeline/json_adapter.h"
#include "pipeline/place.h"

namespace graft {
namespace {

using nlohmann::json;
using valijson::adapters::NlohmannJsonAdapter;

// Follows the parser's events, to refuse what it would let through.
class StructureCheck {
 public:
  explicit StructureCheck(Place root) : root_(std::move(root)) {}

  bool operator()(int /*depth*/, json::parse_event_t event, const json& parsed) {
    using enum json::parse_event_t;
    if (event == object_start || event == array_start) {
      open_.push_back({next_place(), event == array_start});
      // All that reads the document recurses.
      if (open_.size() > max_depth) root_.fail("nested more than ", max_depth, " levels deep");
    } else if (event == key) {
      Container& object = open_.back();
      object.key = parsed.get<std::string>();
      if (!object.keys.insert(object.key).second)
        (object.place / object.key).fail("duplicate key \"", object.key, '"');
    } else {
      if (event != value) open_.pop_back();
      if (!open_.empty()) ++open_.back().count;
    }
    return true;
  }

 private:
  static constexpr size_t max_depth = 24;

  struct Container {
    Place place;
    bool is_array;
    size_t count = 0;
    std::string key;
    std::set<std::string> keys;
  };

  Place next_place() const {
    if (open_.empty()) return root_;
    const Container& outer = open_.back();
    return outer.is_array ? outer.place / outer.count : outer.place / outer.key;
  }

  Place root_;
  std::vector<Container> open_;
};

json read_json(const std::filesystem::path& file) {
  const Place root{file.string()};
  std::error_code unreadable;
  if (is_directory(file, unreadable)) root.fail("is a folder, not a pipeline file");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) root.fail("cannot be read: ", std::generic_category().message(errno));
  try {
    return json::parse(stream, StructureCheck(root), /*allow_exceptions=*/true,
                       /*ignore_comments=*/true);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.ID] What is wrong"
    root.fail(message.substr(message.find(' ') + 1));
  }
}

// valijson decides; this puts its first complaint in the user's terms.
class PipelineSchema {
 public:
  PipelineSchema() : source_(read_json(shipped_configs_dir() / "pipeline.schema.json")) {
    valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(source_), schema_);
  }

  void check(const json& document, const Place& root) const {
    valijson::ValidationResults results;
    if (valijson::Validator().validate(schema_, NlohmannJsonAdapter(document), &results)) return;

    const auto& [context, complaint] = *results.begin();
    Place place = root;
    const json* value = &document;
    const json* rule = &source_;
    for (size_t i = 1; i < context.size(); ++i) {  // "<root>", "[passes]", "[0]"
      const std::string step = context[i].substr(1, context[i].size() - 2);
      place = place / step;
      rule = &rule_within(*rule, *value, step);
      value = value->is_array() ? &value->at(std::stoul(step)) : &value->at(step);
    }
    explain(*value, *rule, place);
    place.fail(complaint);
  }

 private:
  const json& rule_within(const json& rule, const json& value, const std::string& step) const {
    const bool is_listed = rule.contains("properties") && rule["properties"].contains(step);
    const json& inner = value.is_array() ? rule.at("items")
                        : is_listed      ? rule["properties"][step]
                                         : rule.at("additionalProperties");
    if (!inner.contains("$ref")) return inner;
    return source_.at(json::json_pointer(inner["$ref"].get<std::string>().substr(1)));
  }

  static void explain(const json& value, const json& rule, const Place& place) {
    const json& type = rule.at("type");
    const auto types =
        (type.is_array() ? type : json::array({type})).get<std::vector<std::string>>();
    if (!std::ranges::contains(types, value.type_name()))
      place.fail("expected ", join(types, " or "), ", found ", value.type_name());
    if (value.is_string() && value.get<std::string>().empty()) place.fail("must not be empty");
    if (!value.is_object() || !rule.contains("properties")) return;

    std::vector<std::string> keys;
    for (const auto& property : rule["properties"].items()) keys.push_back(property.key());
    for (const auto& member : value.items())
      if (!rule["properties"].contains(member.key()))
        (place / member.key())
            .fail("unknown key \"", member.key(), '"', suggest(member.key(), keys));
  }

  json source_;
  valijson::Schema schema_;
};

}  // namespace

json read_pipeline_json(const std::filesystem::path& file) {
  static const PipelineSchema schema;
  json document = read_json(file);
  schema.check(document, {file.string()});
  return document;
}

}  // namespace graft

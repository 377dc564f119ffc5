#include "loader/listing.h"

#include <graft/attribute.h>

#include <algorithm>
#include <tuple>

namespace graft {
namespace {

// As a pipeline file would have it.
std::string default_text(const Attributes& options, const Attribute& option) {
  const char* name = option.raw().name;
  switch (option.raw().kind) {
    case GRAFT_ATTRIBUTE_INT: return cat(options.integer(name));
    case GRAFT_ATTRIBUTE_FLOAT: return cat(options.real(name));
    case GRAFT_ATTRIBUTE_STRING: return cat('"', options.text(name), '"');
    case GRAFT_ATTRIBUTE_INTS: return cat(options.ints(name));
    case GRAFT_ATTRIBUTE_FLOATS: return cat(options.reals(name));
    case GRAFT_ATTRIBUTE_STRINGS: {
      std::vector<std::string> texts = options.texts(name);
      for (std::string& text : texts) text = cat('"', text, '"');
      return cat(texts);
    }
    default: return "";
  }
}

PartReport describe(const RegisteredPart& part, const Library& library) {
  const GraftPart& head = part.head();
  PartReport report{kind_name(head.kind), head.name, head.summary, library.path()};
  const Attributes options(head.options);
  for (const Attribute& option : options)
    report.options.emplace_back(option.name(), default_text(options, option));

  if (const auto* pass = part.as<GraftPass>()) {
    report.needs = strings_of(pass->needs);
    report.establishes = strings_of(pass->establishes);
    report.destroys = strings_of(pass->destroys);
  } else if (const auto* executor = part.as<GraftExecutor>()) {
    report.needs = strings_of(executor->needs);
  } else if (const auto* ops = part.as<GraftOps>()) {
    for (const GraftOp* op : std::span(ops->ops, ops->op_count)) report.ops.emplace_back(op->name);
    std::ranges::sort(report.ops);
  }
  return report;
}

}  // namespace

PluginListing list_libraries(const std::map<std::string, std::filesystem::path>& files) {
  PluginListing listing;
  for (const auto& [stem, file] : files) {
    try {
      const Library library(file);
      for (const RegisteredPart& part : library.parts()) {
        const std::string home = library_name_of(part.name());
        if (home == stem) {
          listing.parts.push_back(describe(part, library));
        } else {
          listing.problems.push_back(cat(file.string(), " has the part \"", part.name(),
                                         "\", which a pipeline would look for in ", home, ".so"));
        }
      }
    } catch (const Error& error) {
      listing.problems.emplace_back(error.what());
    }
  }
  std::ranges::sort(listing.parts, {},
                    [](const PartReport& part) { return std::tie(part.kind, part.name); });
  return listing;
}

}  // namespace graft

// What the command says about its own arguments.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Formatter.hpp>

#include "messages/suggest.h"

namespace graft::cli {

// Shows an option as the manual does, without CLI11's notes on types and constraints.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const bool takes_value = option->nonpositional() && option->get_type_size() > 0;
    const std::string type = option->get_type_name();
    return takes_value ? ' ' + type.substr(0, type.find(':')) : "";
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    std::string text = option->get_description();
    if (option->nonpositional() && option->get_required()) text += " (required)";
    if (!option->get_default_str().empty()) text += " (default: " + option->get_default_str() + ')';
    return text;
  }
};

// About the first argument that the parser could not place.
inline std::string explain_stray_argument(const CLI::App& program) {
  std::vector<std::string> strays = program.remaining(true);
  std::erase(strays, "--");
  const std::string& stray = strays.at(0);
  const bool has_command = !program.get_subcommands().empty();

  std::vector<std::string> valid;
  if (!stray.starts_with('-')) {
    if (has_command) return '"' + stray + "\" is one argument too many, or lacks its option";
    for (const CLI::App* command : program.get_subcommands({}))
      valid.push_back(command->get_name());
    return "no command \"" + stray + '"' + suggest(stray, valid);
  }
  if (has_command && program.remaining_size() > 0)
    return '"' + stray + "\" must come after the command";

  const CLI::App& command = has_command ? *program.get_subcommands().front() : program;
  for (const CLI::Option* option : command.get_options())
    if (option->nonpositional()) valid.push_back(option->get_name());
  const std::string name = stray.substr(0, stray.find('='));
  return "no option \"" + name + '"' + suggest(name, valid);
}

}  // namespace graft::cli

// The command's side of the terminal.
#pragma once

#include <string_view>
#include <thread>

namespace graft::cli {

// While one exists:
// - std::cout and std::cerr let no control character through;
// - if stderr is a terminal, a line there shows the calling thread's Progress once that has lasted;
// - Ctrl-C, SIGTERM and SIGHUP remove unfinished files before they end the process.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

 private:
  std::streambuf* plain_out_;
  std::streambuf* plain_errors_;
  std::jthread attendant_;
};

// To standard output, past the filter. Does nothing unless that is a terminal.
void set_colour(std::string_view code);

// Removes unfinished files, and ends the process as the signal does.
[[noreturn]] void end_by(int signal);

// For the line that a lost worker may have left.
void erase_status_line();

}  // namespace graft::cli

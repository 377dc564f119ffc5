#include "worker.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <iostream>
#include <sstream>
#include <thread>
#include <vector>

#include "console.h"
#include "files.h"
#include "messages/activity.h"

namespace graft::cli {
namespace {

// Set only in a worker, to the descriptors of the shared files.
constexpr const char* board_variable = "GRAFT_WORKER_BOARD";
constexpr const char* note_variable = "GRAFT_WORKER_NOTE";

int checked(int result, const char* call) {
  require(result >= 0, "cannot start a worker: ", call, ": ", std::strerror(errno));
  return result;
}

// Files in memory, which the workers inherit and which no crash can leave behind.
struct SharedFiles {
  static int take(const char* variable) {
    const char* inherited = std::getenv(variable);
    if (!inherited) return checked(memfd_create(variable, 0), "memfd_create");
    const int file = std::stoi(inherited);
    unsetenv(variable);  // A program that the worker starts is no worker.
    return file;
  }

  static ActivityBoard& map(int file) {
    checked(ftruncate(file, sizeof(ActivityBoard)), "ftruncate");
    void* memory =
        mmap(nullptr, sizeof(ActivityBoard), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    checked(memory == MAP_FAILED ? -1 : 0, "mmap");
    return *static_cast<ActivityBoard*>(memory);
  }

  bool is_in_worker = std::getenv(board_variable) != nullptr;
  int board_file = take(board_variable);
  int note_file = take(note_variable);
  ActivityBoard& board = map(board_file);
};

SharedFiles& shared() {
  static SharedFiles files;
  return files;
}

std::string note_path() { return cat("/proc/self/fd/", shared().note_file); }

pid_t spawn_self() {
  std::vector<std::string> words;
  std::istringstream command(read_file("/proc/self/cmdline"));
  for (std::string word; std::getline(command, word, '\0');) words.push_back(word);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  std::string board = cat(board_variable, '=', shared().board_file);
  std::string note = cat(note_variable, '=', shared().note_file);
  std::vector<char*> variables{board.data(), note.data()};
  for (char** variable = environ; *variable; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  pid_t worker = 0;
  const int error =
      posix_spawn(&worker, program.c_str(), nullptr, nullptr, arguments.data(), variables.data());
  require(error == 0, "cannot start ", program.string(), ": ", std::strerror(error));
  return worker;
}

int supervise(pid_t worker, ActivityBoard& board, std::chrono::duration<double> patience) {
  using Clock = std::chrono::steady_clock;
  const auto is_busy = [&] { return board.text.front() != '\0'; };
  const auto activity = [&] { return is_busy() ? board.text.data() : "the worker"; };

  int status = 0;
  uint64_t changes = board.changes;
  for (auto since = Clock::now(); checked(waitpid(worker, &status, WNOHANG), "waitpid") == 0;) {
    if (changes != board.changes || !is_busy()) {
      changes = board.changes;
      since = Clock::now();
    } else if (Clock::now() - since > patience) {
      kill(worker, SIGKILL);
      waitpid(worker, &status, 0);
      erase_status_line();
      throw WorkerLost(cat(activity(), " hung: it was stopped after ", patience.count(),
                           " s; --timeout gives it longer"));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (WIFSIGNALED(status) || is_busy()) erase_status_line();
  if (WIFSIGNALED(status)) {
    // Nobody reads the output any more, or Ctrl-C has reached the worker first.
    if (WTERMSIG(status) == SIGPIPE || WTERMSIG(status) == SIGINT) end_by(WTERMSIG(status));
    throw WorkerLost(cat(activity(), " crashed: ", strsignal(WTERMSIG(status))));
  }
  if (is_busy())
    throw WorkerLost(cat(activity(), " crashed: it exited with status ", WEXITSTATUS(status)));
  return WEXITSTATUS(status);
}

}  // namespace

int in_worker(double patience, const std::function<int()>& work) {
  ActivityBoard& board = shared().board;
  if (shared().is_in_worker) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    Activity::post_on(board);
    std::cout << std::unitbuf;  // What it printed before a crash is not lost.
    return work();
  }
  board.text.fill('\0');
  std::cout.flush();
  return supervise(spawn_self(), board, std::chrono::duration<double>(patience));
}

void leave_note(const std::string& note) { write_file(note_path(), {note}); }
std::string last_note() { return read_file(note_path()); }

}  // namespace graft::cli

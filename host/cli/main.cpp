// The `graft` command: its arguments, and its exit status.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <iostream>

#include "commands.h"
#include "console.h"
#include "output.h"
#include "usage.h"
#include "worker.h"

namespace graft::cli {
namespace {

enum ExitStatus : uint8_t { success, failure, wrong_usage };

class Program {
 public:
  Program() {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.group("Commands");
    app_.set_version_flag("--version", cat("graft ", version()), "Print the version and exit");
    app_.add_flag_callback(
        "--cmake-dir",
        [] {
          std::cout << cmake_dir().string() << '\n';
          throw CLI::Success();
        },
        "Print the folder for CMake's -Dgraft_DIR= and exit");
    app_.require_subcommand(0, 1);
    add_run();
    add_bench();
    add_test();
    add_inspect();
    add_opt();
    add_verify();
    add_view();
    add_plugins();
    add_watch();
    add_new();
  }

  ExitStatus execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ExtrasError&) {
      throw UsageError(explain_stray_argument(app_));
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) throw UsageError(error.what());
      app_.exit(error);
      return success;
    }
    if (app_.get_subcommands().empty()) throw UsageError("a command is needed");
    return status_;
  }

 private:
  void add_run() {
    CLI::App& command = add_running_command("run", "Run a model once");
    command.add_option("--output-dir", output_folder_, "Write each output there as a .npy file")
        ->type_name("DIR");
    command.callback([this] { print(run(model_, options_, feed_, output_folder_)); });
  }

  void add_bench() {
    CLI::App& command = add_running_command("bench", "Time a model");
    CLI::Option* seconds = command.add_option("--seconds", bench_.seconds, "How long to measure")
                               ->type_name("S")
                               ->check(a_duration)
                               ->capture_default_str();
    command.add_option("--runs", bench_.runs, "Measure this many runs instead")
        ->type_name("N")
        ->check(CLI::Range(1, 100'000'000).description(""))
        ->excludes(seconds);
    command.add_flag("--profile", bench_.profile, "Give the time of each node");
    command.add_option("--trace", bench_.trace, "Write one run's timeline for Perfetto")
        ->type_name("FILE");
    command.callback([this] {
      spare_the_model(bench_.trace);
      print(bench(model_, options_, feed_, bench_));
    });
  }

  void add_test() {
    CLI::App& command = add_command("test", "Run folders in ONNX's test-data layout");
    command.add_option("DIR", test_folders_, "A case, or a folder of cases")->required();
    add_pipeline(command);
    add_threads(command);
    command.callback([this] {
      const TestReport report = test(test_folders_, options_, [this](const auto& result) {
        if (!json_) print_text(result);
      });
      print(report);
      if (report.failed > 0) status_ = failure;
    });
  }

  void add_inspect() {
    CLI::App& command = add_model_command("inspect", "Show what the pipeline makes of a model");
    command.add_option("--after", after_, "Stop after the last run of this pass")
        ->type_name("PASS");
    command.add_flag("--diff", shows_diffs_, "Show what each pass changes");
    command.callback([this] {
      shows_diffs_ ? print(pass_diffs(model_, options_, after_))
                   : print(inspect(model_, options_, after_));
    });
  }

  void add_opt() {
    CLI::App& command = add_running_command("opt", "Simplify a model, and write it as ONNX");
    command.add_option("-o", optimized_, "Where to write it")->type_name("OUT.onnx")->required();
    command.add_flag("--no-verify", skips_verifying_, "Do not compare it with the original");
    command.get_option("--shape")->description("Fix an input's dimensions");
    command.get_option("--input")->description("An input to compare on; the others are random");
    command.get_option("--output")->description("Keep only what this tensor needs");
    command.get_option("--timeout")->description("For all the runs of the original");
    CLI::Option* pipeline = command.get_option("--pipeline")->default_str("export");
    command.callback([this, pipeline] {
      if (pipeline->empty()) options_.pipeline = "export";
      print(opt(model_, optimized_, options_, feed_, !skips_verifying_));
    });
  }

  void add_verify() {
    CLI::App& command =
        add_running_command("verify", "Find the rewrite or the kernel that changes a result");
    command.add_option("--reduce", verify_.reduced, "Shrink a fault to a case for `graft test`")
        ->type_name("DIR");
    command.add_flag("--each-pass", verify_.checks_each_pass,
                     "Check after each pass, even if the reference is slow");
    command
        .add_option("--tolerance", verify_.tolerance,
                    "The error allowed, as a share of an output's largest element")
        ->type_name("SHARE")
        ->check(CLI::Range(0.0, 1.0).description(""));
    command.get_option("--timeout")->description("How long a pass or a run may take");
    command.callback([this] {
      status_ = static_cast<ExitStatus>(in_worker(feed_.timeout, [this] {
        const VerifyReport report = verify(model_, options_, feed_, verify_);
        print(report);
        return report.fault ? failure : success;
      }));
    });
  }

  void add_view() {
    CLI::App& command = add_running_command("view", "Draw the graph, pass by pass, as a web page");
    command.add_option("-o", page_, "Where to write it")->type_name("OUT.html")->required();
    command.add_flag("--no-run", skips_running_, "Do not run the model to time its nodes");
    command.callback([this] {
      spare_the_model(page_);
      print(view(model_, page_, options_, feed_, !skips_running_));
    });
  }

  void add_plugins() {
    CLI::App& command = add_command("plugins", "List the parts that the plugins hold");
    add_pipeline(command);
    CLI::Option* check = add_check(command);
    command.callback([this, check, &command] {
      if (!check->empty()) return run_check(command.count("--pipeline") > 0);
      const auto listing = list_plugins(options_);
      print(listing.parts);
      for (const std::string& problem : listing.problems) std::cerr << "error: " << problem << '\n';
      if (!listing.problems.empty()) status_ = failure;
    });
  }

  CLI::Option* add_check(CLI::App& command) {
    CLI::Option* check = command
                             .add_option("--check", check_.executor,
                                         "Test an executor, or else the pipeline's first")
                             ->type_name("[EXECUTOR]")
                             ->expected(0, 1);
    command.add_option("--op", check_.ops, "Check only this op")->type_name("NAME")->needs(check);
    command.add_option("--graphs", check_.graphs, "How many graphs to draw from each pattern")
        ->type_name("N")
        ->check(CLI::Range(1, 100'000).description(""))
        ->capture_default_str()
        ->needs(check);
    command.add_option("--seed", check_.seed, "For the graphs")
        ->type_name("N")
        ->capture_default_str()
        ->needs(check);
    add_threads(command);
    return check;
  }

  void run_check(bool has_pipeline) {
    if (!has_pipeline) options_.pipeline = home_pipeline(check_.executor);
    const CheckReport report = check_executor(options_, check_, [this](const auto& op) {
      if (!json_) print_text(op);
    });
    print(report);
    if (report.failed > 0) status_ = failure;
  }

  void add_watch() {
    CLI::App& command =
        add_running_command("watch", "Rerun whenever a plugin or the pipeline changes");
    command.get_option("MODEL")->check(CLI::ExistingPath);
    CLI::Option* build =
        command.add_option("--build", watch_.build, "Run this at first, and when a source changes")
            ->type_name("COMMAND");
    command
        .add_option("--sources", watch_.sources,
                    "Where the sources are, if not beside the pipeline")
        ->type_name("DIR")
        ->check(CLI::ExistingDirectory)
        ->needs(build)
        ->allow_extra_args(false);
    CLI::Option* timeout = command.get_option("--timeout")
                               ->description("How long a pass or a run may take")
                               ->default_str("10");
    command.callback([this, timeout] {
      if (timeout->empty()) feed_.timeout = 10;
      const auto show = [this](const auto& report) { print(report); };
      const auto show_error = [this](const std::string& error) {
        if (json_) return print_json_error(error);
        std::cerr << cat("error: ", error, "\nwaiting for a change\n\n");
      };
      status_ =
          static_cast<ExitStatus>(watch(model_, options_, feed_, watch_, {show, show, show_error}));
    });
  }

  void add_new() {
    CLI::App& command = *app_.add_subcommand("new", "Write a plugin's project, with a test");
    command.add_option("KIND", kind_, "pass, executor or op")
        ->check(CLI::IsMember({"pass", "executor", "op"}))
        ->required();
    command.add_option("NAME", name_, "The part's name; acme.fuse lives in acme.so")->required();
    command.add_option("--dir", output_folder_, "Where to write it; by default the library's name")
        ->type_name("DIR");
    command.add_flag("--json", json_, "Print the result as JSON");
    command.callback([this] { print(new_project(kind_, name_, output_folder_)); });
  }

  CLI::App& add_command(const std::string& name, const std::string& summary) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.add_flag("--json", json_, "Print the result as JSON");
    command.add_option("--plugins", options_.plugins, "Look for plugins here first")
        ->type_name("DIR")
        ->allow_extra_args(false);
    return command;
  }

  CLI::App& add_model_command(const std::string& name, const std::string& summary) {
    CLI::App& command = add_command(name, summary);
    command.add_option("MODEL", model_, "The model's file")->required();
    command
        .add_option("--output", options_.outputs,
                    "Compute this tensor, not the model's own outputs")
        ->type_name("NAME")
        ->allow_extra_args(false);
    add_pipeline(command);
    add_threads(command);
    return command;
  }

  CLI::App& add_running_command(const std::string& name, const std::string& summary) {
    CLI::App& command = add_model_command(name, summary);
    command.add_option("--input", "An input's value, or several by name; the rest are random")
        ->type_name("NAME=FILE.npy|FILE.npz")
        ->take_all()
        ->each([this](const std::string& argument) { feed_.add_file(argument); });
    command.add_option("--shape", "A random input's shape")
        ->type_name("NAME=1x3x224x224")
        ->take_all()
        ->each([this](const std::string& argument) { feed_.add_shape(argument); });
    command.add_option("--seed", feed_.seed, "For the random inputs")
        ->type_name("N")
        ->capture_default_str();
    command.add_option("--timeout", feed_.timeout, "How long a run on random inputs may take")
        ->type_name("SECONDS")
        ->check(a_duration)
        ->capture_default_str();
    return command;
  }

  void add_pipeline(CLI::App& command) {
    command
        .add_option("--pipeline", options_.pipeline, "A shipped pipeline's name, or a JSON file")
        ->type_name("NAME|FILE")
        ->capture_default_str();
  }

  void add_threads(CLI::App& command) {
    command.add_option("--threads", options_.threads, "How many to use; 0 is one for each core")
        ->type_name("N")
        ->check(CLI::Range(0, 4096).description(""))
        ->capture_default_str();
  }

  void spare_the_model(const std::filesystem::path& output) const {
    if (std::error_code missing; equivalent(model_, output, missing))
      throw UsageError(cat("writing ", output.string(), " would overwrite the model"));
  }

  // CLI::Range would let NaN through.
  static std::string a_duration(const std::string& text) {
    const double seconds = std::strtod(text.c_str(), nullptr);
    return seconds >= 0 && seconds <= 1e6 ? "" : cat(text, " is no number of seconds up to 1e6");
  }

  template <class Report>
  void print(const Report& report) const {
    json_ ? print_json(report) : print_text(report);
  }

  CLI::App app_{"Compiles and runs neural networks.", "graft"};
  ExitStatus status_ = success;

  bool json_ = false;
  SessionOptions options_;
  std::filesystem::path model_;
  FeedArguments feed_;
  std::filesystem::path output_folder_;
  BenchArguments bench_;
  WatchArguments watch_;
  std::string kind_, name_;
  std::vector<std::filesystem::path> test_folders_;
  CheckOptions check_;
  std::string after_;
  bool shows_diffs_ = false;
  std::filesystem::path optimized_;
  bool skips_verifying_ = false;
  VerifyArguments verify_;
  std::filesystem::path page_;
  bool skips_running_ = false;
};

}  // namespace
}  // namespace graft::cli

int main(int argc, char** argv) {
  using namespace graft::cli;
  const Console console;
  try {
    const ExitStatus status = Program().execute(argc, argv);
    graft::require(std::cout.flush().good(), "cannot write to standard output");
    return status;
  } catch (const UsageError& error) {
    std::cerr << "error: " << error.what() << "\nhint: see --help\n";
    return wrong_usage;
  } catch (const std::bad_alloc&) {
    std::cerr << "error: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return failure;
}

#include "common/prometheus.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/escape.hpp"
#include "common/output.hpp"
#include "common/whole_file.hpp"

namespace verbench::tools {
namespace {

constexpr std::string_view prometheus_flag_name = "--prometheus";

std::string sample_value(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", value);
}

/// The file is written even after bad usage. If the user has left out its name, the flag takes the
/// next word, which may name an input.
void check_other_suffix(const std::string& path) {
  std::string first_line;
  if (std::getline(std::ifstream(path), first_line) && !first_line.starts_with("# HELP verbench_"))
    throw_usage(fmt::format("--prometheus would overwrite '{}', which holds no metrics", path),
                "name a file that ends in .prom");
  say("verbench", fmt::format("node_exporter will not read '{}', whose name lacks .prom", path));
}

}  // namespace

prometheus_file::prometheus_file(std::optional<std::string> path, std::string_view command)
    : path_(std::move(path)), prefix_(fmt::format("verbench_{}_", command)) {
  if (!path_) return;
  if (path_->empty() || (path_->starts_with('-') && *path_ != "-"))
    throw_usage(fmt::format("--prometheus needs the name of a file, not '{}'", *path_));
  check_writable(prometheus_flag_name, *path_);
  if (is_stream(*path_)) return;
  if (!path_->ends_with(".prom")) check_other_suffix(*path_);
  file_label_ = std::filesystem::path(*path_).filename();
}

void prometheus_file::gauge(std::string_view name, std::string_view help, const labels& of,
                            double value) {
  set("gauge", name, help, of, value);
}

void prometheus_file::counter(std::string_view name, std::string_view help, const labels& of,
                              double value) {
  set("counter", name, help, of, value);
}

void prometheus_file::set(std::string_view type, std::string_view name, std::string_view help,
                          labels of, double value) {
  if (!path_) return;
  of.emplace_back("file", file_label_);
  std::ranges::sort(of);
  std::string series;
  for (const auto& [label, text] : of) {
    if (text.empty()) continue;
    series += fmt::format("{}{}=\"{}\"", series.empty() ? '{' : ',', label, label_value(text));
  }
  if (!series.empty()) series += '}';
  metric& family = metrics_[prefix_ + std::string(name)];
  family.type = type;
  family.help = help;
  family.samples[series] = value;
}

void prometheus_file::write(int exit_code) {
  if (!path_) return;
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  gauge("success", "1 if the command passed, and 0 if it failed or could not test.", {},
        exit_code == 0 ? 1 : 0);
  gauge("exit_code", "0 passed, 1 failed to run, 2 bad usage, 3 missed a limit, 77 unsupported.",
        {}, exit_code);
  gauge("last_run_timestamp_seconds", "When the command wrote this file, in Unix time.", {},
        static_cast<double>(now.time_since_epoch().count()));
  std::string text;
  for (const auto& [name, family] : std::exchange(metrics_, {})) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.help, family.type);
    for (const auto& [series, value] : family.samples)
      text += fmt::format("{}{} {}\n", name, series, sample_value(value));
  }
  // node_exporter runs as a user of its own.
  write_whole_file(*path_, text, readers::everyone);
  written_exit_code_ = exit_code;
}

void prometheus_file::finish(int exit_code) {
  if (!metrics_.empty() || written_exit_code_ != exit_code) write(exit_code);
}

flag prometheus_flag(std::optional<std::string>& path) {
  return {0, "prometheus", "FILE",
          "Write metrics to FILE.prom for node_exporter's textfile collector, on failure too",
          [&path](const flag_value& given) { path = given.text(); }};
}

int run_with_prometheus(std::string_view command, std::span<char*> argv,
                        const std::function<int(prometheus_file&)>& body) {
  prometheus_file file(std::nullopt, command);
  int exit_code = 0;
  try {
    exit_code = body(file);
  } catch (const std::exception& problem) {
    exit_code = static_cast<int>(detail::as_error(problem).kind());
    if (!file.has_path()) write_early_failure(command, argv, exit_code);
    // The command's own error decides the exit code, even if the file cannot be written.
    exit_code_of("verbench", [&] {
      file.finish(exit_code);
      return 0;
    });
    throw;
  }
  file.finish(exit_code);
  return exit_code;
}

void write_early_failure(std::string_view command, std::span<char*> argv, int exit_code) {
  const std::optional<std::string> path(last_value_in(argv, prometheus_flag_name, "--prom"));
  std::error_code absent;
  // A word such as a host's name is no reason to create a file.
  if (!path || !(path->ends_with(".prom") || is_stream(*path) ||
                 exists(std::filesystem::path(*path), absent)))
    return;
  try {
    prometheus_file(path, command).write(exit_code);
  } catch (const error& problem) {
    // A bad path is either the failure that is being reported, or the next that the user will see.
    if (problem.kind() != failure::bad_usage) say("verbench", problem.what());
  }
}

}  // namespace verbench::tools

# Loaded into every Ruby process. As a test framework's classes are defined, it adds a reporter.
if ENV["FORKYARD_REPORTS"]
  reporters = {
    "Minitest::Test" => "minitest",
    "RSpec::Core::Runner" => "rspec",
    "Test::Unit::AutoRunner" => "test_unit",
  }
  name_of = Module.instance_method(:name)
  TracePoint.new(:end) do |point|
    reporter = reporters.delete(name_of.bind(point.self).call)
    require File.join(__dir__, reporter) if reporter
  end.enable

  # One test file that doesn't load would keep all the others from running.
  if $0 == "-e" || $0.end_with?("/rake_test_loader.rb")
    define_singleton_method(:require) do |name|
      super(name)
    rescue ScriptError, StandardError => problem
      file = File.expand_path(name)
      raise unless caller_locations(1, 2).last.path == $0 && file.start_with?("/testbed/") && File.file?(file)

      warn problem.full_message
      require File.join(__dir__, "journal")
      Forkyard.unloaded(file.delete_prefix("/testbed/"), problem)
    end
  end
end

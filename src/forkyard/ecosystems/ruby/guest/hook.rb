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
end

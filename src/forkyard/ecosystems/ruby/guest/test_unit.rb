# The reporter for test-unit. A test's id is CLASS#METHOD.
require_relative "journal"

module Forkyard
  module TestUnitRun
    OUTCOMES = { "Failure" => :failed, "Error" => :error, "Pending" => :skipped, "Omission" => :skipped }.freeze

    def run(*)
      @filters << ->(test) { Forkyard.wants?(id_of(test)) ? nil : false }
      @listeners << self
      Forkyard.reporting("#", "[") { super.tap { Forkyard.emit :collected } }
    end

    def attach_to_mediator(mediator)
      current = nil
      mediator.add_listener(Test::Unit::TestCase::STARTED_OBJECT) do |test|
        Forkyard.emit :start, id: (current = id_of(test))
      end
      mediator.add_listener(Test::Unit::TestResult::FAULT) do |fault|
        outcome = OUTCOMES[fault.class.name.split("::").last]
        Forkyard.result current || fault.test_name, outcome, fault.message if outcome
      end
      mediator.add_listener(Test::Unit::TestCase::FINISHED_OBJECT) do |test|
        Forkyard.result id_of(test), :passed # Any fault that it had stands.
        Forkyard.emit :stop, id: id_of(test)
        current = nil
      end
    end

    private

    def id_of(test)
      Forkyard.clean("#{test.class.name}##{test.method_name}#{"[#{test.data_label}]" if test.data_label}")
    end
  end
end

Test::Unit::AutoRunner.prepend(Forkyard::TestUnitRun)

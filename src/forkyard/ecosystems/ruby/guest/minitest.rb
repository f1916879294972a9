# The reporter for Minitest 5 and later. A test's id is CLASS#METHOD.
require_relative "journal"

module Forkyard
  module MinitestRun
    def run(*)
      Minitest::CompositeReporter.prepend(MinitestReporter)
      Forkyard.reporting("#") { super }
    end
  end

  # Every test is listed before the first one runs.
  module MinitestReporter
    def start(*)
      filters = reporters.map { |each| each.respond_to?(:options) ? each.options.to_h : {} }
      if filters.none? { |options| options.values_at(:filter, :include, :exclude).any? }
        Minitest::Runnable.runnables.each do |suite|
          suite.runnable_methods.each { |name| Forkyard.emit :found, id: "#{suite.name}##{name}" }
        end
      end
      Forkyard.emit :collected
      super
    end

    def prerecord(suite, name)
      Forkyard.emit :start, id: "#{suite.name}##{name}"
      super
    end

    def record(test)
      id = "#{test.respond_to?(:klass) ? test.klass : test.class.name}##{test.name}"
      outcome = test.skipped? ? :skipped : test.error? ? :error : test.passed? ? :passed : :failed
      problem = test.failure.respond_to?(:error) && test.error? ? test.failure.error : test.failure&.message
      Forkyard.result id, outcome, problem
      Forkyard.emit :stop, id: id
      super
    end
  end

  module MinitestSelection
    def runnable_methods
      super.select { |method| Forkyard.wants?(Forkyard.clean("#{name}##{method}")) }
    end
  end
end

Minitest::Test.singleton_class.prepend(Forkyard::MinitestSelection)
Minitest.singleton_class.prepend(Forkyard::MinitestRun)
